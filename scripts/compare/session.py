"""One session of many turns in a terminal, and the time that it takes to launch and to resume."""

import contextlib
import re
import shlex
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import script
from processes import Gauge, Memory
from rig import MB, PATIENCE_S, Failure, Rig
from script import Workload
from table import Row
from terminal import Terminal

# For what an agent does in the background after it starts.
SETTLE_S = 3
# An agent whose screen has been idle this long has ended its turn, though it does not show the reply's end.
REST_S = 3
RESUMES = 3


@dataclass
class Result:
    memory: list[Memory] = field(default_factory=list)  # before the first turn, and after each
    peak: Memory = field(default_factory=Memory)
    cpu_ms_per_turn: float = 0
    launches_ms: list[float] = field(default_factory=list)
    resumes_ms: list[float] = field(default_factory=list)
    disk_over_text: float = 0
    ends_not_shown: int = 0
    proven_calls: int = 0
    was_sandboxed: bool = False


def rows(workload: Workload, turns: int) -> list[Row[Result]]:
    found: list[Row[Result]] = [
        ("Memory at turn 1, MB", lambda result: f"{result.memory[1].pss_mb:,.1f}"),
        (f"Memory at turn {turns}, MB", lambda result: f"{result.memory[-1].pss_mb:,.1f}"),
        ("Memory at its peak, MB", lambda result: f"{result.peak.pss_mb:,.1f}"),
        (f"Private memory at turn {turns}, MB", lambda result: f"{result.memory[-1].private_mb:,.1f}"),
        ("Private memory at its peak, MB", lambda result: f"{result.peak.private_mb:,.1f}"),
        ("CPU a turn, ms", lambda result: f"{result.cpu_ms_per_turn:,.1f}"),
        ("From launch to typing, ms", lambda result: median(result.launches_ms)),
        ("The middle half of those launches, ms", lambda result: middle_half(result.launches_ms)),
        ("Resuming the session, ms", lambda result: median(result.resumes_ms)),
        ("Disk, as a multiple of the text", lambda result: f"{result.disk_over_text:.2f}"),
        ("Replies whose end was not shown", lambda result: str(result.ends_not_shown)),
    ]
    if workload is Workload.CALLS:
        found.append(("Calls whose results were checked", lambda result: str(result.proven_calls)))
        found.append(("Commands ran in a sandbox", lambda result: "yes" if result.was_sandboxed else "no"))
    return found


def median(values: list[float]) -> str:
    return f"{statistics.median(values):,.1f}" if values else "none"


def middle_half(values: list[float]) -> str:
    quarter = len(values) // 4
    ordered = sorted(values)
    return f"{ordered[quarter]:,.1f} to {ordered[-1 - quarter]:,.1f}"


