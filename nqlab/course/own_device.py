# SPDX-License-Identifier: GPL-2.0-or-later
"""A QEMU with a student's vendor extension in it, built without touching the project's files.

nqlab builds from the files beside its package. So the package and QEMU's recipe are copied to a
scratch directory, the extension is added there, and that copy's `nqlab build qemu` is run. The
cache names a build by the content of its files, so each version of an extension is built once.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from nqlab.base.errors import BuildError, InputError
from nqlab.base.paths import PROJECT, cache
from nqlab.base.progress import activity
from nqlab.base.scratch import scratch_folder
from nqlab.build import Artifact, Build
from nqlab.build.store import IDENTITY
from nqlab.scenario import Scenario
from nqlab.scenario.text import read_text
from nqlab.vm.launch import Launch

PACKAGE = Path(__file__).resolve().parent.parent
VENDOR = "hw/nvme/vendor"
BUILD_QEMU = sys.executable, "-c", "from nqlab.cli import main; main()", "build", "qemu"


def _copy_project(copy: Path) -> None:
    unused = shutil.ignore_patterns("__pycache__", "data", "tests")
    shutil.copytree(PACKAGE, copy / "nqlab", ignore=unused)
    shutil.copytree(PROJECT / "qemu", copy / "qemu")
    for name in "configs", "guest-kernel", "images":
        (copy / name).symlink_to(PROJECT / name)


def _build(copy: Path, title: str) -> Path:
    """Run the build of the project in `copy`, and return its directory."""
    env = os.environ | {"PYTHONPATH": str(copy), "NQLAB_CACHE": str(cache())}
    lines = []
    with (
        activity(title) as progress,
        subprocess.Popen(
            BUILD_QEMU,
            cwd=copy,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process,
    ):
        assert process.stdout
        assert process.stderr
        try:
            for line in process.stderr:
                lines.append(line)
                progress(line.strip())
        except BaseException:
            process.terminate()
            raise
        printed = process.stdout.read()
    if process.returncode:
        raise BuildError("".join(lines).rpartition("nqlab: ")[2].strip())
    return Path(printed.removesuffix("\n"))


def _complaints(log: str, file: Path) -> str:
    """Return what the compiler or the linker says of `file` in `log`, with the student's path."""
    place = re.compile(rf"\S*{VENDOR}/{re.escape(file.name)}(?=:)")
    if not place.search(log):
        return ""
    lines = [
        line for line in log.splitlines() if place.search(line) or re.match(r" +\d* +\|", line)
    ]
    return place.sub(lambda _: str(file), "\n".join(lines))


def build_with(file: Path) -> Artifact:
    """Return a QEMU that has the extension in `file`. Raise InputError if that does not compile."""
    source = read_text(file)
    with scratch_folder() as copy:
        _copy_project(copy)
        (copy / "qemu/overlay" / VENDOR / file.name).write_text(source, encoding="utf-8")
        try:
            folder = _build(copy, f"Building QEMU with {file}")
        except BuildError as error:
            if complaints := _complaints(str(error), file):
                raise InputError(f"{file} does not build:\n{complaints}") from None
            raise
    return Artifact(folder, **json.loads((folder / IDENTITY).read_text()))


@dataclass(frozen=True)
class OwnDevice(Launch):
    """Starts VMs as usual, but on the QEMU from `build_with`."""

    qemu: Artifact = field(kw_only=True)

    def build(self, scenario: Scenario) -> Build:
        return replace(super().build(scenario), qemu=self.qemu)
