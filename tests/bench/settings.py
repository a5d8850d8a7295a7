"""What the command line chooses, for every part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    loads: Sequence[str]
    peers: Sequence[str]
    ways: Sequence[str]
    rounds: int | None
    scale: float
    churn_minutes: float
    plot: Path
    volumes: Path | None

    def scaled(self, size: int, least: int = 1) -> int:
        return max(least, round(size * self.scale))

    def rounds_or(self, usual: int) -> int:
        return self.rounds or usual
