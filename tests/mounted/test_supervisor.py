"""The daemon crashes, and its supervisor starts another on the same mount."""

import errno
import itertools
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import pytest

from harness.cluster import assert_converged, free_address
from harness.damage import await_problem
from harness.files import (
    MIB, append, contents, fails_with, is_mounted, mapped, names, noise, opened, sync_folder, write_synced)
from harness.locker import Locker
from harness.metrics import scrape
from harness.mock_writer import MockWriter, commit_once
from harness.supervised import SupervisedNode, supervised
from harness.waiting import PATIENCE_S, eventually, repeating


@pytest.fixture
def primary(cluster):
    return supervised(cluster)


@pytest.fixture
def replica(cluster, primary):
    return supervised(cluster, source=primary)


@pytest.mark.parametrize("role", ["primary", "replica"])
def test_a_reader_keeps_files_that_have_gone(primary, replica, role):
    node = primary if role == "primary" else replica
    content = noise(2 * MIB)
    commit_once(primary / "index", {"_0.cfs": content, "_0.si": content[::-1]})
    write_synced(primary / "plain", content)
    replica.catch_up(primary)
    with (mapped(node / "index/_0.cfs") as mapping, opened(node / "index/_0.si", os.O_RDONLY) as segment,
          opened(node / "plain", os.O_RDONLY) as plain):
        commit_once(primary / "index", {"_1.cfs": b"next"})
        (primary / "plain").unlink()
        assert_converged(primary, replica)
        node.crash()
        node.crash()
        assert mapping() == content
        assert os.pread(segment, 2 * MIB, 0) == content[::-1]
        assert os.pread(plain, 2 * MIB, 0) == content
    assert node.replacements() == (0, 2)
    # This process has also made changes just before the crash, so it may be told of that once.
    with suppress(OSError):
        sync_folder(primary.mount)
    commit_once(primary / "index", {"_2.cfs": b"last"})
    assert_converged(primary, replica)


def test_the_writer_of_an_index_is_told_and_its_commits_stay(primary, replica):
    with MockWriter(primary / "index") as writer:
        writer.commit({"_0.cfs": b"committed"})
        (primary / "index/_1.si").write_bytes(b"lost")
        primary.crash()
        with pytest.raises(OSError):
            writer.commit({"_1.cfs": b"needs what was lost"})
    assert (primary / "index/_0.cfs").read_bytes() == b"committed"
    commit_once(primary / "index", {"_2.cfs": b"from the next writer"})
    assert_converged(primary, replica)


