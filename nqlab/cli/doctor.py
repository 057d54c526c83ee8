# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab doctor: the dependencies that this host lacks, and the builds in its cache."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from importlib import metadata, util

from nqlab.base.errors import BuildError
from nqlab.base.paths import cache
from nqlab.build import host, imported
from nqlab.build.recipe import ADDONS, FOLDERS, PLUGINS
from nqlab.build.store import find

GB = 10**9

# Disk space for the source trees and object files of a clean build.
BUILD_BYTES = 3 * GB


@dataclass(frozen=True)
class Diagnosis:
    lacks: dict[str, list[str]]
    """The problems that block each use of nqlab, such as "running" or "building"."""
    builds: dict[str, str]
    cache: str

    @property
    def can_run(self) -> bool:
        return not self.lacks["running"]

    def __str__(self) -> str:
        uses = {use: "\n".join(lacks) or "ready" for use, lacks in self.lacks.items()}
        return "\n\n".join(
            "\n".join(f"{title:10}" + text.replace("\n", "\n" + " " * 10) for title, text in rows)
            for rows in (uses.items(), self.builds.items(), [("cache", self.cache)])
        )


def _packages(*purposes: str) -> list[str]:
    """Return advice on installing the missing Debian packages for `purposes`, or []."""
    try:
        missing = host.missing_packages(*purposes)
    except BuildError as error:
        return [f"Packages cannot be checked: {error}."]
    return [host.advice(missing)] if missing else []


def _check_extra(name: str, module: str) -> list[str]:
    """Return advice on installing nqlab's extra `name`, or [] if `module` is installed."""
    if util.find_spec(module):
        return []
    wanted = [
        requirement.partition(";")[0].strip()
        for requirement in metadata.requires("nqlab") or ()
        if requirement.endswith(f"extra == '{name}'")
    ]
    command = shlex.join([sys.executable, "-m", "pip", "install", *wanted])
    return [f"The Python module {module} is missing. Run: {command}"]


def _build_state(component: str) -> str | None:
    """Describe the component's current build, or return None if there is none."""
    if not (artifact := find(component)):
        return None
    origin = "imported" if imported.is_imported(artifact.folder) else "built"
    return f"{origin}, {artifact.sha256[:12]}"


def _addon_outlook(addon: str) -> str:
    return "\n".join(["built on first use", *(_packages(addon) if addon in ADDONS else ())])


def diagnose() -> Diagnosis:
    """Check the host and the cache, without building or writing anything."""
    states = {component: _build_state(component) for component in FOLDERS}
    existing = next(folder for folder in (cache(), *cache().parents) if folder.exists())
    free = shutil.disk_usage(existing).free

    building = [obstacle] if (obstacle := host.build_obstacle()) else []
    if free < BUILD_BYTES and not (cache() / "work").exists():
        building.append(f"The cache needs {BUILD_BYTES // GB} GB. Name another in NQLAB_CACHE.")

    running = [] if shutil.which("setpriv") else _packages("run") or ["setpriv is not on PATH."]
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        running.append("The cache cannot be written. Name another in NQLAB_CACHE.")
    if building and (unbuilt := [name for name, state in states.items() if not state]):
        running.append(f"This host cannot build {', '.join(unbuilt)}; see below.\n{host.OR_IMPORT}")

    binding = _check_extra("libvirt", "libvirt")
    return Diagnosis(
        lacks={
            "running": running,
            "building": building,
            "libvirt": _packages("libvirt", *(["libvirt-python"] if binding else [])) + binding,
            "Dask": _check_extra("dask", "distributed"),
        },
        builds={name: state or "not built" for name, state in states.items()}
        | {addon: _build_state(addon) or _addon_outlook(addon) for addon in ADDONS | PLUGINS},
        cache=f"{cache()}, {free / GB:.1f} GB free",
    )
