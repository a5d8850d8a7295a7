"""One index's size or trouble does not hold up another's commits."""

import contextlib
import fcntl
import math
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.files import MIB, contents, names, noise, object_id, opened, write_synced
from harness.mock_writer import MockWriter, commit_once
from harness.program import output_of
from harness.proxy import replica_behind_proxy
from harness.supervised import supervised
from harness.waiting import PATIENCE_S, eventually

TIB = 1 << 40


@pytest.fixture
def pool():
    with ThreadPoolExecutor(32) as threads:
        yield threads


def test_many_indexes_commit_and_change_hands_at_once(primary, replica, pool):
    def commit_with_new_writers(name):
        for number in range(15):
            commit_once(primary / name, {f"_{number}.cfs": noise(2 * MIB if number == 7 else 4000)})

    indexes = [f"index{number}" for number in range(12)]
    list(pool.map(commit_with_new_writers, indexes))
    replica.catch_up(primary)
    for name in indexes:
        assert names(replica / name) == {"_14.cfs", "segments_f"}
        assert (replica / name / "_14.cfs").read_bytes() == (primary / name / "_14.cfs").read_bytes()


def test_many_writers_make_read_and_delete_drafts_at_once(cluster, pool):
    """Under a supervisor, for which the daemon also records each open file."""
    primary = supervised(cluster)
    replica = cluster.replica(primary)

    def write(name):
        with MockWriter(primary / name) as writer:
            for number in range(40):
                draft = writer.index / f"_{number}.doc"
                draft.write_bytes(name.encode())
                if number % 8 == 0:
                    writer.commit({f"_{number}.cfs": draft.read_bytes()})
                assert draft.read_bytes() == name.encode()
                draft.unlink()

    indexes = [f"index{number}" for number in range(20)]
    list(pool.map(write, indexes))
    replica.catch_up(primary)
    for name in indexes:
        assert contents(replica / name) == {"_32.cfs": name.encode(), "segments_5": b"_32.cfs"}


@contextlib.contextmanager
def opens_blocked(file):
    """Holds a lease, so that any other open of the file hangs. Yields a check of whether one does."""
    with opened(file, os.O_RDONLY) as descriptor:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(descriptor, fcntl.F_GETLEASE) != fcntl.F_WRLCK


def test_others_commit_and_replicate_while_one_disk_call_hangs(cluster, pool):
    primary = cluster.primary("--scrub-rate", "0")
    commit_once(primary / "stuck", {"_0.cfs": b"behind a slow disk"})
    stored = primary.store / "objects" / object_id(primary / "stuck/_0.cfs")
    replica = cluster.replica(primary)
    primary.restart()
    with opens_blocked(stored) as one_hangs:
        read = pool.submit((primary / "stuck/_0.cfs").read_bytes)
        eventually(one_hangs, what="the daemon's open to hang")
        for name in ("first", "second"):
            commit_once(primary / name, {"_0.cfs": name.encode()})
        replica.catch_up(primary)
        assert (replica / "second/_0.cfs").read_bytes() == b"second"
        assert not read.done()
    assert read.result(PATIENCE_S) == b"behind a slow disk"


def test_a_small_commit_shows_ahead_of_a_large_file_but_is_not_exported(cluster, primary):
    replica, proxy = replica_behind_proxy(cluster, primary)
    commit_once(primary / "index", {"_0.cfs": b"first"})
    (primary / "large").touch()
    replica.catch_up(primary)
    at_position = contents(replica / "index")
    proxy.bytes_per_second = 2 * MIB
    write_synced(primary / "large", noise(MIB) * 128)
    commit_once(primary / "index", {"_1.cfs": b"second"})

    eventually(lambda: names(replica / "index") >= {"_1.cfs", "segments_2"}, what="the commit to show")
    assert (replica / "large").stat().st_size < 128 * MIB
    output_of(replica.program.run("pin", replica / "index", "kept"))
    assert contents(replica / ".ixfs/pins/kept") == contents(replica / "index")
    replica.stop()
    output_of(replica.program.run("fsck", replica.store))
    output_of(replica.program.run("export", replica.store, cluster.folder / "exported"))
    assert contents(cluster.folder / "exported/index") == at_position

    proxy.bytes_per_second = math.inf
    replica.start().catch_up(primary)
    assert names(replica / "index") == {"_1.cfs", "segments_2"}
    assert (replica / "large").stat().st_size == 128 * MIB


def test_the_holes_of_an_index_file_are_neither_read_nor_sent(primary, replica):
    with MockWriter(primary / "index") as writer:
        with opened(writer.index / "_0.cfs", os.O_WRONLY | os.O_CREAT) as descriptor:
            os.pwrite(descriptor, b"x", TIB)
            os.fsync(descriptor)
        writer.commit({})
    replica.catch_up(primary)
    for node in (primary, replica):
        with opened(node / "index/_0.cfs", os.O_RDONLY) as descriptor:
            assert os.pread(descriptor, 10, TIB - 2) == b"\0\0x"
    assert sum(file.stat().st_blocks * 512 for file in (replica.store / "objects").iterdir()) < MIB


def test_a_query_does_not_wait_for_another_databases_frozen_replica(cluster, pool):
    primary = cluster.primary("--ack", "1", "--ack-timeout", "60s")
    replica = cluster.replica(primary)
    primary.await_in_sync(replica)

    def execute(name, statement):
        with contextlib.closing(sqlite3.connect(primary / name, isolation_level=None)) as database:
            return database.execute(statement).fetchall()

    for name in ("written", "queried"):
        execute(name, "CREATE TABLE notes (body)")
    with replica.frozen():
        insert = pool.submit(execute, "written", "INSERT INTO notes VALUES (1)")
        eventually((primary / "written-journal").exists, what="the transaction to begin")
        for _ in range(50):
            assert execute("queried", "SELECT count(*) FROM notes") == [(0,)]
        assert not insert.done()
    insert.result(PATIENCE_S)
