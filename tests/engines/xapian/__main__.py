"""A console for Xapian. The writer's mode is "sync" or "no-sync"."""

import subprocess
from pathlib import Path

import xapian  # type: ignore[import]

from ..common.console import serve
from ..common.corpus import Documents
from ..common.engine import Engine

FLAGS = {"sync": 0, "no-sync": xapian.DB_NO_SYNC}


class Writer:
    def __init__(self, index: Path, mode: str) -> None:
        self._database = xapian.WritableDatabase(str(index), xapian.DB_CREATE_OR_OPEN | FLAGS[mode])

    def highest_key(self) -> int:
        return int(self._database.get_lastdocid())

    def add(self, key: int, text: str) -> None:
        document = xapian.Document()
        document.set_data(text)
        for position, word in enumerate(text.split(), 1):
            document.add_posting(word, position)
        self._database.replace_document(key, document)

    def delete(self, key: int) -> None:
        self._database.delete_document(key)

    def commit(self) -> None:
        self._database.commit()

    def close(self) -> None:
        self._database.close()


class Reader:
    """Does not catch DatabaseModifiedError, as a reader on a bare disk would have to."""

    def __init__(self, index: Path) -> None:
        self._database = xapian.Database(str(index))

    def reopen(self) -> None:
        self._database.reopen()

    def read(self, word: str) -> tuple[Documents, set[int]]:
        keys = [posting.docid for posting in self._database.postlist("")]
        enquiry = xapian.Enquire(self._database)
        enquiry.set_query(xapian.Query(word))
        return (
            {key: self._database.get_document(key).get_data().decode() for key in keys},
            {match.docid for match in enquiry.get_mset(0, len(keys))})


def check(index: Path) -> None:
    outcome = subprocess.run(["xapian-check", index], capture_output=True, text=True)
    assert outcome.returncode == 0 and "No errors found" in outcome.stdout, outcome.stdout + outcome.stderr


serve(Engine(Writer, Reader, check))
