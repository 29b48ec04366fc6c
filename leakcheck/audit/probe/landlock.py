"""On Linux, have the kernel refuse the writes that no patch has redirected: other programs', or native code's."""

import ctypes
import os
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION, PATH_BENEATH, NO_NEW_PRIVILEGES = 1, 1, 38
# From linux/landlock.h: writing a file; removing, making and moving any kind of entry; truncating.
WRITING, ENTRIES, TRUNCATING = 1 << 1, (1 << 14) - (1 << 4), 1 << 14
ALWAYS_WRITABLE = ("/dev", "/proc", "~/.cache")


def _call(*arguments: int | bytes | None) -> int:
    return int(ctypes.CDLL(None).syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def version() -> int:
    return _call(CREATE_RULESET, None, 0, ASK_VERSION) if sys.platform == "linux" else 0


def allow_writes_only_in(folder: str) -> None:
    if version() < 2:  # the first version forbids moving a file between any two folders
        return
    rights = WRITING | ENTRIES | (TRUNCATING if version() > 2 else 0)
    ruleset = _call(CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    for path in filter(os.path.isdir, (folder, *map(os.path.expanduser, ALWAYS_WRITABLE))):
        descriptor = os.open(path, os.O_PATH)
        _call(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    ctypes.CDLL(None).prctl(NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    _call(RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
