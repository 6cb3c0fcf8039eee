"""Prints the licences of the crates that are in the program on this platform. scripts/archive ships the result."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

LICENCE_NAMES = ("LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE")


@dataclass(frozen=True)
class Crate:
    name: str
    version: str
    licence: str
    authors: list[str]
    repository: str
    folder: Path

    def heading(self) -> str:
        facts = [f"{self.name} {self.version}", self.licence, ", ".join(self.authors), self.repository]
        return "; ".join(fact for fact in facts if fact)

    def licence_text(self) -> str:
        """It is empty if the crate names its licence and does not ship the text."""
        files = [path for path in sorted(self.folder.iterdir()) if path.name.upper().startswith(LICENCE_NAMES)]
        return "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in files if path.is_file())


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked_crates() -> list[Crate]:
    """The crates of others, less those that only the build or the tests use."""
    tree = output_of("cargo", "tree", "--locked", "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    platform = output_of("rustc", "--print", "host-tuple").strip()
    metadata = output_of("cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", platform)
    return [
        Crate(
            name=package["name"],
            version=package["version"],
            licence=package["license"] or "",
            authors=package["authors"],
            repository=package["repository"] or "",
            folder=Path(package["manifest_path"]).parent,
        )
        for package in json.loads(metadata)["packages"]
        if package["source"] and (package["name"], f"v{package['version']}") in linked
    ]


def main() -> None:
    # Many crates have the same text, which is printed once.
    headings_by_text: dict[str, list[str]] = {}
    for crate in linked_crates():
        headings_by_text.setdefault(crate.licence_text(), []).append(crate.heading())
    notices = "skein contains these crates, and Rust's standard library, which is under MIT or Apache-2.0.\n"
    for text, headings in headings_by_text.items():
        notices += "\n".join(["", "=" * 80, *headings, "", text])
    sys.stdout.buffer.write(notices.encode())


if __name__ == "__main__":
    main()
