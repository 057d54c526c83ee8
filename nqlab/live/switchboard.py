# SPDX-License-Identifier: GPL-2.0-or-later
"""The keeper's part: many sessions, each a connection, over the agent's one port."""

import asyncio
import itertools
import os
from contextlib import suppress
from typing import Self

from nqlab.live.frames import HEADER, MAX_DATA, Kind, frame

# An agent waits for each frame to be acknowledged. One that does not is cut off here.
MAX_UNREAD = 8 * MAX_DATA


async def _read_frame(reader: asyncio.StreamReader) -> tuple[int, int, bytes]:
    session, kind, length = HEADER.unpack(await reader.readexactly(HEADER.size))
    if length > MAX_DATA:
        raise EOFError
    return session, kind, await reader.readexactly(length)


class Switchboard:
    def __init__(self, from_guest: asyncio.StreamReader, to_guest: asyncio.WriteTransport) -> None:
        self.to_guest = to_guest
        self.numbers = itertools.count(1)
        self.clients: dict[int, asyncio.StreamWriter] = {}
        self.routing = asyncio.create_task(self._route(from_guest))

    @classmethod
    async def open(cls, fifos: str) -> Self:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        # QEMU has both open by now. If it has died, these do not wait for it.
        source = os.open(f"{fifos}.out", os.O_RDONLY | os.O_NONBLOCK)
        sink = os.open(f"{fifos}.in", os.O_WRONLY | os.O_NONBLOCK)
        await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(source, "rb", 0)
        )
        transport, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(sink, "wb", 0))
        return cls(reader, transport)

    async def _route(self, from_guest: asyncio.StreamReader) -> None:
        with suppress(EOFError):
            while True:
                session, kind, data = await _read_frame(from_guest)
                if client := self.clients.get(session):
                    client.write(frame(kind, data))
                    if client.transport.get_write_buffer_size() > MAX_UNREAD:
                        client.transport.abort()
        for client in self.clients.values():
            client.close()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = next(self.numbers)
        self.clients[session] = writer
        with suppress(EOFError, ConnectionError):
            while not self.routing.done():
                _, kind, data = await _read_frame(reader)
                self.to_guest.write(frame(kind, data, session))
        del self.clients[session]
        self.to_guest.write(frame(Kind.HANG_UP, session=session))
        writer.close()
