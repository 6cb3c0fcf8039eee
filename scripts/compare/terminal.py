"""A tmux server with one terminal to watch.

Commands go through one lasting client. Starting a client for each would take as long as the quickest agents do.
"""

import contextlib
import shlex
import subprocess
from pathlib import Path

SESSION = "agent"


class Terminal:
    def __init__(self, socket: Path) -> None:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket), "-C", "new-session", "-s", "control", "cat"]
        pipe = subprocess.PIPE
        self.client = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, errors="replace")
        self.answer()
        self.ask("set", "-g", "status", "off")

    def answer(self) -> str:
        assert self.client.stdout
        lines = iter(self.client.stdout.readline, "")
        stamp = next(line for line in lines if line.startswith("%begin")).removeprefix("%begin")
        answer = ""
        while (line := next(lines)) not in (f"%end{stamp}", f"%error{stamp}"):
            answer += line
        return answer

    def ask(self, *words: str) -> str:
        print(shlex.join(words), file=self.client.stdin, flush=True)
        return self.answer()

    def open(self, directory: Path, script: str) -> None:
        self.ask("new-session", "-d", "-s", SESSION, "-x", "120", "-y", "40", "-c", str(directory), "sh", "-c", script)

    def screen(self) -> str:
        return self.ask("capture-pane", "-p", "-t", SESSION)

    def press(self, *keys: str) -> None:
        self.ask("send-keys", "-t", SESSION, *keys)

    def type(self, text: str) -> None:
        self.press("-l", text)

    def hang_up(self) -> None:
        self.ask("kill-session", "-t", SESSION)

    def close(self) -> None:
        with contextlib.suppress(StopIteration):
            self.ask("kill-server")
        self.client.communicate()
