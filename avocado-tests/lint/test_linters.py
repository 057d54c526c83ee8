# SPDX-License-Identifier: GPL-2.0-or-later
"""Each language's usual linter, on our own files."""

import re
import subprocess

from avocado import Test

from nqlab.base.paths import PROJECT
from nqlab.build import ensure
from nqlab.build.recipe import load_recipe
from nqlab.build.store import prepare_source, working_on


def files(*patterns):
    found = [file for pattern in patterns for file in sorted(PROJECT.glob(pattern))]
    assert found, patterns
    return found


def source_tree(name):
    recipe = load_recipe(name)
    with working_on(recipe) as steps:
        return prepare_source(recipe, steps)


class Linters(Test):
    def check(self, *command, cwd=PROJECT):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_ruff(self):
        self.check("ruff", "check")
        self.check("ruff", "format", "--diff")

    def test_mypy(self):
        self.check("mypy")

    def test_import_linter(self):
        self.check("lint-imports", "--no-cache")

    def test_shellcheck(self):
        scripts = files("[a-z]*/**/*.sh", ".ci/run", "avocado-tests/run")
        scripts += files("images/spdk/guest/launch", "images/spdk/guest/spdk-setup")
        scripts += files(*(f"images/spdk/tools/{name}" for name in ("meson", "nasm", "spdk-gcc")))
        scripts = [file for file in scripts if not file.is_relative_to(PROJECT / "results")]
        self.check("shellcheck", "--external-sources", *scripts)

    def test_checkpatch_qemu(self):
        tree = source_tree("qemu")
        checkpatch = ["perl", "scripts/checkpatch.pl", "--terse", "--strict", "--no-signoff"]
        # Its rules depend on where in the tree a file is.
        for series in "qemu", "qemu/speed":
            sources = files(f"{series}/overlay/**/*.[ch]", f"{series}/overlay/**/*.c.inc")
            ours = [f.relative_to(PROJECT / series / "overlay") for f in sources]
            self.check(*checkpatch, "--file", *ours, cwd=tree)
            self.check(*checkpatch, "--patch", *files(f"{series}/patches/*"), cwd=tree)
        extensions = files("docs/examples/*/checksum.c", "avocado-tests/device/probe/probe.c")
        self.check(*checkpatch, "--file", *extensions, cwd=tree)

    def test_checkpatch_linux(self):
        """fio and the guest's programs are written in the kernel's style too."""
        tree = source_tree("kernel")
        checkpatch = ["perl", "scripts/checkpatch.pl", "--terse", "--show-types", "--no-signoff"]
        sources = files("guest-kernel/**/*.[ch]", "images/**/*.[ch]", "configs/policies/*.c")
        sources += files("docs/examples/vendor-command/driver/*.c")
        self.check(*checkpatch, "--file", *sources, cwd=tree)
        patches = files("guest-kernel/patches/*", "images/fio/patches/*")
        self.check(*checkpatch, "--ignore=FILE_PATH_CHANGES", *patches, cwd=tree)

    def test_sparse(self):
        log = (ensure("kernel", "sparse").folder / "sparse.log").read_text().splitlines()
        for name in "blex/core.c", "pagecache/bucket.c":
            self.assertTrue([line for line in log if "CHECK" in line and name in line], name)
        self.assertEqual(
            [line for line in log if re.search(r"(blex|bio-timer|pagecache)[^:]*:\d+:", line)], []
        )
