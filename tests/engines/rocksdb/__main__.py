"""A console for RocksDB, whose reader is a secondary instance. The writer has no modes."""

import ctypes
import tempfile
from pathlib import Path
from typing import Any

from ..common.console import serve
from ..common.corpus import Documents
from ..common.engine import Engine

LIBRARY = ctypes.CDLL("librocksdb.so.7.8")
# The least that RocksDB allows. It keeps ten of them for other files than tables.
OPEN_FILES = 20
COMMITS_PER_COMPACTION = 16


def call(name: str, *arguments: Any) -> ctypes.c_void_p:
    function = getattr(LIBRARY, f"rocksdb_{name}")
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*(ctypes.c_size_t(each) if isinstance(each, int) else each
                                      for each in arguments)))


def checked(name: str, *arguments: Any) -> ctypes.c_void_p:
    error = ctypes.c_char_p()
    result = call(name, *arguments, ctypes.byref(error))
    if error.value:
        raise OSError(error.value.decode())
    return result


def options() -> ctypes.c_void_p:
    settings = (f"create_if_missing=true;max_open_files={OPEN_FILES};disable_auto_compactions=true;"
                "paranoid_checks=true")
    made = call("options_create")
    checked("get_options_from_string", call("options_create"), settings.encode(), made)
    return made


def scan(database: ctypes.c_void_p) -> Documents:
    def current(part: str) -> str:
        length = ctypes.c_size_t()
        return ctypes.string_at(call(f"iter_{part}", iterator, ctypes.byref(length)), length.value).decode()

    documents = {}
    iterator = call("create_iterator", database, call("readoptions_create"))
    call("iter_seek_to_first", iterator)
    while (call("iter_valid", iterator).value or 0) & 1:
        documents[int(current("key"))] = current("value")
        call("iter_next", iterator)
    checked("iter_get_error", iterator)
    call("iter_destroy", iterator)
    return documents


class Writer:
    """Each commit makes a table, and now and then a compaction deletes them all."""

    def __init__(self, index: Path, _mode: str) -> None:
        self._database = checked("open", options(), bytes(index))
        self._batch = call("writebatch_create")
        self._synced = call("writeoptions_create")
        call("writeoptions_set_sync", self._synced, 1)
        self._commits = 0

    def highest_key(self) -> int:
        return max(scan(self._database), default=0)

    def add(self, key: int, text: str) -> None:
        call("writebatch_put", self._batch, b"%08d" % key, 8, text.encode(), len(text))

    def delete(self, key: int) -> None:
        call("writebatch_delete", self._batch, b"%08d" % key, 8)

    def commit(self) -> None:
        checked("write", self._database, self._synced, self._batch)
        call("writebatch_clear", self._batch)
        checked("flush", self._database, call("flushoptions_create"))
        self._commits += 1
        if self._commits % COMMITS_PER_COMPACTION == 0:
            call("compact_range", self._database, None, 0, None, 0)

    def close(self) -> None:
        call("close", self._database)


class Reader:
    def __init__(self, index: Path) -> None:
        self._index = index
        self._own_folder = tempfile.TemporaryDirectory()
        self._open()
        self.reopen()

    def _open(self) -> None:
        self._seen = self._manifest()
        own_folder = self._own_folder.name.encode()
        self._database = checked("open_as_secondary", options(), bytes(self._index), own_folder)
        self._may_hold_a_log = False

    def reopen(self) -> None:
        """RocksDB reads the manifest and then the logs, and so misses a log that is flushed in between.

        It also keeps the rows of the last log that it read until it reads another, and they come back once
        their deletion is compacted away. So it is opened again after such a log, and for each new writer.
        """
        while True:
            manifest = self._manifest()
            if manifest[0] != self._seen[0] or (self._may_hold_a_log and manifest != self._seen):
                call("close", self._database)
                self._open()
            checked("try_catch_up_with_primary", self._database)
            has_rows = self._has_rows_in_a_log()
            settled = self._manifest() == manifest
            self._may_hold_a_log |= has_rows or not settled
            self._seen = manifest
            if settled:
                return

    def _has_rows_in_a_log(self) -> bool:
        try:
            return any(log.stat().st_size for log in self._index.glob("*.log"))
        except FileNotFoundError:
            return True

    def _manifest(self) -> tuple[str, int]:
        name = (self._index / "CURRENT").read_text().strip()
        return name, (self._index / name).stat().st_size

    def read(self, word: str) -> tuple[Documents, set[int]]:
        documents = scan(self._database)
        return documents, {key for key, text in documents.items() if word in text.split()}


def check(index: Path) -> None:
    """A scan verifies the checksum of every block."""
    database = checked("open_for_read_only", options(), bytes(index), 0)
    scan(database)
    call("close", database)


serve(Engine(Writer, Reader, check))
