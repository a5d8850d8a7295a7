"""A writer from before a restart, a handoff or a clean-up never touches what came after it, even where the
daemon has a pid namespace of its own and cannot tell one process from another."""

import contextlib
import errno
import os
import shutil
import subprocess

import pytest

from harness.files import contents, fails_with, json_attribute, names, write_synced
from harness.locker import Locker
from harness.lucene import Lucene, LuceneError
from harness.mock_writer import MockWriter, commit_once
from harness.program import assert_refused, output_of
from harness.waiting import eventually

pytestmark = pytest.mark.once

old_and_new_lucene = pytest.mark.parametrize("version", [4, 10])
with_and_without_pids = pytest.mark.parametrize("blind", [False, True], ids=["pids", "no pids"])


@pytest.fixture
def blind():
    return True


@pytest.fixture
def primary(cluster, blind):
    cluster.blind = blind
    return cluster.primary()


def assert_cannot_commit(old, index):
    before = contents(index)
    with pytest.raises(LuceneError):
        old.commit(0)
    old.child.ask("rollback")
    assert contents(index) == before


@old_and_new_lucene
@with_and_without_pids
@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_a_writer_from_before_a_restart_cannot_replace_the_next_ones_commit(cluster, primary, version, end):
    old, new = Lucene(cluster, version).console(), Lucene(cluster, version).console()
    index = primary / "index"
    old.do("open", index)
    old.commit(10)
    getattr(primary, end)()
    primary.start()

    new.do("open", index)
    assert new.commit(1) == (2, 11)
    new.do("close")
    assert_cannot_commit(old, index)
    assert new.last_commit(index) == (2, 11)
    old.do("open", index)
    assert old.commit(1) == (3, 12)


@pytest.mark.no_pauses  # Meanwhile other tests' mounts would take the old one's device number, and keep it.
@with_and_without_pids
def test_a_session_from_before_a_restart_ends_when_its_lock_file_is_closed(primary):
    with MockWriter(primary / "index") as writer:
        writer.commit({"_0.cfs": b"first"})
        for _ in range(2):
            primary.terminate()
            primary.start()
            with fails_with(errno.ESTALE):
                writer.commit({"_1.cfs": b"second"})
        assert "restarted" in json_attribute(writer.index, "explain")["fenced"][0]["cause"]
        with contextlib.suppress(OSError):
            writer.close()
    # Another test's mount may be given the old one's device number, and pass for it until it ends.
    eventually(
        lambda: shutil.rmtree(writer.index, ignore_errors=True) or names(primary.mount),
        lambda left: not left, "the index to be removed")


@pytest.mark.parametrize("blind", [False])
def test_a_writer_that_moved_its_own_folder_is_fenced_there_by_a_restart(primary):
    with MockWriter(primary / "building") as writer:
        writer.commit({"_0.cfs": b"first"})
        os.rename(primary / "building", primary / "index")
        primary.terminate()
        primary.start()
        with fails_with(errno.ESTALE):
            (primary / "index" / "_0.cfs").unlink()
        with contextlib.suppress(OSError):
            writer.close()


def test_an_operator_can_end_an_unseen_session_from_before_a_restart(cluster, primary):
    with MockWriter(primary / "index") as writer, (primary / "held by a reader").open("w") as other:
        writer.commit({"_0.cfs": b"first"})
        primary.terminate()
        primary.start()
        with contextlib.suppress(OSError):
            writer.close()
        with fails_with(errno.ESTALE):
            (writer.index / "_0.cfs").unlink()
        output_of(cluster.program.run("break-lock", writer.index))
        shutil.rmtree(writer.index)
        with contextlib.suppress(OSError):
            other.close()


@old_and_new_lucene
@with_and_without_pids
def test_a_writer_from_before_a_handoff_cannot_replace_a_later_commit(cluster, primary, version):
    other = cluster.replica(primary, listen=True)
    old, new = Lucene(cluster, version).console(), Lucene(cluster, version).console()
    old.do("open", primary / "index")
    old.commit(10)
    other.promote()
    new.do("open", other / "index")
    assert new.commit(1) == (2, 11)
    new.do("close")
    primary.promote()

    assert_cannot_commit(old, primary / "index")
    new.do("open", primary / "index")
    assert new.commit(1) == (3, 12)


def test_no_unseen_writer_begins_while_a_fenced_one_has_its_lock_file_open(cluster, primary):
    other = cluster.replica(primary, listen=True)
    commit_once(primary / "index", {"_0.cfs": b"first"})
    old, new = (Locker(cluster, primary / "index/write.lock", "posix") for _ in range(2))
    assert old.lock() == "ok"
    other.promote()
    primary.promote()
    assert new.lock() == "ESTALE"
    old.close()
    commit_once(primary / "index", {"_1.cfs": b"second"})


@old_and_new_lucene
def test_a_removed_index_can_be_restored_beside_an_unseen_writer(cluster, primary, replica, bare, version):
    old, new = Lucene(cluster, version).console(), Lucene(cluster, version).console()
    new.do("open", bare / "backup")
    new.commit(3)
    new.do("close")
    index = primary / "index"
    old.do("open", index)
    old.commit(10)
    shutil.rmtree(index)
    assert not index.exists()

    subprocess.run(["cp", "-r", bare / "backup", index], check=True)
    replica.catch_up(primary)
    assert_cannot_commit(old, index)
    assert new.last_commit(index) == new.last_commit(replica / "index") == (1, 3)
    old.child.kill()
    new.do("open", index)
    assert new.commit(1) == (2, 4)


@old_and_new_lucene
def test_an_unseen_writer_leaves_no_commit_where_its_folder_was(cluster, primary, version):
    console = Lucene(cluster, version).console()
    index = primary / "index"
    console.do("open", index)
    console.commit(10)
    shutil.rmtree(index)
    with pytest.raises(LuceneError):
        console.commit(5)
    console.child.kill()

    console = Lucene(cluster, version).console()
    console.do("open", index)
    assert console.commit(1) == (1, 1)


def test_taking_the_lock_file_admits_no_second_unseen_writer(cluster, writer):
    os.unlink(writer.index / "write.lock")
    assert Locker(cluster, writer.index / "write.lock", "posix").lock() == "EAGAIN"


def test_an_unseen_writer_can_use_a_retired_name_and_a_replicas_readers_keep_theirs(primary, replica, writer):
    writer.commit({"_0.cfs": b"first", "_0.si": b"info"})
    replica.catch_up(primary)
    writer.commit({"_1.cfs": b"second"})
    write_synced(writer.index / "_0.cfs", b"again", "xb")
    eventually(lambda: "_0.si" not in names(replica / "index"), what="the delete")
    assert (replica / "index/_0.si").read_bytes() == b"info"


@with_and_without_pids
def test_status_says_whether_processes_can_be_told_apart(cluster, primary, blind):
    assert primary.status()["tells_processes_apart"] is not blind
    assert ("cannot tell them apart" in output_of(cluster.program.run("status", primary.mount))) is blind


def test_the_lock_of_an_unseen_writer_cannot_be_broken(cluster, writer):
    assert_refused(cluster.program.run("break-lock", writer.index), "pid namespace")
