"""Large files travel while they are written, and --max-rate slows all but the commits themselves."""

import os

import pytest

from harness.cluster import assert_converged
from harness.files import KIB, MIB, names, noise, write_synced
from harness.mock_writer import MockWriter, commit_once
from harness.waiting import eventually

once = pytest.mark.once

LARGE = noise(24 * MIB)
# At this rate, the large file would take far longer than a test waits.
RATE = 64 * KIB
either_end = pytest.mark.parametrize("limited", ["primary", "replica"])


def await_received(replica, count):
    eventually(lambda: replica.status()["bytes_received"], lambda seen: seen >= count, f"{count} bytes")


def commit_drafts(writer, *drafts):
    for name in drafts:
        write_synced(writer.index / name, b"", "ab")
    writer.commit({})


def rate_options(end, limited):
    return ("--max-rate", str(RATE)) if end == limited else ()


def test_a_large_file_travels_unseen_before_its_commit_and_only_once(primary, replica, writer):
    writer.commit({"_0.cfs": b"small"})
    with (writer.index / "_1.cfs").open("xb", buffering=0) as draft:
        draft.write(LARGE)
        await_received(replica, len(LARGE) // 2)
        assert "_1.cfs" not in names(replica / "index")
        assert not (replica / "index/_1.cfs").exists()
        draft.write(b"its last bytes")
    commit_drafts(writer, "_1.cfs")
    assert_converged(primary, replica)
    assert replica.status()["bytes_received"] < 1.1 * len(LARGE)


@pytest.mark.parametrize("change", ["overwritten", "cut short", "made again"])
def test_a_draft_that_changes_after_it_was_sent_arrives_as_committed(primary, replica, writer, change):
    writer.commit({"_0.cfs": b"small"})
    path = writer.index / "_1.cfs"
    with path.open("xb", buffering=0) as draft:
        draft.write(LARGE)
        await_received(replica, len(LARGE))
        if change == "overwritten":
            os.pwrite(draft.fileno(), b"a header, filled in last", 0)
        elif change == "cut short":
            draft.truncate(MIB)
    if change == "made again":
        path.unlink()
        path.write_bytes(noise(len(LARGE), 1))
    commit_drafts(writer, "_1.cfs")
    assert_converged(primary, replica)
    for node in (primary, replica):
        assert node.status()["problems"] == []


@once
@pytest.mark.parametrize("end", ["deleted", "primary killed", "replica killed"])
def test_a_draft_that_is_never_committed_leaves_nothing_on_the_replica(primary, replica, end):
    commit_once(primary / "index", {"_0.cfs": b"small"})
    with MockWriter(primary / "index") as writer:
        (writer.index / "_1.cfs").write_bytes(LARGE)
        await_received(replica, len(LARGE) // 2)
        if end == "replica killed":
            replica.kill()
        if end != "primary killed":
            (writer.index / "_1.cfs").unlink()
    if end == "primary killed":
        primary.kill()
    for node in (primary, replica):
        if not node.started:
            node.start()
    assert_converged(primary, replica)
    replica.assert_no_leaked_objects()


@once
@either_end
def test_a_limited_first_sync_shows_its_rate_and_the_time_left(cluster, limited):
    primary = cluster.primary(*rate_options("primary", limited))
    commit_once(primary / "index", {"_0.cfs": LARGE})
    replica = cluster.node(*rate_options("replica", limited))
    replica.follow = primary.listen
    replica.start()

    def steady(source):
        return source["bytes_done"] > RATE and 0 < source["bytes_per_second"] < 1.5 * RATE

    source = eventually(lambda: replica.status()["source"], steady, "a steady rate")
    assert source["bytes_done"] < MIB
    assert source["seconds_left"] > len(LARGE) / RATE / 2
    replica.await_health("syncing")
    for node in (replica, primary):
        node.terminate()


@once
@either_end
def test_the_limit_slows_a_draft_and_not_its_commit(cluster, limited):
    primary = cluster.primary(*rate_options("primary", limited))
    replica = cluster.replica(primary, *rate_options("replica", limited))
    with MockWriter(primary / "index") as writer:
        writer.commit({"_0.cfs": b"small"})
        (writer.index / "_1.cfs").write_bytes(LARGE)
        await_received(replica, RATE)
        assert replica.status()["bytes_received"] < 4 * MIB
        commit_drafts(writer, "_1.cfs")
        assert_converged(primary, replica)
