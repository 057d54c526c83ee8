# SPDX-License-Identifier: GPL-2.0-or-later
"""The supervisor's parent process, which adopts QEMU after libvirt's embedded driver detaches it.

The reaper records QEMU's exit code, and kills QEMU if the supervisor dies. If the reaper dies, the
supervisor stops the domain. So the death of any one process leaves no VM behind.
"""

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

from nqlab.vm.libvirt.files import EXIT_CODE

PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36


def prctl(option: int, value: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, ctypes.c_ulong(value), 0, 0, 0):
        raise OSError(ctypes.get_errno(), f"prctl {option}")


def _reap_until(pid: int) -> None:
    """Reap adopted processes until the supervisor exits. EXIT_CODE keeps the last one's code."""
    # Write the code before reaping. libvirt waits for QEMU's process to vanish, so the file
    # exists by the time the supervisor reads it.
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) and ended.si_pid != pid:
        code = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
        with suppress(OSError):  # a full disk
            Path(EXIT_CODE).write_text(str(code))
        os.waitpid(ended.si_pid, 0)


def _kill_children() -> None:
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    while pids := [int(pid) for pid in children.read_text().split()]:
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def fork_supervisor(adopt: bool) -> int:
    """Fork the supervisor. The parent becomes the reaper, and never returns.

    Return, in the supervisor, a pidfd that becomes readable when the reaper dies. With `adopt`,
    orphaned descendants such as QEMU become the reaper's children. Set it only for libvirt's
    embedded driver. With a URI the supervisor may start the user's daemon, which the reaper would
    then adopt and kill.
    """
    prctl(PR_SET_CHILD_SUBREAPER, adopt)
    reaper = os.pidfd_open(os.getpid())
    if not (supervisor := os.fork()):
        os.setsid()  # a signal to a process group must not reach both processes
        return reaper
    os.close(0)
    _reap_until(supervisor)
    _kill_children()
    os._exit(0)
