"""The distribution of lags, as a small SVG file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]

LEAST_MS = 0.1


def plot_lags(lags_ms: Mapping[str, Sequence[float]], file: Path) -> None:
    # Text stays text, and ids are the same in each run.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ixfs", "font.size": 9})
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for way, lags in lags_ms.items():
        shares = [100 * (rank + 1) / len(lags) for rank in range(len(lags))]
        axes.plot([max(lag, LEAST_MS) for lag in sorted(lags)], shares, label=way,
                  linewidth=2 if way.startswith("ixfs") else 1.2)
    axes.set(xscale="log", ylim=(0, 101), ylabel="share of commits that are searchable",
             xlabel="time since commit() returned")
    axes.xaxis.set_major_formatter("{x:g} ms")
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, metadata={"Date": None})
