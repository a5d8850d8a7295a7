"""A SQLite database in WAL mode: replicas get it whole with each transaction, and never its log."""

import contextlib
import errno
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from harness.engines import Engine
from harness.files import digest, fails_with, json_attribute, names
from harness.locker import Locker
from harness.program import output_of
from harness.standby import Failover
from harness.supervised import supervised
from harness.waiting import eventually, eventually_equal

# No file of a database is ever passed through.
pytestmark = pytest.mark.once

ACCOUNTS, TOTAL = 100, 10_000
PAGE_BYTES = 4096
CHECKPOINT_LOCK = 121
INSERT_ON_REQUEST = """while input(): print(db.execute("INSERT INTO transfers DEFAULT VALUES").lastrowid)"""


@pytest.fixture
def connect(cluster):
    """Its connections are closed before the nodes stop."""
    with contextlib.ExitStack() as stack:
        def connect(path, *pragmas, query=""):
            connection = sqlite3.connect(f"file:{path}{query}", uri=True, isolation_level=None, timeout=0)
            stack.callback(connection.close)
            for pragma in pragmas:
                connection.execute(f"PRAGMA {pragma}").fetchall()
            return connection

        yield connect


@pytest.fixture
def bank(connect, primary):
    return open_bank(connect(primary / "db", "journal_mode = wal"))


