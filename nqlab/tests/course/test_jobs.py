# SPDX-License-Identifier: GPL-2.0-or-later
"""--jobs of `lab check` and `calibrate`."""

import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nqlab.cli import app
from nqlab.run import parallel
from nqlab.tests import made_up
from nqlab.tests.course.test_course import lab, nothing_is_built  # noqa: F401


def nqlab(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture(params=["lab check 1", "calibrate pm1735"])
def command(request, guests, monkeypatch):
    """Each runs three VMs or more."""
    lab("start 1")
    Path("lab1/answers.txt").write_text("lone_iops = 1\ndeep_iops = 1\ncoalesced_latency = 1")
    result = made_up.result()
    result.tenants["A"] = result.tenants["L"]
    monkeypatch.setattr(made_up, "result", lambda: result)
    return request.param


def test_that_many_vms_run_at_once(command, guests, monkeypatch):
    monkeypatch.setattr("nqlab.run.parallel.cores", lambda: 1)
    together = threading.Barrier(3, timeout=60)

    def job(machine):
        if guests.booted.index(machine.scenario) < 3:
            together.wait()

    guests.job = job
    assert nqlab(f"{command} --jobs 3").exit_code < 2


def test_the_number_changes_no_output(command, monkeypatch):
    asked, outputs, run = [], set(), parallel.run_in_parallel
    monkeypatch.setattr("nqlab.run.parallel.cores", lambda: 2)
    monkeypatch.setattr(parallel, "run_in_parallel", lambda r, n: asked.append(n) or run(r, n))
    for option in "-j 1", "", "--jobs 7":
        outputs.add(nqlab(f"{command} {option}").stdout)
    assert (asked, len(outputs)) == ([1, 2, 7], 1)


@pytest.mark.parametrize("jobs", ["0", "-1", "many"])
def test_a_bad_number_starts_no_vm(command, guests, jobs):
    done = nqlab(f"{command} --jobs {jobs}")
    assert (done.exit_code, guests.booted) == (2, [])
    assert "--jobs" in done.stderr
