# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU as an arm64 host builds it gives the same results. qemu-user stands in for that host."""

import os
import platform
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from emulators import RUNS, EmulatorTest

from nqlab.build import ensure, store
from nqlab.build.imported import EMULATOR
from nqlab.build.mirrors import mirror

TRIPLET = "aarch64-linux-gnu"


def on_arm64():
    return patch("platform.machine", return_value="aarch64")


class Arm64(EmulatorTest):
    timeout = 3600

    def libraries(self):
        """Return a root with QEMU's libraries, of the release that the cross compiler is from."""
        root = Path(self.workdir, "arm64")
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]
        options = "--mode=chrootless", "--variant=extract", "--architectures=arm64"
        packages = "--include=libglib2.0-dev,zlib1g-dev"
        subprocess.run(["mmdebstrap", *options, packages, release, root, mirror()], check=True)
        for link in root.rglob("*.so"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(root / target.relative_to("/"))
        return root

    def cross_built(self):
        root = self.libraries()
        search = f"{root}/usr/lib/{TRIPLET}:{root}/lib/{TRIPLET}"
        variables = {
            "CROSS_PREFIX": f"{TRIPLET}-",
            "PKG_CONFIG": "pkgconf",
            "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/{TRIPLET}/pkgconfig",
            "PKG_CONFIG_SYSROOT_DIR": str(root),
            "LDFLAGS": f"-Wl,-rpath-link={search}",
        }
        with (
            on_arm64(),
            patch.dict(os.environ, variables, NQLAB_CACHE=f"{self.workdir}/cache"),
            patch.object(store, "PASSED_VARIABLES", (*store.PASSED_VARIABLES, *variables)),
        ):
            build = ensure("qemu")

        (folder := Path(self.workdir, "emulated")).mkdir()
        (folder / "firmware").symlink_to(build.folder / "firmware")
        # Use the root's own dynamic loader: that of another build of glibc hangs.
        command = ["qemu-aarch64", "-L", str(root), str(build.folder / EMULATOR)]
        (folder / EMULATOR).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (folder / EMULATOR).chmod(0o755)
        return replace(build, folder=folder)

    def test_the_results_are_the_same(self):
        usual = {name: self.result_text(name, ensure("qemu")) for name in RUNS}
        qemu = self.cross_built()
        for name in RUNS:
            with on_arm64():  # so fio checks the options under qemu-user too
                self.assertEqual(self.result_text(name, qemu), usual[name], name)
