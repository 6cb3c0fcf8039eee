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
        self.profile, self.binary, self.socket = profile, binary, root / "tmux"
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
        self.tmux("start-server", ";", "set", "-g", "exit-empty", "off", ";", "set", "-g", "status", "off")

    def tmux(self, *args: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.socket), *args]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def wait(self, pattern: str) -> None:
        """Looks less often as time goes by, so that a quick agent is timed finely and a slow one is not hindered."""
        began = time.monotonic()
        while not re.search(pattern, screen := self.screen()):
            if (waited := time.monotonic() - began) > PATIENCE_S:
                raise TimeoutError(f"waited in vain for {pattern!r}:\n{screen}")
            time.sleep(min(waited / 50, 0.04))

    def launch(self, resume: bool = False) -> None:
        """Returns once the agent echoes what is typed."""
        env = [f"{key}={value}" for key, value in self.env.items()]
        command = ["env", "-i", *env, self.binary, *(self.profile.resume if resume else self.profile.start)]
        script = f"stty -echo; exec {shlex.join(command)}"
        self.tmux("new-session", "-d", "-x", "120", "-y", "40", "-c", str(self.project), "sh", "-c", script)
        self.wait(self.profile.ready)
        self.tmux("send-keys", "-l", "zqz")
        self.wait("zqz")

    def erase(self) -> None:
        self.tmux("send-keys", "BSpace", "BSpace", "BSpace")

    def turn(self, tag: str) -> bool:
        """Returns whether the end of the reply was shown."""
        self.tmux("send-keys", "-l", f"go #tag={tag}")
        self.wait(f"={tag}\\b")
        time.sleep(0.15)  # an Enter that comes sooner is taken for part of a paste
        self.tmux("send-keys", "Enter")
        began = changed = time.monotonic()
        previous = ""
        while (now := time.monotonic()) < began + PATIENCE_S:
            if (screen := self.screen()) != previous:
                previous, changed = screen, now
            is_shown = bool(re.search(f"END-{tag}\\b", screen))
            if not re.search(self.profile.busy, screen) and (is_shown or (now - changed > REST_S and self.is_idle())):
                return is_shown
            time.sleep(0.04)
        raise TimeoutError(f"turn {tag} did not end:\n{previous}")

    def is_idle(self) -> bool:
        before = self.usage().cpu_s
        time.sleep(0.3)
        return self.usage().cpu_s - before < 0.1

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
        self.tmux("kill-session")

    def close(self) -> None:
        self.stop()
        self.tmux("kill-server")
        self.model.terminate()
        self.model.wait()
