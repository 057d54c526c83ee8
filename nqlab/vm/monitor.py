# SPDX-License-Identifier: GPL-2.0-or-later
"""Follows the guest's clock over QMP, which the guest cannot notice."""

import asyncio
import logging
import socket
import threading
from contextlib import suppress

from qemu.qmp import QMPClient, QMPError

INTERVAL_S = 0.2

# A monitor that closes at power-off is no news.
logging.getLogger("qemu.qmp").addHandler(logging.NullHandler())
logging.getLogger("qemu.qmp").propagate = False


class Monitor(threading.Thread):
    """Ends with the emulator. It is a thread so that signals never unwind its event loop."""

    def __init__(self, connection: socket.socket, interrupt_at: int | None) -> None:
        """Past the guest time `interrupt_at`, an NMI makes the kernel show where it is."""
        super().__init__(daemon=True)
        self.connection = connection
        self.interrupt_at = interrupt_at
        self.now = 0

    def run(self) -> None:
        asyncio.run(self._session())

    async def _session(self) -> None:
        qmp = QMPClient()
        with suppress(QMPError, EOFError, OSError):
            try:
                await qmp.connect(self.connection)
                while True:
                    await self._look(qmp)
                    await asyncio.sleep(INTERVAL_S)
            finally:
                await qmp.disconnect()

    async def _look(self, qmp: QMPClient) -> None:
        counters = await qmp.execute("qom-get", {"path": "/vtime", "property": "counters"})
        assert isinstance(counters, dict)
        self.now = counters["ns"]
        if self.interrupt_at is not None and self.now > self.interrupt_at:
            self.interrupt_at = None
            await qmp.execute("inject-nmi")