def open_bank(connection):
    connection.execute("CREATE TABLE accounts(id INTEGER PRIMARY KEY, balance, padding)")
    connection.execute("CREATE TABLE transfers(id INTEGER PRIMARY KEY)")
    connection.execute("BEGIN")
    connection.executemany(
        "INSERT INTO accounts VALUES (?, ?, zeroblob(1000))",
        ((n, TOTAL // ACCOUNTS) for n in range(ACCOUNTS)))
    connection.execute("COMMIT")
    return connection


def transfer(connection, times=1):
    for _ in range(times):
        connection.execute("BEGIN")
        number = connection.execute("INSERT INTO transfers DEFAULT VALUES").lastrowid
        for account, amount in ((number * 7, 50), (number * 13 + 41, -50)):
            connection.execute(
                "UPDATE accounts SET balance = balance + ? WHERE id = ?", (amount, account % ACCOUNTS))
        connection.execute("COMMIT")
    return number


def transfers_seen(connection):
    total, count = connection.execute(
        "SELECT (SELECT sum(balance) FROM accounts), (SELECT count(*) FROM transfers)").fetchall()[0]
    assert total == TOTAL
    return count


def in_new_process(cluster, path, script):
    """The script has `db`. A process of its own shares no lock and no wal-index with the test's."""
    opening = "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None)\n"
    return cluster.spawn("sqlite", sys.executable, "-uc", opening + script, path)


def transfers_seen_anew(cluster, path):
    lines = in_new_process(cluster, path, """for query in ("PRAGMA integrity_check",
        "SELECT sum(balance) FROM accounts", "SELECT count(*) FROM transfers"):
        print(*db.execute(query).fetchone())""").finish()
    assert lines[:2] == ["ok", str(TOTAL)]
    return int(lines[2])


@pytest.mark.parametrize("synchronous", ["full", "off"])
def test_readers_follow_through_all_that_a_writer_does(cluster, connect, primary, replica, bank, synchronous):
    bank.executescript(f"PRAGMA synchronous = {synchronous}; PRAGMA cache_size = 5")
    replica.catch_up(primary)
    readers = [connect(replica / "db", "journal_mode = wal"), connect(replica / "db", query="?mode=ro"),
               connect(replica / "db", "mmap_size = 10000000")]
    spill = "BEGIN; UPDATE accounts SET balance = 0, padding = randomblob(2000)"
    for step in (
            *(f"PRAGMA wal_checkpoint({kind})" for kind in ("PASSIVE", "FULL", "RESTART", "TRUNCATE")),
            f"{spill}; ROLLBACK", f"{spill}; UPDATE accounts SET balance = {TOTAL // ACCOUNTS}; COMMIT",
            f"BEGIN; SAVEPOINT a; {spill.removeprefix('BEGIN;')}; ROLLBACK TO a; COMMIT",
            "UPDATE accounts SET padding = NULL; VACUUM",
            "PRAGMA journal_size_limit = 0; PRAGMA wal_checkpoint",
            *(f"PRAGMA journal_mode = {mode}" for mode in ("delete", "wal", "memory", "wal", "truncate"))):
        bank.executescript(step)
        last = transfer(bank, 8)
        # No position is read, so nothing but the commit publishes it.
        eventually_equal(lambda: transfers_seen(readers[0]), last, f"the transfers after {step}")
        assert [transfers_seen(reader) for reader in readers] == [last] * len(readers)
        assert transfers_seen_anew(cluster, replica / "db") == last
        assert names(replica.mount) == {"db"}

    for connection in (bank, *readers):
        connection.close()
    eventually_equal(lambda: digest(replica / "db"), digest(primary / "db"), "the replica's bytes")


def test_the_next_program_to_read_it_gets_the_stored_bytes(primary, replica, bank):
    replica.catch_up(primary)
    for _ in range(2):
        transfer(bank)
        bank.execute("PRAGMA wal_checkpoint").fetchall()
        replica.assert_idle()
        replica.catch_up(primary)
        assert output_of(replica.program.run_beside("cmp", primary / "db", replica / "db")) == ""


def test_a_kept_connection_follows_a_database_into_wal_mode(connect, primary, replica):
    bank = open_bank(connect(primary / "db"))
    replica.catch_up(primary)
    reader = connect(replica / "db")
    for mode in ("delete", "wal", "wal"):
        bank.execute(f"PRAGMA journal_mode = {mode}").fetchall()
        last = transfer(bank)
        replica.catch_up(primary)
        assert transfers_seen(reader) == last


def test_a_read_transaction_keeps_its_commit_and_an_idle_connection_holds_nothing_back(
        connect, primary, replica, bank):
    replica.catch_up(primary)
    reader = connect(replica / "db")
    reader.execute("BEGIN")
    assert transfers_seen(reader) == 0
    last = transfer(bank, 3)
    replica.await_health("degraded")
    assert [problem["kind"] for problem in replica.status()["problems"]] == ["held_by_reader"]
    assert transfers_seen(reader) == 0
    reader.execute("COMMIT")
    assert transfers_seen(reader) == last

    last = transfer(bank)
    replica.catch_up(primary)
    assert replica.status()["health"] == "ok"


def test_a_bounded_cache_fetches_it_and_follows(cluster, connect, primary, bank):
    edge = cluster.replica(primary, "--cache-size", "1M")
    reader = connect(edge / "db")
    for _ in range(3):
        last = transfer(bank)
        edge.catch_up(primary)
        assert transfers_seen(reader) == last


def test_pins_exports_and_a_restart_have_every_transaction(cluster, primary, replica, bank):
    bank.execute("PRAGMA synchronous = normal")
    last = transfer(bank, 100)
    output_of(cluster.program.run("pin", primary / "db", "kept"))
    replica.catch_up(primary)
    output_of(cluster.program.run("pin", replica / "db", "kept"))
    bank.execute("PRAGMA synchronous = full")
    newer = transfer(bank)
    for node in (primary, replica):
        assert transfers_seen_anew(cluster, node / ".ixfs/pins/kept/db") == last
        listed = {index["path"]: index["profile"] for index in node.status()["indexes"]}
        assert listed == {"db": "sqlite"} and json_attribute(node / "db", "index")["profile"] == "sqlite"

    primary.kill()
    bank.close()
    output_of(cluster.program.run("export", primary.store, cluster.folder / "exported"))
    assert transfers_seen_anew(cluster, cluster.folder / "exported/db") == newer
    assert transfers_seen_anew(cluster, primary.start() / "db") == newer


def test_a_handoff_keeps_every_transaction_and_the_heirs_readers(cluster, connect, primary, bank):
    heir = cluster.replica(primary, listen=True)
    reader = connect(heir / "db")
    assert transfers_seen(reader) == 0
    bank.execute("PRAGMA synchronous = off")
    last = transfer(bank, 500)
    heir.promote()
    primary.await_role("replica")
    assert transfers_seen(reader) == last
    with pytest.raises(sqlite3.OperationalError, match="locking protocol"):
        transfers_seen(bank)

    writer = in_new_process(cluster, heir / "db", INSERT_ON_REQUEST)
    for expected in range(last + 1, last + 4):
        assert int(writer.ask("more")) == transfers_seen(reader) == expected
        primary.catch_up(heir)
        assert transfers_seen_anew(cluster, primary / "db") == expected


def test_every_synced_transaction_is_acknowledged(cluster, connect):
    primary = cluster.primary("--ack", "1", "--ack-timeout", "300ms")
    replica = cluster.replica(primary, "--ack", "0", listen=True)
    primary.await_in_sync(replica)
    bank = open_bank(connect(primary / "db", "journal_mode = wal"))
    last = transfer(bank, 5)
    with replica.frozen(), pytest.raises(sqlite3.OperationalError, match="disk I/O error"):
        transfer(bank)
    replica.catch_up(primary)
    assert transfers_seen(bank) == transfers_seen_anew(cluster, replica / "db") == last

    primary.await_in_sync(replica)
    last = transfer(bank, 50)
    primary.kill()
    replica.promote("--force")
    assert transfers_seen_anew(cluster, replica / "db") == last


@pytest.mark.parametrize("with_survivor", [False, True])
def test_a_writer_that_dies_in_its_fsync_leaves_the_same_on_every_node(cluster, connect, with_survivor):
    """SQLite's recovery would keep that transaction, but a connection that lives on knows nothing of it."""
    primary = cluster.primary("--ack", "1")
    replica = cluster.replica(primary)
    primary.await_in_sync(replica)
    bank = open_bank(connect(primary / "db", "journal_mode = wal"))
    writer = in_new_process(cluster, primary / "db", INSERT_ON_REQUEST)
    assert writer.ask("one") == "1"
    if not with_survivor:
        bank.close()
    before = primary.position()
    with replica.frozen():
        writer.send("another")
        eventually(lambda: primary.status()["position"] != before, what="the transaction to be saved")
        writer.process.kill()
    writer.process.wait()
    replica.catch_up(primary)
    expected = 1 if with_survivor else 2
    assert [transfers_seen_anew(cluster, node / "db") for node in (replica, primary)] == [expected] * 2


def test_the_death_of_a_checkpointer_takes_nothing_back(cluster, connect):
    primary = cluster.primary("--ack", "1")
    replica = cluster.replica(primary)
    primary.await_in_sync(replica)
    open_bank(connect(primary / "db", "journal_mode = wal"))
    writer = in_new_process(cluster, primary / "db", INSERT_ON_REQUEST)
    assert writer.ask("one") == "1"
    checkpointer = Locker(cluster, primary / "db-shm", "posix")
    assert checkpointer.lock("exclusive", CHECKPOINT_LOCK, 1) == "ok"
    before = primary.position()
    with replica.frozen():
        writer.send("another")
        eventually(lambda: primary.status()["position"] != before, what="the transaction to be saved")
        checkpointer.child.kill()
    assert writer.receive() == "2"
    replica.catch_up(primary)
    assert transfers_seen_anew(cluster, replica / "db") == 2


@pytest.fixture
def crashed(cluster, bare):
    """A database on the bare disk whose log has three transfers that the file lacks."""
    with contextlib.closing(sqlite3.connect(bare / "db", isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = wal")
        open_bank(connection)
    in_new_process(cluster, bare / "db", """for _ in range(3):
        db.execute("INSERT INTO transfers DEFAULT VALUES")\nos._exit(0)""").finish()
    return bare


def test_a_database_that_is_copied_in_with_its_log_goes_live_once_it_is_opened(
        cluster, connect, primary, replica, crashed):
    shutil.copytree(crashed, primary / "copy")
    replica.catch_up(primary)
    assert names(replica / "copy") == {"db", "db-wal", "db-shm"}
    early = connect(replica / "copy/db")
    assert transfers_seen(early) == 3

    last = transfer(connect(primary / "copy/db"))
    replica.catch_up(primary)
    assert names(replica / "copy") == {"db"}
    assert transfers_seen_anew(cluster, replica / "copy/db") == last == 4
    with pytest.raises(sqlite3.OperationalError, match="locking protocol"):
        transfers_seen(early)


@pytest.mark.parametrize("script", [
    "rm db-wal db-shm", "cp ../backup db; rm db-wal", "cp ../backup new; mv new db; rm db-wal",
    "mv db other; mv db-wal other-wal", "echo garbage > db-wal", "rm db"])
def test_what_tools_do_to_a_crashed_database_ends_as_on_the_bare_disk(
        cluster, primary, replica, crashed, script):
    shutil.copy(crashed / "db", crashed.parent / "backup")
    shutil.copy(crashed / "db", primary / "backup")
    shutil.copytree(crashed, primary / "copy")
    for folder in (crashed, primary / "copy"):
        in_new_process(cluster, folder / "db", "db.execute('DELETE FROM transfers'); os._exit(0)").finish()
        output_of(cluster.program.run_beside("env", f"--chdir={folder}", "sh", "-ec", script))
    replica.catch_up(primary)
    for name in names(crashed) - {"db-shm"}:
        assert digest(replica / "copy" / name) == digest(primary / "copy" / name)
        assert name.endswith("-wal") or digest(primary / "copy" / name) == digest(crashed / name)


@pytest.mark.parametrize("copy", ["a copy", "the copy"], ids=["sorted first", "sorted last"])
def test_a_database_goes_on_after_its_live_folder_is_copied_with_links(cluster, connect, copy):
    primary = supervised(cluster)
    replica = cluster.replica(primary)
    (primary / "live").mkdir()
    bank = open_bank(connect(primary / "live/db", "journal_mode = wal"))
    replica.catch_up(primary)
    reader = connect(replica / "live/db")
    assert transfers_seen(reader) == 0
    subprocess.run(["cp", "-al", primary / "live", primary / copy], check=True)
    for restart in (lambda: None, primary.replace_daemon, primary.restart, lambda: None):
        transfer(bank)
        primary.replace_daemon()
        last = transfer(bank)
        replica.catch_up(primary)
        assert transfers_seen(reader) == last
        bank.close()
        restart()
        replica.catch_up(primary)
        assert transfers_seen(reader) == transfers_seen_anew(cluster, replica / "live/db") == last
        bank = connect(primary / "live/db")
        assert transfers_seen(bank) == last

    reader.execute("BEGIN")
    assert transfers_seen(reader) == last
    for name in sorted(names(primary / copy)):
        (primary / copy / name).unlink()
    replica.catch_up(primary)
    reader.execute("COMMIT")
    last = transfer(bank)
    replica.catch_up(primary)
    assert transfers_seen(reader) == last


def test_a_reader_that_is_cut_off_by_the_removal_of_a_copys_log_is_told(connect, primary, replica, bank):
    for name in ("db", "db-wal"):
        os.link(primary / name, primary / f"old-{name}")
    bank.close()
    replica.catch_up(primary)
    reader = connect(replica / "db")
    reader.execute("BEGIN")
    assert transfers_seen(reader) == 0
    (primary / "old-db-wal").unlink()
    last = transfer(connect(primary / "db"))
    replica.catch_up(primary)
    reader.execute("COMMIT")
    with pytest.raises(sqlite3.OperationalError):
        transfers_seen(reader)
    assert transfers_seen(connect(replica / "db")) == last


def test_what_goes_through_a_second_log_of_a_database_is_kept(cluster, connect, primary, replica):
    open_bank(connect(primary / "db", "journal_mode = wal")).close()
    os.link(primary / "db", primary / "other")
    in_new_process(cluster, primary / "db", """
db.executescript("INSERT INTO transfers DEFAULT VALUES; PRAGMA wal_checkpoint")
os._exit(0)""").finish()
    other = connect(primary / "other")
    last = transfer(other)
    other.close()
    replica.catch_up(primary)
    assert transfers_seen_anew(cluster, replica / "other") == last == 2


def test_a_log_that_outlasts_wal_mode_hides_no_transaction(cluster, connect, primary, replica):
    bank = open_bank(connect(primary / "db"))
    bank.execute("BEGIN")
    transfers_seen(bank)
    (primary / "db-wal").touch()
    bank.execute("COMMIT")
    last = transfer(bank, 2)
    primary.kill()
    bank.close()
    replica.catch_up(primary.start())
    assert [transfers_seen_anew(cluster, node / "db") for node in (primary, replica)] == [last] * 2


def test_a_reader_is_not_left_without_a_log_that_arrives(cluster, connect, primary, crashed):
    (primary / "db").write_bytes((crashed / "db").read_bytes())
    replica = cluster.replica(primary, "--local-writes")
    reader = connect(replica / "db")
    assert transfers_seen(reader) == 0
    with fails_with(errno.EROFS):
        (replica / "db-journal").touch()
    for name in ("db-shm", "db-wal"):
        shutil.copy(crashed / name, primary.mount)
    replica.catch_up(primary)
    assert transfers_seen_anew(cluster, replica / "db") == 3
    with pytest.raises(sqlite3.OperationalError, match="locking protocol"):
        transfers_seen(reader)


@pytest.mark.parametrize("reconnects", [False, True])
def test_a_transaction_costs_its_pages(connect, primary, replica, bank, reconnects):
    bank.executescript("CREATE TABLE ballast AS SELECT randomblob(4000000); PRAGMA wal_checkpoint(TRUNCATE)")
    replica.catch_up(primary)
    before, transactions, pages = primary.status()["bytes_sent"], 400, 3
    for _ in range(transactions):
        if reconnects:
            bank.close()
            bank = connect(primary / "db")
        transfer(bank)
    replica.catch_up(primary)
    ratio = (primary.status()["bytes_sent"] - before) / (transactions * pages * PAGE_BYTES)
    print(f"sent {ratio:.2f} times the changed pages")
    assert ratio <= 1.5


def test_an_exported_replica_has_every_commit_up_to_its_position(cluster, primary, replica, chance):
    sqlite = Engine(cluster, "sqlite", "wal")
    writer = sqlite.writer(primary / "db")
    before = writer.commit(20)
    failover = Failover(primary, replica, chance)
    steps = failover.run(lambda _: writer.commit(), writer.child)
    kept = sqlite.checked_commit(failover.exported / "db")
    assert kept >= before + steps
    assert sqlite.writer(failover.exported / "db").commit() == kept + 1
    assert sqlite.checked_commit(primary.start() / "db") >= kept
