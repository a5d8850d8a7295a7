"""Commits a second on a host that has many writers, a slow disk or busy cores."""

import functools
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from equipment import bindfs_folder, plain_folder
from harness.cluster import Cluster
from harness.files import KIB, noise
from harness.lucene import java
from harness.mock_writer import MockWriter
from harness.node import Node
from harness.program import compile_library
from measuring import Figure, Verdict, interleave
from settings import Settings
from table import print_table

WRITERS = 32
SECONDS = 4.0
SMALL_SEGMENT = noise(4 * KIB)


class ManyWriters:
    """The JVM of ManyWriters.java."""

    def __init__(self, cluster: Cluster, settings: Settings, prefix: Sequence[str] = ()) -> None:
        self._child = cluster.spawn(
            "ManyWriters", *prefix, java(10), "-Xms1g", "-Xmx1g", "-XX:+UseSerialGC", "ManyWriters")
        self._settings = settings
        self.commits: dict[Path, int] = {}

    def rates(self, writers: int, folders: dict[str, Path]) -> dict[str, list[float]]:
        return interleave(self._settings.rounds_or(5), {
            name: functools.partial(self._rate, writers, folder) for name, folder in folders.items()})

    def _rate(self, writers: int, folder: Path) -> float:
        commits, seconds = self._child.ask(writers, SECONDS * self._settings.scale, folder / "many").split()
        self.commits[folder] = self.commits.get(folder, 0) + int(commits)
        shutil.rmtree(folder / "many")
        return int(commits) / float(seconds)


def report_many(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    yield from _many(cluster, settings, f"{WRITERS} Lucene writers")


def report_slow_disk(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    prefix = _preloading(cluster, "slow_sync")
    yield from _many(cluster, settings, f"{WRITERS} writers, 2 ms more a sync", prefix)


def report_locks(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    node = cluster.node()
    node.launcher = _preloading(cluster, "mutex_times")
    ManyWriters(cluster, settings).rates(WRITERS, {"ixfs": node.start().mount})
    node.stop()
    lines = [line.split()[1:] for line in node.log.read_text().splitlines() if line.startswith("mutex ")]
    busiest = sorted(((100 * float(share), int(times)) for share, times in lines), reverse=True)[:3]
    print_table(f"The busiest mutexes, with {WRITERS} writers", ["Of the daemon's processor time", "Taken"],
                [[f"{share:.1f}%", f"{times:,}"] for share, times in busiest])
    yield Verdict("Processor time under the busiest mutex", "", Figure.of([busiest[0][0]], "%"), 10)


def _preloading(cluster: Cluster, name: str) -> tuple[str, ...]:
    library = compile_library(Path(__file__).with_name(f"{name}.cpp"), cluster.folder)
    return "env", f"LD_PRELOAD={library}"


def _many(cluster: Cluster, settings: Settings, work: str, prefix: Sequence[str] = ()) -> Iterator[Verdict]:
    node = cluster.node()
    node.program = node.program.behind(*prefix)
    node.start()
    driver = ManyWriters(cluster, settings, prefix)
    rates = driver.rates(WRITERS, {"bare disk": plain_folder(cluster, "bare"), "ixfs": node.mount})
    _print_rates(work, rates)
    ratio = Figure.ratio(rates["ixfs"], rates["bare disk"])
    yield Verdict(f"Commits a second: {work}", "bare disk", ratio, 0.75, more_is_better=True)
    counts, commits = node.status()["counts"], driver.commits[node.mount]
    transactions, requests = (counts[name] / commits for name in ("transactions", "requests"))
    yield Verdict("Catalog transactions for each of those commits", "", Figure.of([transactions], ""), 1)
    print(f"\nEach commit makes {requests:.0f} requests.")


def report_busy(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    folders = {"bare disk": plain_folder(cluster, "bare"), "bindfs": bindfs_folder(cluster),
               "ixfs": cluster.node().start().mount}
    driver = ManyWriters(cluster, settings)
    # The JVM compiles its code while the cores are still free.
    driver.rates(1, {"bare disk": folders["bare disk"]})
    for core in 2 * [*os.sched_getaffinity(0)]:
        cluster.spawn("busy", "taskset", "--cpu-list", core, "sh", "-c", "while :; do :; done")
    rates = driver.rates(1, folders)
    work = "one Lucene writer, two busy loops a core"
    _print_rates(work, rates)
    for beside, limit in (("bare disk", 0.5), ("bindfs", 1)):
        ratio = Figure.ratio(rates["ixfs"], rates[beside])
        yield Verdict(f"Commits a second: {work}", beside, ratio, limit, more_is_better=True)


def report_tenants(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    node = cluster.node().start()
    many = settings.scaled(500, 10)
    rates = interleave(settings.rounds_or(3), {
        f"{writers} writers": functools.partial(_small_commits, node, writers, SECONDS * settings.scale)
        for writers in (many, many // 10)})
    _print_rates("commits of 4 KB", rates)
    more, fewer = rates
    ratio = Figure.ratio(rates[more], rates[fewer])
    yield Verdict(f"Commits a second: {more} of 4 KB", fewer, ratio, 0.9, more_is_better=True)


def _small_commits(node: Node, writers: int, seconds: float) -> float:
    def commit_until_the_end(writer: MockWriter) -> int:
        with writer:
            while writer.generation == 0 or time.monotonic() < started + seconds:
                writer.commit({f"_{writer.generation}.cfs": SMALL_SEGMENT})
        return writer.generation

    opened = [MockWriter(node / f"many/index{number}") for number in range(writers)]
    started = time.monotonic()
    with ThreadPoolExecutor(writers) as threads:
        rate = sum(threads.map(commit_until_the_end, opened)) / (time.monotonic() - started)
    shutil.rmtree(node / "many")
    return rate


def _print_rates(work: str, rates: dict[str, list[float]]) -> None:
    print_table(f"Commits a second: {work}", ["Where", "Median (least to most)"],
                [[name, str(Figure.of(rounds, ""))] for name, rounds in rates.items()])
