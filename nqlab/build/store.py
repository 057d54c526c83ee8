# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache of finished builds, and the work directories in which they are made.

A finished build is named by a hash of its inputs and never changes. A work
directory is kept for each upstream source, so that an edit recompiles little.
A build that was imported from a bundle is preferred to one made here.

A component's recipe pins its source and its Debian packages by hash, and lists its variants,
of which "lab" is the usual one. A substitute is a newer version that is used when no archive
serves the pinned one.
"""

import functools
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.errors import BuildError, InputError
from nqlab.base.hashing import digest_of, files_under, sha256_of
from nqlab.base.locks import locked
from nqlab.base.paths import cache
from nqlab.base.progress import say
from nqlab.base.publish import staged
from nqlab.build import debian, downloads, host, imported, package_lock, sources, tree
from nqlab.build.recipe import Recipe, image_packages, load_recipe
from nqlab.build.steps import Steps

# How many finished builds to keep per component and variant. The least recently used go first.
KEPT_BUILDS = 6

IDENTITY = "identity.json"

# The file in which build.sh says why it refuses the options that it was given.
REFUSED = "refused"

# Prefixes of the environment variables passed to build.sh: enough to find tools and reach
# the network. CFLAGS, MAKEFLAGS and the like would change a build but not its cache key.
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
    """A finished build of one component."""

    folder: Path
    sha256: str
    """The hash of the files in `folder`; see `content_id`."""
    source: str | None
    """The name of the upstream tarball."""


@dataclass(frozen=True)
class Build:
    """The built components that a VM needs."""

    qemu: Artifact
    kernel: Artifact
    image: Artifact
    fio: Artifact
    variant: str = "lab"
    """The kernel's variant."""
    packages: tuple[str, ...] = ()
    """The Debian packages that were added to the image."""
    options: tuple[str, ...] = ()
    """The user's Kconfig options."""


def _source_id(recipe: Recipe) -> str:
    return sources.source_id(recipe.source) if recipe.source else ""


def default_variant(name: str) -> str:
    """Return the variant of a component that is run unless a scenario asks for another.

    QEMU's "plain" variant lacks the optional patches that speed up emulation.
    """
    speed = os.environ.get("NQLAB_SPEED_SERIES") or "on"
    if speed not in ("on", "off"):
        raise InputError(f"NQLAB_SPEED_SERIES must be on or off, not {speed!r}")
    return "plain" if name == "qemu" and speed == "off" else "lab"


def work_folder(recipe: Recipe) -> Path:
    """Return the directory in which a recipe is compiled: one per source and compiler."""
    substitute = recipe.source and sources.substitute(recipe.source)
    key = digest_of(
        [substitute.sha256 if substitute else _source_id(recipe), host.compiler() or ""]
    )
    return cache() / "work" / f"{recipe.name}-{key[:16]}"


def _obtain(recipe: Recipe) -> None:
    """Download the recipe's pinned source and packages, recording any substitutes."""
    with downloads.downloading() as steps:
        if recipe.source:
            sources.obtain(recipe.source, steps)
        package_lock.obtain(recipe, steps)


def _substitutions(recipe: Recipe) -> Iterator[str]:
    """Yield a description of each substitute that the recipe's build uses."""
    if (pin := recipe.source) and (used := sources.substitute(pin)):
        yield f"{pin.package} {used.version} in place of {pin.version}"
    if package_lock.substitute(recipe):
        yield "other Debian packages than the locked ones"


@functools.cache
def _say_once(message: str) -> None:
    say(message)


@contextmanager
def working_on(recipe: Recipe) -> Iterator[Steps]:
    """Download the recipe's inputs, lock its work directory, and yield Steps that log there."""
    _obtain(recipe)
    work = work_folder(recipe)
    with locked(work) as lock:
        yield Steps(work / "build.log", lock)


def prepare_source(recipe: Recipe, steps: Steps, variant: str = "lab") -> Path:
    """Bring the work directory's source tree up to date, and return it."""
    assert recipe.source
    work = work_folder(recipe)
    if not (work / "src").exists():
        with staged(work / "src") as partial:
            sources.unpack_source(recipe.source, partial, steps)
    tree.update(work, recipe, steps, variant)
    return work / "src"


def evict(folders: Iterable[Path]) -> None:
    """Remove all but the KEPT_BUILDS most recently used of `folders`. Hold their lock."""
    for old in sorted(folders, key=lambda folder: folder.stat().st_mtime)[:-KEPT_BUILDS]:
        shutil.rmtree(old)


def _prepare_packages(recipe: Recipe, steps: Steps) -> Path:
    """Unpack the recipe's Debian packages, evicting old sets, and return their directory.

    Its root/ has the files for the image, and its sysroot/ the headers and libraries to compile
    with.
    """
    work, kind = work_folder(recipe), "added" if recipe.added_packages else "packages"
    recipe = package_lock.as_built(recipe)
    key = digest_of([*recipe.package_names, *recipe.added_packages, *recipe.locked_files.values()])
    folder = work / f"{kind}-{key[:16]}"
    if not folder.exists():
        with staged(folder) as partial:
            debian.unpack_packages(steps, recipe, partial)
    os.utime(folder)
    evict(work.glob(f"{kind}-*"))
    return folder


