# SPDX-License-Identifier: GPL-2.0-or-later
"""Notices about keys that mean less under SPDK than their author may think."""

from collections import Counter
from collections.abc import Iterator

from nqlab.guest.threads import only_cpu, threads
from nqlab.scenario import Scenario, Tenant
from nqlab.scenario.spdk import has_kernel_tenants, spdk_tenants


def spdk_notices(scenario: Scenario) -> Iterator[str]:
    """Yield a message, which starts with the key, for each such setting."""
    if not (tenants := spdk_tenants(scenario)):
        return
    is_chosen = "stack" in scenario.model_fields_set and scenario.stack != "vanilla"
    if is_chosen and not has_kernel_tenants(scenario):
        yield f"stack: {scenario.stack} has no part in this run, since every tenant uses SPDK"
    everyone = threads(scenario)
    load = Counter(map(only_cpu, everyone))
    for name, tenant in tenants.items():
        if tenant.ionice not in ("none", Tenant.model_fields["ionice"].default):
            yield f"tenants.{name}.ionice: does nothing with SPDK; see fio.wrr_priority"
        own = (only_cpu(thread) for thread in everyone if thread.name == name)
        if crowded := [cpu for cpu in own if cpu is not None and load[cpu] > 1]:
            yield (
                f"tenants.{name}: SPDK polls, and shares vCPU {crowded[0]} with another thread, so "
                "requests will wait for time slices; give each thread a vCPU of its own, with "
                "machine.cpus and the tenants' cpus"
            )
