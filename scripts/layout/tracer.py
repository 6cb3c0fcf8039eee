"""Finds which functions of a program are run by a command and all its descendants. It needs Linux on x86-64.

A copy of the program has a breakpoint at the start of each function. Each is taken out when it is first hit.
"""

import ctypes
import os
import signal
from pathlib import Path

BREAKPOINT = 0xCC
TRACE_ME, PEEK_TEXT, PEEK_USER, POKE_TEXT, POKE_USER, CONTINUE, SET_OPTIONS = 0, 1, 3, 4, 6, 7, 0x4200
# Follows forks, vforks, threads and execs, and kills whatever is left if this script ends.
OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x100000
# Where `struct user` has the instruction pointer.
INSTRUCTION_POINTER = 16 * 8
ALSO_THREADS = 0x40000000

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_ulong, ctypes.c_ulong]
ptrace.restype = ctypes.c_ulong


class Trapped:
    """The copy of the program that has the breakpoints."""

    def __init__(self, program: Path, offsets: dict[int, int], path: Path) -> None:
        """`offsets` says where in the file the function at each address is."""
        image = bytearray(program.read_bytes())
        self.first_bytes = {address: image[offset] for address, offset in offsets.items()}
        for offset in offsets.values():
            image[offset] = BREAKPOINT
        path.write_bytes(image)
        path.chmod(0o700)
        self.path = path

    def step_back(self, thread: int) -> int:
        """Lets a thread that has hit a breakpoint go on as if it had not, and returns the function's address."""
        address: int = ptrace(PEEK_USER, thread, INSTRUCTION_POINTER, 0) - 1
        # A thread that has been killed meanwhile gives no address.
        if address in self.first_bytes:
            word = ptrace(PEEK_TEXT, thread, address, 0)
            ptrace(POKE_TEXT, thread, address, (word & ~0xFF) | self.first_bytes[address])
            ptrace(POKE_USER, thread, INSTRUCTION_POINTER, address)
        return address

    def functions_run_by(self, command: list[str]) -> set[int]:
        root = start_traced(command)
        addresses: set[int] = set()
        while True:
            thread, status = os.waitpid(-1, ALSO_THREADS)
            if not os.WIFSTOPPED(status):
                if thread != root:
                    continue
                if status != 0:
                    raise SystemExit(f"{' '.join(command)} failed.")
                return addresses & self.first_bytes.keys()
            number = os.WSTOPSIG(status)
            is_event = status >> 16 != 0
            if number == signal.SIGTRAP and not is_event:
                addresses.add(self.step_back(thread))
            # A new thread or process begins with a SIGSTOP, which is meant for the tracer alone.
            is_for_tracer = number in (signal.SIGTRAP, signal.SIGSTOP)
            ptrace(CONTINUE, thread, 0, 0 if is_for_tracer else number)


def start_traced(command: list[str]) -> int:
    pid = os.fork()
    if pid == 0:
        ptrace(TRACE_ME, 0, 0, 0)
        os.execv(command[0], command)
    os.waitpid(pid, 0)
    ptrace(SET_OPTIONS, pid, 0, OPTIONS)
    ptrace(CONTINUE, pid, 0, 0)
    return pid
