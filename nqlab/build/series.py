# SPDX-License-Identifier: GPL-2.0-or-later
"""Editing of a patch series: open it as git commits on the upstream source, and save it."""

import subprocess
from pathlib import Path

from nqlab.base.errors import BuildError, InputError
from nqlab.base.hashing import digest_of, files_under, sha256_of
from nqlab.base.publish import publish, staged
from nqlab.build import sources
from nqlab.build.recipe import Recipe, Series
from nqlab.build.store import working_on

BASE_TAG = "upstream"
IDENTITY = ["-c", "user.name=nqlab", "-c", "user.email=nqlab@invalid", "-c", "commit.gpgSign=false"]


def _git(tree: Path, *arguments: str | Path) -> str:
    done = subprocess.run(["git", *arguments], cwd=tree, capture_output=True, text=True)
    if done.returncode:
        raise BuildError(f"git failed in {tree}:\n{done.stdout}{done.stderr}")
    return done.stdout


def _series_id(series: Series) -> str:
    return digest_of(f"{patch.name} {sha256_of(patch)}" for patch in series.patches)


def _select_series(recipe: Recipe, optional: str | None) -> Series:
    if optional is None:
        return recipe
    if optional not in recipe.optional_series:
        raise InputError(f"{recipe.name} has no optional series {optional!r}")
    return recipe.optional_series[optional]


def _link_overlay(overlay: Path, tree: Path) -> None:
    names = [file.relative_to(overlay) for file in files_under(overlay)]
    for name in names:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).symlink_to(overlay / name)
    (tree / ".git/info").mkdir(exist_ok=True)
    with (tree / ".git/info/exclude").open("a") as excluded:
        excluded.writelines(f"/{name}\n" for name in names)


def _series_id_file(tree: Path) -> Path:
    """Return the file that records the hash of the series as last opened or saved."""
    return tree / ".git" / "nqlab-series"


def open_series(recipe: Recipe, tree: Path, optional: str | None = None) -> None:
    """Make `tree` a repository with a commit for each patch and links to the overlay.

    An `optional` series is opened on top of the recipe's own, which becomes part of the base.
    """
    series = _select_series(recipe, optional)
    if not recipe.source:
        raise InputError(f"{recipe.name} has no patches")
    if tree.exists():
        raise InputError(f"{tree} is already open; remove it to start again from the patches")
    with working_on(recipe) as steps, staged(tree, f".{tree.name}.nqlab-partial") as partial:
        sources.unpack_source(recipe.source, partial, steps)
        _git(partial, "init", "--quiet")
        _git(partial, "config", "gc.auto", "0")
        add = ["git", "-c", "core.compression=0", "add", "--force", "."]
        steps.run("Importing the source into git", add, cwd=partial)
        _git(partial, *IDENTITY, "commit", "--quiet", "--message", "Upstream source")
        if optional:
            _git(partial, *IDENTITY, "am", *recipe.patches)
            _link_overlay(recipe.overlay, partial)
        _git(partial, "update-ref", f"refs/tags/{BASE_TAG}", "HEAD")
        _link_overlay(series.overlay, partial)
        _series_id_file(partial).write_text(_series_id(series))
    # Apply the patches in the final tree: if one fails, git am stops there for the user to fix it.
    if series.patches:
        _git(tree, *IDENTITY, "am", "--reject", *series.patches)


def save_series(recipe: Recipe, tree: Path, optional: str | None = None) -> list[Path]:
    """Replace the patches of the recipe, or of its `optional` series, with `tree`'s commits."""
    series = _select_series(recipe, optional)
    if not _series_id_file(tree).exists():
        which = f"{recipe.name} --series {optional}" if optional else recipe.name
        raise InputError(f"{tree} is not open; run 'nqlab patches open {which}'")
    if _series_id_file(tree).read_text() != _series_id(series):
        raise InputError(f"the patches of {recipe.name} have changed since {tree} was opened")
    if any((tree / ".git").glob("rebase-*")):
        raise InputError(f"{tree} is in the middle of git am or git rebase; finish that first")
    if changes := _git(tree, "status", "--short"):
        raise InputError(
            f"{tree} has changes that would be left out. Commit edits to upstream's files, "
            f"and move new files to {series.overlay}:\n{changes}"
        )
    stable_flags = ["--zero-commit", "--no-signature", "--no-numbered", "--abbrev=12"]
    written = _git(tree, "format-patch", *stable_flags, "-o", ".git/patches", BASE_TAG).splitlines()
    folder = series.folder / "patches"
    saved = [folder / Path(name).name for name in written]
    publish({patch: tree / name for name, patch in zip(written, saved, strict=True)})
    for stale in set(series.patches) - set(saved):
        stale.unlink()
    _series_id_file(tree).write_text(_series_id(series))
    return saved
