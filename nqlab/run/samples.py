# SPDX-License-Identifier: GPL-2.0-or-later
"""Parse the samples that were taken during a run.

The meter is a QEMU device that writes the counters of the virtual clock ("/vtime") and of the
drives, as lines of JSON. The conductor is the guest program that starts, stops and samples the
tenants.
"""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from nqlab.base.errors import GuestError

Sample = dict[str, Any]


class Totals(NamedTuple):
    """A tenant's totals since it started. `longest_ns` is only since the previous sample."""

    ios: int
    bytes: int
    latency_ns: int
    longest_ns: int


@dataclass(frozen=True)
class MeterSamples:
    """QEMU's counters at the start and the end of the measured window, and gauges over the run."""

    first: Sample
    last: Sample
    gauges: list[Sample]
    """The time waited in each queue so far, read at each of the conductor's samples."""

    @classmethod
    def parse(cls, text: str) -> "MeterSamples":
        lines = [json.loads(line) for line in text.splitlines()]
        counters = [line for line in lines if "/vtime" in line]
        if len(counters) < 2:
            raise GuestError(f"expected 2 samples from the meter, got {len(counters)}")
        # If the tenants finish early, the sample set for the planned end may still follow. Drop it.
        return cls(counters[0], counters[1], [line for line in lines if "/vtime" not in line])


def drive_counters(sample: Sample, drive: int) -> Sample:
    """Return one drive's part of a meter sample."""
    found: Sample = sample[f"/machine/peripheral/nvme{drive}"]
    return found


@dataclass(frozen=True)
class TenantSamples:
    """The conductor's samples of the tenants. Times count from the start of the warm-up."""

    times: list[int]
    totals: dict[str, list[Totals]]
    """The totals of each tenant that ran, at each of `times`."""
    end: int
    endings: dict[str, Sample]
    """For each tenant: when it `began` and `ended`, the requests of each thread in `jobs`, and
    its requests by operation and size in `shapes`."""

    @classmethod
    def parse(cls, text: str, tenants: list[str]) -> "TenantSamples":
        """Parse the conductor's output. `tenants` has their names, in the order of its plan."""
        try:
            *samples, last = map(json.loads, text.splitlines())
            return cls(
                times=[sample["ns"] for sample in samples],
                totals={
                    name: [Totals(*sample["tenants"][number]) for sample in samples]
                    for number, name in enumerate(tenants)
                },
                end=last["end"],
                endings=dict(zip(tenants, last["tenants"], strict=True)),
            )
        except (ValueError, LookupError, TypeError):
            raise GuestError("the guest's samples are truncated or malformed") from None
