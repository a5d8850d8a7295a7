"""Stock Lucene writes on the primary and searches on replicas."""

import pytest

from harness.cluster import assert_converged
from harness.files import names
from harness.lucene import SHORT_GRACE, Lucene, LuceneError, Tally

both_versions = pytest.mark.parametrize("version", [10, 8])


@pytest.mark.parametrize("version, access, commits", [
    (10, "MMAP", 45),
    pytest.param(10, "MMAP", 500, marks=pytest.mark.long),
    *(pytest.param(version, access, 500, marks=pytest.mark.slow)
      for version, access in ((10, "NIO"), (8, "MMAP"), (8, "NIO"))),
])
def test_readers_on_two_replicas_see_only_whole_commits(cluster, version, access, commits):
    lucene = Lucene(cluster, version, access)
    primary = cluster.primary(*SHORT_GRACE)
    committed = lucene.commit_loop(primary / "index", 1).finish()
    replicas = [cluster.replica(primary, *SHORT_GRACE) for _ in range(2)]
    readers = [lucene.reopen_loop(replica / "index") for replica in replicas]

    committed += lucene.commit_loop(primary / "index", commits).finish()
    tallies = [Tally.parse(line) for line in committed]
    assert len(tallies) == commits

    assert_converged(primary, *replicas)
    for reader in readers:
        seen = reader.finish()
        assert set(seen) <= set(tallies)
        assert seen[-1] == tallies[-1]
        assert len(seen) > 2, "the reader did not overlap the writer"
    console = lucene.console()
    for node in (primary, *replicas):
        console.do("check", node / "index")
        node.assert_no_leaked_objects()


@both_versions
def test_names_are_reused_after_a_rollback(cluster, primary, replica, version):
    console = Lucene(cluster, version).console()
    index = primary / "index"
    console.do("open", index)
    console.commit(10)
    committed = names(index)
    console.do("add", 30)
    console.do("flush")
    rolled_back = names(index) - committed
    console.do("rollback")
    assert names(index) == committed

    console.do("open", index)
    assert console.commit(5) == (2, 15)
    assert rolled_back and rolled_back <= names(index)
    replica.catch_up(primary)
    assert console.last_commit(replica / "index") == (2, 15)
    console.do("check", replica / "index")


@both_versions
def test_a_writer_on_a_replica_fails_at_once(cluster, primary, replica, version):
    console = Lucene(cluster, version).console()
    console.do("open", primary / "index")
    console.commit(10)
    replica.catch_up(primary)
    with pytest.raises(LuceneError, match="Read-only file system"):
        console.do("open", replica / "index")


def test_a_second_writer_is_refused_until_the_first_is_killed(cluster, primary):
    first, second = Lucene(cluster).console(), Lucene(cluster).console()
    first.do("open", primary / "index")
    first.commit(10)
    first.do("add", 10)
    first.do("flush")
    with pytest.raises(LuceneError, match="LockObtainFailedException"):
        second.do("open", primary / "index")
    first.child.kill()
    second.do("open", primary / "index")
    assert second.commit(1) == (2, 11)


def test_a_reader_keeps_its_commit_after_that_is_merged_away(cluster, primary):
    replica = cluster.replica(primary, "--grace", "0s")
    console = Lucene(cluster).console()
    console.do("open", primary / "index")
    first = console.commit(10)
    replica.catch_up(primary)
    assert console.open_reader(replica / "index") == first

    console.commit(10)
    console.do("merge")
    last = console.commit(1)
    assert_converged(primary, replica)
    assert "_0.cfs" not in names(replica / "index")
    assert console.search() == first
    assert console.reopen() == last
