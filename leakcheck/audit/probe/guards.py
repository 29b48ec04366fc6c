"""On Linux, have the kernel stop what no patch can redirect: other programs' and native code's changes to files."""

import contextlib
import ctypes
import glob
import os
import signal
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF, ASK_VERSION, PATH_BENEATH = 444, 445, 446, 1, 1
SET_SECCOMP, SET_SUBREAPER, NO_NEW_PRIVILEGES, FILTER = 22, 36, 38, 2
# From linux/landlock.h: writing a file; removing, making and moving any kind of entry; truncating.
WRITING, ENTRIES, TRUNCATING = 1 << 1, (1 << 14) - (1 << 4), 1 << 14
ALWAYS_WRITABLE = ("/dev", "/proc", "~/.cache")
# Landlock doesn't cover the calls that set a mode, an owner, a time or an attribute by path. The last is utimensat.
METADATA_CALLS = {
    "x86_64": (90, 92, 94, 132, 188, 189, 197, 198, 235, 260, 261, 268, 452, 280),
    "aarch64": (5, 6, 14, 15, 53, 54, 452, 88),
}
LOAD, JUMP_IF_EQUAL, RETURN, SECOND_ARGUMENT, ALLOW, PRETEND = 0x20, 0x15, 0x06, 24, 0x7FFF0000, 0x00050000


def _call(function: str, *arguments: int | bytes | None) -> int:
    if sys.platform != "linux":
        return 0
    return int(ctypes.CDLL(None)[function](*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def landlock_version() -> int:
    return _call("syscall", CREATE_RULESET, None, 0, ASK_VERSION)


def allow_changes_only_in(folder: str) -> None:
    if sys.platform != "linux":
        return
    _call("prctl", NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    steps = [(LOAD, 0, 0, 0)]
    for number in METADATA_CALLS.get(os.uname().machine, (0xFFFF,)):
        steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, PRETEND)]
    # Without a path, utimensat works on an open file.
    steps[-2:-1] = [(JUMP_IF_EQUAL, 0, 3, steps[-2][3]), (LOAD, 0, 0, SECOND_ARGUMENT), (JUMP_IF_EQUAL, 1, 0, 0)]
    steps.append((RETURN, 0, 0, ALLOW))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0)
    if landlock_version() < 2:  # the first version forbids moving a file between any two folders
        return
    rights = WRITING | ENTRIES | (TRUNCATING if landlock_version() > 2 else 0)
    ruleset = _call("syscall", CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    for path in filter(os.path.isdir, (folder, *map(os.path.expanduser, ALWAYS_WRITABLE))):
        descriptor = os.open(path, os.O_PATH)
        _call("syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    _call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def adopt_orphans() -> None:
    """A process that detaches itself becomes this one's child."""
    _call("prctl", SET_SUBREAPER, 1, 0, 0, 0)


def end_children() -> None:
    with contextlib.suppress(ChildProcessError):  # when none is left
        while sys.platform == "linux":
            os.waitpid(-1, os.WNOHANG)
            for pid in [pid for pid, parent in _parents().items() if parent == os.getpid()]:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _parents() -> dict[int, int]:
    found = {}
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError), open(path, "rb") as file:
            found[int(path.split("/")[2])] = int(file.read().rpartition(b")")[2].split()[1])
    return found


def thread_count() -> int:
    """Those of native libraries too."""
    return len(glob.glob("/proc/self/task/*"))
