"""What happened in a chaos test, as one file that the drivers and the test all append to.

Each line is the monotonic clock in nanoseconds, a kind, a node, and then:

  leads EPOCH                        a writer finds that its node takes changes
  begin COMMIT PARENT EPOCH          a writer, whose lock dates from that epoch, calls commit()
  acknowledged COMMIT                the call has returned
  gave-up ERROR...                   a writer failed, and has closed everything
  shown COMMIT EPOCH BEFORE AFTER    a reader opened and searched that commit
  failed STEP SINCE BEFORE AFTER ERROR...
                                     a reader failed to "open", or to "search" what it had open
  holds COMMIT...                    the documents of the index at the end, one for each commit
  down, up                           the test is about to end the daemon; it has mounted again
  fault WORD..., healed              for whoever reads the history

A reader takes the time SINCE, the node's EPOCH and the incarnation BEFORE ahead of its fresh open, and the
incarnation AFTER last. An incarnation that could not be read is "-".
"""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ORIGIN = "origin"
UNKNOWN = "-"


@dataclass
class Commit:
    id: str
    parent: "Commit | None"
    depth: int
    node: str
    epoch: int
    begun_ns: int
    acknowledged_ns: int = 0

    def __str__(self) -> str:
        return f"{self.id} (epoch {self.epoch} on {self.node})"

    def includes(self, other: "Commit") -> bool:
        ancestor = self
        while ancestor.parent and ancestor.depth > other.depth:
            ancestor = ancestor.parent
        return ancestor is other


@dataclass
class Sighting:
    node: str
    commit: str
    epoch: int
    before: str
    after: str


@dataclass
class Failure:
    node: str
    step: str
    since_ns: int
    until_ns: int
    before: str
    after: str
    error: str


@dataclass
class Outage:
    since_ns: int
    until_ns: float = math.inf


class History:
    def __init__(self, text: str = "") -> None:
        self.commits = {ORIGIN: Commit(ORIGIN, None, 0, "", 0, 0)}
        self.acknowledged: list[Commit] = []
        self.led_since_ns: dict[int, int] = {}
        self.sightings: list[Sighting] = []
        self.failures: list[Failure] = []
        self.outages: dict[str, list[Outage]] = defaultdict(list)
        self.holdings: dict[str, list[str]] = {}
        self._unfinished_line = ""
        self.add(text)

    def add(self, text: str) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        for line in filter(str.strip, lines):
            clock, kind, node, *words = line.split()
            self._add_event(int(clock), node, [kind, *words])

    def _add_event(self, now_ns: int, node: str, words: list[str]) -> None:
        match words:
            case ["leads", epoch]:
                self.led_since_ns.setdefault(int(epoch), now_ns)
            case ["begin", commit, parent_id, epoch]:
                parent = self.commits[parent_id]
                self.commits[commit] = Commit(commit, parent, parent.depth + 1, node, int(epoch), now_ns)
            case ["acknowledged", commit]:
                self.commits[commit].acknowledged_ns = now_ns
                self.acknowledged.append(self.commits[commit])
            case ["shown", commit, epoch, before, after]:
                self.sightings.append(Sighting(node, commit, int(epoch), before, after))
            case ["failed", step, since, before, after, *error]:
                self.failures.append(Failure(node, step, int(since), now_ns, before, after, " ".join(error)))
            case ["holds", *commits]:
                self.holdings[node] = commits
            case ["down"]:
                self.outages[node].append(Outage(now_ns))
            case ["up"]:
                self.outages[node][-1].until_ns = now_ns
            case ["gave-up" | "fault" | "healed", *_]:
                pass
            case _:
                raise ValueError(f"not an event: {words}")


class Recording:
    """A history that is still being written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._history = History()
        self._bytes_read = 0
        path.touch()

    def note(self, kind: str, node: str, *words: object) -> int:
        """Returns the time that it noted."""
        now_ns = time.monotonic_ns()
        with self.path.open("a") as file:
            file.write(" ".join(map(str, (now_ns, kind, node, *words))) + "\n")
        return now_ns

    def so_far(self) -> History:
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            self._history.add(file.read().decode(errors="replace"))
            self._bytes_read = file.tell()
        return self._history
