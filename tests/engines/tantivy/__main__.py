"""A console for Tantivy's file protocol. The writer has no modes."""

from pathlib import Path

from ..common.console import serve
from ..common.corpus import Documents
from ..common.engine import Engine
from .directory import MANAGED, META, META_LOCK, WRITER_LOCK, Directory, verified
from .segment import OpenSegment, Segment, write_deletions, write_segment

SEGMENTS_PER_MERGE = 8


def segments_in(directory: Directory) -> list[Segment]:
    return [Segment(*entry) for entry in directory.read_json(META)["segments"]]


class Writer:
    def __init__(self, index: Path, _mode: str) -> None:
        index.mkdir(exist_ok=True)
        self._directory = Directory(index)
        # Tantivy makes an index before any writer takes the lock.
        if not self._directory.has(META):
            self._save_meta([], 0)
            self._directory.sync()
        self._lock = self._directory.lock(WRITER_LOCK, wait=False)
        self._opstamp: int = self._directory.read_json(META)["opstamp"]
        self._segments = {each: self._documents_of(each) for each in segments_in(self._directory)}
        self._added: Documents = {}
        self._deleted: set[int] = set()
        # A killed writer may have left a file of deletions under the name that this one will choose.
        self._collect_garbage()

    def highest_key(self) -> int:
        return max((key for documents in self._segments.values() for key in documents), default=0)

    def add(self, key: int, text: str) -> None:
        self._added[key] = text

    def delete(self, key: int) -> None:
        self._deleted.add(key)

    def commit(self) -> None:
        self._opstamp += 1
        self._segments[write_segment(self._directory, self._added)] = self._added
        for segment, documents in list(self._segments.items()):
            if keys := self._deleted & documents.keys():
                self._delete_from(segment, keys)
        self._added, self._deleted = {}, set()
        self._publish()
        if len(self._segments) >= SEGMENTS_PER_MERGE:
            self._merge()

    def close(self) -> None:
        self._lock.close()

    def _documents_of(self, segment: Segment) -> Documents:
        return OpenSegment(self._directory, segment).documents()

    def _delete_from(self, segment: Segment, keys: set[int]) -> None:
        deleted = keys | OpenSegment(self._directory, segment).deleted()
        thinned = write_deletions(self._directory, segment, self._opstamp, deleted)
        kept = {key: text for key, text in self._segments.pop(segment).items() if key not in keys}
        self._segments[thinned] = kept

    def _merge(self) -> None:
        merged = {key: text for each in self._segments for key, text in self._documents_of(each).items()}
        self._segments = {write_segment(self._directory, merged): merged}
        self._publish()

    def _publish(self) -> None:
        self._save_meta(list(self._segments), self._opstamp)
        self._collect_garbage()

    def _save_meta(self, segments: list[Segment], opstamp: int) -> None:
        self._directory.sync()
        self._directory.replace_json(META, {"segments": segments, "opstamp": opstamp})

    def _collect_garbage(self) -> None:
        living = {name for segment in self._segments for name in segment.files().values()}
        self._directory.collect_garbage(living | {META})


class Reader:
    def __init__(self, index: Path) -> None:
        self._directory = Directory(index)
        self.reopen()

    def reopen(self) -> None:
        """Like Tantivy, trusts the lock to keep the listed files in place, and does not retry."""
        with self._directory.lock(META_LOCK, wait=True):
            self._segments = [OpenSegment(self._directory, each) for each in segments_in(self._directory)]

    def read(self, word: str) -> tuple[Documents, set[int]]:
        return (
            {key: text for segment in self._segments for key, text in segment.documents().items()},
            {key for segment in self._segments for key in segment.hits(word)})


def check(index: Path) -> None:
    """Verifies every footer, and that a new writer would know each file as its own."""
    directory = Directory(index)
    managed = directory.read_json(MANAGED)
    for segment in segments_in(directory):
        for name in segment.files().values():
            assert name in managed, f"{name} is not in {MANAGED}"
            verified(directory.map(name))


serve(Engine(Writer, Reader, check))
