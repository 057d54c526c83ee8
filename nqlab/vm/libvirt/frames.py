# SPDX-License-Identifier: GPL-2.0-or-later
"""The frames that the host and the guest's agent exchange. images/agent.c has the protocol."""

import struct
from enum import IntEnum

# A frame's header: the session number, the Kind, and the length of the data that follows.
HEADER = struct.Struct("<III")
MAX_DATA = 32768

# Payloads: a terminal's rows and columns, and an exit status.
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
