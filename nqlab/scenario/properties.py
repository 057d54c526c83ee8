# SPDX-License-Identifier: GPL-2.0-or-later
"""The `properties` tables, which pass further properties to QEMU's devices."""

import re
from collections.abc import Mapping
from typing import Any

from nqlab.scenario.expect import leaves
from nqlab.scenario.table import KeyProblem

Properties = dict[str, str | int | bool]

# The properties that nqlab sets, as patterns, each with the key to use instead, if there is one.
OF_CONTROLLER = {
    "driver|id|bus|addr|serial|subsys|drive|dbcs|timing|timing.state-id|trace.*": "",
    "max_ioqpairs|num_queues": "submission_queues",
    "max_iocqs|msix_qsize": "completion_queues",
    "mqes": "queue_depth",
    "mdts": "max_transfer",
    "faults": "[[faults]]",
    "sriov_.*": "namespaces.function",
    "timing.state": "remember",
    "timing.placement-handles": "placement_handles",
    "timing.tee-.*": "the keys of [device.iceclave]",
    "timing.namespaces": "the keys of [[namespaces]]",
}
OF_NAMESPACE = {
    "driver|bus|drive|nsid|shared|detached": "",
    "(logical|physical)_block_size": "block_size",
    "zoned": "zoned",
    "zoned.zone_size": "zone_size",
    "zoned.zone_capacity": "zone_capacity",
    "zoned.max_open": "max_open_zones",
    "zoned.max_active": "max_active_zones",
    "ms": "metadata_size",
    "pi": "protection",
    "fdp.ruhs": "placement_handles",
}


def parse_properties(given: Any, reserved: Mapping[str, str]) -> Any:
    """Return a `properties` table with dotted names, which TOML has turned into nested tables."""
    if not isinstance(given, dict):
        return given
    properties = dict(leaves(given))
    for name, value in properties.items():
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise KeyProblem(name, "is not the name of a property")
        if not isinstance(value, str | int):
            raise KeyProblem(name, f"must be a string, a whole number, true or false; got {value}")
        for pattern, key in reserved.items():
            if re.fullmatch(pattern, name):
                raise KeyProblem(name, "is set by nqlab" + (f"; use {key}" if key else ""))
    return properties
