"""A real disk fills under a store, and is freed again."""

import errno

import pytest

from harness.cluster import assert_converged
from harness.damage import await_problem
from harness.files import KIB, MIB, fails_with, names, noise, write_synced
from harness.lucene import Lucene, LuceneError
from harness.mock_writer import MockWriter
from harness.small_disk import SIZE, SmallDisk
from harness.waiting import eventually


def test_lucene_is_told_of_a_full_primary_and_carries_on_once_it_is_freed(cluster):
    disk = SmallDisk(cluster)
    primary, replica = disk.node, cluster.replica(disk.node)
    console = Lucene(cluster).console()
    console.do("open", primary / "index")
    first = console.commit(10)
    replica.catch_up(primary)

    disk.fill()
    with pytest.raises(LuceneError, match="No space left on device"):
        console.commit(500)
    console.do("rollback")
    for node in (primary, replica):
        assert console.last_commit(node / "index") == first

    disk.free()
    console.do("open", primary / "index")
    assert console.commit(5) == (2, 15)
    assert_converged(primary, replica)
    console.do("check", replica / "index")
    primary.await_health("ok")


def test_a_commit_that_the_catalog_has_no_room_for_fails_and_changes_nothing(cluster):
    disk = SmallDisk(cluster)
    primary, replica = disk.node, cluster.replica(disk.node)
    with MockWriter(primary / "index") as writer:
        writer.commit({"_0.cfs": b"first"})
        replica.catch_up(primary)
        pending = [writer.index / f"pending_segments_{generation}" for generation in range(2, 100)]
        for file in pending:
            file.write_bytes(b"_0.cfs")

        disk.fill()
        # The store's reserve pays for the first few.
        with fails_with(errno.ENOSPC):
            for file in pending:
                commit_file = file.name.removeprefix("pending_")
                file.rename(writer.index / commit_file)
                writer.committed.add(commit_file)
        assert names(writer.index) - {"write.lock", *(file.name for file in pending)} == writer.committed
        eventually(lambda: names(replica / "index") == writer.committed, what="the commits that succeeded")

        disk.free()
        primary.await_health("ok")
        replica.catch_up(primary)
        assert names(replica / "index") == writer.committed


def test_a_primary_that_filled_its_own_disk_is_freed_by_a_delete(cluster):
    disk = SmallDisk(cluster)
    with fails_with(errno.ENOSPC):
        write_synced(disk.node / "too large", bytes(SIZE))
    (disk.node / "too large").unlink()
    eventually(disk.free_bytes, lambda free: free > SIZE // 2, "the space to return")

    write_synced(disk.node / "fits", noise(MIB))
    disk.node.await_health("ok")
    assert_converged(disk.node, cluster.replica(disk.node))


@pytest.mark.parametrize("leaving", [0, 512 * KIB], ids=["to the last byte", "nearly"])
def test_a_full_replica_keeps_its_commit_and_catches_up_once_it_is_freed(cluster, primary, writer, leaving):
    disk = SmallDisk(cluster, source=primary)
    replica = disk.node
    writer.commit({"_0.cfs": b"first"})
    replica.catch_up(primary)

    disk.fill(leaving)
    writer.commit({"_1.cfs": noise(2 * MIB)})
    for node in (replica, primary):
        await_problem(node, "disk_full", "index")
    assert names(replica / "index") == {"_0.cfs", "segments_1"}
    assert (replica / "index/_0.cfs").read_bytes() == b"first"

    disk.free()
    assert_converged(primary, replica)
    for node in (replica, primary):
        node.await_health("ok")
