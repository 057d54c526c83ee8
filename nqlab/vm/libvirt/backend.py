# SPDX-License-Identifier: GPL-2.0-or-later
"""Run one job's VM as a libvirt domain."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from nqlab.base.errors import GuestError
from nqlab.vm.libvirt.client import check_ending, qmp, supervised_domain
from nqlab.vm.libvirt.domain import domain_xml
from nqlab.vm.machine import Clock, Machine
from nqlab.vm.monitor import Monitor
from nqlab.vm.process import POLL_S, Watcher, nmi_time, watch


class DomainMonitor(Monitor):
    """A Monitor that reaches QEMU through the supervisor's QMP socket."""

    def __init__(self, folder: Path, interrupt_at: int | None) -> None:
        super().__init__(interrupt_at)
        self.folder = folder

    async def session(self) -> None:
        with suppress(EOFError, GuestError):
            await self.follow(self._execute)

    async def _execute(self, command: str, arguments: dict[str, object]) -> Any:
        return qmp(self.folder, command, arguments)


def run_domain(machine: Machine, time_limit: int, watcher: Watcher) -> None:
    """Run the VM under libvirt until the guest powers off or panics."""
    xml = domain_xml(machine, f"nqlab-run-{secrets.token_hex(4)}")
    with supervised_domain(machine.folder, xml, machine.launch.connect) as wait:
        if machine.clock is Clock.VIRTUAL:
            monitor = DomainMonitor(machine.folder, nmi_time(time_limit))
            watch(monitor, lambda: wait(POLL_S), watcher)
        wait(None)
    check_ending(machine.folder)
