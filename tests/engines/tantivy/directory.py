"""The system calls of Tantivy's MmapDirectory, and the bookkeeping of its ManagedDirectory."""

import fcntl
import json
import mmap
import os
import random
import string
import zlib
from pathlib import Path
from typing import Any, BinaryIO

META = "meta.json"
MANAGED = ".managed.json"
META_LOCK = ".tantivy-meta.lock"
WRITER_LOCK = ".tantivy-writer.lock"
CHECKSUM_BYTES = 4


class Directory:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._managed = set(self.read_json(MANAGED) if self.has(MANAGED) else [])

    def has(self, name: str) -> bool:
        return (self._path / name).exists()

    def lock(self, name: str, wait: bool) -> BinaryIO:
        """Closing the file unlocks it. Tantivy never deletes a lock file."""
        file = open(os.open(self._path / name, os.O_WRONLY | os.O_CREAT, 0o666), "wb")
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        return file

    def read_json(self, name: str) -> Any:
        return json.loads((self._path / name).read_bytes())

    def replace_json(self, name: str, value: object) -> None:
        self._manage(name)
        scratch = self._path / (".tmp" + "".join(random.choices(string.ascii_letters + string.digits, k=6)))
        with open(os.open(scratch, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            _write_synced(file, json.dumps(value).encode())
        scratch.rename(self._path / name)

    def create(self, name: str) -> BinaryIO:
        self._manage(name)
        return (self._path / name).open("xb")

    def map(self, name: str) -> mmap.mmap:
        with (self._path / name).open("rb") as file:
            return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)

    def sync(self) -> None:
        descriptor = os.open(self._path, os.O_RDONLY)
        os.fdatasync(descriptor)
        os.close(descriptor)

    def collect_garbage(self, living: set[str]) -> None:
        with self.lock(META_LOCK, wait=True):
            dead = self._managed - living
        if dead:
            for name in dead:
                (self._path / name).unlink(missing_ok=True)
            self._managed -= dead
            self.sync()
            self.replace_json(MANAGED, sorted(self._managed))

    def _manage(self, name: str) -> None:
        if not name.startswith(".") and name not in self._managed:
            self._managed.add(name)
            self.replace_json(MANAGED, sorted(self._managed))
            if len(self._managed) == 1:
                self.sync()


def finish(file: BinaryIO, value: object) -> None:
    """Ends a segment's file with a checksum, as Tantivy's footer does."""
    body = json.dumps(value).encode()
    with file:
        _write_synced(file, body + _checksum(body))


def verified(content: mmap.mmap) -> Any:
    body, footer = content[:-CHECKSUM_BYTES], content[-CHECKSUM_BYTES:]
    assert _checksum(body) == footer, "a file does not match its footer"
    return json.loads(body)


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(CHECKSUM_BYTES, "little")


def _write_synced(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fdatasync(file.fileno())
