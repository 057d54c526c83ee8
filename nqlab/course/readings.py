# SPDX-License-Identifier: GPL-2.0-or-later
"""The figures that labs ask about."""

from nqlab.base.units import MB
from nqlab.result import Breakdown, Result


def mean_us(result: Result) -> float:
    """L's, which is endless if L completed nothing."""
    return result.tenants["L"].latency_us.mean or float("inf")


def mean_ms(result: Result) -> float:
    return mean_us(result) / 1000


def bulk_mb(result: Result) -> float:
    return result.tenants["T"].bytes_per_s / MB


def small_reads(result: Result) -> Breakdown:
    return next(kind for kind in result.breakdown if "L" in kind.tenants)


def longest_stage(result: Result) -> str:
    stages = small_reads(result).stage_us
    return max(stages, key=stages.__getitem__)
