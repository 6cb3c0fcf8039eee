"""Memory over turns, as an SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence

WIDTH, HEIGHT = 880, 480
LEFT, RIGHT, TOP, BOTTOM = 64, 690, 52, 432
# Mid tones, which can be read on a light page and on a dark one.
INK = "#7d8590"
COLOURS = {
    "skein": "#1f9d6b",
    "hax": "#8a7bf0",
    "zerostack": "#c98a1b",
    "crush": "#d457b0",
    "codex": "#3b82d9",
    "opencode": "#dc5a4b",
    "opencode2": "#9a8468",
}
# Every other line is dashed, in the usual order of size, so that neighbours differ by more than colour.
DASHED = {"hax", "crush", "opencode2"}
LABELS = {"crush": "Crush", "codex": "Codex", "opencode": "opencode 1", "opencode2": "opencode 2"}
LABEL_HEIGHT = 18


def text(x: float, y: float, words: object, anchor: str = "start", fill: str = INK) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{fill}">{words}</text>'


def spread(heights: list[float]) -> list[float]:
    """Moves labels apart, given from the top down, and keeps them above the axis."""
    placed: list[float] = []
    for height in heights:
        placed.append(max(height, placed[-1] + LABEL_HEIGHT) if placed else height)
    return [min(height, BOTTOM - LABEL_HEIGHT * (len(placed) - 1 - at)) for at, height in enumerate(placed)]


def shapes(series: Mapping[str, Sequence[float]], caption: str) -> Iterator[str]:
    """The scale is logarithmic, since the agents are two orders of magnitude apart."""
    turns = max(map(len, series.values())) - 1
    values = [value for line in series.values() for value in line]
    low, high = math.log(min(values) / 1.2), math.log(max(values) * 1.2)

    def x(turn: int) -> float:
        return LEFT + (RIGHT - LEFT) * turn / turns

    def y(megabytes: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log(megabytes) - low) / (high - low)

    yield text(LEFT, 26, "Memory of all of an agent's processes in one session (PSS in MB, logarithmic scale)")
    for tick in (step * 10**power for power in range(5) for step in (1, 2, 5)):
        if TOP <= y(tick) <= BOTTOM:
            yield f'<path d="M{LEFT} {y(tick):.0f}H{RIGHT}" stroke="{INK}" opacity="0.25"/>'
            yield text(LEFT - 8, y(tick) + 5, f"{tick:,}", "end")
    yield from (text(x(turn), BOTTOM + 20, turn, "middle") for turn in range(0, turns + 1, max(1, turns // 5)))
    yield text((LEFT + RIGHT) / 2, BOTTOM + 40, caption, "middle")
    ordered = sorted(series.items(), key=lambda item: -item[1][-1])
    for (name, line), label in zip(ordered, spread([y(line[-1]) for _, line in ordered]), strict=True):
        points = " ".join(f"{x(turn):.0f},{y(value):.1f}" for turn, value in enumerate(line))
        pen = f'fill="none" stroke="{COLOURS[name]}"'
        dashes = ' stroke-dasharray="7 3"' if name in DASHED else ""
        yield f'<polyline points="{points}" {pen} stroke-width="{3.5 if name == "skein" else 2}"{dashes}/>'
        yield f'<path d="M{RIGHT + 3} {y(line[-1]):.0f}L{RIGHT + 20} {label:.0f}" {pen}/>'
        size = f"{line[-1]:.1f}" if line[-1] < 100 else f"{line[-1]:,.0f}"
        yield text(RIGHT + 24, label + 5, f"{LABELS.get(name, name)}: {size} MB", fill=COLOURS[name])


def draw(series: Mapping[str, Sequence[float]], caption: str) -> str:
    size = f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="14"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes(series, caption), "</svg>\n"])