@contextmanager
def _guard_objects(work: Path) -> Iterator[None]:
    """Delete the object files of a killed build, because make would trust a truncated one.

    A marker file outlives only a build that was killed. In every other case make removes its
    unfinished targets itself.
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
        "OPTIONS": "\n".join(recipe.options),
        "ADDONS": " ".join(addon.upper() for addon in recipe.addons),
        "JOBS": str(len(os.sched_getaffinity(0))),
        "PYTHON": str(Path(sys.executable).resolve()),
        "LC_ALL": "C.UTF-8",
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # gcc is a little faster on huge pages
    }
    source = None
    if recipe.source:
        env["SRC"] = str(prepare_source(recipe, steps, variant))
        source = sources.tarball(recipe.source, steps).name
    if recipe.package_names:
        unpacked = _prepare_packages(recipe, steps)
        env |= {"PACKAGES": str(unpacked / "root"), "SYSROOT": str(unpacked / "sysroot")}
    with _guard_objects(work):
        title = f"Building {recipe.name} ({variant})"
        try:
            steps.run(title, ["sh", recipe.folder / "build.sh"], cwd=work, env=env)
        except BuildError:
            if not (out / REFUSED).exists():
                raise
            kind = InputError if recipe.options else BuildError
            raise kind(
                f"{recipe.name} ({variant}): {(out / REFUSED).read_text().strip()}"
            ) from None
    sha256 = content_id({file.relative_to(out): sha256_of(file) for file in files_under(out)})
    (out / IDENTITY).write_text(json.dumps({"sha256": sha256, "source": source}))


def content_id(hashes: dict[Path, str]) -> str:
    """Return an artifact's hash, computed from the names and hashes of its files."""
    return digest_of(f"{name} {hashes[name]}" for name in sorted(hashes))


def portable_name(recipe: Recipe, variant: str, needs: Iterable[str], inputs: str = "") -> str:
    """Return a build's name in a bundle, which is the same on hosts with other compilers.

    `needs` has the hashes of the builds that it depends on. `inputs` is the recipe's digest, if the
    caller has it.
    """
    key = digest_of([_source_id(recipe), inputs or recipe.digest(), *needs, *recipe.additions])
    return f"{recipe.name}-{variant}-{key[:16]}"


def _folder(recipe: Recipe, variant: str, needs: dict[str, Artifact], inputs: str) -> Path:
    """Return the directory where the build is or will be, preferring an imported build."""
    hashes = [need.sha256 for need in needs.values()]
    if found := imported.find(portable_name(recipe, variant, hashes, inputs)):
        return found
    debs = package_lock.as_built(recipe).locked_files.values()
    key = digest_of([work_folder(recipe).name, inputs, *hashes, *recipe.additions, *debs])
    # Builds with additions have their own directory, so they evict only each other.
    group = f"{recipe.name}-{variant}" + ("-added" if recipe.additions else "")
    return cache() / "builds" / group / key[:16]


def _artifact(folder: Path) -> Artifact:
    return Artifact(folder, **json.loads((folder / IDENTITY).read_text()))


def find(name: str) -> Artifact | None:
    """Return a component's default build for the current sources, or None if it is not built."""
    recipe = load_recipe(name)
    needs = {need: found for need in recipe.needs if (found := find(need))}
    folder = _folder(recipe, default_variant(name), needs, recipe.digest())
    return _artifact(folder) if folder.exists() else None


def look_for_pins(name: str) -> None:
    """Retry the download of a component's pinned files if it is built from substitutes."""
    recipe = load_recipe(name)
    if any(_substitutions(recipe)):
        _obtain(recipe)


def ensure(
    name: str, variant: str = "lab", packages: Sequence[str] = (), options: Sequence[str] = ()
) -> Artifact:
    """Return a component's build for the current sources, building it if necessary.

    The variant "lab" stands for the component's default variant.
    """
    recipe = load_recipe(name, packages, options)
    variant = default_variant(name) if variant == "lab" else variant
    recipe.variant(variant)  # raises InputError for an unknown variant
    needs = {need: ensure(need) for need in recipe.needs}
    inputs = recipe.digest()
    folder = _folder(recipe, variant, needs, inputs)
    if not folder.exists():
        host.require_build_tools(name)
        with working_on(recipe) as steps:
            folder = _folder(recipe, variant, needs, inputs)  # a substitute changes the key
            if not folder.exists():
                with staged(folder) as out:
                    _build(recipe, variant, needs, steps, out)
                    if recipe.digest() != inputs:
                        raise BuildError(f"{recipe.folder} changed during the build; build again")
                evict(folder.parent.iterdir())
    for substitution in () if imported.is_imported(folder) else _substitutions(recipe):
        _say_once(
            f"The {name} build has {substitution}, which no archive served, so figures may "
            "differ from the manual's. 'nqlab build' looks again."
        )
    with suppress(OSError):  # a shared cache may be read-only
        os.utime(folder)
    return _artifact(folder)


def ensure_all(
    kernel: str = "lab", packages: Sequence[str] = (), options: Sequence[str] = ()
) -> Build:
    """Return all components, building them if necessary.

    Add Debian `packages` to the image, and Kconfig `options` to the kernel.
    """
    packages = image_packages(kernel, packages)
    image = ensure("image", packages=packages)  # first, so that a bad package name fails early
    qemu, linux = ensure("qemu"), ensure("kernel", kernel, options=options)
    return Build(qemu, linux, image, ensure("fio"), kernel, packages, tuple(options))
