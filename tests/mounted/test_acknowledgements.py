"""With --ack, a commit or fsync returns only once the in-sync replicas hold it, and otherwise fails."""

import contextlib
import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import assert_converged
from harness.damage import await_problem
from harness.engines import Engine, EngineError
from harness.files import MIB, fails_with, json_attribute, names, noise, sync_folder, tree, write_synced
from harness.lucene import Lucene, LuceneError, Tally
from harness.mock_writer import MockWriter, commit_once
from harness.waiting import PATIENCE_S, eventually, eventually_equal

pytestmark = pytest.mark.once

IMPATIENT = ("--ack-timeout", "2s")
PATIENT = ("--ack-timeout", "60s")
MORE_THAN_THE_WORKERS = 30


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor(MORE_THAN_THE_WORKERS)
    yield pool
    pool.shutdown(wait=False)


def in_sync(cluster, replicas, *options, ack=1):
    primary = cluster.primary("--ack", str(ack), *options)
    members = [cluster.replica(primary) for _ in range(replicas)]
    primary.await_in_sync(*members)
    return primary, *members


def commit_position(index):
    return json_attribute(index, "index")["position"]


def begin_commit(index, start):
    """Returns what `start` does, once the commit that it began is in the catalog."""
    before = commit_position(index)
    started = start()
    eventually(lambda: commit_position(index) != before, what="the commit to be catalogued")
    return started


def await_dropped(primary):
    eventually_equal(lambda: [each for each in primary.status()["replicas"] if each["in_sync"]], [])


def make_folder(root):
    (root / "folder").mkdir()
    sync_folder(root)


@pytest.mark.parametrize("change", [
    lambda root: commit_once(root / "index", {"_0.cfs": noise(16 * MIB)}),
    lambda root: write_synced(root / "file", noise(16 * MIB)),
    make_folder,
], ids=["commit", "file", "folder"])
def test_what_returned_is_on_every_member_though_all_are_killed_at_once(cluster, change):
    primary, *members = in_sync(cluster, 2)
    change(primary.mount)
    for node in (*members, primary):
        node.kill()
    held = [tree(member.start().mount) for member in members]
    assert held[0] and held == [tree(primary.start().mount)] * 2


def test_a_commit_waits_for_its_only_replica(cluster, pool):
    primary, replica = in_sync(cluster, 1, *PATIENT)
    index = primary / "index"
    commit_once(index, {"_0.cfs": b"first"})
    assert_converged(primary, replica)
    with replica.frozen():
        commit = begin_commit(index, lambda: pool.submit(commit_once, index, {"_1.cfs": b"second"}))
        assert primary.status()["in_sync"] == [replica.name]
        assert not commit.done()
    commit.result(PATIENCE_S)
    assert (replica / "index/_1.cfs").read_bytes() == b"second"


@pytest.mark.parametrize("fault", ["frozen", "killed"])
def test_a_lost_replica_leaves_the_set_before_a_commit_returns_and_rejoins(cluster, fault):
    primary, lost, other = in_sync(cluster, 2, *IMPATIENT)
    with contextlib.ExitStack() as mend:
        if fault == "frozen":
            mend.enter_context(lost.frozen())
        else:
            lost.kill()
            mend.callback(lost.start)
        commit_once(primary / "index", {"_0.cfs": noise(MIB)})
        assert primary.status()["in_sync"] == [other.name]
    primary.await_in_sync(lost, other)
    assert (lost / "index/_0.cfs").read_bytes() == noise(MIB)


def test_with_too_few_a_commit_changes_nothing_and_reads_go_on(cluster):
    primary, lost, other = in_sync(cluster, 2, *IMPATIENT, ack=2)
    assert primary.status()["ack"] == 2
    with MockWriter(primary / "index") as writer:
        writer.commit({"_0.cfs": b"first"})
        write_synced(writer.index / "_1.cfs", b"second", "xb")
        write_synced(writer.index / "pending_segments_2", b"_1.cfs", "xb")
        before = commit_position(writer.index), names(writer.index)
        lost.kill()
        primary.await_health("degraded")
        await_problem(primary, "too_few_replicas")

        with fails_with(errno.EIO):
            os.rename(writer.index / "pending_segments_2", writer.index / "segments_2")
        with fails_with(errno.EIO):
            write_synced(primary / "plain", b"content")
        assert (commit_position(writer.index), names(writer.index)) == before
        assert set(primary.status()["in_sync"]) == {lost.name, other.name}
        for node in (primary, other):
            assert (node / "index/_0.cfs").read_bytes() == b"first"

        primary.await_in_sync(lost.start(), other)
        os.rename(writer.index / "pending_segments_2", writer.index / "segments_2")
    assert_converged(primary, lost, other)
    primary.await_health("ok")


