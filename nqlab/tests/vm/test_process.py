# SPDX-License-Identifier: GPL-2.0-or-later
"""Waiting for QEMU's process."""

import errno
import subprocess

import pytest

from nqlab.vm.process import has_ended


def refuse(_pid):
    raise OSError(errno.ENOSYS, "pidfd_open")


@pytest.mark.parametrize("has_pidfd", [True, False])
def test_a_process_has_ended_only_once_it_has_exited(has_pidfd, monkeypatch):
    if not has_pidfd:
        monkeypatch.setattr("os.pidfd_open", refuse)
    with subprocess.Popen(["sh", "-c", "read -r _; exit 3"], stdin=subprocess.PIPE) as process:
        assert not has_ended(process)
        process.stdin.close()
        monkeypatch.setattr("nqlab.vm.process.POLL_S", 60)
        assert has_ended(process)
        assert process.returncode == 3
