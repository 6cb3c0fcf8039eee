"""A tmux server with one terminal to watch.

Commands go through one lasting client. Starting a client for each would take as long as the quickest agents do.
"""

import contextlib
import os
import select
import shlex
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path

SESSION = "agent"
CONTROL = "control"
PATIENCE_S = 60


class Terminal:
    def __init__(self, socket: Path) -> None:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket), "-C", "new-session", "-s", CONTROL, "cat", "-"]
        self.client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread = b""
        self.has_new_output = False
        self.device = ""
        self.answer()
        self.ask("set", "-g", "status", "off")
        # An agent that exits leaves its last words on the screen.
        self.ask("set", "-g", "remain-on-exit", "on")
        self.own_pids = {self.client.pid, *map(int, self.ask("display", "-p", "#{pid} #{pane_pid}").split())}

    def read_line(self, patience_s: float) -> str:
        assert self.client.stdout
        while b"\n" not in self.unread:
            if not select.select([self.client.stdout], [], [], max(0, patience_s))[0]:
                raise TimeoutError("tmux does not answer")
            if not (data := self.client.stdout.read(1 << 16)):
                raise EOFError("tmux has ended")
            self.unread += data
        line, _, self.unread = self.unread.partition(b"\n")
        self.has_new_output |= line.startswith(b"%output ")
        return line.decode(errors="replace") + "\n"

    def answer(self) -> str:
        lines = iter(lambda: self.read_line(PATIENCE_S), "")
        stamp = next(line for line in lines if line.startswith("%begin")).removeprefix("%begin")
        answer = ""
        while (line := next(lines)) not in (f"%end{stamp}", f"%error{stamp}"):
            answer += line
        return answer

    def ask(self, *words: str) -> str:
        assert self.client.stdin
        self.client.stdin.write(f"{shlex.join(words)}\n".encode())
        return self.answer()

    def open(self, directory: Path, command: list[str]) -> None:
        place = ("-x", "120", "-y", "40", "-c", str(directory))
        self.device = self.ask("new-session", "-dP", "-F", "#{pane_tty}", "-s", SESSION, *place, *command).strip()

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Meanwhile tmux tells of output at once. That would be too much to read while a reply streams."""
        self.ask("switch-client", "-t", SESSION)
        try:
            yield
        finally:
            self.ask("switch-client", "-t", CONTROL)

    def wait_for_output(self, patience_s: float) -> None:
        """Returns early if the terminal is watched, and has been written to since the screen was last read."""
        deadline = time.monotonic() + patience_s
        with contextlib.suppress(TimeoutError):
            while not self.has_new_output:
                self.read_line(deadline - time.monotonic())

    def screen(self) -> str:
        self.has_new_output = False
        return self.ask("capture-pane", "-p", "-t", SESSION)

    def echoes_by_itself(self) -> bool:
        descriptor = os.open(self.device, os.O_RDONLY | os.O_NOCTTY)
        try:
            return bool(termios.tcgetattr(descriptor)[3] & termios.ECHO)
        finally:
            os.close(descriptor)

    def press(self, *keys: str) -> None:
        self.ask("send-keys", "-t", SESSION, *keys)

    def type(self, text: str) -> None:
        self.press("-l", text)

    def close(self) -> None:
        # tmux may have ended already.
        with contextlib.suppress(EOFError, BrokenPipeError):
            self.ask("kill-server")
        self.client.communicate()
