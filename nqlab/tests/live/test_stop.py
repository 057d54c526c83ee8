# SPDX-License-Identifier: GPL-2.0-or-later
"""Stopping a VM that another command is stopping too. No VM runs here."""

import time
from pathlib import Path

import pytest

from nqlab.base.errors import HostError, InputError
from nqlab.live.vm import RECORD, Record, Vm


@pytest.fixture
def vm(tmp_path, monkeypatch):
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path))
    vm = Vm()
    vm.folder.mkdir(parents=True)
    keys = {"scenario": "hol", "settings": [], "folder": tmp_path, "stack": "vanilla", "drives": 1}
    record = Record(**keys, modifies=True, connect=None, images=[Path("/images/mine")])
    (vm.folder / RECORD).write_text(record.model_dump_json())
    return vm


def test_a_vm_may_have_gone_since_the_user_asked_but_not_before(vm):
    asked_at = time.time()
    vm.stop()
    vm.stop(asked_at=asked_at)
    with pytest.raises(InputError, match="there is no VM"):
        vm.stop()


def test_a_vm_may_go_between_two_looks_at_it(vm, monkeypatch):
    def state(_):
        (vm.folder / RECORD).unlink(missing_ok=True)
        return "running"

    monkeypatch.setattr(Vm, "state", property(state))
    vm.stop()
    assert not vm.folder.exists()


def test_stop_reports_writes_that_an_image_had_no_room_for(vm):
    (logs := vm.folder / "libvirt/log/qemu").mkdir(parents=True)
    (logs / "a.log").write_text("qemu: aio failed: No space left on device\n")
    with pytest.raises(HostError, match="full under the image /images/mine"):
        vm.stop()
    assert not vm.folder.exists()
