# SPDX-License-Identifier: GPL-2.0-or-later
"""The process that starts one domain, serves its sockets, and exits when the domain ends.

It runs in the VM's directory, and its argument is a libvirt URI or an empty string. Its standard
input is a pipe from the nqlab that started it. If the pipe closes without DETACH or STOP, nqlab
has died, and the supervisor destroys the domain and removes the directory.
"""

import asyncio
import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import libvirt
import libvirt_qemu

from nqlab.vm.libvirt import driver
from nqlab.vm.libvirt.files import (
    AGENT,
    DETACH,
    DOMAIN,
    ENDING,
    EXIT_CODE,
    MONITOR,
    SESSIONS,
    STARTED,
    Ending,
)
from nqlab.vm.libvirt.reaper import fork_supervisor
from nqlab.vm.libvirt.session_mux import SessionMux

STOPPED = "it was stopped"
GARBLED = "the guest's agent broke the protocol"
DIED = "QEMU was killed, or crashed"


class Supervisor:
    def __init__(self, uri: str | None, reaper: int) -> None:
        """`uri` is None for libvirt's embedded driver. `reaper` is a pidfd of our parent."""
        self.uri, self.reaper = uri, reaper
        self.loop = asyncio.get_running_loop()
        self.over = asyncio.Event()
        self.ending = Ending()
        self.orphaned = False

    def _end(self, failure: str | None = None) -> None:
        """Make `keep` stop the domain. Any thread may call this; only the first cause is kept."""

        def end() -> None:
            if not self.over.is_set():
                self.ending.failure = failure
                self.over.set()

        self.loop.call_soon_threadsafe(end)

    def _on_stdin(self) -> None:
        """Leave the VM running if nqlab sent DETACH. End it on STOP, or if the pipe has closed."""
        self.loop.remove_reader(0)
        if (word := os.read(0, len(DETACH))) != DETACH:
            self.orphaned = not word
            self._end(STOPPED)

    def _on_killed(self) -> None:
        """Handle a termination signal, or the reaper's death."""
        self.loop.remove_reader(self.reaper)
        self._end("the VM's supervisor was killed")

    def _on_shutdown(self, *event: object) -> None:
        """Record the reason in QMP's first SHUTDOWN event.

        libvirt's lifecycle event has no reason, and libvirt's SIGTERM may cause a second SHUTDOWN.
        """
        self.ending.shutdown = self.ending.shutdown or json.loads(str(event[5]))["reason"]

    def _on_lifecycle(self, _: object, __: object, event: int, detail: int, ___: object) -> None:
        if event == libvirt.VIR_DOMAIN_EVENT_STOPPED:
            self._end(
                {
                    libvirt.VIR_DOMAIN_EVENT_STOPPED_SHUTDOWN: None,
                    libvirt.VIR_DOMAIN_EVENT_STOPPED_DESTROYED: "the domain was destroyed",
                }.get(detail, DIED)
            )

    def _create(self) -> None:
        """Connect to libvirt, create the domain paused, and register for its events."""
        connection = self.connection = driver.connect(self.uri)
        flags = libvirt.VIR_DOMAIN_START_PAUSED
        if self.uri:  # a daemon starts QEMU, so the reaper cannot kill it
            flags |= libvirt.VIR_DOMAIN_START_AUTODESTROY
            connection.registerCloseCallback(lambda *_: self._end("libvirt went away"), None)
        self.domain = connection.createXML(Path(DOMAIN).read_text("utf-8"), flags)
        lifecycle = libvirt.VIR_DOMAIN_EVENT_ID_LIFECYCLE
        connection.domainEventRegisterAny(self.domain, lifecycle, self._on_lifecycle, None)
        libvirt_qemu.qemuMonitorEventRegister(
            connection, self.domain, "SHUTDOWN", self._on_shutdown, None
        )

    def _qmp(self, request: str) -> str:
        try:
            return str(libvirt_qemu.qemuMonitorCommand(self.domain, request, 0))
        except libvirt.libvirtError as error:
            return json.dumps({"error": {"desc": str(error)}})

    async def _monitor(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.CancelledError):
            async for line in reader:
                if json.loads(line)["execute"] == "quit":
                    self._end(STOPPED)
                    return
                reply = await asyncio.to_thread(self._qmp, line.decode())
                writer.write(reply.encode() + b"\n")
        writer.close()

    async def _serve(self) -> None:
        """Listen on the VM's sockets, resume the domain, and wait until it has to end."""
        await asyncio.start_unix_server(self._monitor, MONITOR)
        if Path(f"{AGENT}.in").exists():  # a long-lived VM, whose agent runs commands in it
            self.session_mux = await SessionMux.open(AGENT, lambda: self._end(GARBLED))
            await asyncio.start_unix_server(self.session_mux.serve, SESSIONS)
        await asyncio.to_thread(self.domain.resume)
        with suppress(BrokenPipeError):
            os.write(1, STARTED)
        await self.over.wait()

    async def keep(self) -> None:
        """Run the domain until it ends, then remove its disk images and write ENDING.

        If nqlab has died, remove the VM's whole directory instead.
        """
        self.loop.add_reader(0, self._on_stdin)
        self.loop.add_reader(self.reaper, self._on_killed)
        for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
            self.loop.add_signal_handler(number, self._on_killed)
        try:
            await asyncio.to_thread(self._create)
            await self._serve()
        except (libvirt.libvirtError, OSError) as error:
            self.ending.failure = f"libvirt cannot start the VM: {error}"
        finally:
            with suppress(AttributeError, libvirt.libvirtError):  # never started, or already gone
                self.domain.destroy()

        if self.orphaned:
            shutil.rmtree(Path.cwd(), ignore_errors=True)
            return
        if self.ending.failure == DIED and not self.uri:  # the reaper saw QEMU exit
            with suppress(OSError, ValueError):
                self.ending.exit_code = int(Path(EXIT_CODE).read_text())
        for disk in Path().glob("nvme*n*"):  # images are large, and the directory may be kept
            disk.unlink()
        self.ending.output = driver.emulator_output()
        Path(ENDING).write_text(json.dumps(asdict(self.ending)))


async def main(reaper: int) -> None:
    await Supervisor(sys.argv[1] or None, reaper).keep()
    os._exit(0)  # libvirt's threads never end


if __name__ == "__main__":
    asyncio.run(main(fork_supervisor(adopt=not sys.argv[1])))
