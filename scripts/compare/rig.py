"""One agent in a tmux terminal, with a scratch home and a model of its own."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from profiles import Profile
from terminal import Terminal

MB = 1 << 20
PATIENCE_S = 180
# An agent whose screen has been idle this long has ended its turn, though it does not show the reply's end.
REST_S = 3


@dataclass
class Usage:
    pss_mb: float = 0
    cpu_s: float = 0


class Rig:
    def __init__(self, profile: Profile, binary: str, root: Path) -> None:
        self.profile, self.binary = profile, binary
        self.home, self.project = root / "home", root / "project"
        self.project.mkdir()
        # Without these, some agents open with an offer to write them.
        for name in ("AGENTS.md", "ARCHITECTURE.md"):
            (self.project / name).write_text("A scratch project.\n")
        subprocess.run(["git", "init", "-q", self.project], check=True)
        command = [sys.executable, "-B", str(Path(__file__).with_name("model.py"))]
        self.model = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.model.stdout
        url = self.model.stdout.readline().strip()

        def expand(text: str) -> str:
            return text.replace("@URL@", url).replace("@HOME@", str(self.home)).replace("@PROJECT@", str(self.project))

        for name, text in profile.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(expand(text))
        self.env = {"HOME": str(self.home), "PATH": os.environ["PATH"], "SHELL": "/bin/bash", "LANG": "C.UTF-8"}
        self.env |= {"TERM": "tmux-256color", "COLORTERM": "truecolor"}
        self.env |= {key: expand(value) for key, value in profile.env.items()}
        self.terminal = Terminal(root / "tmux")

    def wait(self, pattern: str) -> None:
        """Looks less often as time goes by, so that a quick agent is timed finely and a slow one is not hindered."""
        began = time.monotonic()
        while not re.search(pattern, screen := self.terminal.screen()):
            if (waited := time.monotonic() - began) > PATIENCE_S:
                raise TimeoutError(f"waited in vain for {pattern!r}:\n{screen}")
            time.sleep(min(0.0005 + waited / 50, 0.04))

    def launch(self, last_reply: str | None) -> float:
        """The seconds until the agent echoes what is typed, and shows its last reply if it is to resume."""
        env = [f"{key}={value}" for key, value in self.env.items()]
        command = ["env", "-i", *env, self.binary, *(self.profile.resume if last_reply else self.profile.start)]
        self.terminal.open(self.project, f"stty -echo; echo waiting; read -r _; exec {shlex.join(command)}")
        self.wait("waiting")
        began = time.monotonic()
        self.terminal.press("Enter")
        self.wait(self.profile.ready)
        self.terminal.type("zqz")
        self.wait("zqz")
        self.terminal.press("BSpace", "BSpace", "BSpace")
        if last_reply:
            for pattern, key in self.profile.resume_keys:
                self.wait(pattern)
                self.terminal.press(key)
            self.wait(last_reply)
        return time.monotonic() - began

    def turn(self, tag: str) -> bool:
        """Returns whether the end of the reply was shown."""
        self.terminal.type(f"go #tag={tag}")
        self.wait(f"={tag}\\b")
        time.sleep(0.15)  # an Enter that comes sooner is taken for part of a paste
        self.terminal.press("Enter")
        began = changed = time.monotonic()
        previous = ""
        while (now := time.monotonic()) < began + PATIENCE_S:
            screen = self.terminal.screen()
            if (still := re.sub(self.profile.spinner, "", screen)) != previous:
                previous, changed = still, now
            is_shown = bool(re.search(f"END-{tag}\\b", screen))
            if not re.search(self.profile.busy, screen) and (is_shown or now - changed > REST_S):
                return is_shown
            time.sleep(0.04)
        raise TimeoutError(f"turn {tag} did not end:\n{previous}")

    def pids(self) -> list[int]:
        """Every process that has the scratch HOME, so daemons count and tmux and the model do not."""
        mark, found = f"HOME={self.home}".encode(), []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if mark in Path(f"/proc/{name}/environ").read_bytes().split(b"\0"):
                    found.append(int(name))
        return found

    def usage(self) -> Usage:
        total = Usage()
        for pid in self.pids():
            with contextlib.suppress(OSError, IndexError):
                pss = re.findall(r"^Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)[0]
                # Its own time and its reaped children's.
                ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
                total.pss_mb += int(pss) / 1024
                total.cpu_s += ticks / os.sysconf("SC_CLK_TCK")
        return total

    def disk_mb(self) -> float:
        files = (path for top in (self.home, self.project) for path in top.rglob("*") if path.is_file())
        return sum(path.lstat().st_size for path in files) / MB

    def stop(self) -> None:
        if self.profile.stop:
            command = [self.binary, *self.profile.stop]
            subprocess.run(command, env=self.env, capture_output=True, timeout=PATIENCE_S, check=False)
        for number in (signal.SIGTERM, signal.SIGKILL):
            for pid in self.pids():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
            deadline = time.monotonic() + 3
            while self.pids() and time.monotonic() < deadline:
                time.sleep(0.1)
        self.terminal.hang_up()

    def close(self) -> None:
        self.stop()
        self.terminal.close()
        self.model.terminate()
        self.model.wait()
