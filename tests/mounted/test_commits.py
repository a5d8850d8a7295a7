"""A replica shows an index at exactly one of the primary's commits."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from harness.cluster import assert_converged
from harness.files import KIB, json_attribute, names, noise, write_synced
from harness.mock_writer import MockWriter, newest_commit_file
from harness.waiting import eventually_equal


def test_a_commit_arrives_with_its_files(primary, replica, writer):
    writer.commit({"_0.cfs": noise(300 * KIB), "_0.si": b"info", "_0.nvd": b""})
    replica.catch_up(primary)
    assert names(replica / "index") == writer.committed
    assert (replica / "index/_0.cfs").read_bytes() == noise(300 * KIB)


def test_synced_files_stay_hidden_until_the_rename(primary, replica, writer):
    writer.commit({"_0.cfs": b"first"})
    write_synced(writer.index / "_1.cfs", b"second")
    write_synced(writer.index / "pending_segments_2", b"_0.cfs _1.cfs")
    write_synced(primary / "later", b"published after both")
    replica.catch_up(primary)
    assert names(replica / "index") == writer.committed

    os.rename(writer.index / "pending_segments_2", writer.index / "segments_2")
    replica.catch_up(primary)
    assert names(replica / "index") == writer.committed | {"_1.cfs", "segments_2"}


def test_unsynced_and_local_files_stay_out_of_a_commit(primary, replica, writer):
    write_synced(writer.index / "_0_sort_0.tmp", b"scratch")
    write_synced(writer.index / "segments.gen", b"hint")
    (writer.index / "_1.fdt").write_bytes(b"flushed")
    with (writer.index / "_2.fdt").open("xb", buffering=0) as merging:
        merging.write(b"half")
        writer.commit({"_0.cfs": b"content"})
        replica.catch_up(primary)
    assert names(replica / "index") == writer.committed


def test_the_writers_deletes_follow_with_no_further_commit(replica, writer):
    writer.commit({"_0.cfs": b"first"})
    writer.commit({"_1.cfs": b"second"})
    eventually_equal(lambda: {path.name for path in replica.mount.glob("index/*")}, writer.committed)


def test_every_listing_holds_a_whole_commit(primary, replica, writer):
    def commit(number):
        writer.commit({f"_{number}.{suffix}": f"{number}".encode() for suffix in ("doc", "tim", "si")})

    commit(0)
    replica.catch_up(primary)
    with ThreadPoolExecutor(1) as pool:
        commits = [pool.submit(commit, number) for number in range(1, 60)]
        newest = None
        while newest != "segments_1o":
            listing = names(replica / "index")
            newest = newest_commit_file(listing)
            files = (replica / "index" / newest).read_text().split()
            assert set(files) <= listing
            assert len({(replica / "index" / name).read_bytes() for name in files}) == 1
            assert not any(each.done() and each.exception() for each in commits)


def test_a_name_that_was_missing_is_found_once_it_is_committed(primary, replica, writer):
    writer.commit({"_0.cfs": b"first"})
    replica.catch_up(primary)
    assert not (replica / "index/_1.cfs").exists()
    writer.commit({"_1.cfs": b"second"})
    replica.catch_up(primary)
    assert (replica / "index/_1.cfs").read_bytes() == b"second"


def test_a_rebuilt_index_shows_new_bytes_under_the_old_names(primary, replica):
    incarnations = set()
    for content in (b"first build", b"other build"):
        shutil.rmtree(primary / "index", ignore_errors=True)
        with MockWriter(primary / "index") as writer:
            writer.commit({"_0.cfs": content})
        replica.catch_up(primary)
        assert (replica / "index/_0.cfs").read_bytes() == content
        incarnations.add(json_attribute(replica / "index", "index")["incarnation"])
    assert len(incarnations) == 2


def test_an_index_can_be_renamed_and_removed(primary, replica, writer):
    writer.commit({"_0.cfs": b"content"})
    writer.close()
    (primary / "index").rename(primary / "renamed")
    replica.catch_up(primary)
    assert names(replica.mount) == {"renamed"}
    assert names(replica / "renamed") == writer.committed

    shutil.rmtree(primary / "renamed")
    replica.catch_up(primary)
    assert names(replica.mount) == set()


def test_an_index_copied_in_with_no_lock_arrives(cluster, primary, replica):
    with MockWriter(cluster.folder / "outside") as writer:
        writer.commit({"_0.cfs": noise(50 * KIB), "_0.si": b"info"})
    shutil.copytree(writer.index, primary / "copy")
    assert_converged(primary, replica)
    assert json_attribute(replica / "copy", "index")["profile"] == "lucene"


def test_a_commit_sends_only_what_is_new(primary, replica):
    with MockWriter(primary / "large") as large:
        large.commit({"_0.cfs": noise(2000 * KIB)})
        replica.catch_up(primary)
        received = replica.status()["bytes_received"]
        large.committed.remove("_0.cfs")
        large.commit({"_1.cfs": noise(KIB)})
    replica.catch_up(primary)
    assert "_0.cfs" in names(replica / "large")
    assert KIB <= replica.status()["bytes_received"] - received < 100 * KIB
