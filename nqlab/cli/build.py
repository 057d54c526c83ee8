# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that make and change builds."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.build import ensure, ensure_all, series
from nqlab.build.recipe import FOLDERS, load_recipe
from nqlab.cli.common import reporting
from nqlab.errors import InputError, NqlabError
from nqlab.paths import IN_CHECKOUT, PROJECT
from nqlab.progress import say
from nqlab.scenario import load_scenario

app = typer.Typer()
patches = typer.Typer(help="Edit a component's patch series with git.", no_args_is_help=True)
app.add_typer(patches, name="patches")
bundle = typer.Typer(help="Move a finished build to another machine.", no_args_is_help=True)
app.add_typer(bundle, name="bundle")

Component = Annotated[str, typer.Argument(help="qemu, kernel or fio.")]


@app.command()
def build(
    components: Annotated[list[str] | None, typer.Argument(help=", ".join(FOLDERS))] = None,
    variant: str = "lab",
) -> None:
    """Build what has changed, and print where each build is."""
    with reporting():
        for name in components or FOLDERS:
            print(ensure(name, variant).folder)


@app.command()
def doctor() -> None:
    """Name what this host lacks, and what is built. Exits 3 if no scenario could run."""
    from nqlab.doctor import diagnose

    with reporting():
        print(diagnosis := diagnose())
    raise typer.Exit(0 if diagnosis.can_run else NqlabError.status)


@bundle.command("export")
def export_bundle(
    file: Path,
    scenarios: Annotated[
        list[str] | None,
        typer.Option("--scenario", help="Add the kernel and image that this scenario needs."),
    ] = None,
) -> None:
    """Write the build to FILE, and print its hash as sha256sum would."""
    from nqlab.build.bundle import export_bundle

    with reporting():
        loaded = [load_scenario(name, ()) for name in (None, *(scenarios or ()))]
        builds = (ensure_all(each.machine.kernel, each.guest.packages) for each in loaded)
        print(f"{export_bundle(builds, file)}  {file}")


@bundle.command("import")
def import_bundle(
    file: Path,
    sha256: Annotated[
        str | None, typer.Option("--sha256", metavar="HASH", help="The hash that export printed.")
    ] = None,
) -> None:
    """Check FILE, and use its build from now on."""
    from nqlab.build.bundle import import_bundle

    with reporting():
        for part in import_bundle(file, sha256).builds.values():
            detail = ", ".join([part.variant, *part.packages])
            say(f"Imported {part.component} ({detail}), {part.sha256[:12]}")


def _edit_tree(component: str) -> Path:
    if not IN_CHECKOUT:
        raise InputError(
            "'nqlab patches' needs a checkout, and this nqlab was installed from a wheel. "
            "Clone the repository, run 'make build' there, and use its .venv/bin/nqlab."
        )
    return PROJECT / ".edit" / component


@patches.command("open")
def open_patches(component: Component) -> None:
    """Make .edit/COMPONENT: upstream's source, with a commit for each patch."""
    with reporting():
        tree = _edit_tree(component)
        series.open_series(load_recipe(component), tree)
        say(f"Edit and commit in {tree}, then run: nqlab patches save {component}")


@patches.command("save")
def save_patches(component: Component) -> None:
    """Write the commits in .edit/COMPONENT back as patches."""
    with reporting():
        for patch in series.save_series(load_recipe(component), _edit_tree(component)):
            print(patch)
