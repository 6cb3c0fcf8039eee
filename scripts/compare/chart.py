"""Memory over turns, as an SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence

WIDTH, HEIGHT = 880, 400
LEFT, RIGHT, TOP, BOTTOM = 64, 710, 52, 352
# Mid tones, which can be read on a light page and on a dark one.
INK = "#7d8590"
COLOURS = {"skein": "#1f9d6b", "zerostack": "#c98a1b", "crush": "#b45bcf", "codex": "#3b82d9", "opencode": "#dc5a4b"}
LABEL_HEIGHT = 17


def text(x: float, y: float, words: object, anchor: str = "start", fill: str = INK) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{fill}">{words}</text>'


def shapes(series: Mapping[str, Sequence[float]]) -> Iterator[str]:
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
    yield text((LEFT + RIGHT) / 2, BOTTOM + 40, "turns, each with 24 KB of reasoning and 8 KB of Markdown", "middle")
    label = 0.0
    for name, line in sorted(series.items(), key=lambda item: -item[1][-1]):
        points = " ".join(f"{x(turn):.0f},{y(value):.1f}" for turn, value in enumerate(line))
        width = 3.5 if name == "skein" else 2
        yield f'<polyline points="{points}" fill="none" stroke="{COLOURS[name]}" stroke-width="{width}"/>'
        label = max(y(line[-1]) + 5, label + LABEL_HEIGHT)
        yield text(RIGHT + 10, label, f"{name} {line[-1]:,.0f} MB", fill=COLOURS[name])


def draw(series: Mapping[str, Sequence[float]]) -> str:
    size = f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="14"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes(series), "</svg>\n"])
