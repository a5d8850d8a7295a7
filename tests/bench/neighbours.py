"""What a large file or a large index costs its own commits, and those of the index beside it."""

import contextlib
import functools
import os
import random
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from counts import empty_request_us
from equipment import plain_folder, processor_seconds
from harness.cluster import Cluster
from harness.files import KIB, MIB, noise, opened, write_synced
from harness.mock_writer import MockWriter
from harness.node import Node
from harness.waiting import eventually
from lag import linked_pair
from measuring import Figure, Verdict, interleave
from settings import Settings
from table import print_seconds

BLOCK = noise(MIB)
SMALL_SEGMENT = noise(4 * KIB)
BETWEEN_COMMITS_S = 0.05
SLOW_LINK = "80mbit"
TO_A_REPLICA = "The worst small commit, to a replica at 10 MB/s, beside"


def write_large(file: Path, mebibytes: int, synced: bool = True) -> None:
    with file.open("xb", buffering=0) as content:
        for _ in range(mebibytes):
            content.write(BLOCK)
        if synced:
            os.fsync(content.fileno())


def commit_large(folder: Path, mebibytes: int) -> None:
    with MockWriter(folder / "large") as writer:
        write_large(writer.index / "_large.cfs", mebibytes)
        writer.commit({})


def copy_large(folder: Path, mebibytes: int) -> None:
    """As cp -r does: with no lock and no sync. The writeback, or the publishing, comes in the pause."""
    (folder / "large").mkdir()
    write_large(folder / "large/_large.cfs", mebibytes, synced=False)
    (folder / "large/segments_1").write_bytes(SMALL_SEGMENT)
    time.sleep(1.5)
    with opened(folder / "large/_large.cfs", os.O_RDONLY) as descriptor:
        os.fsync(descriptor)


def write_plain(folder: Path, mebibytes: int) -> None:
    (folder / "large").mkdir()
    write_large(folder / "large/plain", mebibytes, synced=False)


def worst_commit_s(folder: Path, large: Callable[[Path], None], seen_in: Path | None = None) -> float:
    """The longest that a small commit takes, or takes to show in `seen_in`, while `large` is at work."""
    worst = 0.0
    with MockWriter(folder / "small") as writer, ThreadPoolExecutor(1) as thread:
        work = thread.submit(large, folder)
        while not worst or not work.done():
            started = time.perf_counter()
            segment = f"_{writer.generation}.cfs"
            writer.commit({segment: SMALL_SEGMENT})
            while seen_in and not (seen_in / "small" / segment).exists():
                time.sleep(0.002)
            worst = max(worst, time.perf_counter() - started)
            time.sleep(BETWEEN_COMMITS_S)
        work.result()
    for name in ("small", "large"):
        shutil.rmtree(folder / name)
    return worst


