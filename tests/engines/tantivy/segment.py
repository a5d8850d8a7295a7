"""A segment's files, under Tantivy's names."""

import uuid
from typing import NamedTuple

from ..common.corpus import Documents
from .directory import Directory, finish, verified

COMPONENTS = ("store", "fast", "fieldnorm", "term", "idx", "pos")


class Segment(NamedTuple):
    """One entry of meta.json."""

    id: str
    delete_opstamp: int | None = None

    def files(self) -> dict[str, str]:
        names = {component: f"{self.id}.{component}" for component in COMPONENTS}
        if self.delete_opstamp is not None:
            names["del"] = f"{self.id}.{self.delete_opstamp}.del"
        return names


class OpenSegment:
    def __init__(self, directory: Directory, segment: Segment) -> None:
        self._mappings = {component: directory.map(name) for component, name in segment.files().items()}

    def deleted(self) -> set[int]:
        return set(verified(self._mappings["del"])) if "del" in self._mappings else set()

    def documents(self) -> Documents:
        deleted = self.deleted()
        return {key: text for key, text in verified(self._mappings["store"]) if key not in deleted}

    def hits(self, word: str) -> set[int]:
        return set(verified(self._mappings["idx"]).get(word, [])) - self.deleted()


def write_segment(directory: Directory, documents: Documents) -> Segment:
    postings: dict[str, list[int]] = {}
    for key, text in documents.items():
        for word in text.split():
            postings.setdefault(word, []).append(key)
    contents = {"store": list(documents.items()), "idx": postings}

    segment = Segment(uuid.uuid4().hex)
    files = {component: directory.create(name) for component, name in segment.files().items()}
    for component, file in files.items():
        finish(file, contents.get(component, list(documents)))
    return segment


def write_deletions(directory: Directory, segment: Segment, opstamp: int, keys: set[int]) -> Segment:
    thinned = segment._replace(delete_opstamp=opstamp)
    finish(directory.create(thinned.files()["del"]), sorted(keys))
    return thinned
