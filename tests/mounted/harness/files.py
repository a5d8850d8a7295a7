"""Small file operations that tests share."""

import contextlib
import ctypes
import errno
import hashlib
import json
import mmap
import os
import random
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

KIB = 1024
MIB = 1024 * KIB
# These stay on their node, also where a killed Lucene leaves them.
LOCAL_NAMES = ("write.lock", "pending_segments_*", "_*.tmp")


def noise(size: int, seed: int = 0) -> bytes:
    return random.Random(seed).randbytes(size)


@contextlib.contextmanager
def opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o644)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def mapped(path: Path) -> Iterator[Callable[[], bytes]]:
    """Maps a file and closes it, as Lucene does; Python's own mmap would keep a descriptor open."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_ssize_t
    size = ctypes.c_size_t(path.stat().st_size)
    with opened(path, os.O_RDONLY) as descriptor:
        address = libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, ctypes.c_long(0))
    assert address != -1, f"cannot map {path}"
    try:
        yield lambda: ctypes.string_at(address, size.value)
    finally:
        libc.munmap(ctypes.c_void_p(address), size)


def write_synced(path: Path, content: bytes, mode: str = "wb") -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def append(path: Path, content: bytes) -> None:
    """As a shell's >> does: with no stat or seek that would tell the kernel the file's size."""
    with opened(path, os.O_WRONLY | os.O_APPEND) as descriptor:
        os.write(descriptor, content)


def sync_folder(path: Path) -> None:
    with opened(path, os.O_RDONLY) as descriptor:
        os.fsync(descriptor)


@contextlib.contextmanager
def fails_with(code: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        assert error.errno == code, f"expected {errno.errorcode[code]}, got {error!r}"
    else:
        raise AssertionError(f"expected {errno.errorcode[code]}, but the call succeeded")


def names(folder: Path) -> set[str]:
    return set(os.listdir(folder))


def contents(folder: Path) -> dict[str, bytes]:
    """The files in a folder, but for local ones: they never travel, and closing one may drop a lock."""
    found = {}
    for name in names(folder) - {"write.lock", "flintlock", "segments.gen"}:
        with contextlib.suppress(FileNotFoundError):
            found[name] = (folder / name).read_bytes()
    return found


def non_empty_files(root: Path) -> Iterator[Path]:
    for path in root.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and found.st_size > 0:
                yield path


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tree(root: Path) -> dict[str, str]:
    """Describes all that should be the same on every node: names, kinds, modes and contents."""
    described = {}
    # Closing a lock file would also drop this process's lock on it.
    for path in (path for path in root.rglob("*") if not any(map(path.match, LOCAL_NAMES))):
        with contextlib.suppress(FileNotFoundError):
            content = os.readlink(path) if path.is_symlink() else digest(path) if path.is_file() else ""
            described[str(path.relative_to(root))] = f"{stat.filemode(path.lstat().st_mode)} {content}"
    return described


def attribute(path: Path, name: str) -> str:
    return os.getxattr(path, f"user.ixfs.{name}").decode().strip()


def json_attribute(path: Path, name: str) -> Any:
    return json.loads(attribute(path, name))


def incarnation(index: Path) -> str:
    return str(json_attribute(index, "index")["incarnation"])


def object_id(path: Path) -> str:
    return str(json_attribute(path, "object")["id"])


def is_mounted(path: Path) -> bool:
    """Asks the kernel's table, because a dead or hung mount cannot answer for itself."""
    return any(line.split()[4] == str(path) for line in Path("/proc/self/mountinfo").read_text().splitlines())
