"""Runs coding agents on the same work, one after another, and prints a Markdown table.

Needs Linux, tmux, git, ripgrep, unshare and ip. The agents get a network that has only loopback.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import chart
import fleet
import session
import table
from profiles import PROFILES
from rig import Failure, Rig
from script import Workload
from servers import SERVERS

# Codex does not set up its sandbox's helpers for a home under /tmp.
SCRATCH = "/var/tmp"
CAPTIONS = {
    Workload.TEXT: "turns, each with 24 KB of reasoning and 8 KB of Markdown",
    Workload.CALLS: "turns, each with four tool calls, 24 KB of reasoning and 8 KB of Markdown",
}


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


def positive(argument: str) -> int:
    if not argument.isdigit() or int(argument) < 1:
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(argument)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", type=agent, metavar="NAME[=PATH]")
    parser.add_argument(
        "--workload",
        type=Workload,
        choices=list(Workload),
        default=Workload.TEXT,
        help="one session of text; one with calls in each turn; or ten agents at once",
    )
    parser.add_argument("--turns", type=positive, help="100 by default; for a fleet, 30 rounds of each agent")
    parser.add_argument("--launches", type=positive, default=15, help="how many are timed; 15 by default")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw memory over turns, as SVG")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure")
    args = parser.parse_args()
    is_fleet = args.workload is Workload.FLEET
    args.turns = args.turns or (30 if is_fleet else 100)
    if is_fleet and any(name not in SERVERS for name, _ in args.agents):
        parser.error(f"only {', '.join(SERVERS)} can be run as a fleet")
    if is_fleet and args.chart:
        parser.error("a fleet has no chart")
    if len(dict(args.agents)) < len(args.agents):
        parser.error("name each agent once")
    if missing := [tool for tool in ("tmux", "git", "rg", "unshare", "ip") if not shutil.which(tool)]:
        parser.error(f"install {', '.join(missing)}")
    return args


def compare(args: argparse.Namespace, measure: Callable[[Rig], table.Result]) -> dict[str, table.Result]:
    """An agent that fails is named, and left out."""
    results = {}
    for name, binary in args.agents:
        print(name, file=sys.stderr)
        with (
            tempfile.TemporaryDirectory(prefix="compare-", dir=SCRATCH) as root,
            contextlib.closing(Rig(name, binary, Path(root), args.workload, args.turns)) as rig,
        ):
            try:
                results[name] = measure(rig)
            except (Failure, OSError, EOFError) as error:
                print(f"{name} has failed: {error}", file=sys.stderr)
        if args.json:
            args.json.write_text(json.dumps(results, default=dataclasses.asdict))
    return results


def main() -> int:
    args = parse_arguments()
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if args.workload is Workload.FLEET:
        fleets = compare(args, lambda rig: fleet.measure(rig, args.turns))
        print(table.draw(fleet.ROWS, fleets))
        return int(len(fleets) < len(args.agents))
    sessions = compare(args, lambda rig: session.measure(rig, args.turns, args.launches))
    print(table.draw(session.rows(args.workload, args.turns), sessions))
    if args.chart and sessions:
        series = {name: [memory.pss_mb for memory in result.memory] for name, result in sessions.items()}
        args.chart.write_text(chart.draw(series, CAPTIONS[args.workload]))
    return int(len(sessions) < len(args.agents) or not all(result.resumes_ms for result in sessions.values()))


if __name__ == "__main__":
    sys.exit(main())
