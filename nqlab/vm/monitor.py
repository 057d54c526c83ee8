# SPDX-License-Identifier: GPL-2.0-or-later
"""Poll the guest's clock over QMP. The polling has no effect on the guest."""

import logging
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nqlab.base.late import LateModule

if TYPE_CHECKING:
    import asyncio

    from qemu import qmp
else:
    asyncio, qmp = LateModule("asyncio"), LateModule("qemu.qmp")

INTERVAL_S = 0.2

CLOCK: dict[str, object] = {"path": "/vtime", "property": "counters"}

# Silence qemu.qmp, which would log the normal disconnection at power-off.
logging.getLogger("qemu.qmp").addHandler(logging.NullHandler())
logging.getLogger("qemu.qmp").propagate = False


class Monitor(threading.Thread, ABC):
    """A thread that keeps `now` at the guest's time until QEMU exits or `wanted` is cleared.

    The event loop has its own thread so that a signal handler's exception never unwinds it.
    """

    def __init__(self, interrupt_at: int | None) -> None:
        """Send an NMI once guest time passes `interrupt_at`, so the kernel prints a backtrace."""
        super().__init__(daemon=True)
        self.interrupt_at = interrupt_at
        self.interrupted = False
        self.wanted = True
        self.now = 0

    def run(self) -> None:
        asyncio.run(self.session())

    @abstractmethod
    async def session(self) -> None:
        """Connect to QEMU, and run `follow` until QEMU exits."""

    async def follow(self, execute: Callable[[str, dict[str, object]], Awaitable[Any]]) -> None:
        """Poll the clock, and send the NMI if its time has come. `execute` runs a QMP command."""
        while self.wanted:
            self.now = (await execute("qom-get", CLOCK))["ns"]
            if self.interrupt_at and self.now > self.interrupt_at and not self.interrupted:
                self.interrupted = True
                await execute("inject-nmi", {})
            await asyncio.sleep(INTERVAL_S)


class SocketMonitor(Monitor):
    """A Monitor with a direct connection to QEMU's QMP socket."""

    def __init__(self, connection: socket.socket, interrupt_at: int | None) -> None:
        super().__init__(interrupt_at)
        self.connection = connection

    async def session(self) -> None:
        client = qmp.QMPClient()
        with suppress(qmp.QMPError, EOFError, OSError):
            try:
                await client.connect(self.connection)
                await self.follow(client.execute)
            finally:
                await client.disconnect()
