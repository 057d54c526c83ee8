# SPDX-License-Identifier: GPL-2.0-or-later
"""Export and import of bundles, which carry finished builds to another machine in one file.

A bundle is a gzipped tar of regular files. The first is a manifest with the
hash of each of the others, and the same builds always make the same bundle.
"""

import gzip
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from nqlab.base.destination import LooseFiles
from nqlab.base.errors import BuildError, InputError
from nqlab.base.hashing import files_under, is_executable, sha256_of
from nqlab.base.locks import locked
from nqlab.base.progress import activity
from nqlab.base.publish import staged
from nqlab.base.scratch import scratch_folder
from nqlab.build import imported
from nqlab.build.recipe import ADDONS, FOLDERS, PLUGINS, load_recipe
from nqlab.build.store import IDENTITY, Build, content_id, default_variant, ensure, portable_name

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 1 << 20
CHUNK_BYTES = 1 << 20

# At higher levels gzip takes twice as long, for a file that is only 5% smaller.
COMPRESSION = 3

# No path component may start with a dot, so a name cannot escape the bundle's directory.
FileName = Annotated[str, Field(pattern=r"^\w[\w.+-]*(/\w[\w.+-]*)+$")]


class Part(BaseModel):
    """The manifest's entry for one build of a component."""

    component: str
    variant: str = Field(pattern=r"^[\w-]+$")
    packages: list[str]
    options: list[str] = []
    sha256: str
    source: str | None


class File(BaseModel):
    size: int
    executable: bool
    sha256: str


class Manifest(BaseModel):
    format: Literal[1]
    machine: str = "x86_64"
    """The host architecture that the bundle's QEMU runs on, as `uname -m` prints it."""
    builds: dict[str, Part]
    """The builds, keyed by `portable_name`."""
    files: dict[FileName, File]

    @property
    def usable_builds(self) -> dict[str, Part]:
        """Return the builds, skipping QEMU and its plugins if they are for another architecture."""
        return {
            name: part
            for name, part in self.builds.items()
            if part.component not in ("qemu", *PLUGINS) or self.machine == platform.machine()
        }


class _DamagedError(Exception):
    pass


def _libraries(qemu: Path, plugins: Iterable[Path] = ()) -> list[Path]:
    """Return the shared libraries that QEMU and its `plugins` load, with the dynamic loader."""
    if imported.is_imported(qemu):
        return files_under(qemu.parent / imported.LIBRARIES)
    loaded = [qemu / imported.EMULATOR, *(f for plugin in plugins for f in plugin.glob("*.so"))]
    listing = subprocess.check_output(["ldd", *loaded], text=True, env={"PATH": os.defpath})
    if "not found" in listing:
        raise BuildError(f"this host lacks a library that QEMU was built with:\n{listing}")
    return [Path(name) for name in re.findall(r"(/\S+) \(0x", listing)]


def _collect(
    builds: Iterable[Build], plugins: Collection[str]
) -> tuple[dict[str, Part], dict[str, Path]]:
    """Return the manifest's entries for `builds`, and their files by name in the bundle."""
    parts: dict[str, Part] = {}
    files: dict[str, Path] = {}
    for build in builds:
        artifacts = {component: getattr(build, component) for component in FOLDERS}
        artifacts |= {addon: ensure(addon) for addon in ADDONS if addon in build.packages}
        artifacts |= {plugin: ensure(plugin) for plugin in plugins}
        for component, artifact in artifacts.items():
            recipe = load_recipe(component)
            variant = build.variant if component == "kernel" else default_variant(component)
            if component == "image":
                recipe = load_recipe(component, build.packages)
            elif component == "kernel":
                recipe = load_recipe(component, options=build.options)
            name = portable_name(recipe, variant, (artifacts[n].sha256 for n in recipe.needs))
            parts[name] = Part(
                component=component,
                variant=variant,
                packages=[*recipe.added_packages, *recipe.addons],
                options=recipe.options,
                sha256=artifact.sha256,
                source=artifact.source,
            )
            folder = imported.original(artifact.folder)
            files |= {f"{name}/{file.relative_to(folder)}": file for file in files_under(folder)}
            del files[f"{name}/{IDENTITY}"]  # the manifest holds the same data
        libraries = _libraries(build.qemu.folder, (artifacts[name].folder for name in plugins))
        files |= {f"{imported.LIBRARIES}/{library.name}": library for library in libraries}
    return dict(sorted(parts.items())), dict(sorted(files.items()))


def _altered_builds(manifest: Manifest) -> list[str]:
    """Return the components whose files do not match the build's recorded hash."""
    hashes = {Path(name): file.sha256 for name, file in manifest.files.items()}
    return [
        part.component
        for name, part in manifest.builds.items()
        if part.sha256
        != content_id({f.relative_to(name): h for f, h in hashes.items() if f.parts[0] == name})
    ]


