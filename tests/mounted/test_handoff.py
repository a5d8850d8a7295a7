"""`ixfs promote` with no coordinator: a handoff from a live primary, and --force after a dead one."""

import errno
import os
import sqlite3

import pytest

from harness.cluster import assert_converged
from harness.engines import Engine, EngineError
from harness.files import KIB, MIB, fails_with, incarnation, mapped, names, noise, opened, tree, write_synced
from harness.lucene import Lucene, Tally
from harness.mock_writer import MockWriter, commit_once
from harness.program import assert_refused
from harness.waiting import eventually_equal

once = pytest.mark.once


def assert_leads(primary, *replicas):
    """A new commit on the primary reaches the others, straight from it."""
    assert primary.status()["writable"]
    commit_once(primary / "probe", {f"_{os.urandom(4).hex()}.cfs": b"probe"})
    assert_converged(primary, *replicas)
    eventually_equal(
        lambda: {each["node"] for each in primary.status()["replicas"]}, {node.name for node in replicas})
    for replica in replicas:
        assert (replica.role(), replica.status()["writable"]) == ("replica", False)
        with fails_with(errno.EROFS):
            (replica / "refused").touch()
    for node in (primary, *replicas):
        node.await_health("ok")


@once
def test_a_handoff_swaps_the_roles_and_repoints_the_other_replica(cluster):
    old, new, other = cluster.trio()
    commit_once(old / "index", {"_0.cfs": noise(8 * MIB)})
    (old / "never synced").write_bytes(noise(8 * MIB, 1))
    expected, epoch, first_incarnation = tree(old.mount), old.epoch(), incarnation(old / "index")

    new.promote()
    assert tree(new.mount) == expected
    assert_leads(new, old, other)
    for node in (old, new, other):
        assert (node.epoch(), node.status()["forks"]) == (epoch + 1, [])
        assert incarnation(node / "index") == first_incarnation


def test_open_files_and_mappings_outlast_a_handoff_on_every_node(cluster):
    old, new, other = cluster.trio("--grace", "0s")
    content = noise(300 * KIB)
    commit_once(old / "index", {"_0.cfs": content})
    assert_converged(old, new, other)

    def hand_off_with_files_open_on(node, *rest):
        with opened(node / "index/_0.cfs", os.O_RDONLY) as file, mapped(node / "index/_0.cfs") as mapping:
            if rest:
                hand_off_with_files_open_on(*rest)
            else:
                new.promote()
                commit_once(new / "index", {"_1.cfs": b"replaces it"})
                assert_converged(new, old, other)
            assert "_0.cfs" not in names(node / "index")
            assert os.pread(file, MIB, 0) == mapping() == content

    hand_off_with_files_open_on(old, new, other)


@once
def test_lucene_moves_back_and_forth_under_its_readers(cluster):
    nodes = first, second, third = cluster.trio("--ack", "1")
    lucene = Lucene(cluster)
    first.await_in_sync(second, third)
    acknowledged = lucene.commit_loop(first / "index", 1).finish()
    readers = [lucene.reopen_loop(node / "index") for node in nodes]

    for old, new in ((first, second), (second, first)):
        writer = lucene.commit_loop(old / "index")
        acknowledged += [writer.receive() for _ in range(5)]
        new.promote()
        acknowledged += writer.remaining_lines()
        assert writer.process.wait() != 0
        new.await_in_sync(old, third)
    last = Tally.parse(acknowledged[-1]).commit + 3
    acknowledged += lucene.commit_loop(first / "index", last).finish()

    numbers = [Tally.parse(line).commit for line in acknowledged]
    assert numbers == sorted(set(numbers)), "an acknowledged commit was made again"
    assert_converged(first, second, third)
    console = lucene.console()
    for node, reader in zip(nodes, readers):
        assert reader.finish()[-1].commit == last
        console.do("check", node / "index")
        assert node.status()["forks"] == []


@pytest.mark.parametrize("name, mode", [("sqlite", "delete"), ("xapian", "sync")])
def test_engines_that_write_in_place_move_under_their_readers(cluster, name, mode):
    nodes = old, new, other = cluster.trio()
    engine = Engine(cluster, name, mode)
    writer = engine.writer(old / "db")
    committed = writer.commit(2)
    for node in (new, other):
        node.catch_up(old)
    readers = [engine.reader(node / "db") for node in nodes]

    writer.do("stage", 200)
    new.promote()
    with pytest.raises(EngineError):
        writer.commit()
    writer.child.kill()
    assert [reader.reopen() for reader in readers] == [committed] * 3

    writer = engine.writer(new / "db")
    assert writer.commit(2) == committed + 2
    writer.do("close")
    for node, reader in zip(nodes, readers):
        node.catch_up(new)
        assert reader.reopen() == committed + 2
        reader.do("check", node / "db")


def test_the_old_primarys_writer_stays_fenced_even_if_the_role_comes_back(cluster):
    old, new, other = cluster.trio()
    with MockWriter(old / "index") as writer:
        writer.commit({"_0.cfs": b"committed"})
        with (writer.index / "_1.cfs").open("xb", buffering=0) as draft:
            draft.write(b"not committed")
            for primary in (new, old):
                primary.promote()
                for change in [
                    (writer.index / "_0.cfs").unlink,
                    (writer.index / "_2.cfs").touch,
                    lambda: os.rename(writer.index / "_0.cfs", writer.index / "segments_2"),
                    lambda: os.fsync(draft.fileno()),
                ]:
                    with fails_with(errno.ESTALE):
                        change()
    commit_once(old / "index", {"_1.cfs": b"the next writer uses the name again"})
    assert_leads(old, new, other)


