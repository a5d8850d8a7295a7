"""A replica shows whole SQLite transactions in every rollback mode, and no reader holds a primary back."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import free_address
from harness.damage import await_problem
from harness.files import names
from harness.metrics import scrape
from harness.sqlite_table import connect, count, create, insert, leave_hot_journal
from harness.supervised import supervised

pytestmark = pytest.mark.once

TWO_DATABASES = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("ATTACH ? AS second", (sys.argv[2],))
connection.executescript(
    "BEGIN; INSERT INTO main.numbers VALUES (2); INSERT INTO second.numbers VALUES (2); COMMIT")
"""

COUNT_UNTIL_STOPPED = """
import select, sqlite3, sys
print("started", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    connection = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True, timeout=30)
    assert connection.execute("SELECT count(*) % 100 FROM numbers").fetchone() == (1,)
    connection.close()
"""


@pytest.mark.parametrize("journal", ["MEMORY", "OFF"])
@pytest.mark.parametrize("settings", ["synchronous=FULL", "synchronous=OFF", "locking_mode=EXCLUSIVE"])
def test_an_open_transaction_with_no_journal_does_not_show(primary, replica, journal, settings):
    with connect(primary / "db") as connection:
        connection.executescript(f"PRAGMA journal_mode={journal}; PRAGMA {settings}; PRAGMA cache_size=5")
        connection.execute("CREATE TABLE numbers(value)")
        for committed in (0, 500):
            size = (primary / "db").stat().st_size
            connection.execute("BEGIN")
            insert(connection, 500)
            assert (primary / "db").stat().st_size > size, "the transaction never reached the database"
            replica.catch_up(primary)
            assert (count(replica / "db"), (replica / "db").stat().st_size) == (committed, size)
            connection.execute("COMMIT")
            replica.catch_up(primary)
            assert count(replica / "db") == committed + 500


def test_a_connection_that_ignores_a_hot_journal_does_not_publish_what_it_would_undo(primary, replica):
    create(primary / "db")
    committed = (primary / "db").read_bytes()
    with connect(primary / "db") as connection:
        connection.execute("PRAGMA journal_mode=OFF")
        leave_hot_journal(primary / "db")
        insert(connection, 1)
    assert "db-journal" in names(primary.mount), "the connection has rolled the journal back"
    replica.catch_up(primary)
    assert (replica / "db").read_bytes() == committed


@pytest.mark.parametrize("killed_at_unlink, rows", [(1, 1), (2, 2), (3, 2)])
def test_a_transaction_over_two_databases_shows_in_both_or_neither(primary, replica, killed_at_unlink, rows):
    """It unlinks its super-journal, which commits it, and then each database's journal."""
    for name in ("first", "second"):
        create(primary / name)
    kill = f"inject=?unlink,unlinkat:signal=KILL:error=EIO:when={killed_at_unlink}"
    writer = subprocess.run([
        "strace", "-o", "/dev/null", "-e", kill,
        sys.executable, "-I", "-B", "-c", TWO_DATABASES, primary / "first", primary / "second"])
    assert writer.returncode != 0 and "second-journal" in names(primary.mount)
    replica.catch_up(primary)
    for node in (replica, primary):
        assert (count(node / "first"), count(node / "second")) == (rows, rows)


@pytest.mark.parametrize("event", ["restart", "handoff"])
def test_commits_that_nothing_announces_outlive_their_primary(cluster, primary, event):
    heir = cluster.replica(primary, listen=True)
    with contextlib.suppress(sqlite3.OperationalError), connect(primary / "db") as connection:
        connection.executescript(
            "PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF; PRAGMA locking_mode=EXCLUSIVE")
        connection.execute("CREATE TABLE numbers(value)")
        heir.catch_up(primary)
        insert(connection, 7)
        if event == "restart":
            primary.terminate()
        else:
            heir.promote()
    if event == "restart":
        primary.start()
        assert count(primary / "db") == 7
    else:
        primary.catch_up(heir)
        [pin] = primary.status()["forks"]
        assert count(primary / ".ixfs" / "pins" / pin["pin"] / "db") == 7


