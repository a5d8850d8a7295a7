"""Whatever a program did, a quiet folder converges, a position covers it, and no change of role drops it."""

import os
import shutil
import subprocess
import sys

import pytest

from harness.files import contents, names, opened, write_synced
from harness.lucene import Lucene
from harness.mock_writer import MockWriter, commit_once
from harness.waiting import eventually_equal

XAPIAN_DANGEROUS = """
import sys, xapian
for flags in (xapian.DB_CREATE, xapian.DB_OPEN | xapian.DB_DANGEROUS | xapian.DB_NO_SYNC):
    database = xapian.WritableDatabase(sys.argv[1], flags)
    document = xapian.Document()
    document.add_term("word")
    database.add_document(document)
    database.commit()
    database.close()
"""


def commit_unsynced_data(index):
    (index / "_0.cfs").write_bytes(b"never synced")
    write_synced(index / "pending_segments_1", b"_0.cfs")
    os.rename(index / "pending_segments_1", index / "segments_1")


def sync_tables_after_the_commit_file(index):
    for name in ("docdata.glass", "iamglass", "postlist.glass", "termlist.glass"):
        write_synced(index / name, name.encode())


def write_xapian_in_place(index):
    subprocess.run([sys.executable, "-c", XAPIAN_DANGEROUS, index], check=True)


def die_before_the_first_commit(index):
    with MockWriter(index):
        (index / "_0.cfs").write_bytes(b"flushed")


def die_between_commits(index):
    with MockWriter(index) as writer:
        writer.commit({"_0.cfs": b"committed"})
        (index / "_1.cfs").write_bytes(b"flushed")


def remove_only_the_commit_file(index):
    commit_once(index, {"_0.cfs": b"committed"})
    os.unlink(index / "segments_1")


every_habit = pytest.mark.parametrize("write", [
    commit_unsynced_data, sync_tables_after_the_commit_file, write_xapian_in_place,
    die_before_the_first_commit, die_between_commits, remove_only_the_commit_file])


@every_habit
def test_a_quiet_folder_converges_by_itself(primary, replica, write):
    (primary / "index").mkdir()
    replica.catch_up(primary)
    write(primary / "index")
    eventually_equal(lambda: contents(replica / "index"), contents(primary / "index"), "the replica's files")
    assert primary.status()["problems"] == []


@pytest.mark.once
@every_habit
def test_a_handoff_straight_afterwards_loses_nothing(cluster, primary, write):
    heir = cluster.replica(primary, listen=True)
    (primary / "index").mkdir()
    write(primary / "index")
    written = contents(primary / "index")
    heir.promote()
    primary.catch_up(heir)
    assert contents(heir / "index") == contents(primary / "index") == written
    assert primary.status()["forks"] == []


@pytest.mark.once
def test_what_a_handoff_cannot_publish_whole_is_pinned(cluster, primary):
    heir = cluster.replica(primary, listen=True)
    index = primary / "index"
    index.mkdir()
    for name in ("postlist.glass", "iamglass"):
        write_synced(index / name, b"committed")
    with opened(index / "postlist.glass", os.O_WRONLY) as table:
        os.write(table, b"the next ")
        os.fsync(table)
        heir.promote()
    primary.catch_up(heir)
    fork, = primary.status()["forks"]
    assert contents(heir / "index") == {"postlist.glass": b"committed", "iamglass": b"committed"}
    assert contents(primary / ".ixfs/pins" / fork["pin"] / "index") == {
        "postlist.glass": b"the next ", "iamglass": b"committed"}


def test_a_commit_with_no_lock_has_its_unsynced_data_when_it_returns(cluster):
    primary = cluster.primary("--ack", "1")
    replica = cluster.replica(primary)
    primary.await_in_sync(replica)
    (primary / "index").mkdir()
    commit_unsynced_data(primary / "index")
    assert names(replica / "index") == {"_0.cfs", "segments_1"}


def test_a_link_onto_the_commit_name_commits(cluster):
    primary = cluster.primary("--ack", "1")
    replica = cluster.replica(primary)
    primary.await_in_sync(replica)
    with MockWriter(primary / "index") as writer:
        (writer.index / "_0.cfs").write_bytes(b"data")
        (writer.index / "pending_segments_1").write_bytes(b"_0.cfs")
        os.link(writer.index / "pending_segments_1", writer.index / "segments_1")
        assert contents(replica / "index") == {"_0.cfs": b"data", "segments_1": b"_0.cfs"}


def test_a_position_covers_a_copy(primary, replica, bare):
    commit_once(bare / "index", {"_0.cfs": b"copied", "_0.si": b"too"})
    subprocess.run(["cp", "-r", bare / "index", primary / "index"], check=True)
    replica.catch_up(primary)
    assert contents(replica / "index") == contents(bare / "index")


def test_a_position_covers_the_writers_last_deletes(primary, replica, writer):
    writer.commit({"_0.cfs": b"first"})
    writer.commit({"_1.cfs": b"second"})
    replica.catch_up(primary)
    assert names(replica / "index") == writer.committed


def test_a_position_shows_no_copy_that_is_still_being_written(primary, replica, bare):
    commit_once(bare / "index", {"_0.cfs": b"copied"})
    (primary / "index").mkdir()
    # Some file is open all the time, or a pause between two would pass for the copy's end.
    with opened(primary / "index/_2.cfs", os.O_WRONLY | os.O_CREAT):
        shutil.copytree(bare / "index", primary / "index", dirs_exist_ok=True)
        with opened(primary / "index/_1.cfs", os.O_WRONLY | os.O_CREAT) as slow:
            os.write(slow, b"half")
            replica.catch_up(primary)
            assert not names(replica / "index") & {"segments_1", "_1.cfs"}
    replica.catch_up(primary)
    assert contents(replica / "index") == contents(primary / "index")


@pytest.mark.once
def test_what_lucenes_index_splitter_writes_can_be_searched_on_a_replica(cluster, primary, replica):
    lucene = Lucene(cluster)
    console = lucene.console()
    console.do("open", primary / "index")
    console.commit(10)
    console.commit(10)
    console.do("close")
    lucene.tool("misc.index.IndexSplitter", primary / "index", primary / "part", "_1").finish()
    replica.catch_up(primary)
    assert contents(replica / "part") == contents(primary / "part")
    console.do("check", replica / "part")


def test_a_link_with_its_name_does_not_publish_a_half_copied_file(primary, replica):
    for folder in ("other", "index"):
        (primary / folder).mkdir()
    replica.catch_up(primary)
    with (primary / "index" / "_0.cfs").open("wb", buffering=0) as half:
        (primary / "index" / "segments_1").write_bytes(b"copied")
        half.write(b"half")
        os.symlink("../unrelated/index", primary / "other" / "current")
        write_synced(primary / "other" / "marker", b"after the link")
        eventually_equal(lambda: "marker" in names(replica / "other"), True, "the marker's arrival")
        assert "segments_1" not in names(replica / "index")
    replica.catch_up(primary)
    assert contents(replica / "index") == contents(primary / "index")
