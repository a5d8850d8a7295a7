"""Lucene's file operations without a JVM, for tests of the rules themselves."""

import fcntl
import os
from collections.abc import Mapping
from pathlib import Path

from .files import names, write_synced


class MockWriter:
    """Holds a folder's writer lock until it is closed. Its commit files list their commit's names."""

    def __init__(self, index: Path) -> None:
        self.index = index
        self.generation = 0
        self.committed: set[str] = set()
        index.mkdir(parents=True, exist_ok=True)
        self._lock = (index / "write.lock").open("ab")
        fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def __enter__(self) -> "MockWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lock.close()

    def resume(self) -> "MockWriter":
        """Carries on from the commit that another writer left."""
        newest = newest_commit_file(names(self.index))
        self.generation = int(newest.removeprefix("segments_"), 36)
        self.committed = {newest, *(self.index / newest).read_text().split()}
        return self

    def commit(self, files: Mapping[str, bytes]) -> None:
        """Commits exactly these new files, and then deletes those of the commit before."""
        for name, content in files.items():
            write_synced(self.index / name, content, "xb")
        self.generation += 1
        commit_file = f"segments_{_base36(self.generation)}"
        write_synced(self.index / f"pending_{commit_file}", " ".join(files).encode(), "xb")
        os.rename(self.index / f"pending_{commit_file}", self.index / commit_file)

        for name in self.committed:
            os.unlink(self.index / name)
        self.committed = {*files, commit_file}


def commit_once(index: Path, files: Mapping[str, bytes]) -> None:
    """Makes an index's next commit, or its first, and leaves nothing open."""
    with MockWriter(index) as writer:
        if any(name.startswith("segments_") for name in names(index)):
            writer.resume()
        writer.commit(files)


def newest_commit_file(listing: set[str]) -> str:
    commit_files = [name for name in listing if name.startswith("segments_")]
    assert commit_files, f"no commit among {listing}"
    return max(commit_files, key=lambda name: int(name.removeprefix("segments_"), 36))


def _base36(number: int) -> str:
    rest, digit = divmod(number, 36)
    return (_base36(rest) if rest else "") + "0123456789abcdefghijklmnopqrstuvwxyz"[digit]
