"""What replicas cost: waiting for one, filling a new one, and having one that is frozen."""

import functools
import itertools
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator

from equipment import BATCH_SIZE, TimedLoads, catch_up_at_length, resident_mib, serve_rsync
from harness.cluster import Cluster
from harness.files import MIB, attribute, noise
from harness.mock_writer import MockWriter
from harness.node import Node
from harness.program import output_of
from harness.waiting import eventually_equal
from loads import LOADS
from measuring import Figure, Verdict, interleave
from settings import Settings
from table import print_seconds, print_table

INDEXES_TO_SYNC = 10
FILES_OF_AN_INDEX = 16


def report_ack(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    driver = TimedLoads(cluster)
    size = settings.scaled(LOADS["commit"].size, BATCH_SIZE)
    trials = {}
    for ack in ("0", "1"):
        primary = cluster.primary("--ack", ack)
        replica = cluster.replica(primary)
        if ack == "1":
            eventually_equal(lambda: primary.status()["in_sync"], [replica.name], "the in-sync set")
        trials[f"--ack {ack}"] = driver.trial("commit", size, primary / "index")
    seconds = interleave(settings.rounds_or(7), trials, warm_ups=2)
    print_seconds(f"Commit every 100, of {size:,} documents, with one replica", seconds)
    figure = Figure.ratio(seconds["--ack 1"], seconds["--ack 0"])
    yield Verdict("Commit every 100, --ack 1", "--ack 0", figure, 1.25)


def report_sync(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    size = settings.scaled(5 * 1024 * MIB)
    primary = cluster.primary()
    fill(primary, size)
    # Reading the store's own files gives rsync the same bytes from the same warm pages.
    url = serve_rsync(cluster, primary.store / "objects")
    key = cluster.folder / "key"
    output_of(cluster.program.run("keygen", key))

    def with_rsync() -> float:
        started = time.monotonic()
        subprocess.run(["rsync", "-a", f"{url}/", cluster.folder / "copy"], check=True)
        subprocess.run(["sync"], check=True)
        seconds = time.monotonic() - started
        shutil.rmtree(cluster.folder / "copy")
        return seconds

    def with_ixfs(*options: str) -> float:
        primary.options = list(options)
        primary.restart()
        replica = cluster.node(*options)
        replica.follow = primary.listen
        started = time.monotonic()
        catch_up_at_length(replica.start(), primary)
        seconds = time.monotonic() - started
        replica.stop()
        shutil.rmtree(replica.store)
        return seconds

    peer, work = "an rsync daemon, then sync", f"A new replica of {size / 1024 / MIB:.2g} GiB"
    trials: dict[str, Callable[[], float]] = {
        peer: with_rsync, "ixfs": with_ixfs, "ixfs --key-file": lambda: with_ixfs("--key-file", str(key))}
    seconds = interleave(settings.rounds_or(3), trials, warm_ups=0)
    print_seconds(f"{work}, over loopback", seconds)
    yield Verdict(work, peer, Figure.ratio(seconds["ixfs"], seconds[peer]), 1)
    yield Verdict(f"{work}, with TLS", peer, Figure.ratio(seconds["ixfs --key-file"], seconds[peer]), 1.3)


def fill(primary: Node, size: int) -> None:
    """Each file of an index is half as large as the one before, much as merges leave them."""
    largest = size // INDEXES_TO_SYNC // 2
    content = noise(largest // 2) * 2
    for index in range(INDEXES_TO_SYNC):
        with MockWriter(primary / f"index{index}") as writer:
            writer.commit({f"_{file}.cfs": content[:largest >> file] for file in range(FILES_OF_AN_INDEX)})


def report_frozen(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    healthy, frozen = "7 healthy replicas", "8 replicas, one of them frozen"
    primaries = {healthy: cluster.primary(), frozen: cluster.primary()}
    replicas = {way: [cluster.replica(primary) for _ in range(7)] for way, primary in primaries.items()}
    driver = TimedLoads(cluster)
    size = settings.scaled(LOADS["commit"].size // 2, BATCH_SIZE)
    driver.warm_up(cluster, 4 * size)
    numbers = itertools.count()

    def await_replicas(way: str) -> None:
        position = primaries[way].position()
        for replica in replicas[way]:
            attribute(replica.mount, f"wait.{position}")

    def until_all_show(way: str) -> float:
        seconds = driver.seconds("commit", size, primaries[way] / f"index{next(numbers)}")
        written = time.monotonic()
        await_replicas(way)
        return seconds + time.monotonic() - written

    def memory_after_large_commits(way: str) -> float:
        with MockWriter(primaries[way] / "large") as writer:
            for number in range(large_commits):
                writer.commit({f"_{number}.cfs": noise(16 * MIB, number)})
                await_replicas(way)
        return resident_mib(primaries[way])

    large_commits = settings.scaled(8)
    with cluster.replica(primaries[frozen]).frozen():
        seconds = interleave(
            settings.rounds_or(7), {way: functools.partial(until_all_show, way) for way in primaries})
        memory = {way: memory_after_large_commits(way) for way in primaries}

    print_table(
        f"Commit every 100, of {size:,} documents, until 7 replicas show the last; then {16 * large_commits} "
        "MiB more", ["Way", "Time", "The primary's memory at the end"],
        [[way, str(Figure.of(seconds[way], " s")), f"{memory[way]:.1f} MiB"] for way in primaries])
    yield Verdict(frozen, healthy, Figure.ratio(seconds[frozen], seconds[healthy]), 1)
    extra = Figure.of([memory[frozen] - memory[healthy]], " MiB")
    yield Verdict("The primary's extra memory for the frozen one", healthy, extra, 16)
