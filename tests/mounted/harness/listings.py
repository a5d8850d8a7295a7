"""Watching a folder for states that must never show."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .files import names

Listing = frozenset[str]

# Leaves a processor for the nodes that are being watched.
PAUSE_S = 0.001


def listing(folder: Path) -> Listing:
    """Empty if the folder is gone."""
    try:
        return frozenset(names(folder))
    except FileNotFoundError:
        return frozenset()


@contextlib.contextmanager
def watching(folder: Path) -> Iterator[set[Listing]]:
    """Collects every listing that it sees, those before and after the block included."""
    seen = {listing(folder)}
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(PAUSE_S):
            seen.add(listing(folder))

    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(watch)
        try:
            yield seen
        finally:
            finished.set()
        watcher.result()
    seen.add(listing(folder))
