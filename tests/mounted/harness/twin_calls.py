"""Random system calls that can be made on two folders, whose outcomes must then be the same."""

import ctypes
import errno
import mmap
import os
import random
import stat
from collections.abc import Callable
from pathlib import Path

from .files import KIB, noise

RENAME_NOREPLACE = 1
RENAME_EXCHANGE = 2
PUNCH_HOLE_KEEP_SIZE = 3

NAMES = (b"a", b"b", b"c", b"\xff\xfe odd\n", b"n" * 255)
OPEN_FLAGS = (os.O_CREAT, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW)
SLOTS = 6
NOT_OPEN = 2**30

libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def rename(source: bytes | Path, target: bytes | Path, flags: int) -> None:
    at_working_folder = -100
    _checked(libc.renameat2(
        at_working_folder, os.fsencode(source), at_working_folder, os.fsencode(target), flags))


def _facts(found: os.stat_result) -> tuple[int, ...]:
    size = 0 if stat.S_ISDIR(found.st_mode) else found.st_size
    return found.st_mode, found.st_nlink, found.st_uid, found.st_gid, size


class Side:
    """One folder, and the files that are open in it."""

    def __init__(self, root: Path) -> None:
        self._root = os.fsencode(root)
        self._open: dict[int, int] = {}

    def call(self, seed: int) -> tuple[str, object]:
        """Makes the call that the seed stands for, and returns its name with its result or errno."""
        self._chance = random.Random(seed)
        calls = self._calls()
        name = self._chance.choice(list(calls))
        try:
            return name, calls[name]()
        except OSError as error:
            return name, errno.errorcode[error.errno]

    def close_all(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def _calls(self) -> dict[str, Callable[[], object]]:
        pick, path, slot, place = self._chance.choice, self._path, self._slot, self._place
        return {
            "open": self._open_file,
            "open again": self._open_file,
            "mkdir": lambda: os.mkdir(path(), pick((0o755, 0o2770, 0o1777))),
            "mkfifo": lambda: os.mkfifo(path()),
            "symlink": lambda: os.symlink(pick(NAMES), path()),
            "link": lambda: os.link(path(), path(), follow_symlinks=False),
            "unlink": lambda: os.unlink(path()),
            "rmdir": lambda: os.rmdir(path()),
            "rename": lambda: rename(path(), path(), pick((0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE))),
            "list": lambda: sorted(os.listdir(path())),
            "stat": lambda: _facts(os.lstat(path())),
            "fstat": lambda: _facts(os.fstat(slot())),
            "readlink": lambda: os.readlink(path()),
            "chmod": lambda: os.chmod(path(), pick((0o644, 0o4755, 0o2711, 0))),
            "chown": lambda: os.lchown(path(), pick((-1, 0, 7)), pick((-1, 0, 9))),
            "times": self._set_times,
            "setxattr": lambda: os.setxattr(
                path(), pick(("user.x", "user.y")), self._bytes()[:200],
                pick((0, os.XATTR_CREATE, os.XATTR_REPLACE))),
            "getxattr": lambda: os.getxattr(path(), "user.x"),
            "listxattr": lambda: sorted(os.listxattr(path())),
            "removexattr": lambda: os.removexattr(path(), "user.y"),
            "write": lambda: os.write(slot(), self._bytes()),
            "pwrite": lambda: os.pwrite(slot(), self._bytes(), place()),
            "pread": lambda: os.pread(slot(), place(), place()),
            "truncate": lambda: os.truncate(path(), place()),
            "ftruncate": lambda: os.ftruncate(slot(), place()),
            "fallocate": lambda: _checked(libc.fallocate(
                slot(), pick((0, PUNCH_HOLE_KEEP_SIZE)), ctypes.c_long(place()), ctypes.c_long(place()))),
            "copy": lambda: os.copy_file_range(slot(), slot(), place(), place(), place()),
            "store": self._store_through_mapping,
            "fsync": lambda: os.fsync(slot()),
        }

    def _path(self) -> bytes:
        return b"/".join([self._root, *self._chance.choices(NAMES, k=self._chance.choice((1, 1, 2, 3)))])

    def _slot(self) -> int:
        return self._open.get(self._chance.randrange(SLOTS), NOT_OPEN)

    def _place(self) -> int:
        return self._chance.randrange(self._chance.choice((10, 10 * KIB, 400 * KIB)))

    def _bytes(self) -> bytes:
        return noise(self._place() // 4, self._chance.randrange(2**32))

    def _open_file(self) -> None:
        slot = self._chance.randrange(SLOTS)
        # Opening a FIFO would wait for its other end.
        flags = os.O_NONBLOCK | self._chance.choice((os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR))
        for flag in self._chance.sample(OPEN_FLAGS, 2):
            flags |= flag
        descriptor = os.open(self._path(), flags, 0o664)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.close(descriptor)
        if slot in self._open:
            os.close(self._open[slot])
        self._open[slot] = descriptor

    def _set_times(self) -> tuple[int, int]:
        path = self._path()
        times = (self._chance.randrange(2**61), self._chance.randrange(2**61))
        os.utime(path, ns=times, follow_symlinks=False)
        found = os.lstat(path)
        # The path may lead through the link itself, and only the bare disk counts that as an access.
        return 0 if stat.S_ISLNK(found.st_mode) else found.st_atime_ns, found.st_mtime_ns

    def _store_through_mapping(self) -> None:
        descriptor, content = self._slot(), self._bytes()
        if size := os.fstat(descriptor).st_size:
            with mmap.mmap(descriptor, size) as mapping:
                start = self._chance.randrange(size)
                mapping[start:start + len(content)] = content[:size - start]
