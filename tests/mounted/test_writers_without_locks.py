"""Telling an engine from a copy tool, when the process that writes is not the one that took a lock."""

import os
import shutil
import subprocess
import sys

import pytest

from harness.damage import await_problem
from harness.files import names, opened, write_synced
from harness.mock_writer import MockWriter
from harness.waiting import eventually, eventually_equal

COMMIT_WITHOUT_A_LOCK = """
import os, sys
os.chdir(sys.argv[1])
for name in ("_0.cfs", "pending_segments_1"):
    with open(name, "xb", buffering=0) as file:
        file.write(b"committed")
        os.fsync(file.fileno())
os.rename("pending_segments_1", "segments_1")
"""

LOCK_AND_CREATE_ON_REQUEST = """
cd "$0" && exec 9>>write.lock && flock 9 || exit
while read name; do true >"$name" && echo created || echo refused; done
"""


def commit_in_another_process(index):
    index.mkdir(exist_ok=True)
    subprocess.run([sys.executable, "-I", "-S", "-c", COMMIT_WITHOUT_A_LOCK, index], check=True)


def await_earlier_copies(primary, replica):
    """Copies are published in the order in which they fall quiet, so this makes one more and waits for it."""
    (primary / "later").mkdir()
    for name in ("segments_1", "_0.cfs"):
        (primary / "later" / name).write_bytes(b"copied")
    eventually((replica / "later/_0.cfs").exists, what="the later copy")


def test_a_backup_restored_under_flock_reaches_the_replica(primary, replica, bare):
    commit_in_another_process(bare)
    index = primary / "index"
    index.mkdir()
    replica.catch_up(primary)
    subprocess.run(["flock", index / "write.lock", "cp", *sorted(bare.iterdir()), index], check=True)

    eventually_equal(lambda: names(replica / "index"), {"_0.cfs", "segments_1"}, "the replica's listing")
    assert (replica / "index/_0.cfs").read_bytes() == b"committed"


def test_a_backup_restored_by_the_locks_own_holder_reaches_the_replica(primary, replica, bare):
    commit_in_another_process(bare)
    with MockWriter(primary / "index") as holder:
        shutil.copytree(bare, holder.index, dirs_exist_ok=True)
        replica.catch_up(primary)
    eventually_equal(lambda: names(replica / "index"), {"_0.cfs", "segments_1"}, "the replica's listing")


def test_an_emptied_index_becomes_an_ordinary_folder(primary, replica, writer):
    writer.commit({"_0.cfs": b"committed"})
    writer.close()
    for name in names(writer.index):
        os.unlink(writer.index / name)

    write_synced(writer.index / "_notes.txt", b"a name that Lucene's profile would claim")
    replica.catch_up(primary)
    assert names(replica / "index") == {"_notes.txt"}


@pytest.mark.needs_pids
def test_a_lock_that_flock_left_with_its_shell_does_not_make_everyone_the_writer(cluster, primary, replica):
    index = primary / "index"
    commit_in_another_process(index)
    shell = cluster.spawn("shell", "sh", "-c", LOCK_AND_CREATE_ON_REQUEST, index)
    assert shell.ask("_1.cfs") == "created"
    os.unlink(index / "_0.cfs")

    await_problem(primary, "delete_withheld", "index", "_0.cfs")
    await_earlier_copies(primary, replica)
    assert names(replica / "index") == {"_0.cfs", "segments_1"}


@pytest.mark.needs_pids
def test_breaking_a_lock_fences_the_shell_that_flock_left_it_with(cluster, primary):
    index = primary / "index"
    commit_in_another_process(index)
    shell = cluster.spawn("shell", "sh", "-c", LOCK_AND_CREATE_ON_REQUEST, index)
    assert shell.ask("_1.cfs") == "created"
    assert cluster.program.run("break-lock", index).returncode == 0
    assert shell.ask("_2.cfs") == "refused"


def test_a_file_made_before_the_first_commit_can_be_synced_while_a_reader_has_it_open(root):
    index = root / "index"
    index.mkdir()
    (index / "_1.cfs").write_bytes(b"flushed")
    commit_in_another_process(index)

    with opened(index / "_1.cfs", os.O_RDONLY) as reader:
        with opened(index / "_1.cfs", os.O_WRONLY) as syncer:
            os.fsync(syncer)
        assert os.read(reader, 100) == b"flushed"


def test_what_a_writer_left_behind_is_published_and_anyone_may_delete_it(primary, replica):
    index = primary / "index"
    commit_in_another_process(index)
    replica.catch_up(primary)
    (index / "_1.cfs").write_bytes(b"flushed")
    eventually_equal(lambda: names(replica / "index"), {"_0.cfs", "_1.cfs", "segments_1"})

    os.unlink(index / "_1.cfs")
    eventually_equal(lambda: names(replica / "index"), {"_0.cfs", "segments_1"})
    assert primary.status()["problems"] == []


def test_what_the_first_writer_of_a_copied_empty_index_flushes_stays_its_own(primary, replica):
    index = primary / "index"
    index.mkdir()
    (index / "segments_1").write_bytes(b"no segments")
    with MockWriter(index):
        (index / "_0.cfs").write_bytes(b"flushed")
        await_earlier_copies(primary, replica)
        assert names(replica / "index") == {"segments_1"}
        os.unlink(index / "_0.cfs")

    with MockWriter(index):
        write_synced(index / "_0.cfs", b"the next writer uses the name again", "xb")
