# SPDX-License-Identifier: GPL-2.0-or-later
"""The addresses of Debian's archives: a mirror, its security suite, and the snapshot archive."""

import os
import re
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

from nqlab.base.errors import BuildError

SNAPSHOT = "https://snapshot.debian.org"

# From python-apt-common, which names Debian's own mirror on Ubuntu too.
DEBIAN_TEMPLATE = Path("/usr/share/python-apt/templates/Debian.info")

# Where each of the two archives keeps the files of the main section.
POOL, SECURITY_POOL = "pool/main", "pool/updates/main"


def _chosen(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _known_to_apt(label: str) -> str:
    """Return the first source with this label among those of the host's apt, or ""."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    found = subprocess.run(
        [*query, "Origin: Debian", f"Label: {label}"], capture_output=True, text=True
    )
    address = found.stdout.partition("\n")[0]
    if address.startswith("mirror+file:"):  # a list of mirrors, as Debian's cloud images have
        listed = Path(address.removeprefix("mirror+file:")).read_text()
        return next(iter(re.findall(r"(?m)^[^#\s]+", listed)), "")
    return address


def _default_mirror() -> str:
    template = DEBIAN_TEMPLATE.read_text() if DEBIAN_TEMPLATE.exists() else ""
    if not (found := re.search(r"(?m)^BaseURI: (\S+/debian)/?$", template)):
        raise BuildError(
            "no Debian mirror is known: install python-apt-common, or name one in NQLAB_MIRROR"
        )
    return found[1]


def mirror() -> str:
    return (_chosen("NQLAB_MIRROR") or _known_to_apt("Debian") or _default_mirror()).rstrip("/")


def security_mirror() -> str:
    """A mirror that carries security updates has them beside debian/, in debian-security/."""
    own = "" if _chosen("NQLAB_MIRROR") else _known_to_apt("Debian-Security")
    return (_chosen("NQLAB_SECURITY_MIRROR") or own or f"{mirror()}-security").rstrip("/")


def pools(served_at: str) -> list[str]:
    """Return the pools that may hold a file, in the order in which to try them.

    `served_at` is a time at which Debian served the file, or "" to leave out the snapshot archive.
    That answers with its last copy before a time, which can be hours old, so the next day is
    tried too.
    """
    found = [f"{mirror()}/{POOL}", f"{security_mirror()}/{SECURITY_POOL}"]
    archives = f"{(_chosen('NQLAB_SNAPSHOT') or SNAPSHOT).rstrip('/')}/archive"
    for days in (0, 1) if served_at else ():
        time = datetime.fromisoformat(served_at) + timedelta(days)
        found.append(f"{archives}/debian/{time:%Y%m%dT%H%M%SZ}/{POOL}")
        found.append(f"{archives}/debian-security/{time:%Y%m%dT%H%M%SZ}/{SECURITY_POOL}")
    return found
