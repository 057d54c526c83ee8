# SPDX-License-Identifier: GPL-2.0-or-later
"""Keeps a source tree equal to upstream plus our patches and overlay.

Only files whose content changes are written, so make and ninja rebuild no more
than they must. Before a file is first changed its original goes to pristine/,
or an empty marker goes to added/, so an interrupted update can be repeated.
"""

import re
import shutil
import tempfile
from pathlib import Path

from nqlab.build.recipe import Recipe, files_under
from nqlab.build.steps import Steps
from nqlab.errors import BuildError


def _names(folder: Path) -> set[Path]:
    return {file.relative_to(folder) for file in files_under(folder)}


def _copy(source: Path, target: Path) -> None:
    if target.exists() and target.read_bytes() == source.read_bytes():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(target.name + "~")
    shutil.copy(source, partial)
    partial.replace(target)


def update(work: Path, recipe: Recipe, steps: Steps) -> None:
    src, pristine, added = work / "src", work / "pristine", work / "added"

    for patch in recipe.patches:
        for name in re.findall(r"^--- a/(\S+)", patch.read_text(), re.MULTILINE):
            if (src / name).exists() and not (pristine / name).exists():
                _copy(src / name, pristine / name)

    with tempfile.TemporaryDirectory(dir=work) as scratch:
        wanted = Path(scratch)
        for name in _names(pristine):
            _copy(pristine / name, wanted / name)
        for patch in recipe.patches:
            steps.run(
                f"Applying {patch.name}",
                ["patch", "-p1", "--force", "--fuzz=1", "--no-backup-if-mismatch", "-i", patch],
                cwd=wanted,
                quiet=True,
            )
        for name in _names(recipe.overlay):
            if (src / name).exists() and not (added / name).exists():
                raise BuildError(f"{recipe.overlay / name} would replace an upstream file")
            _copy(recipe.overlay / name, wanted / name)

        for name in _names(added) - _names(wanted):
            (src / name).unlink(missing_ok=True)
            (added / name).unlink()
        for name in _names(wanted):
            if not (pristine / name).exists():
                (added / name).parent.mkdir(parents=True, exist_ok=True)
                (added / name).touch()
            _copy(wanted / name, src / name)
