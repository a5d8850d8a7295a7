"""What a change costs a primary and its replica, in bytes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from .files import non_empty_files
from .node import Node

Costs = dict[str, int]


@contextlib.contextmanager
def costs_of_block(primary: Node, replica: Node) -> Iterator[Costs]:
    """Fills in the costs once the block has ended and the replica has caught up."""
    before = _totals(primary, replica)
    costs: Costs = {}
    yield costs
    costs.update({kind: total - before[kind] for kind, total in _totals(primary, replica).items()})


def assert_at_most(costs: Costs, factor: float, changed_bytes: int) -> None:
    ratios = {kind: round(cost / changed_bytes, 3) for kind, cost in costs.items()}
    print(f"{changed_bytes} bytes changed, and cost these multiples: {ratios}")
    assert costs["sent"] > 0, "nothing was measured"
    assert max(ratios.values()) <= factor, f"{changed_bytes} bytes cost these multiples: {ratios}"


def _totals(primary: Node, replica: Node) -> Costs:
    replica.catch_up(primary)
    totals = {"sent": int(primary.status()["bytes_sent"])}
    for role, node in (("primary", primary), ("replica", replica)):
        totals[f"written by the {role}"] = _bytes_written(node)
        totals[f"stored by the {role}"] = sum(path.stat().st_size for path in non_empty_files(node.store))
    return totals


def _bytes_written(node: Node) -> int:
    """Counts the pages that the daemon dirtied, so it includes copies that were later deleted."""
    words = Path(f"/proc/{node.daemon.pid}/io").read_text().split()
    return int(words[words.index("write_bytes:") + 1])
