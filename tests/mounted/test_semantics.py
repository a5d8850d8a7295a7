"""Ordinary files and folders behave as docs/semantics.md says."""

import errno
import mmap
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.files import KIB, MIB, fails_with, names, noise, opened, tree, write_synced
from harness.program import NOBODY, output_of


def test_folders_nest_and_are_removed_only_when_empty(root):
    (root / "a/b/c").mkdir(parents=True)
    assert names(root / "a/b") == {"c"}
    with fails_with(errno.ENOTEMPTY):
        (root / "a").rmdir()
    for folder in ("a/b/c", "a/b", "a"):
        (root / folder).rmdir()
    assert names(root) == set()


def test_mistaken_calls_get_the_usual_errors(root):
    (root / "file").touch()
    (root / "folder/inner").mkdir(parents=True)
    (root / "empty").mkdir()
    for code, call in [
        (errno.ENOENT, (root / "absent").read_bytes),
        (errno.ENOENT, (root / "absent").unlink),
        (errno.ENOENT, (root / "absent/file").touch),
        (errno.EEXIST, lambda: (root / "file").open("xb")),
        (errno.EEXIST, (root / "folder").mkdir),
        (errno.EISDIR, (root / "folder").unlink),
        (errno.ENOTDIR, (root / "file").rmdir),
        (errno.ENOTEMPTY, lambda: (root / "empty").rename(root / "folder")),
        (errno.EINVAL, lambda: (root / "folder").rename(root / "folder/inner/loop")),
        (errno.ENAMETOOLONG, (root / ("n" * 256)).touch),
    ]:
        with fails_with(code):
            call()


def test_a_file_gives_back_what_was_written(root):
    for size in (0, 1, 4 * KIB, 3 * MIB + 1):
        (root / "file").write_bytes(noise(size))
        assert (root / "file").stat().st_size == size
        assert (root / "file").read_bytes() == noise(size)


def test_a_synced_file_can_be_overwritten_and_appended_to(root):
    write_synced(root / "file", b"0123456789")
    with opened(root / "file", os.O_RDWR) as descriptor:
        os.pwrite(descriptor, b"xx", 4)
        os.fsync(descriptor)
    write_synced(root / "file", b"end", "ab")
    assert (root / "file").read_bytes() == b"0123xx6789end"


def test_holes_and_extensions_read_as_zeros(root):
    with opened(root / "file", os.O_RDWR | os.O_CREAT) as descriptor:
        os.pwrite(descriptor, b"tail", 10 * KIB)
        assert os.pread(descriptor, MIB, 0) == bytes(10 * KIB) + b"tail"
        os.ftruncate(descriptor, 10 * KIB + 1)
    os.truncate(root / "file", 10 * KIB + 4)
    assert (root / "file").read_bytes() == bytes(10 * KIB) + b"t\0\0\0"


def test_stores_through_a_shared_mapping_are_kept(primary):
    (primary / "file").write_bytes(bytes(8 * KIB))
    with opened(primary / "file", os.O_RDWR) as descriptor, mmap.mmap(descriptor, 0) as mapping:
        mapping[5000:5005] = b"hello"
        mapping.flush()
    primary.restart()
    assert (primary / "file").read_bytes()[5000:5005] == b"hello"


def test_rename_moves_a_file_and_replaces_its_target(root):
    (root / "folder").mkdir()
    (root / "new").write_bytes(b"new")
    (root / "folder/old").write_bytes(b"old")
    inode = (root / "new").stat().st_ino
    with (root / "folder/old").open("rb") as replaced:
        (root / "new").rename(root / "folder/old")
        assert replaced.read() == b"old"
    assert names(root) == {"folder"}
    assert (root / "folder/old").read_bytes() == b"new"
    assert (root / "folder/old").stat().st_ino == inode


def test_a_renamed_folder_takes_its_open_files_along(root):
    (root / "old/inner").mkdir(parents=True)
    with (root / "old/inner/file").open("wb") as file:
        (root / "old").rename(root / "new")
        file.write(b"moved")
    assert (root / "new/inner/file").read_bytes() == b"moved"


def test_an_open_file_outlives_its_name(root):
    with opened(root / "file", os.O_RDWR | os.O_CREAT) as descriptor:
        os.write(descriptor, b"before ")
        (root / "file").unlink()
        os.write(descriptor, b"after")
        os.fsync(descriptor)
        assert names(root) == set()
        assert os.fstat(descriptor).st_nlink == 0
        assert os.pread(descriptor, 100, 0) == b"before after"


def test_a_symbolic_link_leads_to_its_target(root):
    (root / "file").write_bytes(b"content")
    (root / "link").symlink_to("file")
    assert os.readlink(root / "link") == "file"
    assert (root / "link").read_bytes() == b"content"


@pytest.mark.parametrize("create", ["touch", "mkdir"])
def test_mode_owner_and_times_survive_a_restart(primary, create):
    path = primary / "entry"
    getattr(path, create)()
    path.chmod(0o750)
    os.chown(path, 12, 34)
    os.utime(path, ns=(0, 1_700_000_000_123_456_789))
    primary.restart()
    found = path.stat()
    assert (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == (0o750, 12, 34)
    assert found.st_mtime_ns == 1_700_000_000_123_456_789


def test_changes_move_the_modification_time(root):
    (root / "file").touch()
    for path in (root, root / "file"):
        os.utime(path, (1, 1))
    write_synced(root / "file", b"x", "ab")
    (root / "other").touch()
    assert root.stat().st_mtime > 1
    assert (root / "file").stat().st_mtime > 1


def test_modes_are_enforced_for_other_users(cluster):
    node = cluster.primary("-o", "allow_other")
    nobody = cluster.program.as_nobody(cluster.folder / "program")
    (node / "secret").touch(0o600)
    (node / "shared").mkdir()
    (node / "shared").chmod(0o777)
    assert "Permission denied" in nobody.run_beside("env", "LC_ALL=C", "cat", node / "secret").stderr
    output_of(nobody.run_beside("touch", node / "shared/own"))
    assert (node / "shared/own").stat().st_uid == NOBODY


def test_statfs_describes_the_disk_of_the_store(primary):
    mount, disk = os.statvfs(primary.mount), os.statvfs(primary.store)
    assert mount.f_blocks * mount.f_frsize == disk.f_blocks * disk.f_frsize
    assert 0 < mount.f_bavail <= mount.f_bfree < mount.f_blocks


def test_a_long_listing_loses_nothing_while_it_is_being_deleted(root):
    created = [f"{number:04}-{'x' * 100}" for number in range(600)]
    for name in created:
        (root / name).touch()
    listed = []
    for entry in os.scandir(root):
        listed.append(entry.name)
        os.unlink(entry)
    assert sorted(listed) == created


def test_odd_names_survive_a_restart(primary):
    odd = {"with space", "line\nbreak", '"quoted"', "żółć", os.fsdecode(b"\xff\xfe"), "n" * 255}
    for name in odd:
        (primary / name).write_bytes(b"x")
    primary.restart()
    assert names(primary.mount) == odd


def test_concurrent_writers_do_not_disturb_each_other(primary):
    def replace_repeatedly(worker):
        for round_ in range(20):
            write_synced(primary / f"{worker}.new", noise(20 * KIB, worker + round_))
            (primary / f"{worker}.new").rename(primary / str(worker))
            assert (primary / str(worker)).read_bytes() == noise(20 * KIB, worker + round_)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(replace_repeatedly, range(6)))
    before = tree(primary.mount)
    primary.restart()
    assert tree(primary.mount) == before
