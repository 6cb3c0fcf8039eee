"""A small project, the four calls that make a round of work in it, and the proof that they ran."""

import random
import zlib
from dataclasses import dataclass
from pathlib import Path

import prose

FILES = 50
FILE_BYTES = 4000
LOG = "ran.log"
# The first command tries to make this file in HOME, which a sandbox prevents.
OUTSIDE = "outside"


@dataclass
class Action:
    """A call, before it is put in an agent's own words."""

    kind: str  # read, search, edit or command
    values: dict[str, str]
    proof: str  # is in the result, and cannot be known from the call


def mark(purpose: str, file: int) -> str:
    return f"{zlib.crc32(f'{purpose}{file}'.encode()):08x}"


def revision(file: int, number: int) -> str:
    return f"revision_{file}_is_{number}_now"


def write_files(folder: Path) -> None:
    folder.mkdir()
    for file in range(FILES):
        head = f"{revision(file, 0)}\nneedle_{file}_ {mark('search', file)}\n\n"
        body = prose.markdown(random.Random(file), FILE_BYTES)
        (folder / f"part{file}.md").write_text(f"{head}{body}\n{mark('read', file)}\n")


def actions(folder: str, number: int) -> list[Action]:
    """Those of one round. The command copies the edited line to the log, so the log proves both."""
    edits, file = divmod(number, FILES)
    path = f"{folder}/part{file}.md"
    other = (file + FILES // 2) % FILES
    command = f"grep ^revision_ {path} | tee -a {folder}/{LOG}"
    if number == 0:
        command = f'touch "$HOME/{OUTSIDE}" 2> /dev/null; {command}'
    return [
        Action("read", {"path": path}, mark("read", file)),
        Action("search", {"path": folder, "pattern": f"needle_{other}_"}, mark("search", other)),
        Action("edit", {"path": path, "old": revision(file, edits), "new": revision(file, edits + 1)}, ""),
        Action("command", {"command": command}, revision(file, edits + 1)),
    ]


def is_logged(folder: Path, rounds: int) -> bool:
    """Whether each round's edit and command ran, once and in order."""
    expected = [actions(folder.name, number)[-1].proof for number in range(rounds)]
    return (folder / LOG).exists() and (folder / LOG).read_text().split() == expected
