"""Losing a primary under load, and taking a program's data from its replica."""

import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .child import PATIENCE_S, Child
from .node import Node
from .program import output_of
from .waiting import eventually

LEAST_STEPS = 20
MOST_EXTRA_S = 0.2


class Failover:
    def __init__(self, primary: Node, replica: Node, chance: random.Random) -> None:
        self._primary = primary
        self._replica = replica
        self._chance = chance
        self._acknowledged_at: list[int] = []
        self.exported: Path = replica.mount.with_name("exported")

    def run(self, step: Callable[[int], object], *programs: Child) -> int:
        """Takes steps from 0 until the programs and the primary are killed, and then exports the replica.

        Returns how many steps had been acknowledged by the replica's position.
        """
        with ThreadPoolExecutor() as pool:
            load = pool.submit(self._take_steps, step)

            def loaded() -> bool:
                if load.done():
                    load.result()
                return self._steps_on_replica() >= LEAST_STEPS

            try:
                eventually(loaded, what="the load to reach the replica", patience_s=PATIENCE_S)
                time.sleep(self._chance.uniform(0, MOST_EXTRA_S))
                assert not load.done(), f"the load ended early: {load.exception()!r}"
                self._primary.kill()
            finally:
                for program in programs:
                    program.kill()

        steps = self._steps_on_replica()
        self._replica.stop()
        output_of(self._replica.program.run("export", self._replica.store, self.exported))
        return steps

    def _take_steps(self, step: Callable[[int], object]) -> None:
        while True:
            step(len(self._acknowledged_at))
            self._acknowledged_at.append(_sequence(self._primary))

    def _steps_on_replica(self) -> int:
        reached = _sequence(self._replica)
        return sum(sequence <= reached for sequence in self._acknowledged_at)


def _sequence(node: Node) -> int:
    return int(node.position().partition(":")[2])