def test_a_plain_file_left_open_on_the_old_primary_takes_no_more_writes(cluster):
    old, new, other = cluster.trio()
    with (old / "log").open("wb", buffering=0) as log:
        log.write(b"before")
        new.promote()
        with fails_with(errno.ESTALE):
            log.write(b" and after")
    write_synced(new / "log", b", on the new primary", "ab")
    assert_leads(new, old, other)
    assert (old / "log").read_bytes() == b"before, on the new primary"


def test_the_old_primarys_kernel_forgets_what_it_had_cached(cluster):
    old, new, other = cluster.trio()
    (old / "folder").mkdir()
    for name in ("changed", "replaced", "removed", "folder/moved"):
        (old / name).write_bytes(b"old bytes")
    commit_once(old / "index", {"_0.cfs": b"first"})
    absent = [old / "added", old / "index/segments_2", old / "index/_1.cfs", old / "renamed"]
    assert tree(old.mount) and not any(path.exists() for path in absent)

    new.promote()
    write_synced(new / "changed", b"NEW", "r+b")
    (new / "changed").chmod(0o600)
    (new / "added").write_bytes(b"new")
    (new / "spare").write_bytes(b"new, and longer than before")
    (new / "spare").rename(new / "replaced")
    (new / "removed").unlink()
    (new / "folder").rename(new / "renamed")
    commit_once(new / "index", {"_1.cfs": b"second"})
    old.catch_up(new)
    assert all(path.exists() for path in absent)
    assert not (old / "removed").exists() and not (old / "folder/moved").exists()
    assert (old / "changed").read_bytes() == b"NEW bytes"
    assert_converged(new, old)


def test_the_new_primary_can_change_what_it_was_reading(cluster):
    old, new, other = cluster.trio()
    write_synced(old / "file", b"old bytes")
    with sqlite3.connect(old / "db") as connection:
        connection.execute("CREATE TABLE numbers AS SELECT 1")
    connection.close()
    new.catch_up(old)

    connection = sqlite3.connect(new / "db")
    with opened(new / "file", os.O_RDONLY) as reader:
        assert connection.execute("SELECT * FROM numbers").fetchall() == [(1,)]
        new.promote()
        write_synced(new / "file", b"NEW", "r+b")
        assert os.pread(reader, KIB, 0) == b"NEW bytes"
    with sqlite3.connect(new / "db") as writer:
        writer.execute("INSERT INTO numbers VALUES (2)")
    writer.close()
    assert connection.execute("SELECT * FROM numbers").fetchall() == [(1,), (2,)]
    connection.close()
    assert_leads(new, old, other)


@once
def test_roles_survive_restarts_with_unchanged_command_lines(cluster):
    nodes = old, new, other = cluster.trio()
    new.promote()
    assert_leads(new, old, other)
    for end in ("stop", "kill"):
        for node in nodes:
            getattr(node, end)()
        assert old.start().role() == "replica"
        other.start()
        assert_leads(new.start(), old, other)


@once
def test_a_changed_command_line_wins_over_the_remembered_source(cluster):
    old, new, other = cluster.trio()
    new.promote()
    assert_leads(new, old, other)
    old.follow = other.listen
    old.restart()
    eventually_equal(lambda: [each["node"] for each in other.status()["replicas"]], [old.name])


@once
def test_a_replica_that_was_away_finds_the_new_primary(cluster):
    old, new, away = cluster.trio()
    away.stop()
    new.promote()
    assert_leads(new, old)
    away.start().catch_up(new)
    assert_converged(new, old, away)
    away.await_health("ok")


@once
def test_promote_says_why_it_refuses(cluster, primary, replica):
    run = cluster.program.run
    assert_refused(run("promote", replica.mount), "--listen")
    heir = cluster.replica(primary, listen=True)
    assert_refused(run("promote", cluster.replica(heir, listen=True).mount), "primary")
    assert primary.status()["writable"]

    primary.kill()
    heir.await_health("degraded")
    assert_refused(run("promote", heir.mount), "--force")
    assert heir.role() == "replica"


@once
def test_force_replaces_a_dead_primary_and_says_what_may_be_lost(cluster):
    old, new, other = cluster.trio()
    commit_once(old / "index", {"_0.cfs": b"committed"})
    assert_converged(old, new, other)
    position = new.position()
    old.kill()

    said = new.promote("--force")
    assert position in said and "lost" in said
    assert_leads(new, other)
    old.start().await_role("replica")
    assert_leads(new, old, other)
    assert (old / "index/_0.cfs").read_bytes() == b"committed"
    assert old.status()["forks"] == []


@once
def test_force_loses_nothing_while_the_primary_answers(cluster):
    old, new, other = cluster.trio()
    (old / "never synced").write_bytes(b"content")
    new.promote("--force")
    assert old.role() == "replica"
    assert (new / "never synced").read_bytes() == b"content"
    assert_leads(new, old, other)
