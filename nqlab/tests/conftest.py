# SPDX-License-Identifier: GPL-2.0-or-later
"""A stand-in for the build and the VM, for testing what is done around a run."""

from types import SimpleNamespace

import pytest

from nqlab.build import Artifact, Build
from nqlab.guest.ports import PORTS
from nqlab.run.collect import Collected, guest_files
from nqlab.tests import made_up
from nqlab.vm.machine import CONSOLE


class Guests:
    def __init__(self, folder):
        self.build = Build(*(Artifact(folder, sha256, None) for sha256 in "qkif"))
        self.builds, self.booted = 0, []
        self.job = lambda machine: None
        """What a guest does. It may raise, write to its folder, and return a status."""

    def ensure_all(self, *_):
        self.builds += 1
        return self.build

    def prepare(self, scenario, build, job, folder, launch):
        for name in *PORTS, CONSOLE:
            (folder / name).touch()
        return SimpleNamespace(scenario=scenario, folder=folder, memory=scenario.machine.memory)

    def boot(self, machine, job, watcher):
        self.booted.append(machine.scenario)
        return self.job(machine)

    def collect(self, scenario, machine, output):
        result = made_up.result()
        result.measured_s = 0.001
        return Collected(result, None, guest_files(scenario, machine.folder))


@pytest.fixture
def guests(tmp_path, monkeypatch):
    guests = Guests(tmp_path)
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("nqlab.vm.launch.ensure_all", guests.ensure_all)
    monkeypatch.setattr("nqlab.run.runner.ensure", lambda _: guests.build.fio)
    monkeypatch.setattr("nqlab.guest.fio.check_options", lambda *_: None)
    for step in "prepare", "boot", "collect":
        monkeypatch.setattr(f"nqlab.run.runner.{step}", getattr(guests, step))
    return guests
