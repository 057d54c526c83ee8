# SPDX-License-Identifier: GPL-2.0-or-later
"""Scenarios to simulate, and their plans in a form that a test can look into."""

from nqlab.scenario import load_scenario
from nqlab.simulate.plan import plan

BASE = "stack=vanilla", "device.profile=pm1735-datasheet", "namespaces.size=1GiB"


def scenario(*settings, tenant="{}"):
    return load_scenario("hol", [*BASE, f"tenants={{A={tenant}}}", *settings])


def lines(kind, *settings, tenant="{}"):
    """Return the fields of each of the plan's lines of this kind."""
    rows = (line.split() for line in plan(scenario(*settings, tenant=tenant)).splitlines())
    pairs = ([word.split("=") for word in words] for first, *words in rows if first == kind)
    return [{k: int(v) if v.lstrip("-").isdigit() else v for k, v in row} for row in pairs]


def column(kind, key, *settings, tenant="{}"):
    return [fields.get(key) for fields in lines(kind, *settings, tenant=tenant)]