def test_a_replica_of_a_replica_does_not_count(cluster):
    primary = cluster.primary("--ack", "2", *IMPATIENT)
    middle = cluster.replica(primary, listen=True)
    cluster.replica(middle)
    with fails_with(errno.EIO):
        write_synced(primary / "file", b"content")
    assert primary.status()["in_sync"] == [middle.name]


def test_a_commit_that_times_out_stands_and_fences_its_writer(cluster):
    primary, replica = in_sync(cluster, 1, *IMPATIENT)
    with MockWriter(primary / "index") as writer:
        writer.commit({"_0.cfs": b"first"})
        with replica.frozen(), fails_with(errno.EIO):
            writer.commit({"_1.cfs": b"second"})
        primary.await_in_sync(replica)
        for change in ((writer.index / "_1.cfs").unlink, (writer.index / "_2.cfs").touch):
            with fails_with(errno.ESTALE):
                change()
    replica.catch_up(primary)
    for node in (primary, replica):
        assert {"segments_2", "_1.cfs"} <= names(node / "index")
    commit_once(primary / "index", {"_2.cfs": b"third"})


def test_a_writer_with_no_lock_cannot_undo_a_commit_that_timed_out(cluster):
    primary, replica = in_sync(cluster, 1, *IMPATIENT)
    index = primary / "index"
    writer = MockWriter(index)
    writer.close()
    writer.commit({"_0.cfs": b"first"})
    with replica.frozen(), fails_with(errno.EIO):
        writer.commit({"_1.cfs": b"second"})
    # Its rollback, which takes the commit to have failed.
    with contextlib.suppress(OSError):
        (index / "_1.cfs").unlink()

    primary.await_in_sync(replica)
    write_synced(primary / "marker", b"an fsync publishes all that may be published")
    for node in (primary, replica):
        assert {"segments_2", "_1.cfs"} <= names(node / "index")
    commit_once(index, {"_2.cfs": b"third"})


@pytest.mark.parametrize("fault, habit", [
    ("too few before", "CLOSE_ALL"),
    ("replica frozen", "CLOSE_ALL"),
    ("replica frozen", "KEEP_DIRECTORY"),
    ("replica killed in the wait", "CLOSE_ALL"),
    ("primary killed in the wait", "CLOSE_ALL"),
    ("primary killed in the wait", "KEEP_DIRECTORY"),
])
def test_lucenes_index_is_intact_after_a_failed_commit(cluster, pool, fault, habit):
    # Lucene must get as far as its rename before the primary gives up on a frozen replica.
    primary, replica = in_sync(cluster, 1, "--ack-timeout", "5s")
    index = primary / "index"
    writer, checker = Lucene(cluster).retrying_writer(index, habit), Lucene(cluster).console()
    acknowledged = Tally.parse(writer.do("commit"))
    assert_converged(primary, replica)

    if fault == "too few before":
        replica.stop()
        await_dropped(primary)
        commit = pool.submit(writer.do, "commit")
        commit.exception()
    else:
        with replica.frozen():
            commit = begin_commit(index, lambda: pool.submit(writer.do, "commit"))
            if fault != "replica frozen":
                (primary if fault.startswith("primary") else replica).kill()
            commit.exception()
    with pytest.raises(LuceneError):
        commit.result()

    def assert_intact(least, most):
        replica.catch_up(primary)
        for node in (primary, replica):
            assert least <= checker.last_commit(node / "index").commit <= most
            checker.do("check", node / "index")

    for node in (primary, replica):
        if not node.started:
            node.start()
    primary.await_in_sync(replica)
    assert_intact(acknowledged.commit, acknowledged.commit + (fault != "too few before"))
    if habit == "KEEP_DIRECTORY":
        # Lucene will not read a file that it failed to delete, so this may need a new directory.
        with contextlib.suppress(LuceneError):
            writer.do("commit")
        assert_intact(acknowledged.commit, acknowledged.commit + 2)
    for _ in range(2):
        last = Tally.parse(writer.do("commit")).commit
        assert_intact(last, last)
    assert_converged(primary, replica)
    primary.await_health("ok")


