# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian packages that users add to the image."""

from avocado import Test

from nqlab.base.errors import InputError
from nqlab.build import ensure, ensure_all


class Packages(Test):
    def test_a_package_and_its_library_are_added(self):
        def holds(image, name):
            return name in (image.folder / "root.img").read_bytes()

        added = ensure_all(packages=["jq"]).image
        self.assertTrue(holds(added, b"libonig.so"))
        self.assertFalse(holds(ensure("image"), b"libonig.so"))

    def test_what_debian_cannot_install_is_refused(self):
        for names, message in (
            (["jq", "stracee"], "no package 'stracee' in Debian .* did you mean 'strace'"),
            (["strac."], r"no package 'strac\.'"),  # apt would match strace
            (["exim4-daemon-light", "postfix"], "(?s)cannot hold .*Conflicts"),
        ):
            with self.assertRaisesRegex(InputError, message):
                ensure_all(packages=names)