def _add(archive: tarfile.TarFile, name: str, size: int, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = size
    archive.addfile(member, content)


def _is_bundle(file: Path) -> bool:
    with (
        suppress(EOFError, _DamagedError, gzip.BadGzipFile, tarfile.TarError, zlib.error),
        tarfile.open(file, "r|gz") as archive,
    ):
        return bool(_read_manifest(archive))
    return False


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """Yield a stream whose content becomes `file` on success. Only a bundle may be replaced."""
    destination = LooseFiles(_is_bundle)
    destination.check([str(file)])
    with scratch_folder() as scratch:
        with (scratch / "bundle").open("wb") as stream:
            yield stream
        destination.write({str(file): scratch / "bundle"})


def export_bundle(builds: Iterable[Build], file: Path, plugins: Collection[str] = ()) -> str:
    """Write `builds` and QEMU's `plugins` to `file` as a bundle, and return the bundle's SHA-256.

    `file` is checked before `builds` is iterated, so a bad path fails before a lazy build runs.
    """
    if file.exists() and not file.is_file():
        raise InputError(f"cannot write {file}: it is not a regular file")
    if not file.parent.is_dir():
        raise InputError(f"cannot write {file}: there is no directory {file.parent}")
    with _replacing(file) as stream:
        parts, files = _collect(builds, plugins)
        listed = {
            name: File(size=f.stat().st_size, executable=is_executable(f), sha256=sha256_of(f))
            for name, f in files.items()
        }
        manifest = Manifest(format=1, machine=platform.machine(), builds=parts, files=listed)
        if altered := _altered_builds(manifest):
            raise BuildError(f"the cache's {altered[0]} has changed since it was built")
        with (
            activity(f"Writing {file}") as report,
            gzip.GzipFile("", "wb", COMPRESSION, stream, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w") as archive,
        ):
            text = manifest.model_dump_json(indent=2).encode()
            _add(archive, MANIFEST, len(text), io.BytesIO(text))
            for name, source in files.items():
                report(name)
                with source.open("rb") as content:
                    _add(archive, name, listed[name].size, content)
    return sha256_of(file)


def _content(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    if not member.isreg() or not (content := archive.extractfile(member)):
        raise _DamagedError(f"{member.name!r} is not a regular file")
    return content


def _read_manifest(archive: tarfile.TarFile) -> Manifest:
    first = archive.next()
    if not first or first.name != MANIFEST or first.size > MAX_MANIFEST_BYTES:
        raise _DamagedError("it does not begin with a manifest")
    try:
        manifest = Manifest.model_validate_json(_content(archive, first).read())
    except ValidationError:
        raise _DamagedError("this version of nqlab cannot read its manifest") from None
    if altered := _altered_builds(manifest):
        raise _DamagedError(f"the files of {altered[0]} do not match its hash")
    if f"{imported.LIBRARIES}/{imported.LOADERS.get(manifest.machine)}" not in manifest.files:
        raise _DamagedError("it lacks QEMU's libraries")
    return manifest


def _read_files(archive: tarfile.TarFile, manifest: Manifest, into: Path | None) -> None:
    for name, listed in manifest.files.items():
        member = archive.next()
        if not member or (member.name, member.size) != (name, listed.size):
            raise _DamagedError(f"{name} is missing, or of the wrong size")
        content, digest = _content(archive, member), hashlib.sha256()
        target = into / name if into else Path(os.devnull)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as copy:
            while chunk := content.read(CHUNK_BYTES):
                digest.update(chunk)
                copy.write(chunk)
        if digest.hexdigest() != listed.sha256:
            raise _DamagedError(f"{name} does not match its hash")
        if into and listed.executable:
            target.chmod(0o755)
    if extra := archive.next():
        raise _DamagedError(f"{extra.name!r} is not in its manifest")


def _read(file: Path, into: Path | None = None) -> Manifest:
    """Verify a whole bundle and return its manifest. If `into` is given, unpack it there."""
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            manifest = _read_manifest(archive)
            _read_files(archive, manifest, into)
            while stream.read(CHUNK_BYTES):  # gzip verifies its CRC only at the end of the stream
                pass
    except EOFError:
        raise InputError(f"{file} is truncated; copy it again") from None
    except (_DamagedError, gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise InputError(f"{file} is damaged, or is not an nqlab bundle: {error}") from None
    return manifest


def _mismatched_components(manifest: Manifest) -> list[str]:
    """Return the components that are missing, unknown or built from other sources than ours."""
    hashes = {part.component: part.sha256 for part in manifest.builds.values()}
    mismatched = (hashes.keys() - ADDONS.keys() - PLUGINS.keys()) ^ FOLDERS.keys()
    for name, part in manifest.builds.items():
        if part.component in FOLDERS | ADDONS | PLUGINS:
            recipe = load_recipe(part.component, part.packages, part.options)
            if name != portable_name(
                recipe, part.variant, (hashes.get(n, "") for n in recipe.needs)
            ):
                mismatched.add(part.component)
    return sorted(mismatched)


def _unpack(file: Path, into: Path) -> None:
    manifest = _read(file, into)
    for name in manifest.builds.keys() - manifest.usable_builds.keys():
        shutil.rmtree(into / name)
    for name, part in manifest.usable_builds.items():
        (into / name / IDENTITY).write_text(part.model_dump_json(include={"sha256", "source"}))
        if part.component == "qemu":
            imported.add_wrapper(into / name)


def import_bundle(file: Path, sha256: str | None = None) -> Manifest:
    """Verify a bundle and unpack it into the cache. A rejected bundle writes nothing there."""
    if not file.is_file():
        raise InputError(f"{file} is not a file")
    with activity(f"Checking {file}"):
        found = sha256_of(file)
        if sha256 is not None and sha256.lower() != found:
            raise InputError(f"{file} has sha256 {found}, not {sha256}")
        manifest = _read(file)
    if mismatched := _mismatched_components(manifest):
        raise InputError(
            f"{file} was made from other sources than this nqlab's, for {', '.join(mismatched)}. "
            "Install the revision of nqlab that exported it, or export it again from this one."
        )
    folder = imported.bundles_folder() / found[: imported.ID_DIGITS]
    with locked(imported.bundles_folder()), activity(f"Unpacking {file}"):
        if not folder.exists():
            with staged(folder) as partial:
                _unpack(file, partial)
        os.utime(folder)
    return manifest
