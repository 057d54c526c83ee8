# SPDX-License-Identifier: GPL-2.0-or-later
"""Parse the samples that were taken during a run.

The meter is a QEMU device that writes the counters of the virtual clock ("/vtime") and of the
drives, as lines of JSON. The conductor is the guest program that starts and stops the tenants.
The meter samples the tenants too, and the conductor adds a last sample. If a tenant is a command,
the conductor takes them all.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import BaseModel

from nqlab.base.errors import GuestError

Sample = dict[str, Any]


class Totals(NamedTuple):
    """A tenant's totals since it started. `longest_ns` is only since the previous sample."""

    ios: int
    bytes: int
    latency_ns: int
    longest_ns: int


class Requests(NamedTuple):
    """A number of requests, with the sum of their bytes and of their times."""

    ios: int = 0
    bytes: int = 0
    ns: int = 0


ByOperation = tuple[Requests, Requests, Requests]
"""In the order of TENANT_OPERATIONS."""

_NO_REQUESTS = Requests(), Requests(), Requests()


class Ledger(BaseModel):
    """The guest's account of a tenant's requests.

    A command tenant has `completed` and, if the kernel timed it, `in_flight` and `waits_ns`.
    """

    completed: ByOperation = _NO_REQUESTS
    """The requests that completed in the tenant's active time, and their latency."""
    early: ByOperation = _NO_REQUESTS
    """Those of them that were submitted before that time, and how long they had waited by then."""
    sent: ByOperation = _NO_REQUESTS
    """The requests that completed or failed after the warm-up, even after the run's end."""
    in_flight: int = 0
    """The requests that were in flight when the active time ended, syncs included."""
    waits_ns: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The longest wait of such a read, write, trim and sync."""
    failed_outside: int = 0
    """The requests that failed before or after the active time."""
    abandoned: int = 0
    """The requests that fio submitted and never reaped."""
    depth: int = 0
    """The sum of the threads' queue depths."""
    largest: int = 0
    """The size of the largest request."""
    direct: bool = False
    """Whether each request goes straight to a drive, past any page cache or file system."""


@dataclass(frozen=True)
class MeterSamples:
    """QEMU's counters at the start and the end of the measured window, and gauges over the run."""

    first: Sample
    last: Sample
    gauges: list[Sample]
    """The time waited in each queue so far, read at each sample of the tenants."""

    @classmethod
    def parse(cls, text: str) -> "MeterSamples":
        lines = [json.loads(line) for line in text.splitlines()]
        counters = [line for line in lines if "/vtime" in line]
        if len(counters) < 2:
            raise GuestError(f"expected 2 samples from the meter, got {len(counters)}")
        # If the tenants finish early, the sample set for the planned end may still follow. Drop it.
        return cls(counters[0], counters[1], [line for line in lines if "/vtime" not in line])


def drive_path(drive: int) -> str:
    """Return the key of a drive in a meter sample."""
    return f"/machine/peripheral/nvme{drive}"


def drive_counters(sample: Sample, drive: int) -> Sample:
    """Return one drive's part of a meter sample."""
    found: Sample = sample[drive_path(drive)]
    return found


@dataclass(frozen=True)
class TenantSamples:
    """The samples of the tenants. Times count from the start of the warm-up."""

    times: list[int]
    totals: dict[str, list[Totals]]
    """The totals of each tenant that ran, at each of `times`."""
    end: int
    endings: dict[str, Sample]
    """For each tenant: when it `began` and `ended`, the requests of each thread in `jobs`, and
    its requests by operation and size in `shapes`. A command has its `cpu_ns`, and may have lines
    from the kernel's `timer`."""
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    memory_files: dict[str, str] = field(default_factory=dict)
    """The text of the memory controller's files at the end, if the scenario has a memory key."""

    @classmethod
    def parse(cls, text: str, tenants: list[str]) -> "TenantSamples":
        """Parse the conductor's output. `tenants` has their names, in the order of its plan."""
        try:
            *samples, last = map(json.loads, text.splitlines())
            endings = dict(zip(tenants, last["tenants"], strict=True))
            return cls(
                times=[sample["ns"] for sample in samples],
                totals={
                    name: [Totals(*sample["tenants"][number]) for sample in samples]
                    for number, name in enumerate(tenants)
                },
                end=last["end"],
                endings=endings,
                ledgers={
                    name: Ledger.model_validate(ending["ledger"])
                    for name, ending in endings.items()
                    if "ledger" in ending
                },
                memory_files=last.get("memory", {}),
            )
        except (ValueError, LookupError, TypeError):
            raise GuestError("the guest's samples are truncated or malformed") from None

    def preceded_by(self, meter: MeterSamples) -> "TenantSamples":
        """Return these samples of the conductor's, with those that the meter took before them.

        The meter's last may lie a moment past `end`, since the conductor has to wake and stop it.
        """
        samples = [sample for sample in meter.gauges if "tenants" in sample]
        try:
            totals = {
                name: [Totals(*sample["tenants"][number]) for sample in samples] + own
                for number, (name, own) in enumerate(self.totals.items())
            }
        except IndexError:
            raise GuestError("the meter's samples lack a tenant") from None
        times = [sample["ns"] for sample in samples] + self.times
        return replace(self, times=times, totals=totals)
