"""Ten agents at work at once in one repository, each in a folder of its own."""

import statistics
import time
from dataclasses import dataclass

from processes import Gauge, Memory
from rig import PATIENCE_S, Failure, Rig
from servers import SERVERS
from table import Row

AGENTS = 10
# Agents begin this far apart, so that their calls are spread over a round.
STAGGER_S = 1


@dataclass
class Result:
    memory: list[Memory]  # each second while all were at work
    usual: Memory  # the median of the second half of those
    peak: Memory
    cpu_ms_per_round: float
    seconds: float
    proven_calls: int
    was_sandboxed: bool


ROWS: list[Row[Result]] = [
    (f"Memory with {AGENTS} agents at work, MB", lambda result: f"{result.usual.pss_mb:,.1f}"),
    ("Memory at its peak, MB", lambda result: f"{result.peak.pss_mb:,.1f}"),
    ("Private memory, MB", lambda result: f"{result.usual.private_mb:,.1f}"),
    ("Private memory at its peak, MB", lambda result: f"{result.peak.private_mb:,.1f}"),
    ("CPU for one agent's round, ms", lambda result: f"{result.cpu_ms_per_round:,.1f}"),
    ("Time for all the work, s", lambda result: f"{result.seconds:,.0f}"),
    ("Calls whose results were checked", lambda result: str(result.proven_calls)),
    ("Commands ran in a sandbox", lambda result: "yes" if result.was_sandboxed else "no"),
]


def watch(rig: Rig, gauge: Gauge) -> list[Memory]:
    """Waits until all agents are done. Gives the memory of each second in which all were at work."""
    samples: list[Memory] = []
    moved = time.monotonic()
    previous = rig.progress()
    while True:
        due = time.monotonic() + 1
        memory = gauge.look()
        jobs = rig.progress()
        done = sum(job.is_done for job in jobs.values())
        if done == AGENTS:
            return samples
        if len(jobs) == AGENTS and not done:
            samples.append(memory)
        if jobs != previous:
            previous, moved = jobs, time.monotonic()
        if time.monotonic() - moved > PATIENCE_S:
            raise Failure(f"the work has stopped: {jobs}")
        while time.monotonic() < due:
            gauge.rest()
            gauge.look()


def measure(rig: Rig, rounds: int) -> Result:
    tags = [f"agent{number}" for number in range(AGENTS)]
    rig.add_work(tags)
    gauge = Gauge(rig.family)
    cpu_before = rig.family.cpu_s()
    began = time.monotonic()
    begin = SERVERS[rig.name](rig)
    for tag in tags:
        begin(f"{tag} #tag={tag}")
        time.sleep(STAGGER_S)
    samples = watch(rig, gauge)
    if not samples:
        raise Failure("the agents were never all at work at once; give them more turns")
    late = samples[len(samples) // 2 :]
    return Result(
        memory=samples,
        usual=Memory(
            statistics.median(sample.pss_mb for sample in late),
            statistics.median(sample.private_mb for sample in late),
        ),
        peak=gauge.peak,
        cpu_ms_per_round=1000 * (rig.family.cpu_s() - cpu_before) / (AGENTS * rounds),
        seconds=time.monotonic() - began,
        proven_calls=rig.check_work(tags, rounds),
        was_sandboxed=rig.was_sandboxed(),
    )
