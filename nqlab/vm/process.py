# SPDX-License-Identifier: GPL-2.0-or-later
"""The emulator's process: started, watched, and gone when we are."""

import os
import shlex
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from nqlab.base.errors import GuestError, HostError
from nqlab.base.progress import say
from nqlab.base.units import SECOND
from nqlab.vm.console import EMULATOR_LOG, emulator_failure
from nqlab.vm.machine import Clock, Machine
from nqlab.vm.monitor import Monitor, SocketMonitor
from nqlab.vm.qemu import command_line

POLL_S = 0.2

# Host time for which the guest's clock may stand still, and that a panic may take.
STALL_S = 120
PANIC_S = 30

# Guest time for booting and for init's own report of a hang, before we step in.
GRACE = 150 * SECOND

Watcher = Callable[[int], None]
"""Is called now and then with the guest's time."""


def nmi_time(time_limit: int) -> int | None:
    return time_limit + GRACE if time_limit else None


def watch(monitor: Monitor, done: Callable[[], bool], watcher: Watcher) -> None:
    """Raise if the guest hangs before `done`, which waits for POLL_S, is true."""
    monitor.start()
    interrupted, still, seen = None, 0, 0
    while not done():
        watcher(monitor.now)
        now = time.monotonic()
        # Polls are counted, not seconds: we may have been suspended along with the VM.
        still, seen = still + 1 if monitor.now == seen else 0, monitor.now
        if still * POLL_S > STALL_S:
            # A guest that loops or waits still moves its clock.
            raise HostError(f"the guest hung: its clock has stood still for {STALL_S} s")
        if monitor.interrupted:
            interrupted = interrupted or now
            if now - interrupted > PANIC_S:
                raise GuestError("the guest hung, and does not answer an NMI")
    monitor.wanted = False


def has_ended(process: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(POLL_S)
    return process.returncode is not None


def _wait_with_debugger(
    machine: Machine, process: subprocess.Popen[bytes], watcher: Watcher
) -> None:
    """A guest that stands still has not hung."""
    symbols = shlex.quote(str(machine.kernel))
    say(f"Waiting for: gdb {symbols} -ex 'target remote 127.0.0.1:{machine.launch.gdb}'")
    while not has_ended(process):
        watcher(0)


def run_emulator(machine: Machine, time_limit: int, watcher: Watcher) -> None:
    """Run until the guest powers off or panics."""
    ours, theirs = socket.socketpair()
    qmp = ["-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control"]
    log = machine.folder / EMULATOR_LOG
    with ours, theirs, log.open("wb") as output:
        process = subprocess.Popen(
            # Not even SIGKILL to us leaves the VM behind.
            ["setpriv", "--pdeathsig", "KILL", *command_line(machine), *qmp],
            stdin=None if machine.terminal else subprocess.DEVNULL,
            stdout=None if machine.terminal else output,
            stderr=output,
            env=os.environ | {"TMPDIR": str(machine.folder)},  # for images that QEMU makes
            pass_fds=[theirs.fileno()],
            start_new_session=not machine.terminal,
        )
        try:
            theirs.close()
            if machine.launch.gdb:
                _wait_with_debugger(machine, process, watcher)
            elif machine.clock is Clock.VIRTUAL:
                monitor = SocketMonitor(ours.dup(), nmi_time(time_limit))
                watch(monitor, lambda: has_ended(process), watcher)
            process.wait()
        finally:
            process.terminate()  # lets it put the terminal back
            if not has_ended(process):
                process.kill()
                process.wait()

    if process.returncode:
        raise emulator_failure(process.returncode, log.read_text(errors="replace"))
