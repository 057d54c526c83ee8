# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs written against a released nqlab keep working. Never regenerate the lists.

imports.txt has the names that each module imported from the rest of nqlab. Each line of names.txt
is a module and the public names that the module defined. A function, method or constructor is
followed by its parameters, with = after those that had a default.
"""

import inspect
import pickle
import subprocess
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

from nqlab.run import identity
from nqlab.sweep.cluster import PackedRun

NAMES = Path(__file__).with_name("format-1") / "names.txt"
RELEASED = {module: names for module, *names in map(str.split, NAMES.read_text().splitlines())}


def assert_takes(function, parameters):
    """Old calls bind as they did: by name, by position, and with the defaults left out."""
    signature = inspect.signature(function)
    signature = signature.replace(
        parameters=[p for p in signature.parameters.values() if p.name != "self"]
    )
    positional = [name.rstrip("=") for name in parameters.partition("*")[0].split(",") if name]
    assert list(signature.parameters)[: len(positional)] == positional
    named = [name for name in parameters.split(",") if name and "*" not in name]
    signature.bind(**{name.rstrip("="): None for name in named})
    signature.bind(**{name: None for name in named if "=" not in name})


@pytest.mark.parametrize("path", RELEASED)
def test_every_released_name_imports_by_its_old_path(path):
    module = import_module(path)
    for entry in RELEASED[path]:
        name, called, parameters = entry.removesuffix(")").partition("(")
        found = attrgetter(name)(module)
        if called:
            assert_takes(found, parameters)


def test_every_name_that_a_released_module_took_from_another_still_imports():
    lines = map(str.split, NAMES.with_name("imports.txt").read_text().splitlines())
    pairs = [(path, name) for path, *names in lines for name in names]
    assert [pair for pair in pairs if not hasattr(import_module(pair[0]), pair[1])] == []
    assert import_module("nqlab.run").Scenario is import_module("nqlab.scenario").Scenario


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    "program",
    [
        "import nqlab.workload.plan; nqlab.workload.plan.cast",
        "import nqlab.scenario; nqlab.scenario.units.MIB",
        "from nqlab import tables, run; tables.likeness, run.run_scenario",
        "from nqlab.policy import scorecard; scorecard.score",
        "from nqlab.run import *; run_scenario",
        "from nqlab.recall import *; results_of",
        "import nqlab.errors as old, nqlab.base.errors as new; assert old is new",
    ],
)
def test_each_way_of_importing_works_first_in_a_program(program):
    assert python("-W", "error", "-c", program).stderr == ""


def test_a_name_that_never_existed_is_still_an_error():
    assert "No module named 'nqlab.virt.fio'" in python("-c", "import nqlab.virt.fio").stderr
    assert not hasattr(import_module("nqlab.run"), "nonesuch")
    assert not hasattr(import_module("nqlab"), "nonesuch")


def test_an_older_nqlab_that_is_still_running_can_start_a_supervisor():
    """Without its argument, the supervisor gets as far as reading that."""
    last_lines = python("-m", "nqlab.virt.keeper").stderr.splitlines()[-4:]
    assert "supervisor.py" in last_lines[0]
    assert last_lines[-1].startswith("IndexError")


def test_a_dask_worker_can_unpickle_an_older_client_s_run():
    assert pickle.loads(b"cnqlab.sweep.cluster\nParcel\n.") is PackedRun


def test_a_stored_run_s_key_leaves_out_only_packages_that_exist():
    assert all((identity.PACKAGE / name).is_dir() for name in identity.UNHASHED_PACKAGES)
    assert (identity.PACKAGE / "run/measure.py").is_file()
