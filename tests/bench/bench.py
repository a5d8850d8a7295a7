"""Measures ixfs beside its peers, mostly under stock Lucene 10, and holds each figure against its target."""

import argparse
import dataclasses
import functools
import math
import os
import platform
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import counts
import crowds
import lag
import loads
import neighbours
import past
import replicas
import scale
import servers
from harness.cluster import Cluster
from harness.program import BUILD
from measuring import Verdict
from settings import Settings
from table import print_table


class Part(NamedTuple):
    report: Callable[[Cluster, Settings], Iterator[Verdict]]
    measures: str


PARTS = {
    "loads": Part(loads.report, "indexing and searching, beside the bare disk and bindfs"),
    "opening": Part(loads.report_first_searches, "the first searches on an index that was just opened"),
    "page-cache": Part(counts.report_page_cache, "how many copies of an index the kernel caches"),
    "calls": Part(counts.report_calls, "FUSE requests and syncs for each commit"),
    "lag": Part(lag.report, "from commit to searchable, beside rsync; writes the plot"),
    "link": Part(lag.report_link, "the same over 1 Gbit/s, with and without merges of 500 MB"),
    "ack": Part(replicas.report_ack, "--ack 1 beside --ack 0"),
    "traffic": Part(counts.report_traffic, "bytes sent beside bytes committed"),
    "frozen": Part(replicas.report_frozen, "8 replicas with one frozen, beside 7"),
    "idle": Part(counts.report_idle, "processor time with nothing to do"),
    "sync": Part(replicas.report_sync, "a new replica of 5 GiB, beside an rsync daemon"),
    "scale": Part(scale.report, "one commit, and memory, in 10,000 indexes and 500,000 files"),
    "restart": Part(scale.report_restart, "how long calls wait in a restart, at 100,000 files"),
    "many": Part(crowds.report_many, "32 Lucene writers, an index each, beside the bare disk"),
    "slow-disk": Part(crowds.report_slow_disk, "the same with 2 ms added to every sync"),
    "locks": Part(crowds.report_locks, "the share of the daemon's time under its mutexes, with 32 writers"),
    "busy": Part(crowds.report_busy, "one writer, with two busy loops on each core"),
    "tenants": Part(crowds.report_tenants, "500 writers of small commits, beside 50"),
    "large-file": Part(neighbours.report_large_segment, "small commits while a 3 GB segment is written"),
    "slow-link": Part(neighbours.report_slow_link, "small commits while 100 MB cross a link of 10 MB/s"),
    "slow-ack": Part(functools.partial(neighbours.report_slow_link, ack=1), "the same with --ack 1"),
    "catching-up": Part(neighbours.report_catching_up, "the same while a replica catches up"),
    "large-index": Part(neighbours.report_large_index, "one commit among 10,000 files, beside 100"),
    "sqlite": Part(neighbours.report_sqlite, "small transactions with a replica, beside the bare disk"),
    "wal": Part(neighbours.report_wal, "the same in WAL mode"),
    "solr": Part(servers.report_solr, "from Solr's commit to searchable, beside its own follower"),
    "in-place": Part(neighbours.report_in_place, "the worst write to a 1 GB file that is changed in place"),
    "snapshots": Part(past.report_snapshots, "commits with snapshots, beside none"),
    "past-memory": Part(past.report_snapshot_memory, "memory with a day's snapshots of 500,000 files"),
    "backup": Part(past.report_backup, "from a commit to MinIO, and the requests that it takes"),
    "recover": Part(past.report_recovery, "recovering 5 GiB from MinIO, beside rclone; needs 20 GiB"),
    "seed": Part(past.report_seeding, "what the primary sends to 50 replicas with --seed"),
    "churn": Part(scale.report_churn, "memory in 500,000 files over 20 minutes"),
    "fresh": Part(scale.report_fresh_replica, "the memory of a new replica of a million files; needs 14 GB"),
}
ONLY_WHEN_NAMED = ("churn", "fresh")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.measures}" for name, part in PARTS.items()))
    parser.add_argument("parts", nargs="*", type=part_name, metavar="PART",
                        help=f"default: all but {' and '.join(ONLY_WHEN_NAMED)}")
    parser.add_argument("--rounds", type=positive_count, help="timed rounds (7, or 3 for lag, link and sync)")
    parser.add_argument("--scale", type=positive, default=1.0, help="multiplies the size of all work (1)")
    parser.add_argument("--loads", nargs="+", choices=loads.LOADS, default=list(loads.LOADS))
    parser.add_argument("--peers", nargs="+", choices=loads.PEERS, default=list(loads.PEERS),
                        help="where to run the loads; the bare disk is always among them")
    parser.add_argument("--ways", nargs="+", choices=lag.WAYS, default=list(lag.WAYS),
                        help="ways from a commit to a reader, for lag")
    parser.add_argument("--plot", type=Path, default=BUILD / "lag.svg", help="for lag (build/lag.svg)")
    parser.add_argument("--churn-minutes", type=positive, default=20.0, help="the length of churn (20)")
    parser.add_argument("--volumes", type=Path,
                        help="a folder that keeps the volumes of scale and churn from one run to the next")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"),
                        help="a folder on the disk to measure, with 12 GiB free (/var/tmp)")
    return parser.parse_args()


def part_name(text: str) -> str:
    if text not in PARTS:
        raise argparse.ArgumentTypeError(f"no part named '{text}'; choose from {', '.join(PARTS)}")
    return text


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def positive_count(text: str) -> int:
    positive(text)
    return int(text)


def run_part(name: str, settings: Settings, folder: Path) -> list[Verdict] | None:
    """A part that breaks says why and returns None, so that the figures of the others are not lost."""
    started = time.monotonic()
    cluster = Cluster(parent=folder)
    try:
        verdicts = list(PARTS[name].report(cluster, settings))
        cluster.stop()
        return verdicts
    except Exception:
        print(cluster.log_tails(), traceback.format_exc(), sep="\n", file=sys.stderr)
        return None
    finally:
        cluster.remove()
        print(f"\n({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(*(getattr(arguments, field.name) for field in dataclasses.fields(Settings)))
    print(f"Linux {platform.release()}, {len(os.sched_getaffinity(0))} cores, in {arguments.folder}")
    names = arguments.parts or [name for name in PARTS if name not in ONLY_WHEN_NAMED]
    results = {name: run_part(name, settings, arguments.folder) for name in names}

    if rows := [verdict.row() for verdicts in results.values() for verdict in verdicts or []]:
        print_table(
            "Targets: the median, and in brackets the least and most of any round",
            ["Work", "Beside", "Measured", "Target", "Met"], rows)
    if broken := [name for name, verdicts in results.items() if verdicts is None]:
        sys.exit(f"These parts broke, as shown above: {', '.join(broken)}")


if __name__ == "__main__":
    main()
