# SPDX-License-Identifier: GPL-2.0-or-later
"""The threads of a scenario's tenants, and the vCPU and namespace of each."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from nqlab.scenario import Namespace, Scenario, Tenant
from nqlab.scenario.tenant import named_cpus


@dataclass(frozen=True)
class Thread:
    """One thread of a tenant. `name` is the tenant's name, and `number` counts from 0."""

    name: str
    tenant: Tenant
    number: int

    @property
    def disk(self) -> tuple[int, int]:
        """The thread's drive number and namespace ID, assigned round-robin."""
        return self.tenant.disk(self.number)

    @property
    def cpu(self) -> int:
        return self.tenant.cpus[self.number % len(self.tenant.cpus)]

    @property
    def allowed(self) -> list[int]:
        """The vCPUs that the thread may run on."""
        return [self.cpu] if self.tenant.pin else sorted(set(self.tenant.cpus))

    @property
    def cpus(self) -> str:
        return ",".join(map(str, self.allowed))

    def namespace(self, scenario: Scenario) -> Namespace:
        return scenario.namespace(*self.disk)

    def seed(self, scenario: Scenario) -> int:
        """Return the thread's random seed, which is never 0."""
        digest = hashlib.sha256(f"{scenario.seed} {self.name} {self.number}".encode()).digest()
        return int.from_bytes(digest[:4]) | 1


def threads(scenario: Scenario) -> list[Thread]:
    """Return the threads of fio tenants, skipping command tenants."""
    return [
        Thread(name, tenant, number)
        for name, tenant in scenario.tenants.items()
        if tenant.command is None
        for number in range(tenant.count)
    ]


def slice_owner(scenario: Scenario, thread: Thread) -> tuple[str, int]:
    """Return the thread whose slice this one uses: its own, unless it reads what another wrote.

    That is the thread of the same number in a tenant that it runs `after`, if both verify. On a
    zoned namespace, where only written zones can be read, any thread of that tenant will do.
    """
    tenant = thread.tenant
    for name in tenant.after if tenant.only_reads else ():
        other = scenario.tenants[name]
        writers = (Thread(name, other, number) for number in range(other.count))
        numbers = [writer.number for writer in writers if writer.disk == thread.disk]
        if tenant.verifies and other.verifies and thread.number in numbers:
            return slice_owner(scenario, Thread(name, other, thread.number))
        if numbers and not other.only_reads and thread.namespace(scenario).zoned:
            return name, numbers[thread.number % len(numbers)]
    return thread.name, thread.number


def only_cpu(thread: Thread) -> int | None:
    """Return the vCPU that a thread is confined to, by its tenant's keys or its fio options."""
    named = named_cpus(thread.tenant.fio)
    allowed = named.get("cpus_allowed") or named.get("cpumask") or thread.allowed
    return allowed[0] if len(allowed) == 1 else None


def _has_poller(thread: Thread) -> bool:
    return str(thread.tenant.fio.get("sqthread_poll", 0)) not in ("0", "False")


def poller_cpus(scenario: Scenario) -> dict[tuple[str, int], int]:
    """Choose a vCPU for the SQPOLL thread of each pinned thread, by tenant and thread number.

    Left to Linux, that poller stays on its thread's vCPU. Both spin, so each then waits for the
    other's time slice to end. A poller that the user placed, or that is a job's, is left alone.
    """
    everyone = threads(scenario)
    load = Counter(map(only_cpu, everyone))
    load.update(c for t in everyone for c in named_cpus(t.tenant.fio).get("sqthread_poll_cpu", ()))
    chosen = {}
    for thread in filter(_has_poller, everyone):
        own, tenant = only_cpu(thread), thread.tenant
        if own is not None and not tenant.is_job and "sqthread_poll_cpu" not in tenant.fio:
            cpu = min(range(scenario.machine.cpus), key=lambda cpu: (load[cpu], cpu == own))
            chosen[thread.name, thread.number] = cpu
            load[cpu] += 1
    return chosen


def crowded_pollers(scenario: Scenario) -> Iterator[tuple[str, int]]:
    """Yield the tenant and the vCPU of each SQPOLL thread that shares it with a spinning thread."""
    polling, chosen = list(filter(_has_poller, threads(scenario))), poller_cpus(scenario)
    pollers = []
    for thread in polling:
        named = named_cpus(thread.tenant.fio).get("sqthread_poll_cpu")
        own = chosen.get((thread.name, thread.number), only_cpu(thread))
        pollers.append(named[0] if named else own)
    spinning = Counter([*pollers, *map(only_cpu, polling)])
    for thread, cpu in zip(polling, pollers, strict=True):
        if cpu is not None and spinning[cpu] > 1:
            yield thread.name, cpu
