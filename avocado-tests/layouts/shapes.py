# SPDX-License-Identifier: GPL-2.0-or-later
"""The settings that give verified.toml each layout."""

from pathlib import Path

VERIFIED = Path(__file__).with_name("verified.toml")

# Lockdep and KASAN. A layout that needs the full kernel gets full-debug.
DEBUG = "machine.kernel=debug"

ZONES = "zoned=true, zone_size='8MiB', zone_capacity='6MiB', max_open_zones=6, max_active_zones=8"


def namespaces(*tables):
    """Return the setting for namespaces of 256 MiB, each of which has these further keys."""
    each = (", ".join(filter(None, ("size='256MiB'", keys))) for keys in tables)
    return "namespaces=[{" + "}, {".join(each) + "}]"


LAYOUTS = {
    "zns": (namespaces(ZONES, ""),),
    "fdp": ("device.fdp=true", namespaces("placement_handles=[0]", "placement_handles=[1]")),
    "protection": (namespaces("protection=1", "block_size=4096, metadata_size=64, protection=2"),),
    "multipath": ("device.paths=2",),
    "sr-iov": (namespaces("function=1", "function=2"),),
    "zoned-ftl": (
        "device.isolation=zoned-ftl",
        "device.ftl_cache=managed",
        namespaces("spare=0.25", ""),
    ),
    "unequal": (
        "drives=[{profile='optane'}, {profile='980pro'}]",
        namespaces("drives=[0]", "drives=[1], block_size=4096"),
    ),
}

# What each tenant of verified.toml writes, and then reads back.
REQUESTS = {"L": 256, "T": 1024}


def verified_requests(result):
    return {name: result.tenants[name].read.ios for name in REQUESTS}
