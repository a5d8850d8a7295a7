"""What a bad disk does to a store, and what a node says about it."""

import os
import re
from pathlib import Path
from typing import Any

from .files import object_id
from .node import Node
from .waiting import eventually

# Leaves the finding of damage to the test.
NO_BACKGROUND_SCRUB = ("--scrub-rate", "0")


def object_file(node: Node, path: str) -> Path:
    return node.store / "objects" / object_id(node / path)


def flip_a_bit(file: Path) -> None:
    with file.open("r+b") as content:
        middle = content.seek(file.stat().st_size // 2)
        byte = content.read(1)[0]
        content.seek(middle)
        content.write(bytes([byte ^ 1]))


def truncate(file: Path) -> None:
    os.truncate(file, file.stat().st_size // 2)


def remove(file: Path) -> None:
    file.unlink()


def await_problem(node: Node, path: str, cause: str) -> Any:
    """Returns the problem at exactly that path whose cause has those words."""
    def matching(problems: list[Any]) -> list[Any]:
        return [each for each in problems if each["path"] == path and cause in each["cause"]]

    def problems() -> list[Any]:
        return list(node.status()["problems"])

    return matching(eventually(problems, matching, f"{node} to say {cause!r} of {path!r}"))[0]


def await_cause(node: Node, pattern: str) -> None:
    """Waits for a problem, at any path, whose cause matches."""
    def causes() -> str:
        return "\n".join(problem["cause"] for problem in node.status()["problems"])

    eventually(causes, re.compile(pattern).search, f"{node} to say {pattern!r}")


def log_lines(node: Node, words: str) -> list[str]:
    return [line for line in node.log.read_text().splitlines() if words in line]
