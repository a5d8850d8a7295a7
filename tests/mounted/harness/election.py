"""Nodes whose primary is whichever one says so."""

from collections.abc import Sequence

from .node import Node
from .waiting import eventually


def await_primary(nodes: Sequence[Node]) -> Node:
    def writable() -> list[Node]:
        return [node for node in nodes if node.status()["writable"]]

    return eventually(writable, lambda found: len(found) == 1, f"one primary among {nodes}")[0]


def await_settled(nodes: Sequence[Node]) -> list[Node]:
    """Returns the primary and then the others, once all of those are connected to it and in sync."""
    def view() -> dict[Node, set[str]]:
        return {
            node: {each["node"] for each in status["replicas"] if each["in_sync"]} & set(status["in_sync"])
            for node in nodes if (status := node.status())["writable"]}

    def settled(primaries: dict[Node, set[str]]) -> bool:
        everyone = {node.name for node in nodes}
        return [{node.name, *members} for node, members in primaries.items()] == [everyone]

    primary, = eventually(view, settled, f"one of {nodes} to have the others in sync")
    return [primary, *(node for node in nodes if node is not primary)]
