# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 8, as far as it needs no build of QEMU."""

import json

import pytest

from nqlab.base.errors import BuildError
from nqlab.base.paths import PROJECT
from nqlab.tests.course.test_course import edit, lab, nothing_is_built  # noqa: F401
from nqlab.vm.console import emulator_failure

NINJA = """Building qemu (lab) failed:

FAILED: hw/nvme/vendor/libnvme-vendor.a.p/count.c.o
cc -m64 -o hw/nvme/vendor/libnvme-vendor.a.p/count.c.o -c ../src/hw/nvme/vendor/count.c
../src/hw/nvme/vendor/count.c:31:20: error: 'oops' undeclared (first use in this function)
   31 |     call->result = oops;
      |                    ^~~~
ninja: build stopped: cannot make progress due to previous errors.
"""


@pytest.fixture(autouse=True)
def edited(nothing_is_built, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "cache"))
    lab("start 8")
    edit("lab8/count.c", "call->cdw12", "oops")


def fail_to_build(monkeypatch, log):
    def build(copy, title):
        assert "oops" in (copy / "qemu/overlay/hw/nvme/vendor/count.c").read_text()
        assert not (PROJECT / "qemu/overlay/hw/nvme/vendor/count.c").exists()
        raise BuildError(log)

    monkeypatch.setattr("nqlab.course.own_device._build", build)


def test_a_compile_error_names_the_student_s_file(monkeypatch):
    fail_to_build(monkeypatch, NINJA)
    said = lab("check 8", 2).stderr
    assert "lab8/count.c:31:20: error: 'oops'" in said
    assert "^~~~" in said
    assert "ninja" not in said


def test_another_failure_to_build_is_the_host_s(monkeypatch):
    fail_to_build(monkeypatch, "gcc is missing")
    assert "gcc is missing" in lab("check 8", 3).stderr


@pytest.mark.parametrize(("signal", "status"), [(11, 1), (9, 3)])
def test_only_a_crash_of_qemu_is_the_student_s(monkeypatch, signal, status):
    def execute(*_, **__):
        raise emulator_failure(-signal, "")

    monkeypatch.setattr("nqlab.course.lab8_command.build_with", lambda _: None)
    monkeypatch.setattr("nqlab.course.lab8_command.execute", execute)
    printed = lab("check 8 --json", status).stdout
    assert "SIGSEGV" in json.loads(printed)["marks"][4]["feedback"] if status == 1 else not printed


def test_exec_needs_the_lab_s_directory():
    assert "directory of lab 8" in lab("exec -- true", 125).stderr
