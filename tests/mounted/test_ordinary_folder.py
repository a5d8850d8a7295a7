"""Whatever is not an index behaves as on any disk, and reaches the replica as it is."""

import errno
import os
import socket
import stat
import subprocess

import pytest

from harness.files import KIB, MIB, fails_with, names, noise, opened, write_synced
from harness.portrait import portrait
from harness.twin_calls import Side

COPY_TOOLS = {
    "cp": 'cp -a "$0" "$1"',
    "rsync": 'rsync -aHX "$0/" "$1"',
    "tar": 'mkdir "$1"; tar -C "$0" --format=posix --xattrs -c . | tar -C "$1" --xattrs -xp',
    "mv": 'cp -a "$0" "$0.moved"; mv "$0.moved" "$1"',
}


@pytest.fixture
def menagerie(bare):
    """One of everything that a copy tool has to get right."""
    (bare / "folder/deep").mkdir(parents=True)
    (bare / "empty").touch()
    (bare / "folder/large").write_bytes(noise(3 * MIB))
    (bare / ("n" * 255)).write_text("long")
    (bare / os.fsdecode(b"\xff\xfe\n")).write_text("odd")
    os.link(bare / "folder/large", bare / "folder/deep/second name")
    os.symlink("../nowhere", bare / "folder/dangling")
    os.mkfifo(bare / "fifo")
    os.setxattr(bare / "folder", "user.colour", b"\x00\xff")
    os.setxattr(bare / "empty", "user.nothing", b"")
    os.chown(bare / "folder/large", 12, 34)
    os.chmod(bare / "folder/large", 0o4750)
    os.chmod(bare / "folder/deep", 0o3775)
    with opened(bare / "sparse", os.O_WRONLY | os.O_CREAT) as descriptor:
        os.pwrite(descriptor, b"island", 5 * MIB)
    for number, path in enumerate(bare.rglob("*")):
        os.utime(path, ns=(1, 1_234_567_890_123_456_789 + number), follow_symlinks=False)
    return bare


def as_user(uid, script, folder, groups="--clear-groups"):
    command = ["setpriv", f"--reuid={uid}", f"--regid={uid}", groups, "sh", "-ec", script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("tool", COPY_TOOLS)
def test_a_copy_is_the_same_on_every_node_until_it_is_removed(primary, replica, menagerie, tool):
    subprocess.run(["sh", "-ec", COPY_TOOLS[tool], menagerie, primary / "copy"], check=True)
    replica.catch_up(primary)
    assert portrait(primary / "copy") == portrait(menagerie)
    assert portrait(replica / "copy") == portrait(menagerie)

    subprocess.run(["rm", "-rf", primary / "copy"], check=True)
    replica.catch_up(primary)
    assert names(primary.mount) == names(replica.mount) == set()
    replica.assert_no_leaked_objects()


def test_a_tree_survives_a_restart_and_an_export(cluster, primary, menagerie):
    subprocess.run(["cp", "-a", menagerie, primary / "copy"], check=True)
    primary.restart()
    assert portrait(primary / "copy") == portrait(menagerie)
    primary.stop()
    assert cluster.program.run("export", primary.store, cluster.folder / "out").returncode == 0
    assert portrait(cluster.folder / "out/copy") == portrait(menagerie)


def test_git_clones_and_the_replica_passes_its_check(primary, replica, menagerie):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True).stdout

    git("init", menagerie)
    git("-C", menagerie, "add", ".")
    git("-C", menagerie, "commit", "-m", "One of everything")
    git("clone", f"file://{menagerie}", primary / "clone")
    assert git("-C", primary / "clone", "status", "--porcelain") == b""
    replica.catch_up(primary)
    git("-C", replica / "clone", "fsck", "--full")
    assert portrait(replica / "clone") == portrait(primary / "clone")


def test_random_calls_have_the_outcomes_that_they_have_on_a_bare_folder(primary, replica, bare, chance):
    ours, theirs = Side(primary.mount), Side(bare)
    succeeded, essential = set(), {"open", "rename", "pwrite", "link"}
    # Some seeds take longer to make a call that needs both a file and a free name.
    for count in range(60_000):
        if count >= 6000 and essential <= succeeded:
            break
        seed = chance.randrange(2**32)
        name, outcome = theirs.call(seed)
        assert ours.call(seed) == (name, outcome)
        if outcome not in errno.errorcode.values():
            succeeded.add(name)
    ours.close_all()
    theirs.close_all()
    assert essential <= succeeded

    replica.catch_up(primary)
    assert portrait(primary.mount, times=False) == portrait(bare, times=False)
    assert portrait(replica.mount) == portrait(primary.mount)
    primary.restart()
    assert portrait(primary.mount) == portrait(replica.mount)


