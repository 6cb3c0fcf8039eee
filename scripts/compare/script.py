"""What the scripted model says next. A prompt with `#tag=T` begins a job, whose last reply ends in `END-T`."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import prose
import work
from profiles import Profile

Json = dict[str, Any]
TEXT_BYTES, REASONING_BYTES = 8000, 24000
# At ten bytes to a delta, this is ten seconds of text.
PACED_BYTES, PACED_GAP_S = 2000, 0.05
# The folder of the project that a single session works in. Each agent of a fleet has its tag for a folder.
FOLDER = "work"


class Workload(StrEnum):
    TEXT = "text"
    CALLS = "calls"
    FLEET = "fleet"


@dataclass
class Call:
    id: str
    name: str
    arguments: str
    proof: str


@dataclass
class Step:
    text: str = ""
    reasoning: str = ""
    call: Call | None = None
    gap_s: float = 0  # between deltas of text


@dataclass
class Progress:
    proven_calls: int = 0
    calls_lost_to_compaction: int = 0  # whose results were summarised before the model saw them
    is_done: bool = False
    fault: str = ""


@dataclass
class Job:
    steps: Iterator[Step]
    awaited: Call | None = None
    progress: Progress = field(default_factory=Progress)


def call_id(item: Json) -> str | None:
    """Of the call that this item is the result of, if it is one."""
    return item.get("call_id") if item.get("type") == "function_call_output" else item.get("tool_call_id")


def aside(request: str, objective: str) -> Step:
    """A title or a summary. opencode 2 refuses a summary that lacks the heading it asked for."""
    heading = "\n\n## Objective\n-" if "## Objective" in request else ""
    return Step(f"Scripted reply.{heading} {objective}")


class Script:
    def __init__(self, profile: Profile, workload: Workload, rounds: int) -> None:
        self.profile = profile
        self.workload = workload
        self.rounds = rounds
        self.jobs: dict[str, Job] = {}
        self.last_size = 0

    def calls(self, folder: str, number: int) -> Iterator[Call]:
        for action in work.actions(folder, number):
            name, template = self.profile.tools[action.kind]
            arguments = {key: value.format_map(action.values) for key, value in template.items()}
            yield Call(f"call_{folder}_{number}_{action.kind}", name, json.dumps(arguments), action.proof)

    def steps(self, tag: str, turn: int) -> Iterator[Step]:
        rng = random.Random(tag)
        if self.workload is Workload.FLEET:
            for number in range(self.rounds):
                first, *others = self.calls(tag, number)
                yield Step(prose.markdown(rng, PACED_BYTES), call=first, gap_s=PACED_GAP_S)
                yield from (Step(call=call) for call in others)
            yield Step(f"END-{tag}\n")
            return
        if self.workload is Workload.CALLS:
            yield from (Step(call=call) for call in self.calls(FOLDER, turn))
        reasoning = prose.reasoning(rng, REASONING_BYTES)
        yield Step(f"BEGIN-{tag}\n\n{prose.markdown(rng, TEXT_BYTES)}\n\nEND-{tag}\n", reasoning)

    def is_done(self, tag: str) -> bool:
        return tag in self.jobs and self.jobs[tag].progress.is_done

    def answer(self, request: str, body: Json) -> Step:
        tags = [tag for tag in re.findall(r"#tag=(\w+)", request) if not self.is_done(tag)]
        if not tags:
            return aside(request, "Nothing is left.")
        tag = tags[-1]
        items = body.get("input") or body["messages"]
        last: Json = next((item for item in reversed(items) if item.get("role") == "user" or call_id(item)), {})
        was_compacted = len(request) < 0.75 * self.last_size
        # A request for a title or a summary offers no tools, or else ends in words of the agent's own.
        offers_tools = body.get("tools") and body.get("tool_choice") != "none"
        if not offers_tools or not (call_id(last) or f"#tag={tag}" in json.dumps(last) or was_compacted):
            # A summary keeps the tag, so that the job goes on after it.
            return aside(request, f"#tag={tag}")
        self.last_size = len(request)
        if tag not in self.jobs:
            self.jobs[tag] = Job(self.steps(tag, len(self.jobs)))
        return advance(self.jobs[tag], items, was_compacted)


def advance(job: Job, items: list[Json], was_compacted: bool) -> Step:
    """Checks the result of the job's last call, and gives its next step."""
    if call := job.awaited:
        result = next((json.dumps(item) for item in reversed(items) if call_id(item) == call.id), None)
        if result and call.proof in result:
            job.progress.proven_calls += 1
        elif not result and was_compacted:
            job.progress.calls_lost_to_compaction += 1
        else:
            job.progress.fault = f"{call.name} {call.arguments} should give {call.proof!r}, and gave {result}"
            job.progress.is_done = True
            return Step("A call has failed.")
    step = next(job.steps)
    job.awaited = step.call
    job.progress.is_done = step.call is None
    return step
