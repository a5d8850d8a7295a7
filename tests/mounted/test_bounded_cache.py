"""A replica with --cache-size lists everything, and keeps the bytes of only the indexes in use."""

import contextlib
import errno
import functools
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import assert_converged, free_address
from harness.damage import log_lines
from harness.election import await_settled
from harness.engines import Engine
from harness.etcd import Etcd
from harness.files import KIB, MIB, fails_with, mapped, names, noise, non_empty_files, opened, write_synced
from harness.lucene import Lucene
from harness.mock_writer import commit_once
from harness.program import assert_refused, output_of
from harness.waiting import eventually, eventually_equal

once = pytest.mark.once

TENANTS = 6
ROOM_FOR_TWO = 2 * MIB + 100 * KIB


@pytest.fixture
def tenants(primary):
    """Indexes of a MiB each, in two files, so that fetching an index differs from fetching a file."""
    for number in range(TENANTS):
        commit_once(primary / f"t{number}", {"_0.cfs": content(number), "_0.si": noise(MIB // 2, -1)})


@pytest.fixture
def edge(cluster, primary, tenants):
    return bounded_replica(cluster, primary, ROOM_FOR_TWO)


def bounded_replica(cluster, source, limit):
    return cluster.replica(source, "--cache-size", str(limit))


def content(number):
    return noise(MIB // 2, number + 2)


def use(node, *numbers):
    for number in numbers:
        assert (node / f"t{number}/_0.cfs").read_bytes() == content(number)


def figure(node, name):
    return node.status()["cache"][name]


def bytes_on_disk(node):
    total = 0
    for path in non_empty_files(node.store / "objects"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def await_within_limit(node):
    limit = figure(node, "limit")
    eventually(
        lambda: max(figure(node, "bytes"), bytes_on_disk(node)), lambda held: held <= limit,
        f"{node} to keep at most {limit} bytes")


def cached_tenants(primary, edge):
    """Stops the source, to see which indexes open without it."""
    primary.stop()
    edge.await_health("degraded")
    cached = set()
    for number in range(TENANTS):
        try:
            use(edge, number)
            cached.add(number)
        except OSError as error:
            assert error.errno == errno.EIO
    return cached


@once
def test_it_lists_the_whole_volume_and_fetches_only_plain_files(primary, edge):
    write_synced(primary / "t0/notes.txt", b"plain")
    edge.catch_up(primary)
    for number in range(1, TENANTS):
        assert names(edge / f"t{number}") == {"_0.cfs", "_0.si", "segments_1"}
        assert (edge / f"t{number}/_0.cfs").stat().st_size == MIB // 2
    assert (edge / "t0/notes.txt").read_bytes() == b"plain"
    assert edge.status()["bytes_received"] < 100 * KIB
    assert edge.status()["cache"] == {
        "limit": ROOM_FOR_TWO, "bytes": 0, "hits": 0, "misses": 0, "evictions": 0, "warm": 0, "cold": TENANTS}
    edge.await_health("ok")
    assert primary.status()["cache"] is None


def test_the_first_open_fetches_the_whole_index_once_however_many_ask(primary, edge):
    with ThreadPoolExecutor(24) as pool:
        for reader in [pool.submit(use, edge, 3) for _ in range(24)]:
            reader.result()
    assert MIB <= edge.status()["bytes_received"] < 1.2 * MIB
    assert (figure(edge, "misses"), figure(edge, "warm")) == (1, 1)
    assert MIB <= figure(edge, "bytes") < 1.1 * MIB

    primary.stop()
    hits = figure(edge, "hits")
    assert (edge / "t3/_0.si").read_bytes() == noise(MIB // 2, -1)
    assert (figure(edge, "hits"), figure(edge, "misses")) == (hits + 1, 1)


@once
def test_an_index_in_use_is_kept_current_and_the_others_only_listed(primary, edge):
    use(edge, 0)
    for number in (0, 1):
        commit_once(primary / f"t{number}", {"_1.cfs": noise(MIB // 2, 99)})
    edge.catch_up(primary)
    assert edge.status()["bytes_received"] < 1.7 * MIB
    primary.stop()
    assert (edge / "t0/_1.cfs").read_bytes() == noise(MIB // 2, 99)
    assert "segments_2" in names(edge / "t1")


@once
def test_the_coldest_indexes_go_whole(primary, edge):
    use(edge, 0, 1, 0, 2)
    await_within_limit(edge)
    assert (figure(edge, "evictions"), figure(edge, "warm")) == (1, 2)
    assert cached_tenants(primary, edge) == {0, 2}


@pytest.mark.parametrize("hold", ["open", "mapped", "pinned"])
def test_what_is_held_is_never_evicted(cluster, primary, edge, hold):
    file = edge / "t0/_0.cfs"
    with contextlib.ExitStack() as held:
        if hold == "open":
            descriptor = held.enter_context(opened(file, os.O_RDONLY))
            read = functools.partial(os.pread, descriptor, MIB, 0)
        elif hold == "mapped":
            read = held.enter_context(mapped(file))
        else:
            output_of(cluster.program.run("pin", edge / "t0", "backup"))
            read = (edge / ".ixfs/pins/backup/_0.cfs").read_bytes
        use(edge, *range(1, TENANTS))
        await_within_limit(edge)
        assert cached_tenants(primary, edge) == {0, TENANTS - 1}
        assert read() == content(0)


@once
def test_an_index_stays_while_a_file_that_its_writer_has_merged_away_is_mapped(primary, edge):
    with mapped(edge / "t0/_0.cfs"):
        commit_once(primary / "t0", {"_1.cfs": content(0), "_1.si": noise(MIB // 2, -1)})
        eventually(lambda: "_0.cfs" not in names(edge / "t0"), what="the merge to show")
        use(edge, *range(1, TENANTS))
        eventually_equal(lambda: figure(edge, "warm"), 2, "the number of warm indexes")
        primary.stop()
        assert (edge / "t0/_1.cfs").read_bytes() == content(0)


@once
def test_a_slow_pin_leaves_its_folder_free_and_can_be_killed(cluster, primary, tenants):
    edge = cluster.replica(primary, "--cache-size", "8M", "--max-rate", "1K")
    with subprocess.Popen(cluster.program.command_line("pin", edge / "t0", "backup")) as pinning:
        eventually(lambda: edge.status()["source"]["bytes_behind"] > 0, what="the fetch to begin")
        assert "_0.cfs" in names(edge / "t0")
        pinning.kill()
    assert figure(edge, "warm") == 0


def test_with_its_source_away_it_serves_what_it_has_even_after_a_crash(primary, edge):
    use(edge, 4)
    edge.kill()
    assert cached_tenants(primary, edge.start()) == {4}
    assert log_lines(edge, "t1 is not in the cache")
    edge.restart()
    use(edge, 4)
    assert names(edge / "t1") == {"_0.cfs", "_0.si", "segments_1"}

    primary.start()
    edge.await_health("ok")
    use(edge, 1)


@once
def test_an_open_fails_rather_than_wait_for_a_frozen_source(primary, edge):
    use(edge, 0)
    with primary.frozen():
        with fails_with(errno.EIO):
            use(edge, 1)
        use(edge, 0)
    assert log_lines(edge, "the source is away")


@once
def test_an_index_larger_than_the_cache_can_still_be_read(cluster, primary, tenants):
    edge = bounded_replica(cluster, primary, 100 * KIB)
    use(edge, 0)
    await_within_limit(edge)
    use(edge, 0)


@once
def test_it_neither_acknowledges_nor_can_be_promoted(cluster):
    primary = cluster.primary("--ack", "1", "--ack-timeout", "1s")
    edge = bounded_replica(cluster, primary, MIB)
    with fails_with(errno.EIO):
        write_synced(primary / "file", b"content")
    assert primary.status()["in_sync"] == []
    assert_refused(cluster.program.run("promote", edge.mount), "--cache-size")
    primary.kill()
    assert_refused(cluster.program.run("promote", edge.mount, "--force"), "--cache-size")


@once
def test_under_etcd_it_follows_each_primary_and_is_never_one(cluster):
    options = Etcd(cluster).options("3s")
    edge = cluster.node(*options, "--cache-size", "4M").start()
    old, new = await_settled([cluster.primary("--ack", "1", *options) for _ in range(2)])
    commit_once(old / "t0", {"_0.cfs": content(0)})
    new.promote()
    edge.catch_up(new)
    use(edge, 0)
    assert (edge.role(), new.status()["in_sync"]) == ("replica", [old.name])


@once
def test_without_the_option_it_fetches_the_rest_and_can_then_be_promoted(primary, edge):
    use(edge, 0)
    edge.stop()
    edge.options = edge.options[:edge.options.index("--cache-size")]
    edge.listen = free_address()
    edge.start()
    eventually(lambda: bytes_on_disk(edge), lambda held: held >= TENANTS * MIB, "the rest to be fetched")
    eventually_equal(lambda: edge.status()["cache"], None)
    assert_converged(primary, edge)
    edge.promote()
    primary.stop()
    use(edge, *range(TENANTS))


def test_lucene_searches_ten_times_more_than_fits(cluster, primary):
    console = Lucene(cluster).console()
    tallies = {}
    for number in range(22):
        console.do("open", primary / f"t{number}")
        tallies[f"t{number}"] = console.commit(40 + number)
        console.do("close")
    limit = sum(path.stat().st_size for path in non_empty_files(primary.mount)) // 11
    edge = bounded_replica(cluster, primary, limit)

    for _ in range(2):
        for name, tally in tallies.items():
            assert console.last_commit(edge / name) == tally
        await_within_limit(edge)
    assert figure(edge, "evictions") >= 2 * (len(tallies) - 3)
    assert figure(edge, "hits") > figure(edge, "misses") >= 2 * len(tallies) - 3
    console.do("check", edge / "t0")
    edge.await_health("ok")


def test_lucene_opens_a_cold_index_while_it_is_being_written(cluster, primary):
    lucene = Lucene(cluster)
    writer = lucene.commit_loop(primary / "index")
    writer.receive()
    edge = bounded_replica(cluster, primary, MIB)
    reader = lucene.reopen_loop(edge / "index")
    writer.kill()
    list(writer.remaining_lines())
    edge.catch_up(primary)
    assert reader.finish()[-1] == lucene.console().last_commit(primary / "index")


@pytest.mark.parametrize("name, mode", [("sqlite", "delete"), ("xapian", "sync")])
def test_engines_that_write_in_place_are_fetched_followed_and_evicted(cluster, primary, name, mode):
    engine = Engine(cluster, name, mode)
    writer = engine.writer(primary / "db")
    writer.commit(2)
    edge = bounded_replica(cluster, primary, KIB)
    committed = writer.commit()
    edge.catch_up(primary)
    assert figure(edge, "warm") == 0

    reader = engine.reader(edge / "db")
    assert reader.search() == committed
    committed = writer.commit(2)
    edge.catch_up(primary)
    assert reader.reopen() == committed
    assert figure(edge, "misses") == 1

    reader.child.kill()
    await_within_limit(edge)
    committed = writer.commit(2)
    edge.catch_up(primary)
    assert engine.checked_commit(edge / "db") == committed
