# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache of finished builds, and the work folders that make them.

A finished build is named by a hash of its inputs and never changes. A work
folder is kept for each upstream source, so that an edit recompiles little.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nqlab.build import debian, sources, tree
from nqlab.build.recipe import Recipe, digest_of, files_under, load_recipe, sha256_of
from nqlab.build.steps import Steps, staged
from nqlab.errors import BuildError
from nqlab.locks import locked
from nqlab.paths import cache

# Finished builds kept for each component and variant, by last use.
KEPT_BUILDS = 6

# All that a recipe sees of the user's environment: enough to find tools and
# reach the network. CFLAGS, MAKEFLAGS and the like would escape the cache key.
PASSED_VARIABLES = (
    "PATH",
    "HOME",
    "TMPDIR",
    "PIP_",
    "SSL_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
)


@dataclass(frozen=True)
class Artifact:
    folder: Path
    sha256: str
    """Of the files in the folder."""
    source: str | None
    """The name of the upstream tarball."""


@dataclass(frozen=True)
class Build:
    """All that a VM needs."""

    qemu: Artifact
    kernel: Artifact
    image: Artifact
    fio: Artifact


@functools.cache
def _compiler() -> str:
    try:
        return subprocess.check_output(["gcc", "--version"], text=True).partition("\n")[0]
    except FileNotFoundError:
        raise BuildError("gcc is not installed; 'make packages' installs what is needed") from None


def work_folder(recipe: Recipe) -> Path:
    source = sources.source_id(recipe.source) if recipe.source else ""
    return cache() / "work" / f"{recipe.name}-{digest_of([source, _compiler()])[:16]}"


@contextmanager
def working_on(recipe: Recipe) -> Iterator[Steps]:
    work = work_folder(recipe)
    with locked(work) as lock:
        yield Steps(work / "build.log", lock)


def prepare_source(recipe: Recipe, steps: Steps) -> Path:
    """Bring the work folder's source tree up to date, and return it."""
    assert recipe.source
    work = work_folder(recipe)
    if not (work / "src").exists():
        with staged(work / "src") as partial:
            sources.unpack(sources.tarball(recipe.source, steps), partial, steps)
    tree.update(work, recipe, steps)
    return work / "src"


def _prepare_packages(recipe: Recipe, steps: Steps) -> Path:
    folder = work_folder(recipe) / f"packages-{digest_of(recipe.packages)[:16]}"
    if not folder.exists():
        with staged(folder) as partial:
            debian.unpack_packages(steps, recipe.packages, recipe.with_dependencies, partial)
    return folder / "root"


@contextmanager
def _guard_objects(work: Path) -> Iterator[None]:
    """Drop the objects of a build that was killed: make would trust a truncated one.

    On any gentler end make removes its unfinished targets itself.
    """
    marker = work / "building"
    if marker.exists():
        since = marker.stat().st_mtime
        for file in work.rglob("*.[oa]"):
            if file.lstat().st_mtime >= since:
                file.unlink()
    marker.touch()
    try:
        yield
    finally:
        marker.unlink()


def _build(
    recipe: Recipe, variant: str, needs: dict[str, Artifact], steps: Steps, out: Path
) -> None:
    work = work_folder(recipe)
    steps.log.unlink(missing_ok=True)
    env = {k: v for k, v in os.environ.items() if k.upper().startswith(PASSED_VARIABLES)}
    env |= {name.upper(): str(artifact.folder) for name, artifact in needs.items()}
    env |= {
        "RECIPE": str(recipe.folder),
        "WORK": str(work),
        "OUT": str(out),
        "VARIANT": variant,
        "JOBS": str(len(os.sched_getaffinity(0))),
        "PYTHON": str(Path(sys.executable).resolve()),
        "LC_ALL": "C.UTF-8",
    }
    source = None
    if recipe.source:
        env["SRC"] = str(prepare_source(recipe, steps))
        source = sources.tarball(recipe.source, steps).name
    if recipe.packages:
        env["PACKAGES"] = str(_prepare_packages(recipe, steps))
    with _guard_objects(work):
        title = f"Building {recipe.name} ({variant})"
        steps.run(title, ["sh", recipe.folder / "build.sh"], cwd=work, env=env)
    sha256 = digest_of(f"{file.relative_to(out)} {sha256_of(file)}" for file in files_under(out))
    (out / "identity.json").write_text(json.dumps({"sha256": sha256, "source": source}))


def ensure(name: str, variant: str = "lab") -> Artifact:
    """Return the build of a component from today's files, making it if need be."""
    recipe = load_recipe(name)
    needs = {need: ensure(need) for need in recipe.needs}
    inputs = recipe.digest()
    key = digest_of([work_folder(recipe).name, inputs, *(need.sha256 for need in needs.values())])
    folder = cache() / "builds" / f"{name}-{variant}" / key[:16]
    if not folder.exists():
        with working_on(recipe) as steps:
            if not folder.exists():
                with staged(folder) as out:
                    _build(recipe, variant, needs, steps, out)
                    if recipe.digest() != inputs:
                        raise BuildError(f"{recipe.folder} changed during the build; build again")
                by_use = sorted(folder.parent.iterdir(), key=lambda build: build.stat().st_mtime)
                for old in by_use[:-KEPT_BUILDS]:
                    shutil.rmtree(old)
    with suppress(OSError):  # a cache that is shared read-only
        os.utime(folder)
    return Artifact(folder, **json.loads((folder / "identity.json").read_text()))


def ensure_all(kernel: str = "lab") -> Build:
    return Build(ensure("qemu"), ensure("kernel", kernel), ensure("image"), ensure("fio"))
