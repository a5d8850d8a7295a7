"""A SQLite database goes on being published, whole, after `cp -al` has given its files second names."""

import os
import sqlite3
import subprocess

import pytest

from harness.files import names
from harness.sqlite_table import connect, count, create, insert, leave_hot_journal
from harness.supervised import supervised

pytestmark = pytest.mark.once


@pytest.fixture
def primary(cluster):
    return supervised(cluster)


@pytest.fixture(params=["older copy", "newer copy"])
def copy(request, primary):
    """An empty folder. A daemon that starts meets the names in the older of two folders first."""
    for name in ("copy", "live") if request.param == "older copy" else ("live", "copy"):
        (primary / name).mkdir()
    return primary / "copy"


@pytest.fixture
def live(primary, copy):
    create(primary / "live/db")
    return primary / "live"


def link_all(live, copy):
    subprocess.run(["cp", "-alT", live, copy], check=True)


def begin(connection, rows):
    """With so small a cache, a hundred rows reach the file before the commit."""
    connection.executescript("PRAGMA cache_size=5; BEGIN")
    insert(connection, rows)


def leave_journal_in_copy(live, copy):
    with connect(live / "db") as connection:
        begin(connection, 100)
        link_all(live, copy)
        connection.execute("COMMIT")


def share_idle_journal(live, copy):
    with connect(live / "db") as connection:
        connection.execute("PRAGMA journal_mode=PERSIST")
        insert(connection, 1)
    link_all(live, copy)


def rows_on(replica, primary):
    replica.catch_up(primary)
    return count(replica / "live/db")


def assert_held_back(replica, primary, rows):
    """Rows that are inserted but not committed make the file longer, and do not count."""
    assert rows_on(replica, primary) == rows
    assert (replica / "live/db").stat().st_size < (primary / "live/db").stat().st_size


def test_the_journal_in_a_linked_copy_is_nothing_to_the_original(primary, replica, live, copy):
    leave_journal_in_copy(live, copy)
    primary.restart()

    with connect(live / "db") as connection:
        connection.executescript("BEGIN; DELETE FROM numbers WHERE rowid = 1; ROLLBACK")
        begin(connection, 1)
        replica.catch_up(primary)
        assert names(replica / "live") == {"db"}
        insert(connection, 99)
        (copy / "db-journal").unlink()
        assert_held_back(replica, primary, 101)
        connection.execute("COMMIT")
    assert rows_on(replica, primary) == 201


@pytest.mark.parametrize("mode", ["DELETE", "PERSIST"])
def test_removing_the_other_name_of_a_journal_in_use_commits_nothing(primary, replica, live, copy, mode):
    with connect(live / "db") as connection:
        connection.execute(f"PRAGMA journal_mode={mode}")
        begin(connection, 100)
        link_all(live, copy)
        for name in ("db-journal", "db"):
            (copy / name).unlink()
            assert_held_back(replica, primary, 1)
        connection.execute("COMMIT")
        assert rows_on(replica, primary) == 101


def test_removing_the_other_name_of_a_journal_that_was_opened_with_two_commits_nothing(
        primary, replica, live, copy):
    share_idle_journal(live, copy)
    primary.restart()
    with connect(live / "db") as connection:
        connection.execute("PRAGMA journal_mode=PERSIST")
        begin(connection, 100)
        (copy / "db-journal").unlink()
        assert_held_back(replica, primary, 2)
        connection.execute("COMMIT")
    assert rows_on(replica, primary) == 102


def test_removing_the_other_name_of_a_hot_journal_commits_nothing(primary, replica, live, copy):
    leave_hot_journal(live / "db")
    link_all(live, copy)
    primary.restart()
    (copy / "db-journal").unlink()
    assert_held_back(replica, primary, 1)
    with connect(live / "db") as connection:
        insert(connection, 1)
    assert rows_on(replica, primary) == 2


def test_removing_a_journal_that_was_opened_with_two_names_commits(primary, replica, live, copy):
    share_idle_journal(live, copy)
    primary.restart()
    with connect(live / "db") as connection:
        insert(connection, 1)
    assert rows_on(replica, primary) == 3


@pytest.mark.parametrize("event", ["replace_daemon", "crash"])
def test_the_next_daemon_knows_which_journal_is_in_use(primary, replica, live, copy, event):
    leave_journal_in_copy(live, copy)
    with connect(live / "db") as connection:
        begin(connection, 100)
        getattr(primary, event)()
        (copy / "db-journal").unlink()
        assert_held_back(replica, primary, 101)
        try:
            connection.execute("COMMIT")
            rows = 201
        except sqlite3.OperationalError:
            assert event == "crash"
            rows = 101
    assert (count(live / "db"), rows_on(replica, primary)) == (rows, rows)


@pytest.mark.parametrize("mode", ["WAL", "MEMORY"])
def test_an_old_journal_in_the_copy_holds_back_no_other_mode(primary, replica, live, copy, mode):
    leave_journal_in_copy(live, copy)
    for rows in (102, 103):
        with connect(live / "db") as connection:
            connection.execute(f"PRAGMA journal_mode={mode}")
            insert(connection, 1)
            assert rows_on(replica, primary) == rows
        primary.restart()


def test_a_checkpoint_of_the_log_is_not_taken_for_a_transaction(primary, replica, live, copy):
    with connect(live / "db") as connection:
        connection.execute("PRAGMA journal_mode=WAL")
    os.link(live / "db", copy / "db")
    primary.restart()
    with connect(live / "db") as connection:
        connection.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA synchronous=OFF")
        insert(connection, 1)
        connection.execute("PRAGMA wal_checkpoint").fetchall()
        insert(connection, 1)
        assert rows_on(replica, primary) == 3
