# SPDX-License-Identifier: GPL-2.0-or-later
"""A tenant's fio options: their text in a job file, and their check before a VM starts."""

import re
from collections.abc import Mapping
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.guest.spdk import spdk_notices
from nqlab.guest.threads import crowded_pollers
from nqlab.scenario import Scenario, Tenant, fio_program
from nqlab.scenario.tenant import FioValue, named_cpus

Options = Mapping[str, FioValue]


def _value(value: FioValue, tenant: Tenant | None) -> str:
    """Format an option's value, rewriting a scenario's units into the form that fio expects."""
    text = str(int(value) if isinstance(value, bool) else value).strip()
    if not tenant or tenant.is_job:
        return text
    text = re.sub(r"(?i)(?<=\d)\s*[µμu]s\b", "us", text)
    text = re.sub(r"(?i)(?<=\d)\s+(?=(ms|s|[kmgt]i?b?)\b)", "", text)
    if tenant.has_fio_units:
        return text
    # To fio, 4k is 4096 and 4KiB is 4000.
    return re.sub(r"(?i)\b(\d+)([kmgt])ib\b", r"\1\2", text)


def section(title: str, options: Options, tenant: Tenant | None = None) -> str:
    """Return a section of a job file. `tenant` is the one whose units the options have."""
    lines = (f"{key}={_value(value, tenant)}\n" for key, value in options.items())
    return f"[{title}]\n{''.join(lines)}"


def _check_tenant(key: str, tenant: Tenant, cpus: int, fio: Path) -> None:
    options = tenant.fio
    for option, named in named_cpus(options).items():
        if max(named, default=0) >= cpus:
            raise InputError(f"{key}.{option}: names vCPU {max(named)}, but machine.cpus is {cpus}")
    engine = str(options["ioengine"]).strip()
    if engine.startswith("external:") or "/" in engine:
        return  # fio would load the library here, and it is a file of the guest
    if tenant.has_spdk_engine:
        fio = fio_program.with_spdk()
    fio_program.builtin_engine(fio, f"{key}.ioengine", engine)
    parsed = fio_program.check(fio, section("tenant", {"size": "1g", **options}, tenant))
    if not parsed.accepted:
        blamed = [option for option in options if re.search(rf"\b{option}=", parsed.output)]
        key += f".{blamed[0]}" if len(blamed) == 1 else ""
        raise InputError(f"{key}: fio says:\n{parsed.output.rstrip()}")


def check_options(scenario: Scenario, fio: Path) -> None:
    """Check each tenant's options before it starts, by running the guest's fio on the host."""
    checked: list[Options] = [{}]
    for name, tenant in scenario.tenants.items():
        if tenant.fio not in checked:
            checked.append(tenant.fio)
            key = f"{scenario.origin}: tenants.{name}.fio"
            _check_tenant(key, tenant, scenario.machine.cpus, fio)
    for notice in spdk_notices(scenario):
        say(f"{scenario.origin}: {notice}")
    for name, cpu in dict(crowded_pollers(scenario)).items():
        say(
            f"{scenario.origin}: tenants.{name}: its SQPOLL thread shares vCPU {cpu} with another "
            "thread that spins, so requests will wait for time slices; give each poller a vCPU "
            "of its own, with machine.cpus or fio.sqthread_poll_cpu"
        )
