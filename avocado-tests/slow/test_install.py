# SPDX-License-Identifier: GPL-2.0-or-later
"""Installing as a user would, with all that has to be downloaded and compiled for it."""

import json
import shutil

from installed import InstalledTest

from nqlab.base.paths import PROJECT, cache
from nqlab.build import ensure
from nqlab.build.recipe import load_recipe
from nqlab.build.store import work_folder

# Debian has no actionlint, so Go builds it from its author's module. Debian 12's Go can.
ACTIONLINT = "github.com/rhysd/actionlint/cmd/actionlint@v1.7.7"


class Install(InstalledTest):
    def test_from_git_it_builds_what_it_lacks(self):
        """Of the last commit, which is what a git URL gives."""
        nqlab, own = self.install(f"git+{PROJECT.as_uri()}"), self.folder / "cache"
        for name in "qemu", "kernel":
            build = ensure(name).folder
            shutil.copytree(build, own / build.relative_to(cache()))

        result = json.loads(self.result_of_hol(nqlab, NQLAB_CACHE=own))
        self.assertGreater(result["tenants"]["L"]["ios"], 0)
        self.assertEqual(result["build"]["kernel"], ensure("kernel").sha256)
        self.assertEqual(
            {folder.name for folder in (own / "work").iterdir()},
            {work_folder(load_recipe(name)).name for name in ("fio", "image")},
        )

    def test_the_example_workflow_passes_actionlint(self):
        self.succeed("go", "run", ACTIONLINT, PROJECT / "docs/examples/github-actions.yml")
