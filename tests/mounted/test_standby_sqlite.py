"""A SQLite database in WAL mode is plain files, so a replica is its standby."""

from harness.engines import Engine
from harness.standby import Failover


def commit_until_a_checkpoint(writer, database):
    size = database.stat().st_size
    while database.stat().st_size == size:
        writer.commit()
    return writer.commit()


def test_an_exported_replica_has_every_commit_up_to_its_position(cluster, primary, replica, chance):
    sqlite = Engine(cluster, "sqlite", "wal")
    writer = sqlite.writer(primary / "db")
    before = commit_until_a_checkpoint(writer, primary / "db")

    failover = Failover(primary, replica, chance)
    steps = failover.run(lambda _: writer.commit(), writer.child)
    kept = sqlite.checked_commit(failover.exported / "db")
    assert kept >= before + steps
    assert sqlite.writer(failover.exported / "db").commit() == kept + 1
    assert sqlite.checked_commit(primary.start() / "db") >= kept


def test_processes_on_the_primary_share_the_database(cluster, primary):
    sqlite = Engine(cluster, "sqlite", "wal")
    writer = sqlite.writer(primary / "db")
    reader = sqlite.reader(primary / "db")
    for _ in range(3):
        assert writer.commit() == reader.search()
