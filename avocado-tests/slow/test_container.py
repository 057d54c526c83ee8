# SPDX-License-Identifier: GPL-2.0-or-later
"""The Containerfile, on a base made by mmdebstrap, so that no image registry is needed."""

import os
from pathlib import Path

from installed import InstalledTest

from nqlab.base.paths import PROJECT
from nqlab.build.debian import SUITE
from nqlab.build.mirrors import mirror

# The base must reach the network as this host does.
HOST_SETTINGS = "/etc/pip.conf", "/usr/local/share/ca-certificates"


class Container(InstalledTest):
    timeout = 3600

    def podman(self, *arguments):
        """These options need neither systemd nor a cgroup hierarchy that is all version 2."""
        options = f"--root={self.folder / 'images'}", "--runtime=runc", "--cgroup-manager=cgroupfs"
        return self.succeed("podman", *options, *arguments)

    def import_base(self):
        copies = [Path(name) for name in HOST_SETTINGS if Path(name).exists()]
        self.succeed(
            *("mmdebstrap", "--variant=minbase", "--include=ca-certificates"),
            *(f"--customize-hook=copy-in {path} {path.parent}" for path in copies),
            '--customize-hook=chroot "$1" update-ca-certificates',
            *(SUITE, "base.tar", mirror()),
        )
        path = "--change=ENV=PATH=/usr/local/bin:/usr/sbin:/usr/bin"
        self.podman("import", path, "base.tar", "localhost/base")

    def test_an_ordinary_user_runs_the_demo(self):
        self.import_base()
        self.addCleanup(self.podman, "rmi", "--all", "--force")
        settings = "BASE=localhost/base", "NQLAB_MIRROR", "NQLAB_SECURITY_MIRROR", "NQLAB_SNAPSHOT"
        options = [f"--build-arg={setting}" for setting in settings]
        self.podman("build", "--network=host", *options, "--tag=nqlab", PROJECT)

        (mounted := self.folder / "my work").mkdir()
        user = os.getuid() or 4321  # not the image's own
        os.chown(mounted, user, -1)
        shown = self.podman(
            *("run", "--rm", "--network=none", "--cap-drop=all"),
            # podman would raise these for root, which a sandbox may forbid.
            *("--ulimit=nofile=1024", "--ulimit=nproc=1024"),
            f"--volume={mounted}:/work",
            "--userns=keep-id" if os.getuid() else f"--user={user}",
            "localhost/nqlab",
        )
        self.assertRegex(shown, r"(?m)^daredevil .* \d\d\.\d× ")
        self.assertEqual((mounted / "results/demo/daredevil/result.json").stat().st_uid, user)