@pytest.mark.parametrize("order", [("", "-journal"), ("-journal", "")])
def test_a_crashed_database_that_is_moved_takes_its_journal_to_the_replica(cluster, primary, order):
    heir = cluster.replica(primary, listen=True)
    create(primary / "db")
    leave_hot_journal(primary / "db")
    for suffix in order:
        os.rename(primary / f"db{suffix}", primary / f"moved{suffix}")
    heir.promote()
    assert "moved-journal" in names(heir.mount)
    assert count(heir / "moved") == 1


@pytest.mark.parametrize("name", ["db", "link"])
@pytest.mark.parametrize("event", ["another link", "a restart"])
def test_a_transaction_stays_whole_by_whichever_name_it_came(cluster, name, event):
    primary = supervised(cluster)
    replica = cluster.replica(primary)
    create(primary / "db")
    committed_bytes = (primary / "db").stat().st_size
    os.link(primary / "db", primary / "link")
    with connect(primary / name) as connection:
        connection.executescript("PRAGMA cache_size=5; BEGIN")
        insert(connection, 100)
        if event == "a restart":
            primary.replace_daemon()
        else:
            os.link(primary / "db", primary / "backup")
        replica.catch_up(primary)
        assert (replica / name).stat().st_size == committed_bytes
        assert count(replica / name) == 1
        connection.execute("COMMIT")
    replica.catch_up(primary)
    assert count(replica / name) == 101


def test_an_idle_reader_is_named_and_does_not_hold_a_new_primary_back(cluster, primary):
    address = free_address()
    heir = cluster.replica(primary, "--metrics", address, listen=True)
    create(primary / "db")
    heir.catch_up(primary)
    with connect(heir / "db") as idle, connect(primary / "db") as writer:
        idle.execute("BEGIN")
        assert idle.execute("SELECT count(*) FROM numbers").fetchone() == (1,)
        insert(writer, 98)
        reader = f"{os.getpid()} (python3)"
        await_problem(heir, "held_by_reader", "db", f"a read transaction of {reader}")
        assert heir.status()["health"] == "degraded"
        assert [problem["kind"] for problem in heir.status()["problems"]] == ["held_by_reader"]
        assert scrape(address)['ixfs_problems_by_kind{kind="held_by_reader"}'] == 1
        assert scrape(address)[f'ixfs_database_held_back_seconds{{database="db",reader="{reader}"}}'] >= 1

        heir.promote()
        assert count(heir / "db") == 99
        with connect(heir / "db") as successor:
            insert(successor, 1)
        heir.await_health("ok")
        assert idle.execute("SELECT count(*) FROM numbers").fetchone() == (1,)
        idle.execute("COMMIT")
        with pytest.raises(sqlite3.OperationalError):
            idle.execute("SELECT count(*) FROM numbers")
    primary.catch_up(heir)
    assert count(primary / "db") == 100


def test_read_only_queries_do_not_fail_during_handoffs(cluster, primary):
    nodes = [primary, cluster.replica(primary, listen=True)]
    create(primary / "db")
    nodes[1].catch_up(primary)
    readers = [
        cluster.spawn("reader", sys.executable, "-c", COUNT_UNTIL_STOPPED, node / "db") for node in nodes]
    assert [reader.receive() for reader in readers] == ["started"] * 2

    def write_until_refused(database, under_way):
        with connect(database) as connection, pytest.raises(sqlite3.OperationalError):
            connection.execute("PRAGMA cache_size=5")
            while True:
                connection.execute("BEGIN")
                insert(connection, 100)
                under_way.set()
                connection.execute("COMMIT")

    with ThreadPoolExecutor(1) as pool:
        for _ in range(10):
            under_way = threading.Event()
            writing = pool.submit(write_until_refused, nodes[0] / "db", under_way)
            assert under_way.wait(30)
            nodes[1].promote()
            writing.result()
            nodes.reverse()
            nodes[1].catch_up(nodes[0])
    for reader in readers:
        reader.send("stop")
        reader.finish()
