# SPDX-License-Identifier: GPL-2.0-or-later
"""What the host and the guest's agent say to each other. images/agent.c explains it."""

import struct
from enum import IntEnum

# The session, the kind, and the length of what follows.
HEADER = struct.Struct("<III")
MAX_DATA = 32768

# Rows and columns, and an exit status.
WINDOW, STATUS = struct.Struct("<HH"), struct.Struct("<I")


class Kind(IntEnum):
    RUN = 0
    TERMINAL = 1
    INPUT = 2
    RESIZE = 3
    HANG_UP = 4
    ACK = 5
    STDOUT = 6
    STDERR = 7
    EXIT = 8


def frame(kind: int, data: bytes = b"", session: int = 0) -> bytes:
    return HEADER.pack(session, kind, len(data)) + data