def report_large_segment(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    node = cluster.node("--grace", "0s").start()
    folders = {"bare disk": plain_folder(cluster, "bare"), "ixfs": node.mount}
    size = settings.scaled(3000)
    for how, large in (("committed", commit_large), ("copied in", copy_large)):
        worst = interleave(settings.rounds_or(3), warm_ups=0, trials={
            name: functools.partial(worst_commit_s, folder, functools.partial(large, mebibytes=size))
            for name, folder in folders.items()})
        work = f"The worst small commit while {size} MiB are {how}"
        print_seconds(work, worst)
        yield Verdict(work, "bare disk", Figure.ratio(worst["ixfs"], worst["bare disk"]), 1.5)


def report_slow_link(cluster: Cluster, settings: Settings, ack: int = 0) -> Iterator[Verdict]:
    primary, replica = linked_pair(cluster, SLOW_LINK, "--ack", str(ack))
    primary.await_in_sync(replica)
    size = settings.scaled(100)

    def until_it_has_crossed(large: Callable[[Path, int], None], folder: Path) -> None:
        large(folder, size)
        replica.catch_up(primary)

    for what, large in (("another index", commit_large), ("a plain file", write_plain)):
        worst = []
        for _ in range(settings.rounds_or(3)):
            work = functools.partial(until_it_has_crossed, large)
            worst.append(worst_commit_s(primary.mount, work, replica.mount))
            replica.catch_up(primary)
        yield Verdict(f"{TO_A_REPLICA} {size} MiB of {what}, --ack {ack}", "", Figure.of(worst, " s"), 0.3)


def report_catching_up(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    primary, replica = linked_pair(cluster, SLOW_LINK)
    size, worst = settings.scaled(100), []
    for _ in range(settings.rounds_or(3)):
        replica.stop()
        commit_large(primary.mount, size)
        replica.start()
        eventually(lambda: len(primary.status()["replicas"]), what="the replica to connect")
        worst.append(worst_commit_s(primary.mount, lambda _: replica.catch_up(primary), replica.mount))
        replica.catch_up(primary)
    yield Verdict(f"{TO_A_REPLICA} {size} MiB to catch up on", "", Figure.of(worst, " s"), 0.3)


def report_large_index(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    node = cluster.node("--scrub-rate", "0").start()
    large, commits = settings.scaled(10_000, 100), settings.scaled(200, 10)
    with contextlib.ExitStack() as locks:
        writers = {files: locks.enter_context(MockWriter(node / f"index{files}"))
                   for files in (large, large // 100)}
        for files, writer in writers.items():
            for number in range(files):
                write_synced(writer.index / f"_old{number}.cfs", b"kept")
        seconds = interleave(settings.rounds_or(5), {
            f"{files:,} files": functools.partial(processor_s_of_commits, node, writer, commits)
            for files, writer in writers.items()})
    print_seconds(f"The daemon's processor time for {commits} commits", seconds)
    more, fewer = seconds
    ratio = Figure.ratio(seconds[more], seconds[fewer])
    yield Verdict(f"Processor time of one commit in an index of {more}", fewer, ratio, 2)


def processor_s_of_commits(node: Node, writer: MockWriter, commits: int) -> float:
    before = processor_seconds(node)
    for _ in range(commits):
        writer.commit({f"_{writer.generation}.cfs": SMALL_SEGMENT})
    return processor_seconds(node) - before


def report_sqlite(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    ratio = time_transactions(cluster, settings, "a rollback journal", settings.scaled(500, 10))
    yield Verdict("Small SQLite transactions, with a replica", "bare disk", ratio, 1.8)


def report_wal(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    for synchronous in ("synchronous=FULL", "synchronous=NORMAL"):
        ratio = time_transactions(cluster, settings, f"a WAL and {synchronous}", settings.scaled(2000, 10),
                                  "journal_mode=WAL", synchronous)
        yield Verdict(f"Small WAL transactions, {synchronous}", "bare disk", ratio, 2)


def time_transactions(cluster: Cluster, settings: Settings, mode: str, count: int, *pragmas: str) -> Figure:
    """Also prints the floor: what a daemon would measure that only answered the requests."""
    primary = cluster.primary()
    cluster.replica(primary)
    files = {"bare disk": plain_folder(cluster, mode) / "db", "ixfs": primary / "db",
             "ixfs with no replica": cluster.primary() / "db"}
    seconds = interleave(settings.rounds_or(5), {
        name: functools.partial(transactions_s, file, count, *pragmas) for name, file in files.items()})
    print_seconds(f"{count} SQLite transactions of one row, with {mode}", seconds)

    before = primary.status()["counts"]
    transactions_s(files["ixfs"], count, *pragmas)
    after = primary.status()["counts"]
    requests, syncs = ((after[name] - before[name]) / count for name in ("requests", "syncs"))
    request_us = empty_request_us(primary, settings.scaled(20_000))
    floor = 1 + requests * request_us / (median(seconds["bare disk"]) / count * 1e6)
    print(f"\nEach makes {requests:.1f} requests and {syncs:.1f} syncs. A request that does nothing takes "
          f"{request_us:.1f} µs, so the floor is {floor:.1f} times the bare disk's time.")
    print(f"With no replica it takes {Figure.ratio(seconds['ixfs with no replica'], seconds['bare disk'])}.")
    return Figure.ratio(seconds["ixfs"], seconds["bare disk"])


def transactions_s(file: Path, count: int, *pragmas: str) -> float:
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as database:
        for pragma in pragmas:
            database.execute(f"PRAGMA {pragma}").fetchall()
        database.execute("CREATE TABLE IF NOT EXISTS notes (body)")
        started = time.perf_counter()
        for _ in range(count):
            database.execute("INSERT INTO notes VALUES (randomblob(100))")
        return time.perf_counter() - started


def report_in_place(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    """Overwrites five times the file's size, so that it is rewritten at least once."""
    file, size, block = cluster.node().start() / "table", settings.scaled(1024), BLOCK[:32 * KIB]
    write_large(file, size)
    chance, blocks, worst = random.Random(1), size * MIB // len(block), 0.0
    with opened(file, os.O_WRONLY) as descriptor:
        for count in range(5 * blocks):
            started = time.perf_counter()
            os.pwrite(descriptor, block, chance.randrange(blocks) * len(block))
            worst = max(worst, time.perf_counter() - started)
            if count % 256 == 0:
                os.fsync(descriptor)
    yield Verdict(f"The worst write to a file of {size} MiB that is changed in place", "",
                  Figure.of([worst * 1000], " ms"), 100)
