"""Times stock Lucene 10 on ixfs beside its peers. The default run takes about five minutes."""

import argparse
import os
import platform
from pathlib import Path

import lag
import loads
from harness.cluster import Cluster


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run", description=__doc__,
        epilog="--loads or --ways with nothing after it leaves that table out.")
    parser.add_argument("--loads", nargs="*", choices=loads.LOADS, default=list(loads.LOADS))
    parser.add_argument("--peers", nargs="+", choices=loads.PEERS, default=list(loads.PEERS),
                        help="where to run the loads; the bare disk is always among them")
    parser.add_argument("--rounds", type=positive, default=7, help="timed runs of a load on each peer (7)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of each load (1)")
    parser.add_argument("--ways", nargs="*", choices=lag.WAYS, default=list(lag.WAYS),
                        help="ways from a commit to a reader, for the table of lag")
    parser.add_argument("--commits", type=positive, default=150, help="timed commits for each way (150)")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"),
                        help="a folder on the disk to measure (/var/tmp)")
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    arguments = parse_arguments()
    print(f"Linux {platform.release()}, {len(os.sched_getaffinity(0))} cores, in {arguments.folder}")
    cluster = Cluster(parent=arguments.folder)
    try:
        if arguments.loads:
            loads.report(cluster, arguments.loads, arguments.peers, arguments.rounds, arguments.scale)
        if arguments.ways:
            lag.report(cluster, arguments.ways, arguments.commits)
    except AssertionError:
        print(cluster.log_tails())
        raise
    finally:
        cluster.remove()


if __name__ == "__main__":
    main()