class Session:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.profile = rig.profile
        self.gauge = Gauge(rig.family)
        self.terminal = self.new_terminal()

    def new_terminal(self) -> Terminal:
        """Each launch has a tmux of its own, since tmux sometimes ends when an agent is killed."""
        terminal = Terminal(Path(tempfile.mkdtemp(dir=self.rig.root)) / "tmux")
        self.rig.family.outsiders |= terminal.own_pids
        return terminal

    def wait(self, pattern: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not re.search(pattern, screen := self.terminal.screen()):
            if time.monotonic() > deadline or "Pane is dead" in screen:
                raise Failure(f"waited in vain for {pattern!r}:\n{screen}")
            self.terminal.wait_for_output(0.04)

    def open(self, arguments: list[str]) -> None:
        """Leaves a shell that becomes the agent when Enter is pressed, so that nothing else's start is timed."""
        is_sandboxed = self.rig.workload is Workload.CALLS and self.profile.sandbox
        approval = self.profile.sandbox if is_sandboxed else self.profile.no_sandbox
        command = shlex.join([self.rig.binary, *arguments, *approval])
        env = [f"{key}={value}" for key, value in self.rig.env.items()]
        shell = f"stty -echo; echo waiting; read -r _; exec {command}"
        self.terminal.open(self.rig.project, ["env", "-i", *env, "sh", "-c", shell])
        self.wait("waiting")

    def launch(self, last_reply: str | None = None) -> float:
        """The milliseconds from no process until the agent echoes keys, and shows `last_reply` if it is to resume."""
        self.stop()
        self.open(self.profile.resume if last_reply else self.profile.start)
        with self.terminal.watched():
            began = time.monotonic()
            self.terminal.press("Enter")
            self.wait(self.profile.ready)
            could_echo = self.terminal.echoes_by_itself()
            self.terminal.type("zqz")
            self.wait("zqz")
            ended = time.monotonic()
            if could_echo or self.terminal.echoes_by_itself():
                raise Failure("the terminal's own echo is on, so the agent's cannot be timed")
            self.terminal.press("BSpace", "BSpace", "BSpace")
            if last_reply:
                for pattern, key in self.profile.resume_keys:
                    self.wait(pattern)
                    self.terminal.press(key)
                self.wait(last_reply)
                ended = time.monotonic()
        time.sleep(SETTLE_S)
        return 1000 * (ended - began)

    def turn(self, tag: str) -> bool:
        """Returns whether the end of the reply was shown."""
        self.terminal.type(f"go #tag={tag}")
        self.wait(f"={tag}\\b")
        time.sleep(0.15)  # an Enter that comes sooner is taken for part of a paste
        self.terminal.press("Enter")
        began = changed = time.monotonic()
        previous = ""
        while (now := time.monotonic()) < began + PATIENCE_S:
            self.gauge.look()
            screen = self.terminal.screen()
            if (still := re.sub(self.profile.spinner, "", screen)) != previous:
                previous, changed = still, now
            is_shown = bool(re.search(f"END-{tag}\\b", screen))
            if not re.search(self.profile.busy, screen) and (is_shown or now - changed > REST_S):
                job = self.rig.progress().get(tag)
                if job and job.is_done:
                    return is_shown
            self.gauge.rest()
        raise Failure(f"turn {tag} did not end:\n{previous}")

    def take_turns(self, turns: int, result: Result) -> None:
        result.memory.append(self.gauge.look())
        cpu_before = self.rig.family.cpu_s()
        for turn in range(1, turns + 1):
            result.ends_not_shown += not self.turn(f"T{turn}")
            result.memory.append(self.gauge.look())
            if turn % 10 == 0:
                print(f"  turn {turn}: {result.memory[-1].pss_mb:.1f} MB", file=sys.stderr)
        # Work that an agent puts off until it is idle is part of the turns' cost.
        time.sleep(2 * SETTLE_S)
        result.cpu_ms_per_turn = 1000 * (self.rig.family.cpu_s() - cpu_before) / turns
        result.peak = self.gauge.peak

    def stop(self) -> None:
        self.close()
        self.terminal = self.new_terminal()

    def close(self) -> None:
        self.rig.stop()
        self.terminal.close()
        self.rig.family.outsiders -= self.terminal.own_pids


def measure(rig: Rig, turns: int, launches: int) -> Result:
    result = Result()
    if rig.workload is Workload.CALLS:
        rig.add_work([script.FOLDER])
    with contextlib.closing(Session(rig)) as session:
        session.launch()  # sets up the home
        result.launches_ms = [session.launch() for _ in range(launches)]
        session.stop()
        disk_before = rig.disk_mb()
        session.launch()
        session.take_turns(turns, result)
        session.stop()
        text_bytes = turns * (script.TEXT_BYTES + script.REASONING_BYTES)
        result.disk_over_text = (rig.disk_mb() - disk_before) * MB / text_bytes
        if rig.workload is Workload.CALLS:
            result.proven_calls = rig.check_work([script.FOLDER], turns)
            result.was_sandboxed = rig.was_sandboxed()
        try:
            result.resumes_ms = [session.launch(f"END-T{turns}\\b") for _ in range(min(RESUMES, launches))]
        except Failure as error:
            print(f"{rig.name} did not resume: {error}", file=sys.stderr)
    return result