def test_an_open_file_keeps_its_bytes_and_its_lock(cluster, primary):
    write_synced(primary / "locked", b"")
    holder, other = (Locker(cluster, primary / "locked", "posix") for _ in range(2))
    assert holder.lock() == "ok"
    with opened(primary / "log", os.O_CREAT | os.O_RDWR) as log:
        os.write(log, b"synced")
        os.fsync(log)
        os.write(log, b", unsynced")
        primary.crash()
        os.posix_fadvise(log, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(log, 100, 0) == b"synced, unsynced"
    assert other.lock() == "EAGAIN"


def test_a_program_whose_unsynced_file_is_lost_is_told(primary):
    (primary / "unsynced").write_bytes(b"bytes")
    primary.crash()
    try:
        write_synced(primary / "manifest", b"unsynced")
    except OSError as error:
        assert error.errno == errno.EIO
    else:
        assert (primary / "unsynced").read_bytes() == b"bytes"
    write_synced(primary / "manifest", b"it is told only once")


@pytest.mark.parametrize("change, changed", [
    (lambda path: append(path, b"unsynced "), b"synced unsynced "),
    (lambda path: path.write_bytes(b"s "), b"s "),
    (lambda path: os.close(os.open(path, os.O_RDONLY | os.O_TRUNC)), b""),
    (lambda path: os.truncate(path, 2), b"sy")], ids=["appended", "rewritten", "emptied", "truncated"])
def test_an_append_goes_to_the_end_that_a_crash_has_left(primary, change, changed):
    write_synced(primary / "log", b"synced ")
    change(primary / "log")
    primary.crash()
    append(primary / "log", b"on")
    assert (primary / "log").read_bytes() in (b"synced on", changed + b"on")


def test_a_closed_file_that_has_lost_nothing_keeps_its_node_in_a_crash(primary):
    write_synced(primary / "log", b"synced ")
    append(primary / "log", b"and saved")
    primary.position()
    with opened(primary / "log", os.O_PATH) as held:
        primary.crash()
        assert Path(f"/proc/self/fd/{held}").read_bytes() == b"synced and saved"


@contextmanager
def copying_into(index):
    """Until an index has a commit, none of its files is saved while one is open, however long that lasts."""
    with MockWriter(index):
        write_synced(index / "_a.cfs", b"makes the folder an index")
    with opened(index / "_1.cfs", os.O_CREAT | os.O_WRONLY):
        yield


def test_the_loss_of_a_process_that_has_ended_fails_the_next_fsync(primary):
    with copying_into(primary / "copy"):
        subprocess.run(["cp", __file__, primary / "copy/_0.cfs"], check=True)
        primary.crash()
    assert [subprocess.run(["sync", primary / "copy"]).returncode for _ in range(2)] == [1, 0]


def test_a_copy_of_an_index_is_told_of_its_lost_files_even_after_a_restart(primary):
    with copying_into(primary / "copy"):
        (primary / "copy/_0.cfs").write_bytes(b"data")
        write_synced(primary / "unrelated", b"makes a checkpoint")
        primary.replace_daemon()
        primary.crash()
        primary.replace_daemon()
        assert "_0.cfs" not in names(primary / "copy")
        with fails_with(errno.EIO):
            (primary / "copy/segments_1").write_bytes(b"_0.cfs _1.cfs")


def test_a_rotation_that_is_lost_keeps_the_old_log_and_tells_the_writer_of_the_new(primary):
    write_synced(primary / "log", b"synced ")
    (primary / "log").rename(primary / "log.1")
    with opened(primary / "log", os.O_CREAT | os.O_WRONLY) as log:
        primary.crash()
        # A checkpoint may have come before the crash.
        rotated = "log.1" in names(primary.mount)
        with nullcontext() if rotated else fails_with(errno.ESTALE):
            os.write(log, b"refused or kept ")
    append(primary / "log", b"reopened")
    assert contents(primary.mount) == (
        {"log.1": b"synced ", "log": b"refused or kept reopened"} if rotated else {"log": b"synced reopened"})


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("replace_daemon", [SupervisedNode.crash, SupervisedNode.replace_daemon])
def test_a_sqlite_reader_stays_in_its_transaction(primary, replica, mode, replace_daemon):
    def rows():
        return reader.execute("SELECT min(n), max(n) FROM t").fetchone()

    with closing(sqlite3.connect(primary / "db", isolation_level=None)) as writer:
        writer.executescript(f"PRAGMA journal_mode={mode}; CREATE TABLE t (n, filler); BEGIN")
        writer.executemany("INSERT INTO t VALUES (1, zeroblob(3000))", [()] * 200)
        writer.execute("COMMIT")
        replica.catch_up(primary)
        address = f"file:{replica / 'db'}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as reader:
            reader.executescript("PRAGMA cache_size=5; BEGIN")
            assert rows() == (1, 1)
            for number in (2, 3):
                writer.execute("UPDATE t SET n = ?", (number,))
                await_problem(replica, "held_by_reader", "db", "a read transaction")
                replace_daemon(replica)
                assert rows() == (1, 1)
            reader.execute("COMMIT")
            replica.catch_up(primary)
            assert rows() == (3, 3)


UPDATE_ALL_ROWS = """
import os, sqlite3, sys
print(os.getpid(), flush=True)
try:
    sqlite3.connect(sys.argv[1], isolation_level=None).execute("UPDATE t SET n = 2")
    print("committed")
except sqlite3.Error:
    print("failed")
"""


@pytest.mark.once
@pytest.mark.parametrize("call, times", [("fdatasync", 1), ("fdatasync", 2), ("close", 1)])
@pytest.mark.parametrize("fate", [signal.SIGCONT, signal.SIGKILL], ids=["goes on", "is killed"])
def test_a_crash_leaves_a_transaction_whole_and_its_writer_right(cluster, primary, call, times, fate):
    """The writer stops itself after that call on its journal, of which nothing is on disk."""
    with closing(sqlite3.connect(primary / "db", isolation_level=None)) as bystander:
        bystander.execute("CREATE TABLE t (n, padding)")
        bystander.executemany("INSERT INTO t VALUES (1, ?)", [(noise(3000),)] * 20)
        trace = cluster.folder / "trace"
        writer = cluster.spawn(
            "writer", "strace", "-o", trace, "-P", primary / "db-journal",
            "-e", f"inject={call}:signal=STOP:when={times}",
            sys.executable, "-c", UPDATE_ALL_ROWS, primary / "db")
        pid = int(writer.receive())
        eventually(lambda: "stopped by SIGSTOP" in trace.read_text(), what="the writer to stop")
        primary.crash()
        os.kill(pid, fate)
        committed = list(writer.remaining_lines()) == ["committed"]
        bystander.execute("UPDATE t SET padding = NULL")
    with closing(sqlite3.connect(primary / "db")) as reader:
        assert reader.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert reader.execute("SELECT DISTINCT n FROM t").fetchall() == [(2 if committed else 1,)]


def test_no_request_is_carried_out_twice(primary, chance):
    """An append that is repeated would show twice, and a mkdir would fail with EEXIST."""
    numbers, written = itertools.count(), set()

    def work():
        number = next(numbers)
        try:
            (primary / f"folder{number}").mkdir()
            with opened(primary / "log", os.O_CREAT | os.O_WRONLY | os.O_APPEND) as log:
                os.write(log, b"%d\n" % number)
                os.fsync(log)
            written.add(number)
        except OSError as error:
            assert error.errno == errno.EIO, error

    with repeating(work):
        for _ in range(10):
            for _ in range(chance.randrange(1, 30)):
                primary.status()
            primary.crash()
    logged = [int(line) for line in (primary / "log").read_text().split()]
    assert logged == sorted(set(logged))
    assert written <= set(logged)
    assert {f"folder{number}" for number in written} <= names(primary.mount)


@pytest.mark.once
def test_a_request_that_crashes_the_daemon_again_is_failed(cluster):
    metrics = free_address()
    node = cluster.node("--metrics", metrics, kind=SupervisedNode)
    fatal = Path(__file__).with_name("harness") / "crash_on_readlink.cpp"
    node.program = node.program.preloading(fatal, cluster.folder)
    node.start()
    (node / "link").symlink_to("file")
    write_synced(node / "file", b"bytes")
    with fails_with(errno.EIO):
        os.readlink(node / "link")
    assert node.replacements() == (0, 2)
    assert scrape(metrics)['ixfs_restarts_total{cause="crash"}'] == 2
    assert (node / "file").read_bytes() == b"bytes"


@pytest.mark.once
def test_a_daemon_that_cannot_start_ends_the_mount(cluster):
    node = supervised(cluster)
    with opened(node / "file", os.O_CREAT | os.O_RDWR) as file:
        pid = node.pid
        (node.store / "objects").rename(node.store / "moved")
        (node.store / "objects").touch()
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(OSError):
            os.fsync(file)
        assert node.daemon.wait(PATIENCE_S) == 1
        os.dup2(0, file)
    assert not is_mounted(node.mount)
    assert "cannot be started again" in node.log.read_text()
    cluster.nodes.remove(node)


@pytest.mark.once
def test_a_stop_signal_ends_the_supervisor_and_its_daemon(primary):
    (primary / "unsynced").write_bytes(b"bytes")
    primary.daemon.terminate()
    primary.await_clean_exit()
    assert not is_mounted(primary.mount)
    assert (primary.start() / "unsynced").read_bytes() == b"bytes"
