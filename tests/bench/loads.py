"""How long Lucene takes on each peer, as a ratio to the bare disk."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness.child import Child
from harness.cluster import Cluster
from harness.lucene import java
from table import print_table


class Load(NamedTuple):
    title: str
    size: int  # in documents, or for a search in queries


LOADS = {
    "bulk": Load("Bulk indexing", 30_000),
    "commit": Load("Commit every 100", 5_000),
    "refresh": Load("Refresh every 100", 5_000),
    "search": Load("Warm search", 8_000),
}
PEERS = {
    "bare": "bare disk",
    "bare-again": "bare disk again (noise)",
    "bindfs": "bindfs",
    "ixfs": "ixfs",
    "ixfs-cached": "ixfs --no-passthrough",
}

Seconds = dict[str, list[float]]


def report(cluster: Cluster, loads: Sequence[str], peers: Sequence[str], rounds: int, scale: float) -> None:
    peers = list(dict.fromkeys(["bare", *peers]))
    with contextlib.ExitStack() as stack:
        folders = {peer: stack.enter_context(peer_folder(cluster, peer)) for peer in peers}
        driver = cluster.spawn("TimedLoads", java(10), "-Xms1g", "-Xmx1g", "-XX:+UseSerialGC", "TimedLoads")
        stack.callback(driver.kill)
        results = [measure(driver, load, folders, rounds, scale) for load in loads]
    print_table(
        f"Median of {rounds} interleaved rounds: seconds, ratio to the bare disk (least to most of a round)",
        ["Peer", *(LOADS[load].title for load in loads)],
        [[PEERS[peer], *(summary(seconds, peer) for seconds in results)] for peer in peers])


@contextlib.contextmanager
def peer_folder(cluster: Cluster, peer: str) -> Iterator[Path]:
    if peer.startswith("ixfs"):
        node = cluster.node(*(["--no-passthrough"] if peer == "ixfs-cached" else [])).start()
        if peer == "ixfs" and not node.status()["passthrough"]:
            print("Passthrough is off here, so the row for ixfs shows the cached path.")
        yield node.mount
        node.stop()
        return

    folder = cluster.folder / peer
    folder.mkdir()
    if peer != "bindfs":
        yield folder
        return

    subprocess.run(["bindfs", folder, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["fusermount3", "-u", "-z", folder], check=True)


def measure(driver: Child, load: str, folders: dict[str, Path], rounds: int, scale: float) -> Seconds:
    def run(load: str, index: Path) -> float:
        # Keeps one peer's dirty pages out of the next one's fsync.
        os.sync()
        return float(driver.ask(load, round(LOADS[load].size * scale), index))

    def timed(peer: str) -> float:
        if load == "search":
            return run(load, folders[peer] / "searched")
        seconds = run(load, folders[peer] / "written")
        shutil.rmtree(folders[peer] / "written")
        return seconds

    print(f"{LOADS[load].title}...", file=sys.stderr)
    peers = list(folders)
    for peer in peers:
        if load == "search":
            run("bulk", folders[peer] / "searched")
        timed(peer)  # warms the JIT and the page cache

    seconds: Seconds = {peer: [] for peer in peers}
    for _ in range(rounds):
        for peer in peers:
            seconds[peer].append(timed(peer))
        # No peer should always be first.
        peers.append(peers.pop(0))
    return seconds


def summary(seconds: Seconds, peer: str) -> str:
    if peer == "bare":
        return f"{median(seconds[peer]):.2f} s ({min(seconds[peer]):.2f} to {max(seconds[peer]):.2f} s)"
    ratios = [own / bare for own, bare in zip(seconds[peer], seconds["bare"])]
    return f"{median(seconds[peer]):.2f} s, {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
