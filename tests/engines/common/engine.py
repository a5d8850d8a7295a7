"""What a driver supplies for its engine."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .corpus import Documents


class Writer(Protocol):
    """Makes its index if there is none."""

    def highest_key(self) -> int: ...

    def add(self, key: int, text: str) -> None: ...

    def delete(self, key: int) -> None: ...

    def commit(self) -> None: ...

    def close(self) -> None: ...


class Reader(Protocol):
    def reopen(self) -> None:
        """Moves to the newest commit, in the way that the engine recommends."""

    def read(self, word: str) -> tuple[Documents, set[int]]:
        """Every stored document, and the keys that a query for the word finds, from one snapshot."""


@dataclass(frozen=True)
class Engine:
    open_writer: Callable[[Path, str], Writer]
    open_reader: Callable[[Path], Reader]
    check: Callable[[Path], None]
