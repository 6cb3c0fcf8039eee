"""One agent's scratch home and project, a model of its own, and its processes."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import work
from processes import Family
from profiles import PROFILES
from script import Progress, Workload

MB = 1 << 20
PATIENCE_S = 180


class Failure(Exception):
    """The agent did not do the work, so it has no figures."""


class Rig:
    def __init__(self, name: str, binary: str, root: Path, workload: Workload, rounds: int) -> None:
        self.name = name
        self.profile = PROFILES[name]
        self.binary = binary
        self.workload = workload
        self.root = root
        self.home = root / "home"
        self.project = root / "project"
        self.home.mkdir()
        self.project.mkdir()
        temporary = root / "tmp"
        temporary.mkdir()
        # Without these, some agents open with an offer to write them.
        for file in ("AGENTS.md", "ARCHITECTURE.md"):
            (self.project / file).write_text("A scratch project.\n")

        command = [sys.executable, "-B", str(Path(__file__).with_name("model.py")), name, workload, str(rounds)]
        self.model = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.model.stdout
        self.url = self.model.stdout.readline().strip()
        self.family = Family()
        self.family.outsiders.add(self.model.pid)

        for file, text in self.profile.files.items():
            (self.home / file).parent.mkdir(parents=True, exist_ok=True)
            (self.home / file).write_text(self.expand(text))
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
        self.env |= {"TERM": "tmux-256color", "COLORTERM": "truecolor", "TMPDIR": str(temporary)}
        self.env |= {key: self.expand(value) for key, value in self.profile.env.items()}
        self.run("git", "init", "-q")

    def expand(self, text: str) -> str:
        return text.replace("@URL@", self.url).replace("@HOME@", str(self.home)).replace("@PROJECT@", str(self.project))

    def run(self, *command: str) -> None:
        ran = subprocess.run(
            command, cwd=self.project, env=self.env, capture_output=True, timeout=PATIENCE_S, check=False
        )
        if ran.returncode:
            raise Failure(f"{' '.join(command)}: {ran.stderr.decode(errors='replace')}")

    def add_work(self, folders: list[str]) -> None:
        for folder in folders:
            work.write_files(self.project / folder)
        self.run("git", "add", "-A")
        self.run("git", "-c", "user.name=compare", "-c", "user.email=compare@example.com", "commit", "-qm", "Begin")

    def progress(self) -> dict[str, Progress]:
        """Of each job that the model has begun. Raises if a call has not given what it should."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.url}/progress", timeout=PATIENCE_S) as response:
            jobs = {tag: Progress(**fields) for tag, fields in json.load(response).items()}
        for tag, job in jobs.items():
            if job.fault:
                raise Failure(f"in {tag}, {job.fault}")
        return jobs

    def check_work(self, folders: list[str], rounds: int) -> int:
        """Raises unless the files show every round. Gives the number of calls whose results the model has checked."""
        for folder in folders:
            if not work.is_logged(self.project / folder, rounds):
                raise Failure(f"{folder}/{work.LOG} does not show the edits and commands of {rounds} rounds")
        if self.profile.sandbox and not self.was_sandboxed():
            raise Failure("a command wrote outside the sandbox")
        return sum(job.proven_calls for job in self.progress().values())

    def was_sandboxed(self) -> bool:
        return not (self.home / work.OUTSIDE).exists()

    def disk_mb(self) -> float:
        files = (path for top in (self.home, self.project) for path in top.rglob("*") if path.is_file())
        return sum(path.lstat().st_size for path in files) / MB

    def stop(self) -> None:
        if self.profile.stop:
            command = [self.binary, *self.profile.stop]
            subprocess.run(command, env=self.env, capture_output=True, timeout=PATIENCE_S, check=False)
        self.family.end()

    def close(self) -> None:
        self.stop()
        self.model.terminate()
        self.model.wait()
