"""Tables that read well in a terminal and paste into the docs."""

from collections.abc import Mapping, Sequence

from measuring import Figure


def print_table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(heading, *rows)]
    print(f"\n{title}\n")
    for row in [heading, ["-" * width for width in widths], *rows]:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|", flush=True)


def print_seconds(title: str, seconds: Mapping[str, Sequence[float]]) -> None:
    rows = [[way, str(len(rounds)), str(Figure.of(rounds, " s"))] for way, rounds in seconds.items()]
    print_table(title, ["Way", "Rounds", "Median (least to most)"], rows)
