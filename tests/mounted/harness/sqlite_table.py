"""A SQLite database of one table, whose count of rows says which transaction it is at."""

import contextlib
import sqlite3
import subprocess
import sys
from pathlib import Path

DIE_IN_A_TRANSACTION = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript("PRAGMA cache_size=5; BEGIN")
connection.executemany("INSERT INTO numbers VALUES (?)", [(bytes(1000),)] * 500)
os._exit(0)
"""


def connect(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(database, isolation_level=None, timeout=30))


def create(database: Path) -> None:
    with connect(database) as connection:
        connection.executescript("CREATE TABLE numbers(value); INSERT INTO numbers VALUES (1)")


def insert(connection: sqlite3.Connection, rows: int) -> None:
    connection.executemany("INSERT INTO numbers VALUES (?)", [(bytes(1000),)] * rows)


def leave_hot_journal(database: Path) -> None:
    """The file has then grown, which a count of its rows does not show."""
    subprocess.run([sys.executable, "-c", DIE_IN_A_TRANSACTION, database], check=True)


def count(database: Path) -> int:
    with connect(database) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return int(connection.execute("SELECT count(*) FROM numbers").fetchone()[0])
