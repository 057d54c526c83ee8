# SPDX-License-Identifier: GPL-2.0-or-later
"""Incremental updates that keep a source tree equal to upstream plus our patches and overlay.

An overlay is a directory of our own files, at their paths in upstream's tree.

Only files whose content changes are written, so make and ninja rebuild no more
than they must. Before a file is first changed its original goes to pristine/,
or an empty marker goes to added/, so an interrupted update can be repeated.
"""

import platform
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from nqlab.base.errors import BuildError
from nqlab.base.hashing import files_under
from nqlab.base.progress import say
from nqlab.build.recipe import Recipe, Series
from nqlab.build.steps import Steps


def _names(folder: Path) -> set[Path]:
    return {file.relative_to(folder) for file in files_under(folder)}


def _copy(source: Path, target: Path) -> None:
    """Copy a file atomically, unless `target` already has the same content."""
    if target.exists() and target.read_bytes() == source.read_bytes():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(target.name + "~")
    shutil.copy(source, partial)
    partial.replace(target)


def patched_names(patches: Iterable[Path]) -> set[str]:
    """Return the paths of the upstream files that `patches` change."""
    texts = (patch.read_text() for patch in patches)
    return {name for text in texts for name in re.findall(r"(?m)^--- a/(\S+)", text)}


def apply(patches: Iterable[Path], tree: Path, steps: Steps) -> None:
    """Apply `patches` to `tree`, with at most one line of fuzz.

    With more fuzz, a hunk that only adds a hook could land anywhere.
    """
    for patch in patches:
        steps.run(
            f"Applying {patch.name}",
            ["patch", "-p1", "--force", "--fuzz=1", "--no-backup-if-mismatch", "-i", patch],
            cwd=tree,
            quiet=True,
        )


def _apply_whole(series: Series, tree: Path, steps: Steps) -> bool:
    """Apply an optional series if all its patches apply, and return whether they did."""
    with tempfile.TemporaryDirectory(dir=tree.parent) as trial:
        shutil.copytree(tree, trial, dirs_exist_ok=True)
        try:
            apply(series.patches, Path(trial), steps)
        except BuildError:
            say(f"Building without {series.folder}, whose patches do not apply; see {steps.log}")
            return False
        shutil.copytree(trial, tree, dirs_exist_ok=True)
    return True


def _patch(recipe: Recipe, variant: str, tree: Path, steps: Steps) -> list[Path]:
    """Apply the variant's patches to `tree`, and return the overlays that go with them.

    A variant with `only_patches` is a baseline, so it gets no overlay. An optional series applies
    only on the host architectures that the variant lists for it.
    """
    chosen = recipe.variant(variant)
    if (patterns := chosen.only_patches) is not None:
        apply((p for p in recipe.patches if any(map(p.match, patterns))), tree, steps)
        return []
    apply(recipe.patches, tree, steps)
    overlays = [recipe.overlay]
    for name, machines in chosen.optional_series.items():
        series = recipe.optional_series[name]
        if platform.machine() in machines and _apply_whole(series, tree, steps):
            overlays.append(series.overlay)
    return overlays


def update(work: Path, recipe: Recipe, steps: Steps, variant: str = "lab") -> None:
    """Bring `work`/src up to date with the variant's patches and overlays."""
    src, pristine, added = work / "src", work / "pristine", work / "added"

    for series in recipe, *recipe.optional_series.values():
        for path in patched_names(series.patches):
            if (src / path).exists() and not (pristine / path).exists():
                _copy(src / path, pristine / path)

    with tempfile.TemporaryDirectory(dir=work) as scratch:
        wanted = Path(scratch)
        for name in _names(pristine):
            _copy(pristine / name, wanted / name)
        for overlay in _patch(recipe, variant, wanted, steps):
            for name in _names(overlay):
                if (src / name).exists() and not (added / name).exists():
                    raise BuildError(f"{overlay / name} would replace an upstream file")
                _copy(overlay / name, wanted / name)

        for name in _names(added) - _names(wanted):
            (src / name).unlink(missing_ok=True)
            (added / name).unlink()
        for name in _names(wanted):
            if not (pristine / name).exists():
                (added / name).parent.mkdir(parents=True, exist_ok=True)
                (added / name).touch()
            _copy(wanted / name, src / name)
