"""Lucene 4 commits with no rename: it writes segments_N under that name, and syncs it."""

import os

import pytest

from harness.files import names, write_synced
from harness.lucene import Lucene, Tally


def test_a_commit_file_shows_on_a_replica_only_once_it_is_synced(primary, replica, writer):
    writer.commit({"_0.cfs": b"first"})
    write_synced(writer.index / "_1.cfs", b"second")
    with (writer.index / "segments_2").open("wb", buffering=0) as commit_file:
        commit_file.write(b"_0.cfs")
        replica.catch_up(primary)
        assert (writer.index / "segments_2").read_bytes() == b"_0.cfs"
        assert names(replica / "index") == {"_0.cfs", "segments_1"}

        commit_file.write(b" _1.cfs")
        os.fsync(commit_file.fileno())
        replica.catch_up(primary)
        assert (replica / "index/segments_2").read_bytes() == b"_0.cfs _1.cfs"
        assert (replica / "index/_1.cfs").read_bytes() == b"second"


@pytest.mark.long
def test_a_reader_on_a_replica_sees_only_whole_commits_of_lucene_4(cluster, primary, replica):
    lucene = Lucene(cluster, 4)
    committed = lucene.commit_loop(primary / "index", 1).finish()
    replica.catch_up(primary)
    reader = lucene.reopen_loop(replica / "index")
    committed += lucene.commit_loop(primary / "index", 12).finish()
    tallies = [Tally.parse(line) for line in committed]

    replica.catch_up(primary)
    seen = reader.finish()
    assert set(seen) <= set(tallies)
    assert seen[-1] == tallies[-1]
    assert len(seen) > 2, "the reader did not overlap the writer"
    lucene.console().do("check", replica / "index")
