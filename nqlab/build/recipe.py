# SPDX-License-Identifier: GPL-2.0-or-later
"""A component's recipe: its source pin, its packages and the files it is built from."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from nqlab.base.errors import InputError
from nqlab.base.hashing import digest_of, files_under, is_executable, sha256_of
from nqlab.base.paths import PROJECT

FOLDERS = {"qemu": "qemu", "kernel": "guest-kernel", "fio": "images/fio", "image": "images"}

# Components that are built only for an image that lists them among its packages. The root/
# of such a build is copied into that image.
ADDONS = {"iceclave": "images/iceclave", "spdk": "images/spdk"}

# Components that QEMU loads, and that are built only for a scenario that needs them.
PLUGINS = {"wasmtime": "qemu/engine"}

# Debian Policy 5.6.1. apt would take any other string as an option, a pattern or a file.
PACKAGE_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]{1,127}")
MAX_ADDED_PACKAGES = 100

LOCK_FILE = "lock.json"

PoolFiles = dict[str, str]
"""The SHA-256 of each file, by its path in the main section of Debian's pool."""


class Pin(BaseModel):
    """The upstream tarball of a Debian source package, identified by its hash."""

    model_config = ConfigDict(extra="forbid")

    package: str
    series: str
    version: str
    sha256: str
    compression: str = "xz"
    served_at: str = ""
    """When Debian served the tarball, in ISO 8601. Used to find it in the snapshot archive."""
    oldest: str = ""
    """The first version of the series that our patches apply to."""
    bundled: str = ""
    """The directory in the tarball that has the source, if that is a copy of another project."""

    @property
    def project(self) -> str:
        return Path(self.bundled).name or self.package

    @property
    def variable(self) -> str:
        """The environment variable in which users name a tarball of their own."""
        return f"NQLAB_{self.project.upper()}_TARBALL"

    @property
    def pool_path(self) -> str:
        name = f"{self.package}_{self.version}.orig.tar.{self.compression}"
        return f"{self.package[0]}/{self.package}/{name}"


class Lock(BaseModel):
    """The exact files that a recipe's package lists resolved to at the time `served_at`."""

    model_config = ConfigDict(extra="forbid")

    served_at: str = ""
    names: list[str] = []
    """The recipe's `package_names` at that time."""
    packages: PoolFiles = {}
    sysroot: PoolFiles = {}
    extras: dict[str, PoolFiles] = {}
    """The files that each of the recipe's extras needs beyond `packages`."""


class Variant(BaseModel):
    """A build variant's choice of patches."""

    model_config = ConfigDict(extra="forbid")

    only_patches: list[str] | None = None
    """Build upstream's source with only the patches that match these patterns, and no overlay."""
    optional_series: dict[str, list[str]] = {}
    """Subdirectories with a further series, each with the hosts (`uname -m`) that apply it."""


class Series(BaseModel):
    """A patch series: a directory with patches/ and overlay/."""

    folder: Path

    @property
    def overlay(self) -> Path:
        return self.folder / "overlay"

    @property
    def patches(self) -> list[Path]:
        return sorted((self.folder / "patches").glob("*.patch"))


class Recipe(Series):
    """How to build a component: its recipe.toml, its lock, and any packages the user adds."""

    model_config = ConfigDict(extra="forbid")

    name: str
    source: Pin | None = None
    inputs: list[str] = []
    needs: list[str] = []
    variants: dict[str, Variant] = {}
    """The build variants. If empty, any name is accepted and left to build.sh to interpret."""
    packages: list[str] = []
    with_dependencies: bool = False
    sysroot: list[str] = []
    """The headers and libraries that the guest's programs are compiled against."""
    extras: list[str] = []
    """Packages that shipped scenarios add, and that are therefore locked too."""
    full_packages: list[str] = []
    """Packages that are added for a full kernel. They are locked as extras."""
    added_packages: list[str] = []
    """Packages that the user adds to the recipe's own."""
    addons: list[str] = []
    """Those of `ADDONS` that the user adds. They are in `needs` too."""
    options: list[str] = []
    """The user's Kconfig options, as NAME=VALUE."""
    lock: Lock = Lock()

    @property
    def package_names(self) -> list[str]:
        return [*self.packages, *self.sysroot, *self.extras, *self.full_packages]

    @property
    def additions(self) -> list[str]:
        """What the user adds to the recipe, which is part of a build's name."""
        return [*self.added_packages, *self.addons, *self.options]

    @property
    def has_unlocked_packages(self) -> bool:
        return not set(self.added_packages) <= set(self.lock.extras)

    @property
    def locked_root(self) -> PoolFiles:
        """Return the files of `packages` and `added_packages`, or {} if one is not locked."""
        if self.has_unlocked_packages:
            return {}
        extras = (self.lock.extras[name].items() for name in self.added_packages)
        return self.lock.packages | dict(file for extra in extras for file in extra)

    @property
    def locked_files(self) -> PoolFiles:
        return self.lock.sysroot | self.locked_root

    @property
    def optional_series(self) -> dict[str, Series]:
        names = (name for variant in self.variants.values() for name in variant.optional_series)
        return {name: Series(folder=self.folder / name) for name in names}

    def has_variant(self, name: str) -> bool:
        return not self.variants or name in self.variants

    def variant(self, name: str) -> Variant:
        if not self.has_variant(name):
            raise InputError(
                f"{self.name} has no variant {name!r}; choose from {', '.join(self.variants)}"
            )
        return self.variants.get(name, Variant())

    def digest(self) -> str:
        """Return a hash of every file in this project that goes into the build."""
        names = {"recipe.toml", LOCK_FILE, "build.sh", "patches", "overlay"}
        names |= {*self.optional_series, *self.inputs}
        files = sorted(file for name in names for file in files_under(self.folder / name))
        return digest_of(
            f"{file.relative_to(self.folder)} {is_executable(file)} {sha256_of(file)}"
            for file in files
        )


def image_packages(kernel: str, packages: Sequence[str]) -> tuple[str, ...]:
    """Return the user's `packages`, and the tools that go with that variant of the kernel."""
    tools = load_recipe("image").full_packages if kernel.startswith("full") else []
    return (*packages, *(tool for tool in tools if tool not in packages))


def load_recipe(name: str, packages: Sequence[str] = (), options: Sequence[str] = ()) -> Recipe:
    folders = FOLDERS | ADDONS | PLUGINS
    if name not in folders:
        raise InputError(f"there is no component {name!r}; choose from {', '.join(folders)}")
    folder = PROJECT / folders[name]
    recipe = Recipe(name=name, folder=folder, **tomllib.loads((folder / "recipe.toml").read_text()))
    if (folder / LOCK_FILE).exists():
        recipe.lock = Lock.model_validate_json((folder / LOCK_FILE).read_bytes())
    added = _check_package_names(packages) - set(recipe.packages)
    recipe.added_packages = sorted(added - ADDONS.keys())
    recipe.addons = sorted(added & ADDONS.keys())
    recipe.needs = [*recipe.needs, *recipe.addons]
    recipe.options = list(options)
    return recipe


def _check_package_names(packages: Sequence[str]) -> set[str]:
    if len(packages) > MAX_ADDED_PACKAGES:
        raise InputError(
            f"{len(packages)} packages are too many; the limit is {MAX_ADDED_PACKAGES}"
        )
    for package in packages:
        if not PACKAGE_NAME.fullmatch(package):
            raise InputError(
                f"{package!r} is not the name of a Debian package: that has lower-case letters, "
                "digits, '+', '-' and '.', and no version"
            )
    return set(packages)
