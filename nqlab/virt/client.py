# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab's side of a keeper: start it, talk to it, and read how its domain ended."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nqlab.errors import GuestError, InputError
from nqlab.virt.files import DETACH, DOMAIN, ENDING, KEEPER_LOG, MONITOR, STARTED, STOP, Ending
from nqlab.vm.console import EMULATOR_LOG, POWER_CUT, emulator_failure, last_lines

# What a power cut asks QEMU for.
POWER_CUT_REASON = "host-qmp-quit"


def require_libvirt() -> None:
    if not importlib.util.find_spec("libvirt"):
        raise InputError(
            "this needs libvirt's Python binding. Install the Debian packages libvirt-dev and "
            "libvirt-daemon-driver-qemu, and then, in nqlab's checkout: pip install '.[libvirt]'"
        )


def dial(folder: Path, name: str) -> socket.socket:
    """Connect to one of the keeper's sockets, however long its path is."""
    handle, connection = os.open(folder, os.O_PATH), socket.socket(socket.AF_UNIX)
    try:
        connection.connect(f"/proc/self/fd/{handle}/{name}")
    except OSError:
        connection.close()
        raise
    finally:
        os.close(handle)
    return connection


def qmp(folder: Path, command: str, arguments: dict[str, object] | None = None) -> Any:
    """Through libvirt. A VM that has ended is an OSError."""
    with dial(folder, MONITOR) as connection, connection.makefile("rb") as replies:
        request = {"execute": command, "arguments": arguments or {}}
        connection.sendall(json.dumps(request).encode() + b"\n")
        if not (line := replies.readline()):
            raise ConnectionResetError("the VM has ended")
    reply = json.loads(line)
    if "error" in reply:
        raise GuestError(f"QEMU refuses {command}: {reply['error']['desc']}")
    return reply["return"]


def ask_to_stop(folder: Path) -> None:
    with suppress(OSError):
        qmp(folder, "quit")


def check_ending(folder: Path) -> None:
    """Once the keeper is gone: write QEMU's log, and raise unless it shut down."""
    try:
        ending = Ending(**json.loads((folder / ENDING).read_text()))
    except (FileNotFoundError, ValueError):
        log = last_lines((folder / KEEPER_LOG).read_text(errors="replace"))
        raise GuestError(f"the VM's keeper was killed, or failed\n{log}".rstrip()) from None
    if ending.shutdown == POWER_CUT_REASON and POWER_CUT not in ending.output:
        ending.output += POWER_CUT + "\n"
    (folder / EMULATOR_LOG).write_text(ending.output)
    if ending.exit_code:
        raise emulator_failure(ending.exit_code, ending.output)
    if ending.failure:
        raise GuestError(ending.failure)


@contextmanager
def keeper(
    folder: Path, xml: str, connect: str | None, locks: Sequence[int] = (), detach: bool = False
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a domain. It ends with the block, unless that succeeds and `detach` is set.

    The keeper holds `locks` for as long as it lives.
    """
    require_libvirt()
    (folder / DOMAIN).write_text(xml, "utf-8")
    with (folder / KEEPER_LOG).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nqlab.virt.keeper", connect or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            cwd=folder,
            pass_fds=locks,
            start_new_session=True,
        )
    assert process.stdin and process.stdout
    with process.stdin, process.stdout:
        try:
            if process.stdout.readline() != STARTED:
                process.wait()
                check_ending(folder)
            yield process
            if detach:
                process.stdin.write(DETACH)
                process.returncode = 0  # nobody will wait for it
        finally:
            if process.returncode is None:
                with suppress(BrokenPipeError):
                    process.stdin.write(STOP)
                process.wait()
