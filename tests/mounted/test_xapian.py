"""Xapian changes its tables in place, and its readers still get a snapshot of each commit."""

import functools
import shutil

import pytest

from harness.costs import assert_at_most, costs_of_block
from harness.engines import Engine, EngineError, spawn_driver
from harness.files import KIB, MIB

BLOCK_BYTES = 8 * KIB


@pytest.fixture
def xapian(cluster):
    return Engine(cluster, "xapian", "sync")


def commit_many_blocks(writer):
    """A reader would keep the whole of a smaller table in memory."""
    writer.do("stage", 200)
    return writer.commit()


def test_on_a_bare_disk_an_open_reader_loses_its_snapshot(xapian, bare):
    writer = xapian.writer(bare / "index")
    commit_many_blocks(writer)
    reader = xapian.reader(bare / "index")
    writer.commit(10)
    with pytest.raises(EngineError, match="DatabaseModifiedError"):
        reader.search()


def test_on_a_replica_an_open_reader_keeps_its_snapshot(cluster, xapian, primary):
    replica = cluster.replica(primary, "--grace", "0s")
    writer = xapian.writer(primary / "index")
    first = commit_many_blocks(writer)
    replica.catch_up(primary)
    reader = xapian.reader(replica / "index")
    last = writer.commit(10)
    replica.catch_up(primary)
    assert reader.search() == first
    assert reader.reopen() == last


def test_a_writer_on_a_replica_fails_at_once(xapian, primary, replica):
    xapian.writer(primary / "index").commit()
    replica.catch_up(primary)
    with pytest.raises(EngineError, match="DatabaseLockError"):
        xapian.writer(replica / "index")


def test_deleting_the_lock_file_admits_no_second_writer(xapian, primary, replica):
    first = xapian.writer(primary / "index")
    first.commit()
    (primary / "index/flintlock").unlink()
    with pytest.raises(EngineError, match="DatabaseLockError"):
        xapian.writer(primary / "index")

    assert first.commit() == 2
    first.do("close")
    assert xapian.writer(primary / "index").commit() == 3
    replica.catch_up(primary)
    assert xapian.checked_commit(replica / "index") == 3


def move_aside(index):
    index.rename(index.with_name("old"))


@pytest.mark.parametrize("take_away", [shutil.rmtree, move_aside])
def test_an_old_writer_cannot_touch_the_index_that_replaced_its_own(xapian, primary, replica, take_away):
    old = xapian.writer(primary / "index")
    old.commit(5)
    take_away(primary / "index")
    new = xapian.writer(primary / "index")
    assert new.commit() == 1
    with pytest.raises(EngineError, match="Stale file handle"):
        old.commit()

    assert new.commit() == 2
    new.do("close")
    replica.catch_up(primary)
    assert xapian.checked_commit(primary / "index") == 2
    assert xapian.checked_commit(replica / "index") == 2


@pytest.mark.parametrize("size", [16 * MIB, pytest.param(1024 * MIB, marks=pytest.mark.slow)])
def test_a_small_commit_costs_about_its_changed_blocks(cluster, primary, replica, size):
    def bulk(action, number):
        spawn_driver(cluster, "xapian.bulk", action, primary / "index", number).finish()

    bulk("fill", size)
    blocks = blocks_of(primary / "index")
    assert len(blocks) * BLOCK_BYTES >= size
    for _ in range(3):
        with costs_of_block(primary, replica) as costs:
            bulk("revise", 20)
        earlier, blocks = blocks, blocks_of(replica / "index")
        assert_at_most(costs, 1.5, len(blocks - earlier) * BLOCK_BYTES)
    assert blocks == blocks_of(primary / "index")


def blocks_of(index):
    blocks = set()
    for table in index.glob("*.glass"):
        with table.open("rb", buffering=MIB) as file:
            contents = iter(functools.partial(file.read, BLOCK_BYTES), b"")
            blocks |= {(table.name, number, hash(content)) for number, content in enumerate(contents)}
    return blocks
