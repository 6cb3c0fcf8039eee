"""Rewrites crates/layout/daily.txt, the list of functions that a release build links side by side.

Run it before a release, and after work that has raised the memory figures: `python3 -B scripts/layout`.
It builds the program and watches it through the scenes in crates/bench/src/rehearsal.rs. It needs Linux on x86-64.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from program import Program, Section
from tracer import Trapped

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BENCH = str(TARGET / "debug/examples/skein-bench")


def run(*command: str, given: str | None = None) -> str:
    return subprocess.run(command, cwd=ROOT, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def lines_of(scene: str, sections: Iterable[Section]) -> Iterator[str]:
    """Says that a scene has run these functions, as the example `record` reads it."""
    for section in sections:
        yield f"{scene}\t{section.object_name()}\t{section.name}\n"


def rehearse(program: Program, trapped: Trapped) -> Iterator[str]:
    for scene in run(BENCH, "rehearse").split():
        addresses = trapped.functions_run_by([BENCH, "rehearse", str(trapped.path), scene])
        sections = {section for address in addresses if (section := program.section_at(address))}
        megabytes = sum(section.size for section in sections) / (1 << 20)
        print(f"{scene} ran {len(sections):,} functions, {megabytes:.1f} MB", file=sys.stderr)
        yield from lines_of(scene, sections)
    yield from lines_of("unused", program.sections)


def main() -> None:
    link_map = TARGET / "skein.map"
    run("scripts/build", "-C", "strip=none", "-C", f"link-arg=-Wl,-Map={link_map}")
    run("cargo", "build", "--locked", "--package", "skein-bench", "--example", "skein-bench")
    program = Program(TARGET / "release/skein", link_map)
    with tempfile.TemporaryDirectory(prefix="layout-") as scratch:
        trapped = Trapped(program.path, program.function_offsets(), Path(scratch) / "skein")
        lines = "".join(rehearse(program, trapped))
    listed = run("cargo", "run", "--locked", "--package", "skein-layout", "--example", "record", given=lines)
    (ROOT / "crates/layout/daily.txt").write_text(listed)


if __name__ == "__main__":
    main()