def test_sticky_and_setgid_folders_hold_among_users(cluster):
    root = cluster.primary("-o", "allow_other").mount
    for name, mode in (("sticky", 0o1777), ("team", 0o2770)):
        (root / name).mkdir()
        os.chown(root / name, 0, 500)
        (root / name).chmod(mode)

    assert as_user(1001, "echo mine > sticky/file", root).returncode == 0
    assert "not permitted" in as_user(1002, "rm -f sticky/file", root).stderr
    assert "denied" in as_user(1002, "echo theirs > sticky/file", root).stderr
    assert "denied" in as_user(1001, "ls team", root).stderr
    assert as_user(1001, "mkdir team/sub; touch team/sub/file", root, "--groups=500").returncode == 0
    assert (root / "team/sub").stat().st_mode & stat.S_ISGID
    assert ((root / "team/sub/file").stat().st_uid, (root / "team/sub/file").stat().st_gid) == (1001, 500)

    (root / "sticky/file").chmod(0o6777)
    assert as_user(1002, "echo more >> sticky/file", root).returncode == 0
    assert stat.S_IMODE((root / "sticky/file").stat().st_mode) == 0o777


def test_fifos_and_sockets_carry_bytes(root):
    os.mkfifo(root / "fifo")
    with opened(root / "fifo", os.O_RDWR) as fifo:
        os.write(fifo, b"through")
        assert os.read(fifo, 100) == b"through"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as end:
        end.bind(str(root / "socket"))
        end.sendto(b"across", str(root / "socket"))
        assert end.recv(100) == b"across"


def test_holes_are_neither_stored_nor_sent(primary, replica):
    far = 2**40
    with opened(primary / "sparse", os.O_WRONLY | os.O_CREAT) as descriptor:
        os.pwrite(descriptor, b"near", 0)
        os.pwrite(descriptor, b"far", far)
    replica.catch_up(primary)
    assert primary.status()["bytes_sent"] < 64 * KIB
    for node in (primary, replica):
        assert (node / "sparse").stat().st_blocks * 512 < 64 * KIB
        with opened(node / "sparse", os.O_RDONLY) as descriptor:
            assert os.pread(descriptor, 10, far - 2) == b"\0\0far"
            assert os.lseek(descriptor, 0, os.SEEK_HOLE) == 4
            assert os.lseek(descriptor, 4, os.SEEK_DATA) == far


def test_a_reader_on_the_replica_follows_a_file_as_it_grows(primary, replica):
    write_synced(primary / "log", b"first ")
    replica.catch_up(primary)
    with (replica / "log").open("rb", buffering=0) as reader:
        assert reader.read() == b"first "
        write_synced(primary / "log", b"second", "ab")
        replica.catch_up(primary)
        assert reader.read() == b"second"


def test_limits_give_their_errors(root):
    (root / "file").touch()
    with fails_with(errno.ENAMETOOLONG):
        (root / ("n" * 256)).touch()
    with fails_with(errno.EFBIG):
        os.truncate(root / "file", 2**44 + 1)
    os.setxattr(root / "file", "user.a", noise(64 * KIB))
    with fails_with(errno.ENOSPC):
        os.setxattr(root / "file", "user.b", noise(64 * KIB))
    with fails_with(errno.EOPNOTSUPP):
        os.setxattr(root / "file", "trusted.a", b"")


@pytest.mark.long
def test_a_listing_of_100000_entries_is_stable_while_they_change(primary, replica):
    folder = primary / "many"
    folder.mkdir()
    for number in range(100_000):
        os.mknod(folder / str(number))

    seen = []
    for count, entry in enumerate(os.scandir(folder)):
        seen.append(entry.name)
        if count % 20 == 0:
            os.rename(folder / str(count), folder / f"renamed{count}")
    untouched = {str(number) for number in range(100_000) if number % 20}
    assert len(seen) == len(set(seen))
    assert untouched <= set(seen)
    replica.catch_up(primary)
    assert names(replica / "many") == names(folder)
