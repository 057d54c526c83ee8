# SPDX-License-Identifier: GPL-2.0-or-later
"""The supervisor's session multiplexer: many client connections over the agent's one port.

The agent is the guest program that runs commands in a long-lived VM.
"""

import asyncio
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from nqlab.vm.libvirt.frames import HEADER, MAX_DATA, Kind, frame

# The agent waits for the client to acknowledge each frame, so a backlog breaks the protocol.
MAX_UNREAD = 8 * MAX_DATA


async def _read_frame(reader: asyncio.StreamReader) -> tuple[int, int, bytes]:
    session, kind, length = HEADER.unpack(await reader.readexactly(HEADER.size))
    if length > MAX_DATA:
        raise ValueError("a frame is too long")
    return session, kind, await reader.readexactly(length)


class SessionMux:
    """Routes frames between the agent and the clients, by session number."""

    def __init__(
        self,
        from_guest: asyncio.StreamReader,
        to_guest: asyncio.WriteTransport,
        garbled: Callable[[], None],
    ) -> None:
        self.to_guest, self.garbled = to_guest, garbled
        self.numbers = itertools.count(1)
        self.clients: dict[int, asyncio.StreamWriter] = {}
        self.routing = asyncio.create_task(self._route(from_guest))

    @classmethod
    async def open(cls, fifos: str, garbled: Callable[[], None]) -> Self:
        """Open the FIFOs `fifos`.in and .out. Call `garbled` if the guest breaks the protocol."""
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        # QEMU has both FIFOs open by now. O_NONBLOCK avoids waiting forever if it has died.
        source = os.open(f"{fifos}.out", os.O_RDONLY | os.O_NONBLOCK)
        sink = os.open(f"{fifos}.in", os.O_WRONLY | os.O_NONBLOCK)
        await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(source, "rb", 0)
        )
        transport, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(sink, "wb", 0))
        return cls(reader, transport, garbled)

    async def _route(self, from_guest: asyncio.StreamReader) -> None:
        try:
            while True:
                session, kind, data = await _read_frame(from_guest)
                if client := self.clients.get(session):
                    client.write(frame(kind, data))
                    if client.transport.get_write_buffer_size() > MAX_UNREAD:
                        raise ValueError("the agent does not wait for acknowledgements")
        except ValueError:
            self.garbled()
        except EOFError:
            pass  # QEMU has exited, which libvirt will report

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Forward one client's frames to the guest as a new session, until it disconnects."""
        session = next(self.numbers)
        self.clients[session] = writer
        with suppress(EOFError, ValueError, ConnectionError):
            while True:
                _, kind, data = await _read_frame(reader)
                self.to_guest.write(frame(kind, data, session))
        del self.clients[session]
        self.to_guest.write(frame(Kind.HANG_UP, session=session))
        writer.close()
