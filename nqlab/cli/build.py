# SPDX-License-Identifier: GPL-2.0-or-later
"""The build commands: build, lock, doctor, patches and bundle."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.base.errors import InputError, NqlabError
from nqlab.base.paths import IN_CHECKOUT, PROJECT
from nqlab.base.progress import say
from nqlab.build import bundle as bundles
from nqlab.build import debian, downloads, ensure, ensure_all, package_lock, series
from nqlab.build.recipe import ADDONS, FOLDERS, PLUGINS, load_recipe
from nqlab.build.store import look_for_pins
from nqlab.cli.common import reporting
from nqlab.cli.doctor import diagnose
from nqlab.scenario import load_scenario
from nqlab.scenario.module import DRIVER_AS_MODULES
from nqlab.vm.iceclave import ENGINE, needed_plugins

app = typer.Typer()
patches = typer.Typer(help="Edit a component's patch series with git.", no_args_is_help=True)
app.add_typer(patches, name="patches")
bundle = typer.Typer(help="Move a finished build to another machine.", no_args_is_help=True)
app.add_typer(bundle, name="bundle")

Component = Annotated[str, typer.Argument(help="qemu, kernel, fio or spdk.")]
OptionalSeries = Annotated[
    str | None,
    typer.Option("--series", help="Use an optional series, such as speed, not the main one."),
]


def _components_with(variant: str, named: list[str] | None) -> list[str]:
    """Return the named components, which must all have `variant`, or else those that have it."""
    for name in named or ():
        load_recipe(name).variant(variant)
    found = named or [name for name in FOLDERS if load_recipe(name).has_variant(variant)]
    if not found:
        known = dict.fromkeys(each for name in FOLDERS for each in load_recipe(name).variants)
        raise InputError(f"no component has a variant {variant!r}; choose from {', '.join(known)}")
    return found


def _require_checkout(command: str) -> None:
    if not IN_CHECKOUT:
        raise InputError(
            f"'nqlab {command}' needs a checkout, and this nqlab was installed from a wheel. "
            "Clone the repository, run 'make build' there, and use its .venv/bin/nqlab."
        )


@app.command()
def build(
    components: Annotated[
        list[str] | None, typer.Argument(help=", ".join(FOLDERS | ADDONS | PLUGINS))
    ] = None,
    variant: str = "lab",
) -> None:
    """Build what has changed, and print where each build is."""
    with reporting():
        for name in _components_with(variant, components):
            look_for_pins(name)
            print(ensure(name, variant).folder)
            if name == "iceclave":  # its programs cannot run without the drive's engine
                ensure(ENGINE)


@app.command()
def lock() -> None:
    """Lock the guest's Debian packages and the firmware at their current versions."""
    with reporting():
        _require_checkout("lock")
        with downloads.downloading() as steps, debian.archive(steps) as index:
            for recipe in map(load_recipe, FOLDERS | ADDONS):
                if recipe.package_names:
                    changed = package_lock.refresh(recipe, index)
                    say(f"{recipe.name}: {'locked anew' if changed else 'unchanged'}")


@app.command()
def doctor() -> None:
    """Show missing dependencies, and which components are built.

    Exits 3 if this host cannot run a scenario.
    """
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
    with reporting():
        loaded = [load_scenario(name, ()) for name in (None, *(scenarios or ()))]
        # The last is the kernel that a copy of the NVMe driver runs on.
        needs = [*(each.build_needs() for each in loaded), ("lab", (), DRIVER_AS_MODULES)]
        builds = (ensure_all(*each) for each in needs)
        plugins = sorted({plugin for each in loaded for plugin in needed_plugins(each)})
        print(f"{bundles.export_bundle(builds, file, plugins)}  {file}")


@bundle.command("import")
def import_bundle(
    file: Path,
    sha256: Annotated[
        str | None, typer.Option("--sha256", metavar="HASH", help="The hash that export printed.")
    ] = None,
) -> None:
    """Verify the bundle FILE, and use its build from now on."""
    with reporting():
        manifest = bundles.import_bundle(file, sha256)
        for part in manifest.usable_builds.values():
            detail = ", ".join([part.variant, *part.packages, *part.options])
            say(f"Imported {part.component} ({detail}), {part.sha256[:12]}")
        if manifest.usable_builds != manifest.builds:
            say(f"Its QEMU is for {manifest.machine} hosts, so this host will build its own")


def _edit_tree(component: str, optional: str | None) -> Path:
    _require_checkout("patches")
    return PROJECT / ".edit" / (f"{component}-{optional}" if optional else component)


@patches.command("open")
def open_patches(component: Component, optional: OptionalSeries = None) -> None:
    """Create .edit/COMPONENT: the upstream source, with a commit for each patch."""
    with reporting():
        tree = _edit_tree(component, optional)
        series.open_series(load_recipe(component), tree, optional)
        which = f"{component} --series {optional}" if optional else component
        say(f"Edit and commit in {tree}, then run: nqlab patches save {which}")


@patches.command("save")
def save_patches(component: Component, optional: OptionalSeries = None) -> None:
    """Write the commits in .edit/COMPONENT back as patches."""
    with reporting():
        tree = _edit_tree(component, optional)
        for patch in series.save_series(load_recipe(component), tree, optional):
            print(patch)
