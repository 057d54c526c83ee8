# SPDX-License-Identifier: GPL-2.0-or-later
"""Connect nqlab's standard streams to a command or a shell in a running guest."""

import os
import shlex
import shutil
import signal
import sys
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nqlab.base.progress import say
from nqlab.live.vm import Vm
from nqlab.vm.libvirt.frames import MAX_DATA

STDIN = 0

# Ctrl-], as in virsh console. It works even if the guest has hung.
ESCAPE = b"\x1d"


class EscapePressed(Exception):
    pass


def _read() -> bytes:
    return os.read(STDIN, MAX_DATA)


def _read_keys() -> bytes:
    if ESCAPE in (keys := _read()):
        raise EscapePressed
    return keys


def run_command(vm: Vm, command: Sequence[str], with_input: bool = False) -> int:
    """Run `command` in the guest with its output streamed, and return its exit status."""
    with vm.session(f"exec {shlex.join(command)}") as session:
        if with_input:
            return session.relay(sys.stdout.buffer, sys.stderr.buffer, _read, STDIN)
        return session.relay(sys.stdout.buffer, sys.stderr.buffer)


@contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(STDIN)
    try:
        tty.setraw(STDIN, termios.TCSADRAIN)
        yield
    finally:
        termios.tcsetattr(STDIN, termios.TCSADRAIN, before)


def console(vm: Vm) -> int:
    """Open an interactive shell in the guest, and return its exit status.

    If standard input is not a terminal, run it as a script instead.
    """
    if not os.isatty(STDIN):
        return run_command(vm, ["bash"], with_input=True)
    say(f"A shell in {vm.name}. Type exit or Ctrl-] to leave; the VM goes on.")
    try:
        with vm.session("TERM=xterm exec bash", shutil.get_terminal_size()) as session:
            signal.signal(signal.SIGWINCH, lambda *_: session.resize(shutil.get_terminal_size()))
            with _raw_terminal():
                return session.relay(sys.stdout.buffer, sys.stderr.buffer, _read_keys, STDIN)
    except EscapePressed:
        say("")
        return 0
