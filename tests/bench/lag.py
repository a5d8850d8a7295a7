"""How long a commit takes to become searchable somewhere else."""

import math
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.cluster import Cluster, endpoint, free_address
from harness.lucene import java
from harness.waiting import eventually
from table import print_table

WAYS = {
    "same-folder": "the same folder (the floor)",
    "ixfs": "ixfs replica",
    "ixfs-cached": "ixfs replica, --no-passthrough",
    "rsync": "hard-link snapshot, rsync over loopback",
    "rsync-local": "hard-link snapshot, rsync with no network",
}


def report(cluster: Cluster, ways: Sequence[str], commits: int) -> None:
    rows = []
    for way in ways:
        print(f"Lag of {WAYS[way]}...", file=sys.stderr)
        *lags, failed_polls = measure(cluster, way, commits)
        lags_ms = sorted(map(float, lags))
        rows.append([WAYS[way], *(f"{percentile(lags_ms, rank):.1f} ms" for rank in (50, 99)), failed_polls])
    print_table(
        f"From commit() returning to a reader holding it: {commits} commits, 100 ms apart, polled every 1 ms",
        ["Way", "p50", "p99", "Failed polls"], rows)


def measure(cluster: Cluster, way: str, commits: int) -> list[str]:
    def run(*arguments: object) -> list[str]:
        return cluster.spawn("TimedLag", java(10), "-XX:+UseSerialGC", "TimedLag", *arguments).finish()

    folder = cluster.folder / f"lag-{way}"
    if way == "same-folder":
        return run(folder, folder, commits)
    if way == "rsync":
        return run(folder / "index", folder / "copy", commits, serve_rsync(cluster, folder) + "/copy")
    if way == "rsync-local":
        return run(folder / "index", folder / "copy", commits, folder / "copy")

    options = ["--no-passthrough"] if way == "ixfs-cached" else []
    primary = cluster.primary(*options)
    replica = cluster.replica(primary, *options)
    lines = run(primary / "index", replica / "index", commits)
    replica.stop()
    primary.stop()
    return lines


def serve_rsync(cluster: Cluster, folder: Path) -> str:
    """Starts an rsync daemon that writes into a new folder, and returns its URL."""
    folder.mkdir()
    settings = folder / "rsyncd.conf"
    settings.write_text(f"reverse lookup = no\n[bench]\npath = {folder}\nread only = no\nuid = 0\ngid = 0\n")
    host, port = endpoint(free_address())
    cluster.spawn(
        "rsyncd", "rsync", "--daemon", "--no-detach", f"--config={settings}", "--log-file=/dev/null",
        f"--address={host}", f"--port={port}")
    url = f"rsync://{host}:{port}/bench"
    eventually(lambda: subprocess.run(["rsync", url], capture_output=True).returncode == 0, what="rsyncd")
    return url


def percentile(ordered: Sequence[float], rank: int) -> float:
    return ordered[math.ceil(len(ordered) * rank / 100) - 1]
