"""Runs coding agents on the same work, one after another, and prints a Markdown table.

Needs Linux, tmux, git, unshare and ip. The agents get a network that has only loopback.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import chart
import model
from profiles import PROFILES
from rig import MB, Rig

LAUNCHES = 5
# For what an agent does in the background after it starts.
SETTLE_S = 3


@dataclass
class Result:
    pss_mb: list[float] = field(default_factory=list)  # before the first turn, and after each
    cpu_ms_per_turn: float | None = None
    launch_ms: float | None = None
    resume_ms: float | None = None
    disk_over_text: float | None = None
    ends_not_shown: int = 0


def time_launch(rig: Rig, last_reply: str | None = None) -> float:
    """In milliseconds, from no process at all."""
    rig.stop()
    taken = rig.launch(last_reply)
    time.sleep(SETTLE_S)
    return 1000 * taken


def measure(rig: Rig, turns: int, result: Result) -> None:
    time_launch(rig)  # sets up the home
    result.launch_ms = statistics.median(time_launch(rig) for _ in range(LAUNCHES))
    rig.stop()
    disk = rig.disk_mb()
    time_launch(rig)
    first = rig.usage()
    result.pss_mb.append(first.pss_mb)
    for turn in range(1, turns + 1):
        result.ends_not_shown += not rig.turn(f"T{turn}")
        usage = rig.usage()
        result.pss_mb.append(usage.pss_mb)
        result.cpu_ms_per_turn = 1000 * (usage.cpu_s - first.cpu_s) / turn
        if turn % 10 == 0:
            print(f"  turn {turn}: {usage.pss_mb:.1f} MB, {result.cpu_ms_per_turn:.0f} ms a turn", file=sys.stderr)
    # Work that an agent puts off until it is idle is part of the turns' cost.
    time.sleep(2 * SETTLE_S)
    result.cpu_ms_per_turn = 1000 * (rig.usage().cpu_s - first.cpu_s) / turns
    rig.stop()
    result.disk_over_text = (rig.disk_mb() - disk) * MB / (turns * (model.TEXT_BYTES + model.REASONING_BYTES))
    result.resume_ms = statistics.median(time_launch(rig, f"END-T{turns}\\b") for _ in range(3))


def table(results: dict[str, Result], turns: int) -> Iterator[str]:
    def memory_at(turn: int) -> Callable[[Result], float | None]:
        return lambda result: result.pss_mb[turn] if turn < len(result.pss_mb) else None

    rows: list[tuple[str, str, Callable[[Result], float | None]]] = [
        ("Memory at turn 1, MB", ",.1f", memory_at(1)),
        (f"Memory at turn {turns}, MB", ",.1f", memory_at(turns)),
        ("CPU a turn, ms", ",.0f", lambda result: result.cpu_ms_per_turn),
        ("From launch to typing, ms", ",.0f", lambda result: result.launch_ms),
        ("Resuming the session, ms", ",.0f", lambda result: result.resume_ms),
        ("Disk, as a multiple of the text", ".2f", lambda result: result.disk_over_text),
        ("Replies whose end was not shown", "d", lambda result: result.ends_not_shown),
    ]
    yield f"| | {' | '.join(results)} |"
    yield "|---|" + "--:|" * len(results)
    for name, style, figure in rows:
        cells = ("none" if value is None else format(value, style) for value in map(figure, results.values()))
        yield f"| {name} | {' | '.join(cells)} |"


def isolate() -> None:
    """Runs this program again in a new network namespace."""
    if not os.environ.get("COMPARE_ISOLATED"):
        os.environ["COMPARE_ISOLATED"] = "1"
        flags, script = "-n" if os.geteuid() == 0 else "-rn", 'ip link set lo up && exec "$@"'
        os.execvp("unshare", ["unshare", flags, "sh", "-c", script, "-", sys.executable, *sys.argv])


def agent(argument: str) -> tuple[str, str]:
    name, _, path = argument.partition("=")
    if name not in PROFILES or not (binary := shutil.which(path or name)):
        raise argparse.ArgumentTypeError(f"give one of {', '.join(PROFILES)}, with =PATH if it is not on PATH")
    return name, os.path.abspath(binary)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", type=agent, metavar="NAME[=PATH]")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw memory over turns, as SVG")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure")
    args = parser.parse_args()
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results: dict[str, Result] = {}
    for name, binary in args.agents:
        print(name, file=sys.stderr)
        with (
            tempfile.TemporaryDirectory(prefix="compare-") as root,
            contextlib.closing(Rig(PROFILES[name], binary, Path(root))) as rig,
        ):
            try:
                measure(rig, args.turns, results.setdefault(name, Result()))
            except TimeoutError as error:
                print(f"{name}: {error}", file=sys.stderr)
        if args.json:
            args.json.write_text(json.dumps(results, default=dataclasses.asdict))
    print("\n".join(table(results, args.turns)))
    if args.chart:
        args.chart.write_text(chart.draw({name: result.pss_mb for name, result in results.items() if result.pss_mb}))
    return int(any(result.resume_ms is None for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
