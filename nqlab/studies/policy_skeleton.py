# SPDX-License-Identifier: GPL-2.0-or-later
"""The template from which a user starts a routing policy."""

from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.paths import CONFIGS
from nqlab.scenario.stack import names_policy

POLICIES = CONFIGS / "policies"
SKELETON = POLICIES / "skeleton.c"


def require_policy_name(file: Path) -> None:
    """Raise InputError unless the name of `file` ends in .c."""
    if not names_policy(file.name):
        raise InputError(f"{file}: a policy is a C file, whose name ends in .c")


def write_skeleton(file: Path) -> None:
    """Copy the template to `file`, which must not exist yet."""
    require_policy_name(file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as new:
            new.write(SKELETON.read_bytes())
    except OSError as error:
        raise InputError(f"cannot make {file}: {error.strerror}") from None
