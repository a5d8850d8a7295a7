"""How long Lucene takes on each peer, as a ratio to the bare disk."""

import functools
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from equipment import BATCH_SIZE, TimedLoads, bindfs_folder, plain_folder
from harness.cluster import Cluster
from harness.node import Node
from measuring import Figure, Verdict, interleave
from settings import Settings
from table import print_table


class Load(NamedTuple):
    title: str
    size: int  # in documents, or for a search in queries
    limit: float


LOADS = {
    "bulk": Load("Bulk indexing", 30_000, 1.05),
    "commit": Load("Commit every 100", 5_000, 1.20),
    "refresh": Load("Refresh every 100", 5_000, 1.20),
    "search": Load("Warm search", 8_000, 1.03),
}
PEERS = {
    "bare": "bare disk",
    "bare-again": "bare disk again (noise)",
    "bindfs": "bindfs",
    "ixfs": "ixfs",
    "ixfs-cached": "ixfs --no-passthrough",
    "replica": "ixfs replica",
    "replica-cached": "ixfs replica, --no-passthrough",
}
SOURCES = {"replica": "ixfs", "replica-cached": "ixfs-cached"}

Seconds = dict[str, list[float]]


def report(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    sources = [SOURCES[peer] for peer in settings.peers if peer in SOURCES]
    peers = [peer for peer in PEERS if peer in ("bare", *settings.peers, *sources)]
    bench = Bench(cluster, settings, peers)
    # Searching comes last, so that the loads that write have no replica beside them.
    results = {load: bench.write(load) for load in settings.loads if load != "search"}
    if "search" in settings.loads:
        results["search"] = bench.search()

    print_table(
        f"Median of {bench.rounds} interleaved rounds: seconds, ratio to the bare disk (least to most)",
        ["Peer", *(LOADS[load].title for load in results)],
        [[PEERS[peer], *(summary(seconds, peer) for seconds in results.values())] for peer in peers])
    for load, seconds in results.items():
        yield from verdicts(LOADS[load], seconds)


def report_first_searches(cluster: Cluster, settings: Settings) -> Iterator[Verdict]:
    """A cost that does not grow with the queries is that of opening and closing the index."""
    node, driver = cluster.primary(), TimedLoads(cluster)
    indexes = {"bare": plain_folder(cluster, "bare") / "index", "bindfs": bindfs_folder(cluster) / "index",
               "ixfs": node / "index"}
    for index in indexes.values():
        driver.seconds("commit", settings.scaled(LOADS["bulk"].size, BATCH_SIZE), index)
        driver.seconds("search", settings.scaled(5 * LOADS["search"].size), index)
    rows = []
    for queries in (0, 100, 1000):
        trials = {peer: functools.partial(driver.seconds, "search", queries, index)
                  for peer, index in indexes.items()}
        seconds = interleave(settings.rounds_or(31), trials)
        before = node.status()["counts"]["requests"]
        trials["ixfs"]()
        requests = node.status()["counts"]["requests"] - before
        bare = median(seconds["bare"])
        rows.append([str(queries), f"{bare * 1000:.2f} ms",
                     *(f"{(median(seconds[peer]) - bare) * 1000:+.2f} ms" for peer in ("bindfs", "ixfs")),
                     str(requests)])
    print_table("Opening an index, searching it and closing it",
                ["Queries", "Bare disk", "bindfs", "ixfs", "Requests to ixfs"], rows)
    yield from ()


class Bench:
    def __init__(self, cluster: Cluster, settings: Settings, peers: list[str]) -> None:
        self.rounds = settings.rounds_or(7)
        self._cluster = cluster
        self._sizes = {name: settings.scaled(load.size, BATCH_SIZE) for name, load in LOADS.items()}
        self._replicas = [peer for peer in peers if peer in SOURCES]
        self._nodes: dict[str, Node] = {}
        self._folders = {peer: self._set_up(peer) for peer in peers if peer not in SOURCES}
        self._driver = TimedLoads(cluster)

    def write(self, load: str) -> Seconds:
        return interleave(self.rounds, {
            peer: self._driver.trial(load, self._sizes[load], folder / "written")
            for peer, folder in self._folders.items()})

    def search(self) -> Seconds:
        indexes = {peer: folder / "searched" for peer, folder in self._folders.items()}
        for index in indexes.values():
            self._driver.seconds("bulk", self._sizes["bulk"], index)
        for peer in self._replicas:
            source = self._nodes[SOURCES[peer]]
            indexes[peer] = self._cluster.replica(source, *source.options) / "searched"
        return interleave(self.rounds, {
            peer: functools.partial(self._driver.seconds, "search", self._sizes["search"], index)
            for peer, index in indexes.items()})

    def _set_up(self, peer: str) -> Path:
        if peer.startswith("ixfs"):
            node = self._nodes[peer] = self._cluster.primary(*(["--no-passthrough"] * (peer != "ixfs")))
            if peer == "ixfs" and not node.status()["passthrough"]:
                print("Passthrough is off here, so the rows for ixfs show the cached path.")
            return node.mount
        return bindfs_folder(self._cluster) if peer == "bindfs" else plain_folder(self._cluster, peer)


def summary(seconds: Seconds, peer: str) -> str:
    if peer not in seconds:
        return ""
    if peer == "bare":
        return str(Figure.of(seconds[peer], " s"))
    return f"{median(seconds[peer]):.2f} s, {Figure.ratio(seconds[peer], seconds['bare'])}"


def verdicts(load: Load, seconds: Seconds) -> Iterator[Verdict]:
    for peer, beside, limit, where in (
            ("ixfs", "bare", load.limit, ""),
            ("replica", "bare", load.limit, ", on a replica"),
            ("ixfs-cached", "bindfs", 1, ", --no-passthrough"),
            ("replica-cached", "bindfs", 1, ", on a replica, --no-passthrough")):
        if peer in seconds and beside in seconds:
            figure = Figure.ratio(seconds[peer], seconds[beside])
            yield Verdict(load.title + where, PEERS[beside], figure, limit)
