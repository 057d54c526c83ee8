# SPDX-License-Identifier: GPL-2.0-or-later
"""Run one command in a running guest, through the guest's agent."""

import io
import os
import select
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from nqlab.base.errors import GuestError, InputError
from nqlab.vm.libvirt.frames import HEADER, MAX_DATA, STATUS, WINDOW, Kind, frame

Source = Callable[[], bytes]
"""A function that returns the next input, of at most MAX_DATA bytes, or b"" at the end."""


class Session:
    """One command in the guest. Closing the connection ends the command.

    `relay` raises EOFError if the VM ends first.
    """

    def __init__(
        self, connection: socket.socket, script: str, window: os.terminal_size | None = None
    ) -> None:
        """Start `script`. With `window`, give it a terminal of that size."""
        self.connection = connection
        request = (_window(window) if window else b"") + os.fsencode(script)
        if len(request) > MAX_DATA:
            raise InputError(f"the command is longer than the limit of {MAX_DATA} bytes")
        self._send(Kind.TERMINAL if window else Kind.RUN, request)

    def _send(self, kind: Kind, data: bytes = b"") -> None:
        with suppress(ConnectionError):  # the next read will raise EOFError
            self.connection.sendall(frame(kind, data))

    def _receive(self, length: int) -> bytes:
        data = b""
        while len(data) < length:
            try:
                part = self.connection.recv(length - len(data))
            except ConnectionError:
                part = b""
            if not part:
                raise EOFError
            data += part
        return data

    def resize(self, window: os.terminal_size) -> None:
        self._send(Kind.RESIZE, _window(window))

    def relay(
        self, stdout: BinaryIO, stderr: BinaryIO, source: Source = bytes, ready: int | None = None
    ) -> int:
        """Forward the command's input and output until it exits, and return its exit status.

        Input comes from `source`. If the descriptor `ready` is given, call `source` only when
        that is readable.
        """
        may_send = True
        while True:
            if may_send and (
                ready is None or ready in select.select([self.connection, ready], [], [])[0]
            ):
                self._send(Kind.INPUT, source())
                may_send = False
            _, kind, length = HEADER.unpack(self._receive(HEADER.size))
            data = self._receive(length)
            if kind == Kind.ACK:
                may_send = True
            elif kind in (Kind.STDOUT, Kind.STDERR):
                self._send(Kind.ACK)
                sink = stdout if kind == Kind.STDOUT else stderr
                sink.write(data)
                sink.flush()
            elif kind == Kind.EXIT and length == STATUS.size:
                return int(STATUS.unpack(data)[0])
            else:
                raise GuestError("the guest's agent sent an invalid frame")


def _window(size: os.terminal_size) -> bytes:
    return WINDOW.pack(size.lines, size.columns)


def chunk_source(data: bytes) -> Source:
    """Return a Source that reads from `data`."""
    stream = io.BytesIO(data)
    return lambda: stream.read(MAX_DATA)