@pytest.mark.parametrize("fault", ["too few before", "replica frozen"])
def test_sqlite_is_intact_after_a_failed_commit(cluster, fault):
    primary, replica = in_sync(cluster, 1, *IMPATIENT)
    sqlite = Engine(cluster, "sqlite", "delete")
    writer = sqlite.writer(primary / "db")
    acknowledged = writer.commit(2)
    assert sqlite.checked_commit(replica / "db") == acknowledged
    with contextlib.ExitStack() as mend:
        if fault == "replica frozen":
            mend.enter_context(replica.frozen())
        else:
            replica.stop()
            mend.callback(replica.start)
            await_dropped(primary)
        with pytest.raises(EngineError, match="I/O error"):
            writer.commit()
    primary.await_in_sync(replica)
    writer.do("close")

    kept = writer.do("open", primary / "db", "delete")[0]
    assert kept in (acknowledged, acknowledged + 1)
    assert writer.commit() == kept + 1
    replica.catch_up(primary)
    for node in (primary, replica):
        assert sqlite.checked_commit(node / "db") == kept + 1


@pytest.mark.parametrize("place", [os.link, os.rename])
@pytest.mark.parametrize("name", ["segments_1", "_versions/1.manifest"])
@pytest.mark.parametrize("returns", [True, False])
def test_a_commit_file_from_elsewhere_waits_for_a_replica(cluster, pool, place, name, returns):
    primary, replica = in_sync(cluster, 1, *(PATIENT if returns else IMPATIENT))
    target = primary / "index" / name
    for folder in ("_versions", "data"):
        (primary / "index" / folder).mkdir(parents=True)
    (primary / "index" / ("_0.cfs" if name == "segments_1" else "data/0.lance")).write_bytes(b"data")
    write_synced(primary / "draft", b"commit")
    replica.stop()
    await_dropped(primary)
    placed = pool.submit(place, primary / "draft", target)
    if returns:
        eventually_equal(waiting_threads, 1, "the count of waiting calls")
        replica.start()
        placed.result(PATIENCE_S)
        replica.catch_up(primary)
        assert (replica / "index" / name).read_bytes() == b"commit"
    else:
        with fails_with(errno.EIO):
            placed.result(PATIENCE_S)
        assert not target.exists()


def test_reads_go_on_while_more_fsyncs_wait_than_there_are_threads(cluster, pool):
    primary, replica = in_sync(cluster, 1, *PATIENT)
    commit_once(primary / "index", {"_0.cfs": b"committed"})
    files = [primary / f"file{number}" for number in range(MORE_THAN_THE_WORKERS)]
    with contextlib.ExitStack() as stack:
        descriptors = [stack.enter_context(file.open("wb", buffering=0)) for file in files]
        with replica.frozen():
            for descriptor in descriptors:
                descriptor.write(b"content")
            syncs = [pool.submit(os.fsync, descriptor) for descriptor in descriptors]
            eventually_equal(waiting_threads, len(files), "the count of waiting calls")
            assert (primary / "index/_0.cfs").read_bytes() == b"committed"
            assert names(primary.mount) == {"index", *(file.name for file in files)}
            assert not any(sync.done() for sync in syncs)
        for sync in syncs:
            sync.result(PATIENCE_S)
    assert {(replica / file.name).read_bytes() for file in files} == {b"content"}


def waiting_threads():
    return sum(waits_for_fuse(thread) for thread in os.listdir("/proc/self/task"))


def waits_for_fuse(thread):
    with open(f"/proc/self/task/{thread}/wchan") as place:
        return place.read() == "request_wait_answer"
