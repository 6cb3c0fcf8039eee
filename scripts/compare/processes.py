"""Finding an agent's processes, and reading their memory and CPU time."""

import contextlib
import ctypes
import os
import platform
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_CHILD_SUBREAPER = 36
SYS_KCMP = {"x86_64": 312, "aarch64": 272}
KCMP_VM = 1


@dataclass
class Memory:
    pss_mb: float = 0
    private_mb: float = 0  # the part that no file backs: heaps, stacks and written data


@dataclass
class Process:
    pid: int
    parent: int
    has_ended: bool
    reaped_children_s: float

    @staticmethod
    def read(pid: int) -> "Process":
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        ticks = int(fields[13]) + int(fields[14])
        has_ended = fields[0] == b"Z" and int(fields[17]) == 1
        return Process(pid, int(fields[1]), has_ended, ticks / os.sysconf("SC_CLK_TCK"))

    def children(self) -> list[int]:
        found: list[int] = []
        for thread in os.listdir(f"/proc/{self.pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{self.pid}/task/{thread}/children").read_bytes().split())
        return found

    def cpu_s(self) -> float:
        """Its own time is exact, and includes threads that have ended. Only its children's is in ticks of 10 ms."""
        clock = ctypes.c_int()
        if error := LIBC.clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        return time.clock_gettime(clock.value) + self.reaped_children_s

    def borrows_memory(self) -> bool:
        """Between vfork and exec, a child shows all of its parent's memory as its own."""
        return bool(LIBC.syscall(SYS_KCMP[platform.machine()], self.pid, self.parent, KCMP_VM, 0, 0) == 0)


class Family:
    """Every descendant of this program, except the `outsiders` that do the measuring.

    This program adopts orphans, so a daemon is found too, and the time of one that ends is not lost.
    """

    def __init__(self) -> None:
        if LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise OSError(ctypes.get_errno(), "cannot adopt orphans")
        if not Path("/proc/thread-self/children").exists():
            raise OSError("this kernel does not list a process's children: it needs CONFIG_PROC_CHILDREN")
        self.outsiders = {os.getpid()}
        self.orphans_s = 0.0

    def members(self) -> list[Process]:
        found: dict[int, Process] = {}
        waiting = [os.getpid()]
        while waiting:
            # A process may end at any moment.
            with contextlib.suppress(OSError):
                process = Process.read(waiting.pop())
                if process.has_ended and process.parent == os.getpid() and process.pid not in self.outsiders:
                    usage = os.wait4(process.pid, 0)[2]
                    self.orphans_s += usage.ru_utime + usage.ru_stime
                    continue
                waiting += process.children()
                found[process.pid] = process
        return [process for pid, process in found.items() if pid not in self.outsiders]

    def memory(self) -> Memory:
        total = Memory()
        for process in self.members():
            if process.borrows_memory():
                continue
            with contextlib.suppress(OSError):
                rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
                kilobytes = dict(re.findall(r"^(\w+):\s+(\d+) kB", rollup, re.MULTILINE))
                total.pss_mb += int(kilobytes.get("Pss", 0)) / 1024
                total.private_mb += int(kilobytes.get("Pss_Anon", 0)) / 1024
        return total

    def cpu_s(self) -> float:
        total = 0.0
        for process in self.members():
            with contextlib.suppress(OSError):
                total += process.cpu_s()
        return total + self.orphans_s

    def end(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            for process in self.members():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, number)
            deadline = time.monotonic() + 3
            while self.members() and time.monotonic() < deadline:
                time.sleep(0.05)


class Gauge:
    """Looks at a family's memory again and again, and keeps the highest values."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.peak = Memory()
        self.last_look_s = 0.0

    def look(self) -> Memory:
        began = time.monotonic()
        memory = self.family.memory()
        self.last_look_s = time.monotonic() - began
        self.peak.pss_mb = max(self.peak.pss_mb, memory.pss_mb)
        self.peak.private_mb = max(self.peak.private_mb, memory.private_mb)
        return memory

    def rest(self) -> None:
        """A look at a large agent is slow, so looks take no more than a fifth of the time."""
        time.sleep(max(0.01, 4 * self.last_look_s))
