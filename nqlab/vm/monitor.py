# SPDX-License-Identifier: GPL-2.0-or-later
"""Follows the guest's clock over QMP, which the guest cannot notice."""

import asyncio
import logging
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from qemu.qmp import QMPClient, QMPError

INTERVAL_S = 0.2

CLOCK: dict[str, object] = {"path": "/vtime", "property": "counters"}

# A monitor that closes at power-off is no news.
logging.getLogger("qemu.qmp").addHandler(logging.NullHandler())
logging.getLogger("qemu.qmp").propagate = False


class Monitor(threading.Thread, ABC):
    """Ends with the emulator, or when no longer `wanted`.

    It is a thread so that signals never unwind its event loop.
    """

    def __init__(self, interrupt_at: int | None) -> None:
        """Past the guest time `interrupt_at`, an NMI makes the kernel show where it is."""
        super().__init__(daemon=True)
        self.interrupt_at = interrupt_at
        self.interrupted = False
        self.wanted = True
        self.now = 0

    def run(self) -> None:
        asyncio.run(self.session())

    @abstractmethod
    async def session(self) -> None:
        """Call `follow` until the emulator is gone."""

    async def follow(self, execute: Callable[[str, dict[str, object]], Awaitable[Any]]) -> None:
        while self.wanted:
            self.now = (await execute("qom-get", CLOCK))["ns"]
            if self.interrupt_at and self.now > self.interrupt_at and not self.interrupted:
                self.interrupted = True
                await execute("inject-nmi", {})
            await asyncio.sleep(INTERVAL_S)


class SocketMonitor(Monitor):
    def __init__(self, connection: socket.socket, interrupt_at: int | None) -> None:
        super().__init__(interrupt_at)
        self.connection = connection

    async def session(self) -> None:
        qmp = QMPClient()
        with suppress(QMPError, EOFError, OSError):
            try:
                await qmp.connect(self.connection)
                await self.follow(qmp.execute)
            finally:
                await qmp.disconnect()
