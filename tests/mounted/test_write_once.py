"""Published bytes never change, while all that Lucene does with its files works."""

import errno
import os

import pytest

from harness.files import KIB, fails_with, mapped, noise, opened, write_synced
from harness.mock_writer import MockWriter
from harness.waiting import eventually_equal

CONTENT = noise(64 * KIB)


@pytest.fixture
def published(writer):
    writer.commit({"_0.cfs": CONTENT})
    return writer.index / "_0.cfs"


@pytest.mark.parametrize("flags", [os.O_WRONLY, os.O_WRONLY | os.O_APPEND], ids=["overwrite", "append"])
def test_a_write_is_refused(published, flags):
    with opened(published, flags) as descriptor, fails_with(errno.EPERM):
        os.write(descriptor, b"changed")
    assert published.read_bytes() == CONTENT


def test_a_truncation_is_refused(published):
    with fails_with(errno.EPERM):
        os.truncate(published, 1)
    with opened(published, os.O_WRONLY) as descriptor, fails_with(errno.EPERM):
        os.ftruncate(descriptor, 1)
    assert published.read_bytes() == CONTENT


def test_an_open_that_could_map_it_writable_is_refused(published):
    with fails_with(errno.EPERM):
        os.open(published, os.O_RDWR)


def test_reopening_to_fsync_works_beside_a_mapping(published):
    with mapped(published) as read_mapping, opened(published, os.O_WRONLY) as descriptor:
        os.fsync(descriptor)
        assert read_mapping() == CONTENT


def test_a_file_synced_through_a_second_open_joins_the_commit(primary, replica, writer):
    (writer.index / "_0.doc").write_bytes(CONTENT)
    with opened(writer.index / "_0.doc", os.O_WRONLY) as descriptor:
        os.fsync(descriptor)
    writer.commit({"_0.si": b"info"})
    replica.catch_up(primary)
    assert (replica / "index/_0.doc").read_bytes() == CONTENT


def test_an_unpublished_file_shows_its_size_and_bytes_as_it_grows(writer):
    path = writer.index / "_0.fdt"
    with opened(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as descriptor:
        for written in (1, 2, 3):
            os.write(descriptor, CONTENT)
            assert path.stat().st_size == written * len(CONTENT)
            assert path.read_bytes() == written * CONTENT


def test_a_truncating_open_makes_a_new_file_under_the_old_name(published):
    with published.open("rb") as old:
        write_synced(published, b"new")
        assert published.read_bytes() == b"new"
        assert published.stat().st_ino != os.fstat(old.fileno()).st_ino
        assert old.read() == CONTENT


def test_an_uncommitted_name_can_return_with_other_bytes(writer):
    path = writer.index / "_0.cfs"
    write_synced(path, b"rolled back", "xb")
    assert path.read_bytes() == b"rolled back"
    path.unlink()
    writer.commit({"_0.cfs": CONTENT})
    assert path.read_bytes() == CONTENT


def test_the_refusal_survives_a_restart(primary, writer, published):
    writer.close()
    primary.restart()
    with opened(published, os.O_WRONLY) as descriptor, fails_with(errno.EPERM):
        os.write(descriptor, b"changed")


def test_the_same_name_outside_an_index_is_an_ordinary_file(root):
    write_synced(root / "_0.cfs", b"one")
    write_synced(root / "_0.cfs", b"two", "r+b")
    assert (root / "_0.cfs").read_bytes() == b"two"


@pytest.mark.parametrize("side", ["primary", "replica"])
def test_a_mapping_outlives_its_descriptor_and_its_name(cluster, side):
    primary = cluster.primary("--grace", "0s")
    replica = cluster.replica(primary, "--grace", "0s")
    path = {"primary": primary, "replica": replica}[side] / "index/_0.cfs"
    with MockWriter(primary / "index") as writer:
        writer.commit({"_0.cfs": CONTENT})
        replica.catch_up(primary)
        with mapped(path) as read_mapping:
            writer.commit({"_1.cfs": b"merged"})
            eventually_equal(path.exists, False)
            assert read_mapping() == CONTENT


def test_the_lock_file_keeps_one_time_for_as_long_as_it_exists(writer):
    lock_file = writer.index / "write.lock"
    created_ns = lock_file.stat().st_mtime_ns
    writer.commit({"_0.cfs": CONTENT})
    assert (lock_file.stat().st_mtime_ns, lock_file.stat().st_size) == (created_ns, 0)
    writer.close()
    lock_file.unlink()
    lock_file.touch()
    assert lock_file.stat().st_mtime_ns != created_ns
