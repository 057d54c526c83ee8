# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's archive, through an apt with its own state, so that no root is needed."""

import difflib
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nqlab.build.recipe import Recipe
from nqlab.build.steps import Steps
from nqlab.errors import BuildError, InputError
from nqlab.locks import locked
from nqlab.paths import cache

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _output(*command: str) -> list[str]:
    return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


def mirror() -> str:
    if chosen := os.environ.get("NQLAB_MIRROR"):
        return chosen
    own = _output(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"
    )
    if not own:
        raise BuildError(
            "apt knows no Debian mirror: run 'sudo apt-get update', or name one in NQLAB_MIRROR"
        )
    return own[0]


@dataclass(frozen=True)
class Archive:
    steps: Steps
    options: list[str]

    def source_versions(self, package: str) -> list[str]:
        rows = _output("apt-cache", *self.options, "madison", package)
        return [row.split("|")[1].strip() for row in rows if row.endswith("Sources")]

    def download_source(self, package: str, version: str, into: Path) -> None:
        self.steps.run(
            f"Downloading {package} {version}",
            ["apt-get", *self.options, "source", "-d", "--only-source", f"{package}={version}"],
            cwd=into,
        )

    def check_packages(self, added: Sequence[str], beside: Sequence[str]) -> None:
        """Refuse the user's packages unless Debian has them and they can be installed."""
        # Given a name that it lacks, apt would go on to try it as a regular expression.
        known = _output("apt-cache", *self.options, "pkgnames")
        for name in added:
            if name not in known:
                nearest = difflib.get_close_matches(name, known, n=1)
                hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
                raise InputError(f"there is no package {name!r} in Debian {SUITE} main{hint}")
        install = ["install", "--simulate", "--no-install-recommends", *beside, *added]
        tried = subprocess.run(["apt-get", *self.options, *install], capture_output=True, text=True)
        if tried.returncode:
            reasons = [line for line in tried.stdout.splitlines() if line.startswith(" ")]
            why = "\n".join(reasons) or tried.stderr.rstrip()
            raise InputError(f"the image cannot hold {', '.join(added)}; apt says:\n{why}")

    def download_packages(self, names: Sequence[str], into: Path, dependencies: bool) -> None:
        (into / "partial").mkdir()
        verb = ["download"]
        if dependencies:
            verb = ["install", "--download-only", "--yes", "--no-install-recommends"]
        self.steps.run(
            f"Downloading Debian {SUITE} packages",
            ["apt-get", *self.options, f"-oDir::Cache::Archives={into}", *verb, *names],
            cwd=into,
        )


@contextmanager
def archive(steps: Steps) -> Iterator[Archive]:
    state = cache() / "apt"
    with locked(state):
        for folder in "lists/partial", "cache", "empty":
            (state / folder).mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        entry = f"[arch=amd64 signed-by={KEYRING}] {mirror()} {SUITE} main"
        (state / "sources.list").write_text(f"deb {entry}\ndeb-src {entry}\n")
        # Read after the host's configuration: keep its proxy, drop its hooks.
        (state / "apt.conf").write_text(
            "#clear APT::Update;\n#clear DPkg;\n#clear APT::Default-Release;\n"
            "#clear Acquire::IndexTargets::deb::DEP-11;\n"
            'Acquire::Languages "none";\nAcquire::Retries "3";\nAPT::Sandbox::User "root";\n'
        )
        settings = {
            "Etc::SourceList": "sources.list",
            "Etc::SourceParts": "empty",
            "Etc::Preferences": "status",
            "Etc::PreferencesParts": "empty",
            "State": "",
            "State::Lists": "lists",
            "State::Status": "status",
            "Cache": "cache",
        }
        options = [f"-c{state / 'apt.conf'}"]
        options += [f"-oDir::{key}={state / name}" for key, name in settings.items()]
        steps.run("Reading Debian's index", ["apt-get", *options, "--error-on=any", "update"])
        yield Archive(steps, options)


def unpack_packages(steps: Steps, recipe: Recipe, into: Path) -> None:
    """Unpack the recipe's binary packages below `into`/root. No maintainer script runs."""
    debs = into / "debs"
    debs.mkdir()
    with archive(steps) as debian:
        if recipe.added_packages:
            debian.check_packages(recipe.added_packages, recipe.packages)
        names = [*recipe.packages, *recipe.added_packages]
        debian.download_packages(names, debs, recipe.with_dependencies)
    script = 'for deb in *.deb; do dpkg-deb --extract "$deb" ../root; rm "$deb"; done'
    steps.run("Unpacking packages", ["sh", "-ec", script], cwd=debs)
