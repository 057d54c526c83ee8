# SPDX-License-Identifier: GPL-2.0-or-later
"""The keeper's parent, which adopts the QEMU that libvirt detaches.

It learns how QEMU ended, and kills it if the keeper dies. If it dies itself, the keeper
stops the domain. So no one process's death leaves a VM behind.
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


def _reap_until(keeper: int) -> None:
    # libvirt waits for QEMU's process to vanish, so the keeper finds the code written.
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) and ended.si_pid != keeper:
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
    """Returns in the keeper alone, with a descriptor that is readable once the reaper is dead.

    Do not `adopt` under the user's libvirt, whose daemon the keeper may start for them.
    """
    prctl(PR_SET_CHILD_SUBREAPER, adopt)
    reaper = os.pidfd_open(os.getpid())
    if not (keeper := os.fork()):
        os.setsid()  # a signal to a process group must not reach both
        return reaper
    os.close(0)
    _reap_until(keeper)
    _kill_children()
    os._exit(0)
