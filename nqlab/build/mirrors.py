# SPDX-License-Identifier: GPL-2.0-or-later
"""The addresses of Debian's archives: a mirror, its security suite, and the snapshot archive."""

import os
import re
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

from nqlab.base.errors import BuildError

SNAPSHOT = "https://snapshot.debian.org"

# This file from python-apt-common names Debian's default mirror, even on an Ubuntu host.
# It is Debian.info in Debian 12, and debian.info in Debian 13.
TEMPLATES = Path("/usr/share/python-apt/templates")

# Where each of the two archives keeps the files of the main section.
POOL, SECURITY_POOL = "pool/main", "pool/updates/main"


def _getenv(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _host_apt_source(label: str) -> str:
    """Return the URL of the host's first apt source with this label, or "" if it has none."""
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
    template = "".join(file.read_text() for file in TEMPLATES.glob("[Dd]ebian.info"))
    if not (found := re.search(r"(?m)^BaseURI: (\S+/debian)/?$", template)):
        raise BuildError(
            "no Debian mirror is known: install python-apt-common, or name one in NQLAB_MIRROR"
        )
    return found[1]


def mirror() -> str:
    """Return the mirror's URL: NQLAB_MIRROR, else the host's apt source, else the default."""
    return (_getenv("NQLAB_MIRROR") or _host_apt_source("Debian") or _default_mirror()).rstrip("/")


def security_mirror() -> str:
    """Return the URL of the security archive.

    The fallback is debian-security/ beside the mirror's debian/, where mirrors usually keep it.
    """
    from_apt = "" if _getenv("NQLAB_MIRROR") else _host_apt_source("Debian-Security")
    return (_getenv("NQLAB_SECURITY_MIRROR") or from_apt or f"{mirror()}-security").rstrip("/")


def pools(served_at: str) -> list[str]:
    """Return the pools that may hold a file, in the order in which to try them.

    `served_at` is a time at which Debian served the file, or "" to leave out the snapshot archive.
    The snapshot archive returns its last snapshot before that time, which can be hours old, so
    the next day is tried too.
    """
    found = [f"{mirror()}/{POOL}", f"{security_mirror()}/{SECURITY_POOL}"]
    archives = f"{(_getenv('NQLAB_SNAPSHOT') or SNAPSHOT).rstrip('/')}/archive"
    for days in (0, 1) if served_at else ():
        time = datetime.fromisoformat(served_at) + timedelta(days)
        found.append(f"{archives}/debian/{time:%Y%m%dT%H%M%SZ}/{POOL}")
        found.append(f"{archives}/debian-security/{time:%Y%m%dT%H%M%SZ}/{SECURITY_POOL}")
    return found
