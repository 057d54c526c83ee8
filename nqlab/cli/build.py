# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that make and change builds."""

from typing import Annotated

import typer

from nqlab.build import ensure, series
from nqlab.build.recipe import FOLDERS, load_recipe
from nqlab.cli.common import reporting
from nqlab.paths import PROJECT
from nqlab.progress import say

app = typer.Typer()
patches = typer.Typer(help="Edit a component's patch series with git.", no_args_is_help=True)
app.add_typer(patches, name="patches")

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


@patches.command("open")
def open_patches(component: Component) -> None:
    """Make .edit/COMPONENT: upstream's source, with a commit for each patch."""
    with reporting():
        tree = PROJECT / ".edit" / component
        series.open_series(load_recipe(component), tree)
        say(f"Edit and commit in {tree}, then run: nqlab patches save {component}")


@patches.command("save")
def save_patches(component: Component) -> None:
    """Write the commits in .edit/COMPONENT back as patches."""
    with reporting():
        for patch in series.save_series(load_recipe(component), PROJECT / ".edit" / component):
            print(patch)
