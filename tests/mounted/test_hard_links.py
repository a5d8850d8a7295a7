"""A file with several names: what happens to one name must not reach the others."""

import os
import shutil
import subprocess

import pytest

from harness.files import json_attribute, names, opened, write_synced
from harness.locker import Locker
from harness.mock_writer import MockWriter


def test_a_new_log_file_does_not_overwrite_the_one_that_was_renamed_away(root):
    write_synced(root / "0.index", b"offsets")
    write_synced(root / "0.segment", b"precious")
    os.rename(root / "0.segment", root / "saved")
    assert (root / "0.segment").read_bytes() == b"precious", "the name did not retire"

    write_synced(root / "0.segment", b"new")
    assert (root / "saved").read_bytes() == b"precious"
    assert (root / "0.segment").read_bytes() == b"new"
    assert names(root) == {"0.index", "0.segment", "saved"}


def test_a_log_file_can_be_renamed_back_onto_its_retired_name(root):
    write_synced(root / "0.index", b"offsets")
    write_synced(root / "0.segment", b"precious")
    os.rename(root / "0.segment", root / "saved")
    os.rename(root / "saved", root / "0.segment")
    assert names(root) == {"0.index", "0.segment"}
    assert (root / "0.segment").read_bytes() == b"precious"


def test_writing_to_a_retired_name_leaves_a_linked_backup_alone(root, writer):
    writer.commit({"_0.cfs": b"precious"})
    os.link(writer.index / "_0.cfs", root / "backup")
    writer.commit({"_1.cfs": b"merged"})
    assert (writer.index / "_0.cfs").read_bytes() == b"precious", "the name did not retire"

    write_synced(writer.index / "_0.cfs", b"new")
    assert (root / "backup").read_bytes() == b"precious"
    assert (writer.index / "_0.cfs").read_bytes() == b"new"


def test_a_file_shared_by_two_indexes_has_a_grace_period_in_each(primary, replica):
    with MockWriter(primary / "source") as source, MockWriter(primary / "clone") as clone:
        source.commit({"_0.cfs": b"shared"})
        os.link(source.index / "_0.cfs", clone.index / "_0.cfs")
        clone.commit({})
        clone.committed.add("_0.cfs")
        replica.catch_up(primary)
        for writer in (source, clone):
            writer.commit({"_1.cfs": b"merged"})
            # Brings the deletes of the commit before to the replica.
            writer.commit({"_2.cfs": b"merged again"})
    replica.catch_up(primary)

    # Removing an index ends the grace of its names.
    shutil.rmtree(source.index)
    write_synced(primary / "marker", b"an fsync publishes the removal")
    replica.catch_up(primary)
    for node in (primary, replica):
        assert names(node.mount) == {"clone", "marker"}
        assert "_0.cfs" not in names(node / "clone")
        assert (node / "clone/_0.cfs").read_bytes() == b"shared"


@pytest.mark.parametrize("link", ["cp -al index clone", "cp -a index clone; ln -f index/write.lock clone"])
def test_a_linked_lock_file_locks_its_own_folder(cluster, root, writer, link):
    writer.commit({"_0.cfs": b"shared"})
    writer.close()
    subprocess.run(["sh", "-ec", link], cwd=root, check=True)

    holder = Locker(cluster, root / "clone/write.lock", "posix")
    assert holder.lock() == "ok"
    assert json_attribute(root / "clone", "index")["writer"]["pid"] == holder.pid
    assert json_attribute(writer.index, "index")["writer"] is None

    os.unlink(root / "clone/write.lock")
    assert Locker(cluster, root / "clone/write.lock", "posix").lock() == "EAGAIN"
    assert Locker(cluster, writer.index / "write.lock", "posix").lock() == "ok"


def test_a_clones_commit_does_not_make_the_sources_delete_a_loss(primary):
    with MockWriter(primary / "source") as source, MockWriter(primary / "clone") as clone:
        source.commit({"_0.cfs": b"shared"})
        os.link(source.index / "_0.cfs", clone.index / "_0.cfs")
        source.committed.remove("_0.cfs")
        source.commit({"_1.cfs": b"merged"})
        with opened(clone.index / "_0.cfs", os.O_WRONLY) as descriptor:
            os.fsync(descriptor)
        clone.commit({})
        os.unlink(source.index / "_0.cfs")
        assert primary.status()["problems"] == []


def test_a_synced_file_that_is_committed_while_open_keeps_its_other_name_through_a_crash(primary):
    with MockWriter(primary / "first") as first, MockWriter(primary / "second") as second:
        with opened(first.index / "_0.cfs", os.O_WRONLY | os.O_CREAT) as descriptor:
            os.write(descriptor, b"synced")
            os.link(first.index / "_0.cfs", second.index / "_0.cfs")
            os.fsync(descriptor)
            first.commit({})
    primary.kill()

    primary.start()
    assert (first.index / "_0.cfs").read_bytes() == b"synced"
    assert (second.index / "_0.cfs").read_bytes() == b"synced"
    assert primary.status()["problems"] == []
