# SPDX-License-Identifier: GPL-2.0-or-later
"""The supervisor's client: start a supervisor, talk to it, and read how its domain ended."""

import errno
import importlib.util
import json
import os
import re
import select
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from nqlab.base.errors import GuestError, HostError, InputError
from nqlab.vm.console import EMULATOR_LOG, POWER_CUT, emulator_failure, last_lines
from nqlab.vm.libvirt import capabilities
from nqlab.vm.libvirt.files import (
    DETACH,
    DOMAIN,
    ENDING,
    MONITOR,
    STARTED,
    STOP,
    SUPERVISOR_LOG,
    Ending,
)

# The reason in QMP's SHUTDOWN event when the device cuts the power.
POWER_CUT_REASON = "host-qmp-quit"


def require_libvirt(connect: str | None) -> None:
    """Raise InputError if `connect` is not a local URI, or libvirt's Python binding is missing."""
    if connect and not re.fullmatch(r"qemu(\+unix)?:///(session|system)(\?.*)?", connect):
        raise InputError(
            f"--connect {connect}: must be a libvirt on this host, where the VM's files are: "
            "qemu:///session or qemu:///system, with ?socket=PATH if need be"
        )
    if not importlib.util.find_spec("libvirt"):
        raise InputError(
            "this needs libvirt's Python binding. Install the Debian packages libvirt-dev and "
            "libvirt-daemon-driver-qemu, and then, in nqlab's checkout: pip install '.[libvirt]'"
        )


def connect_socket(folder: Path, name: str) -> socket.socket:
    """Connect to one of the supervisor's sockets, even if its path is too long for AF_UNIX.

    Raise EOFError if the VM has ended.
    """
    with socket.socket(socket.AF_UNIX) as connection, ExitStack() as stack:
        try:
            handle = os.open(folder, os.O_PATH)
            stack.callback(os.close, handle)
            connection.connect(f"/proc/self/fd/{handle}/{name}")
        except (FileNotFoundError, ConnectionError):
            raise EOFError from None
        return connection.dup()


def qmp(folder: Path, command: str, arguments: dict[str, object] | None = None) -> Any:
    """Run a QMP command through the supervisor and libvirt, and return its result.

    Raise EOFError if the VM has ended, and GuestError if the command fails.
    """
    line, request = b"", {"execute": command, "arguments": arguments or {}}
    with connect_socket(folder, MONITOR) as connection, suppress(ConnectionError):
        connection.sendall(json.dumps(request).encode() + b"\n")
        with connection.makefile("rb") as replies:
            line = replies.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    reply = json.loads(line)
    if "error" in reply:
        raise GuestError(f"QEMU refuses {command}: {reply['error']['desc']}")
    return reply["return"]


def ask_to_stop(folder: Path) -> None:
    """Tell the supervisor to stop the VM, if it is still running. Do not wait for it."""
    with suppress(EOFError):
        qmp(folder, "quit")


def check_ending(folder: Path) -> None:
    """Write QEMU's log, and raise unless QEMU shut down normally.

    Call this after the supervisor has exited.
    """
    try:
        ending = Ending(**json.loads((folder / ENDING).read_text()))
    except (FileNotFoundError, ValueError):
        if not shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder)) from None
        log = last_lines((folder / SUPERVISOR_LOG).read_text(errors="replace"))
        raise HostError(f"the VM's supervisor was killed, or failed\n{log}".rstrip()) from None
    if ending.shutdown == POWER_CUT_REASON and POWER_CUT not in ending.output:
        ending.output += POWER_CUT + "\n"
    (folder / EMULATOR_LOG).write_text(ending.output)
    if ending.exit_code:
        raise emulator_failure(ending.exit_code, ending.output)
    if ending.shutdown == "host-signal" and not ending.failure:
        raise HostError("QEMU was ended by a signal")
    if ending.failure:
        raise HostError(ending.failure)


@contextmanager
def supervised_domain(
    folder: Path, xml: str, connect: str | None, locks: Sequence[int] = (), detach: bool = False
) -> Iterator[Callable[[float | None], bool]]:
    """Start a domain under a new supervisor, and stop it when the block ends.

    With `detach`, leave the domain running if the block succeeds. The supervisor holds `locks`
    until it exits.

    Yield a function that waits for the supervisor to exit, with a timeout in seconds or None,
    and returns whether it has exited.
    """
    require_libvirt(connect)
    (folder / DOMAIN).write_text(xml, "utf-8")
    capabilities.copy_to_vm(folder)
    with (folder / SUPERVISOR_LOG).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nqlab.vm.libvirt.supervisor", connect or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            cwd=folder,
            pass_fds=locks,
            start_new_session=True,
        )
    assert process.stdin and process.stdout

    def wait(timeout: float | None = None) -> bool:
        # The pipe closes once both the reaper and the supervisor have exited, in either order.
        if gone := bool(select.select([process.stdout], [], [], timeout)[0]):
            process.wait()
        return gone

    with process.stdin, process.stdout:
        try:
            if process.stdout.readline() != STARTED:
                wait()
                check_ending(folder)
            capabilities.copy_to_cache(folder)
            yield wait
            if detach:
                process.stdin.write(DETACH)
                process.returncode = 0  # tell Popen that nobody will wait for the process
        finally:
            if process.returncode is None:
                with suppress(BrokenPipeError):
                    process.stdin.write(STOP)
                wait()
