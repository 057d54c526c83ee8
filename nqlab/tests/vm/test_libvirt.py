# SPDX-License-Identifier: GPL-2.0-or-later
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from nqlab.base.errors import InputError
from nqlab.build import Artifact, Build
from nqlab.cli import app
from nqlab.guest.job import Job
from nqlab.scenario import load_scenario
from nqlab.vm.boot import prepare
from nqlab.vm.launch import Backend, Launch
from nqlab.vm.libvirt.domain import QEMU_SCHEMA, domain_xml
from nqlab.vm.qemu import command_line


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "cache"))


def machine_in(folder: Path, *settings, connect=None):
    folder.mkdir()
    (folder / "root.img").touch()
    build = Build(*[Artifact(folder, "", None)] * 4)
    launch = Launch(Backend.LIBVIRT, connect)
    return prepare(load_scenario("hol", settings), build, Job(""), folder, launch=launch)


def test_the_domain_has_every_device_and_keeps_text_as_text(tmp_path):
    machine = machine_in(tmp_path / '<b>&"é,', "machine.kernel_args=a=<&>", "device.count=2")
    domain, words = ElementTree.fromstring(domain_xml(machine, "x")), command_line(machine)
    passed = [arg.get("value") for arg in domain.iter(f"{{{QEMU_SCHEMA}}}arg")]
    devices = words[words.index("-object") :]
    assert passed[passed.index("-object") :][: len(devices)] == devices
    assert domain.findtext("os/cmdline") == machine.kernel_args
    assert domain.findtext("devices/emulator") == words[0]
    assert domain.find("seclabel") is None


def test_the_systems_libvirt_runs_qemu_as_us(tmp_path):
    machine = machine_in(tmp_path / "vm", connect="qemu:///system")
    owner = tmp_path.stat()
    label = ElementTree.fromstring(domain_xml(machine, "x")).findtext("seclabel/label")
    assert label == f"+{owner.st_uid}:+{owner.st_gid}"


def test_a_path_that_xml_cannot_hold(tmp_path):
    with pytest.raises(InputError, match="control characters"):
        domain_xml(machine_in(tmp_path / "a\x01b"), "x")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["start", "--name", '<b>&"$(x),'], 2, "a VM's name is up to 32"),
        (["stop", ".."], 2, "a VM's name is up to 32"),
        (["start", "--set", "machine.cpu=2"], 2, "did you mean cpus?"),
        (["start", "--connect", "xen:///system"], 2, "must be a libvirt on this host"),
        (["stop", "a", "--all"], 2, "names or --all, but not both"),
        (["stop"], 2, "there is no VM called default"),
        (["exec", "-n", "a", "true"], 125, "nqlab vm start --name a"),
    ],
)
def test_refusals(tmp_path, arguments, status, cause):
    done = CliRunner().invoke(app, ["vm", *arguments])
    assert (done.exit_code, cause in done.stderr) == (status, True), done.stderr
    assert not list(tmp_path.glob("cache/*/vm-*"))


def test_without_the_extra():
    program = "import sys; sys.modules['libvirt'] = None; from nqlab.cli import main; main()"
    command = [sys.executable, "-c", program, "vm", "start"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "pip install '.[libvirt]'" in done.stderr) == (2, True), done.stderr
