"""Whoosh syncs nothing, and keeps scratch files inside its index."""

import pytest

from harness.engines import Engine, EngineError
from harness.files import names, write_synced
from harness.waiting import eventually_equal


@pytest.mark.parametrize("mode", ["compound", "loose"])
def test_a_replica_lists_the_commit_and_nothing_else(cluster, primary, replica, mode):
    whoosh = Engine(cluster, "whoosh", mode)
    writer = whoosh.writer(primary / "index")
    last = writer.commit(8)
    committed = names(primary / "index") - {"MAIN_WRITELOCK"}
    writer.do("stage")
    assert "MAIN.tmp" in names(primary / "index")

    write_synced(primary / "marker", b"an fsync publishes all that may be published")
    replica.catch_up(primary)
    eventually_equal(lambda: names(replica / "index"), committed, "the replica's names")
    assert whoosh.checked_commit(replica / "index") == last


def test_a_commit_outlasts_the_primary_though_it_was_never_synced(cluster, primary):
    whoosh = Engine(cluster, "whoosh", "compound")
    last = whoosh.writer(primary / "index").commit(2)
    primary.kill()
    assert whoosh.checked_commit(primary.start() / "index") == last


def test_deleting_the_lock_file_admits_no_second_writer(cluster, primary):
    whoosh = Engine(cluster, "whoosh", "compound")
    first, second = whoosh.writer(primary / "index"), whoosh.writer(primary / "index")
    first.do("stage")
    (primary / "index/MAIN_WRITELOCK").unlink()
    with pytest.raises(EngineError, match="LockError"):
        second.do("stage")
    assert first.commit() == 1
