"""Results as a Markdown table, with a column for each agent."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

Result = TypeVar("Result")
Row = tuple[str, Callable[[Result], str]]


def draw(rows: Sequence[Row[Result]], results: Mapping[str, Result]) -> str:
    lines = [f"| | {' | '.join(results)} |", "|---|" + "--:|" * len(results)]
    for name, cell in rows:
        lines.append(f"| {name} | {' | '.join(map(cell, results.values()))} |")
    return "\n".join(lines)
