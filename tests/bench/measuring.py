"""Interleaved rounds, their statistics, and how a figure stands against its target."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

T = TypeVar("T")


def interleave(rounds: int, trials: Mapping[str, Callable[[], T]], warm_ups: int = 1) -> dict[str, list[T]]:
    """Runs every trial once in each round, and returns the results after the rounds of warm-up."""
    results: dict[str, list[T]] = {name: [] for name in trials}
    order = list(trials)
    for _ in range(warm_ups + rounds):
        for name in order:
            # Keeps one trial's dirty pages out of the next one's fsync.
            os.sync()
            results[name].append(trials[name]())
        # No trial should always be first.
        order.append(order.pop(0))
    return {name: each[warm_ups:] for name, each in results.items()}


def percentile(samples: Sequence[float], rank: int) -> float:
    return sorted(samples)[math.ceil(len(samples) * rank / 100) - 1]


@dataclass(frozen=True)
class Figure:
    """A value, with the least and the most that any one round gave."""

    value: float
    least: float
    most: float
    unit: str

    @staticmethod
    def of(rounds: Sequence[float], unit: str) -> "Figure":
        return Figure(median(rounds), min(rounds), max(rounds), unit)

    @staticmethod
    def ratio(own: Sequence[float], beside: Sequence[float]) -> "Figure":
        return Figure.of([mine / theirs for mine, theirs in zip(own, beside, strict=True)], "x")

    def __str__(self) -> str:
        spread = f" ({self.least:.2f} to {self.most:.2f})" if self.least != self.most else ""
        return f"{self.value:.2f}{self.unit}{spread}"


@dataclass(frozen=True)
class Verdict:
    work: str
    beside: str
    figure: Figure
    limit: float
    more_is_better: bool = False

    def row(self) -> list[str]:
        target = f"at {'least' if self.more_is_better else 'most'} {self.limit:.4g}{self.figure.unit}"
        return [self.work, self.beside, str(self.figure), target, self._met()]

    def _met(self) -> str:
        if self._allows(self.figure.value):
            return "yes"
        if self._allows(self.figure.least) or self._allows(self.figure.most):
            return "only in some rounds"
        return "no"

    def _allows(self, value: float) -> bool:
        return value >= self.limit if self.more_is_better else value <= self.limit
