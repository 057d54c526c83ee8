# SPDX-License-Identifier: GPL-2.0-or-later
"""Tenants as a fio job file."""

import hashlib
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from nqlab.errors import InputError
from nqlab.scenario import Scenario, Tenant
from nqlab.scenario.model import FioValue
from nqlab.scenario.units import KIB, US

PERCENTILES = ("50", "99", "99.9")
PRIORITY_CLASSES = {"realtime": 1, "best-effort": 2, "idle": 3}

# Writes between two rounds of verifying. Left alone, fio would verify only after
# it had filled its whole range, which a short run never does.
VERIFY_BACKLOG = 64

Options = Mapping[str, FioValue]


@dataclass(frozen=True)
class Thread:
    name: str
    tenant: Tenant
    number: int

    @property
    def disk(self) -> tuple[int, int]:
        """Its drive and namespace."""
        turn, drive = divmod(self.number, len(self.tenant.drives))
        return self.tenant.drives[drive], self.tenant.namespaces[turn % len(self.tenant.namespaces)]

    @property
    def cpu(self) -> int:
        return self.tenant.cpus[self.number % len(self.tenant.cpus)]


def threads(scenario: Scenario) -> list[Thread]:
    return [
        Thread(name, tenant, number)
        for name, tenant in scenario.tenants.items()
        for number in range(tenant.count)
    ]


def _value(value: FioValue, options: Options) -> str:
    text = str(int(value) if isinstance(value, bool) else value).strip()
    if "kb_base" in options:
        return text
    # To fio, 4k is 4096 and 4KiB is 4000.
    return re.sub(r"(?i)\b(\d+) ?([kmgt])ib\b", r"\1\2", text)


def _section(title: str, options: Options) -> str:
    lines = (f"{key}={_value(value, options)}\n" for key, value in options.items())
    return f"[{title}]\n{''.join(lines)}"


def _ranges(scenario: Scenario) -> Iterator[Options]:
    """For each thread, its own slice of a namespace on which data is verified."""
    everyone = threads(scenario)
    verified = {thread.disk for thread in everyone if thread.tenant.verifies}
    sharers = Counter(thread.disk for thread in everyone)
    sizes = [namespace.size for namespace in scenario.each_namespace()]
    taken: Counter[tuple[int, int]] = Counter()
    for thread in everyone:
        if thread.disk not in verified or "offset" in thread.tenant.fio:
            yield {}
            continue
        size = sizes[thread.disk[1] - 1] // sharers[thread.disk] // (4 * KIB) * (4 * KIB)
        yield {"offset": taken[thread.disk] * size, "size": size}
        taken[thread.disk] += 1


def _thread_options(scenario: Scenario, thread: Thread) -> dict[str, FioValue]:
    seed = hashlib.sha256(f"{scenario.seed} {thread.name} {thread.number}".encode()).digest()
    options: dict[str, FioValue] = {
        "new_group": int(thread.number == 0),
        "filename": "/dev/nvme{}n{}".format(*thread.disk),
        "cpus_allowed": thread.cpu,
        "prioclass": PRIORITY_CLASSES[thread.tenant.ionice],
        "prio": 4,
        "randseed": int.from_bytes(seed[:4]) | 1,
    }
    if thread.tenant.verifies:
        return options | {"verify_fatal": 1, "verify_backlog": VERIFY_BACKLOG}
    return options | {"norandommap": 1}


def job_file(scenario: Scenario) -> str:
    common: Options = {
        "thread": 1,
        "time_based": 1,
        "runtime": f"{-(-(scenario.warmup + scenario.duration) // US)}us",
        "allow_file_create": 0,
        "group_reporting": 1,
        "unified_rw_reporting": "mixed",
        "lat_percentiles": 1,
        "clat_percentiles": 0,
        "percentile_list": ":".join(PERCENTILES),
        "disk_util": 0,
    }
    sections = [_section("global", common)]
    for thread, own_range in zip(threads(scenario), _ranges(scenario), strict=True):
        options = {**_thread_options(scenario, thread), **own_range, **thread.tenant.fio}
        sections.append(_section(f"{thread.name}.{thread.number}", options))
    return "\n".join(sections)


def check_options(scenario: Scenario, fio: Path) -> None:
    """Let the guest's own fio parse each tenant's options here, before a VM starts."""
    # These name things of the guest's, which fio would look for on the host.
    in_guest = ("cpus_allowed", "cpumask", "directory", "filename", "opendir", "read_iolog")
    for name, tenant in scenario.tenants.items():
        options = {key: value for key, value in tenant.fio.items() if key not in in_guest}
        with tempfile.TemporaryDirectory() as folder:
            parsed = subprocess.run(
                [fio, "--parse-only", "-"],
                input=_section("tenant", {"size": "1g", "thread": 1, **options}),
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        if parsed.returncode:
            blamed = [key for key in options if re.search(rf"\b{key}=", parsed.stdout)]
            key = f"tenants.{name}.fio" + (f".{blamed[0]}" if len(blamed) == 1 else "")
            raise InputError(f"{scenario.origin}: {key}: fio says:\n{parsed.stdout.rstrip()}")
