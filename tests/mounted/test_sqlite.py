"""A SQLite database with a rollback journal: one file, whose commits reach open connections on replicas."""

import contextlib
import sqlite3

import pytest

from harness.engines import Engine, EngineError
from harness.files import digest, names, write_synced

every_mode = pytest.mark.parametrize("mode", ["delete", "truncate", "persist", "exclusive"])


def spill_a_transaction(writer, database):
    committed_size = database.stat().st_size
    writer.do("stage", 200)
    assert database.stat().st_size > committed_size, "the transaction never reached the database"


def publish_all(primary, replica):
    write_synced(primary / "marker", b"an fsync publishes all that may be published")
    replica.catch_up(primary)


@every_mode
def test_an_open_connection_on_a_replica_sees_each_commit(cluster, primary, replica, mode):
    sqlite = Engine(cluster, "sqlite", mode)
    writer = sqlite.writer(primary / "db")
    replica.catch_up(primary)
    reader = sqlite.reader(replica / "db")
    for _ in range(8):
        committed = writer.commit()
        replica.catch_up(primary)
        assert reader.search() == committed


@every_mode
def test_a_writer_killed_mid_transaction_publishes_nothing(cluster, primary, replica, mode):
    sqlite = Engine(cluster, "sqlite", mode)
    writer = sqlite.writer(primary / "db")
    committed = writer.commit(3)
    replica.catch_up(primary)
    reader = sqlite.reader(replica / "db")
    published = digest(replica / "db")

    spill_a_transaction(writer, primary / "db")
    writer.child.kill()
    publish_all(primary, replica)
    assert digest(replica / "db") == published
    assert names(replica.mount) == {"db", "marker"}
    assert reader.search() == committed

    assert sqlite.writer(primary / "db").commit() == committed + 1
    replica.catch_up(primary)
    assert reader.search() == committed + 1
    reader.do("check", replica / "db")


@every_mode
def test_a_primary_killed_mid_transaction_keeps_the_last_commit(cluster, primary, replica, mode):
    sqlite = Engine(cluster, "sqlite", mode)
    writer = sqlite.writer(primary / "db")
    committed = writer.commit(3)
    spill_a_transaction(writer, primary / "db")
    publish_all(primary, replica)
    primary.kill()
    writer.child.kill()

    replica.catch_up(primary.start())
    assert sqlite.checked_commit(primary / "db") == committed
    assert sqlite.checked_commit(replica / "db") == committed


def test_wait_does_not_return_before_a_commit_is_shown(cluster, primary, replica):
    writer = Engine(cluster, "sqlite", "delete").writer(primary / "db")
    writer.commit()
    replica.catch_up(primary)
    count = "SELECT count(*) FROM documents"
    with contextlib.closing(sqlite3.connect(replica / "db")) as connection:
        connection.execute("BEGIN")
        before = connection.execute(count).fetchone()
        writer.commit()
        waited = cluster.program.run("wait", replica.mount, primary.position(), "--timeout", "300ms")
        assert connection.execute(count).fetchone() == before
        assert waited.returncode == 1

        connection.rollback()
        replica.catch_up(primary)
        assert connection.execute(count).fetchone() > before


def test_a_writer_on_a_replica_is_told_that_it_is_read_only(cluster, primary, replica):
    sqlite = Engine(cluster, "sqlite", "delete")
    sqlite.writer(primary / "db").commit()
    replica.catch_up(primary)
    with pytest.raises(EngineError, match="readonly database"):
        sqlite.writer(replica / "db").commit()
