# SPDX-License-Identifier: GPL-2.0-or-later
"""The add-ons that a scenario needs although `guest.packages` does not list them."""

from collections.abc import Iterable

from nqlab.scenario.kernel import script_words

# The words by which a script names a program of each of `nqlab.build.recipe.ADDONS`.
ADDON_PROGRAMS = {
    "iceclave": {"iceclave"},
    "spdk": {
        "--ioengine=spdk",
        "ioengine=spdk",
        "spdk-setup",
        "spdk_nvme_identify",
        "spdk_nvme_perf",
    },
}


def named_addons(scripts: Iterable[str]) -> list[str]:
    """Return the add-ons that have a program which one of the shell `scripts` names."""
    words = script_words(scripts)
    return [addon for addon, programs in ADDON_PROGRAMS.items() if words & programs]
