# SPDX-License-Identifier: GPL-2.0-or-later
"""The patches apply to every version that a build could take in place of its pin.

An optional series need not: a build leaves out one that does not apply.
"""

import subprocess
import tempfile
from pathlib import Path

from avocado import Test

from nqlab.build import debian, downloads, sources, tree
from nqlab.build.recipe import load_recipe


class StableUpdates(Test):
    def assert_applies_to_all_on_offer(self, component):
        recipe = load_recipe(component)
        pin, patches, served = recipe.source, recipe.patches, []
        with downloads.downloading() as steps, debian.archive(steps) as index:
            for version in sources.candidates(pin, index.source_versions(pin.package)):
                with tempfile.TemporaryDirectory(dir=self.workdir) as name:
                    folder = Path(name)
                    try:
                        index.download_source(pin.package, version, folder)
                    except downloads.NotServedError:
                        continue  # an index can list what its mirror lacks
                    self.log.info("Applying the series to %s %s", pin.package, version)
                    (tarball,) = folder.iterdir()
                    members = [f"*/{name}" for name in tree.patched_names(patches)]
                    options = "--wildcards", "--no-wildcards-match-slash", "--strip-components=1"
                    subprocess.run(
                        ["tar", "xf", tarball, *options, *members], cwd=folder, check=True
                    )
                    tree.apply(patches, folder, steps)
                    served.append(version)
        self.assertNotEqual(served, [])

    def test_linux(self):
        self.assert_applies_to_all_on_offer("kernel")

    def test_qemu(self):
        self.assert_applies_to_all_on_offer("qemu")

    def test_fio(self):
        self.assert_applies_to_all_on_offer("fio")
