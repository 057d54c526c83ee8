# SPDX-License-Identifier: GPL-2.0-or-later
"""The figures that labs ask about. L is the latency-sensitive tenant, T the bulk tenant."""

from nqlab.base.units import MB
from nqlab.result import Breakdown, Result


def mean_us(result: Result) -> float:
    """Return L's mean latency, or infinity if L completed no request."""
    return result.tenants["L"].latency_us.mean or float("inf")


def mean_ms(result: Result) -> float:
    return mean_us(result) / 1000


def bulk_mb(result: Result) -> float:
    """Return T's throughput in MB/s."""
    return result.tenants["T"].bytes_per_s / MB


def small_reads(result: Result) -> Breakdown:
    """Return the latency breakdown of L's reads."""
    return next(kind for kind in result.breakdown if "L" in kind.tenants)


def longest_stage(result: Result) -> str:
    """Return the name of the device stage in which L's reads spend the most time."""
    stages = small_reads(result).stage_us
    return max(stages, key=stages.__getitem__)
