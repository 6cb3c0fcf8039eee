"""What a linked program is made of, from its symbols and from lld's map of it."""

import bisect
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# A row of the map has two addresses, a size, an alignment, and then FILE:(SECTION).
CODE_ROW = re.compile(r"\s*(?P<address>\w+) +\w+ +(?P<size>\w+) +\d+ +(?P<file>\S+):\((?P<name>\.text.*)\)")
CODE_SEGMENT = re.compile(r"LOAD +0x(?P<offset>\w+) 0x(?P<address>\w+) .* R E ")


@dataclass(frozen=True)
class Section:
    """The smallest piece that the linker can move. It is one function, except in glibc and in assembly."""

    address: int
    size: int
    file: str
    name: str

    def object_name(self) -> str:
        """The file is DIRECTORY/OBJECT, or DIRECTORY/ARCHIVE(OBJECT)."""
        return Path(self.file).name.removesuffix(")").rpartition("(")[2]


def readelf(option: str, path: Path) -> str:
    return subprocess.run(["readelf", "--wide", option, path], capture_output=True, text=True, check=True).stdout


class Program:
    def __init__(self, path: Path, link_map: Path) -> None:
        self.path = path
        self.sections: list[Section] = []
        for line in link_map.read_text().splitlines():
            if (row := CODE_ROW.fullmatch(line)) and (size := int(row["size"], 16)):
                self.sections.append(Section(int(row["address"], 16), size, row["file"], row["name"]))
        self.sections.sort(key=lambda section: section.address)

    def function_offsets(self) -> dict[int, int]:
        """Each function's address, and where in the file it begins."""
        segment = CODE_SEGMENT.search(readelf("--program-headers", self.path))
        assert segment, "the program has no code"
        shift = int(segment["address"], 16) - int(segment["offset"], 16)
        rows = (line.split() for line in readelf("--syms", self.path).splitlines())
        addresses = (int(row[1], 16) for row in rows if len(row) > 7 and row[3] in ("FUNC", "IFUNC"))
        return {address: address - shift for address in addresses if self.section_at(address)}

    def section_at(self, address: int) -> Section | None:
        index = bisect.bisect_right(self.sections, address, key=lambda section: section.address) - 1
        if index < 0 or address >= self.sections[index].address + self.sections[index].size:
            return None
        return self.sections[index]
