"""A SQLite database of one table, whose count of rows says which transaction it is at."""

import contextlib
import sqlite3
from pathlib import Path


def connect(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(database, isolation_level=None, timeout=30))


def create(database: Path) -> None:
    with connect(database) as connection:
        connection.executescript("CREATE TABLE numbers(value); INSERT INTO numbers VALUES (1)")


def insert(connection: sqlite3.Connection, rows: int) -> None:
    connection.executemany("INSERT INTO numbers VALUES (?)", [(bytes(1000),)] * rows)


def count(database: Path) -> int:
    with connect(database) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return int(connection.execute("SELECT count(*) FROM numbers").fetchone()[0])
