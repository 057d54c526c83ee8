# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab from a wheel, and its build from a bundle."""

import shutil
import subprocess
import sys
import sysconfig

from installed import InstalledTest
from labtest import NQLAB

from nqlab.base.paths import PROJECT


class Elsewhere(InstalledTest):
    def test_wheel(self):
        self.succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", PROJECT)
        nqlab = self.install("--no-deps", *self.folder.glob("*.whl"))
        # Borrow the libraries, but not the checkout: a folder named here has its own .pth ignored.
        (site,) = nqlab.parent.parent.glob("lib/*/site-packages")
        (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))

        refused = subprocess.run([nqlab, "patches", "open", "fio"], capture_output=True, text=True)
        self.assertEqual(refused.returncode, 2, refused.stderr)
        self.assertIn("needs a checkout", refused.stderr)
        built = self.succeed(NQLAB, "build")
        report = self.succeed(nqlab, "doctor")
        for component in "qemu", "kernel", "fio", "image":  # other tests may have built add-ons
            self.assertRegex(report, rf"(?m)^{component} +built, ")
        self.assertEqual(self.succeed(nqlab, "build"), built)
        self.assertIn(b'"ios"', self.result_of_hol(nqlab))
        for lab in self.succeed(nqlab, "lab", "list").splitlines():
            self.assertIn("README.md, ", self.succeed(nqlab, "lab", "start", lab.split()[0]))
        self.assertEqual(list(site.rglob("instructor")), [])

    def test_bundle_without_a_compiler(self):
        sha256, _ = self.succeed(NQLAB, "bundle", "export", "lab.tgz").split()
        tools = self.folder / "tools"
        tools.mkdir()
        (tools / "setpriv").symlink_to(shutil.which("setpriv"))
        bare = {"PATH": tools, "NQLAB_CACHE": self.folder / "a caché, empty"}

        self.succeed(NQLAB, "bundle", "import", "lab.tgz", "--sha256", sha256, **bare)
        self.assertEqual(self.succeed(NQLAB, "doctor", **bare).count("imported, "), 4)
        self.assertEqual(self.result_of_hol(**bare), self.result_of_hol())
        simulate = NQLAB, "simulate", "hol", "--set=stack=vanilla", "--no-report"
        self.succeed(*simulate, "--out=imported", **bare)
        self.succeed(*simulate, "--out=built")
        imported, built = (self.folder / name / "result.json" for name in ("imported", "built"))
        self.assertEqual(imported.read_text(), built.read_text())

        # A policy needs a compiler, but nothing of the kernel's source that the bundle lacks.
        self.succeed(NQLAB, "policy", "new")
        own = "--set", "stack=policy.c"
        refused = self.attempt(NQLAB, "run", "hol", *own, **bare)
        self.assertEqual(refused.returncode, 3, refused.stderr)
        self.assertIn("binutils gcc", refused.stderr)
        imported = self.result_of_hol(NQLAB, *own, NQLAB_CACHE=bare["NQLAB_CACHE"])
        self.assertEqual(imported, self.result_of_hol(NQLAB, *own))

        # So do modules, even the NVMe driver.
        cache = {"NQLAB_CACHE": bare["NQLAB_CACHE"]}
        self.succeed(NQLAB, "module", "new", "driver", "--nvme", **bare)
        (self.folder / "driver/Kbuild").write_text("obj-m := nvme.o\nnvme-y := pci.o\n")
        own = "--set", "guest.modules=['driver']"
        refused = self.attempt(NQLAB, "run", "hol", *own, **bare)
        self.assertIn("cannot build a module", refused.stderr)
        self.assertEqual(self.result_of_hol(NQLAB, *own, **cache), self.result_of_hol(NQLAB, *own))
        self.assertFalse((bare["NQLAB_CACHE"] / "work").exists())
