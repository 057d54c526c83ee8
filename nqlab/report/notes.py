# SPDX-License-Identifier: GPL-2.0-or-later
"""Sentences that explain a figure which is missing, or which looks wrong and is not."""

from collections.abc import Iterable, Iterator, Mapping

from nqlab.analysis.figures import SAMPLES_NEEDED, why_missing
from nqlab.result import Result

MAX_NAMED = 3

# fio's histogram rounds a percentile by up to this share. The mean is exact.
ROUNDING = 0.01

Latencies = Mapping[str, float | None]
"""A tenant's latencies by name, such as mean and p99."""


def first_few(items: Iterable[str], separator: str = ", ") -> str:
    """Join the first MAX_NAMED distinct items, and count the rest."""
    items = list(dict.fromkeys(items))
    rest = [f"and {len(items) - MAX_NAMED:,} more"] if len(items) > MAX_NAMED else []
    return separator.join(items[:MAX_NAMED] + rest)


def below_the_mean(tenants: Mapping[str, Latencies]) -> Iterator[str]:
    """Yield a sentence for each cause of a percentile that is below its tenant's mean."""
    skewed, rounded = [], []
    for name, latencies in tenants.items():
        mean = latencies.get("mean") or 0
        lower = {p: value for p in SAMPLES_NEEDED if (value := latencies.get(p)) and value < mean}
        if far := [p for p, value in lower.items() if value < mean * (1 - ROUNDING)]:
            skewed.append(f"{', '.join(far)} of {name}")
        if near := [p for p in lower if p not in far]:
            rounded.append(f"{', '.join(near)} of {name}")
    if skewed:
        yield (
            "The slowest requests pull the mean up, however few they are, so a percentile can be "
            f"below the mean: {first_few(skewed, '; ')}."
        )
    if rounded:
        yield (
            f"Percentiles are rounded by up to {ROUNDING:.0%} and the mean is exact, so one can "
            f"be just below the mean: {first_few(rounded, '; ')}."
        )


def _dashes(result: Result, name: str, where: str) -> Iterator[str]:
    """Name a tenant's rates and its first latency, if they are missing, each with the reason."""
    tenant = result.tenants[name]
    latencies = tenant.latency_us.model_dump(by_alias=True)
    absent = [(key, f"latency_us.{key}") for key, value in latencies.items() if value is None]
    for heading, key in ([] if tenant.rates_measured else [("rates", "iops")]) + absent[:1]:
        yield f"the {heading} of {name}{where} ({why_missing(result, f'tenants.{name}.{key}')})"


def tenant_notes(results: Mapping[str, Result]) -> Iterator[str]:
    """Yield the sentences that go with a table of the runs' tenants. A label may be empty."""
    latencies, missing, unfinished = {}, list[str](), []
    for label, result in results.items():
        where = f" in {label}" if label else ""
        for name, tenant in result.tenants.items():
            latencies[name + where] = tenant.latency_us.model_dump(by_alias=True)
            missing += _dashes(result, name, where)
            if tenant.max_is_in_flight:
                unfinished.append(name + where)
    if missing:
        yield f"A dash stands for {first_few(missing, '; ')}."
    if unfinished:
        yield (
            f"The max of {first_few(unfinished)} is the wait of a request that was still in flight "
            "at the end, which no other figure includes."
        )
    yield from below_the_mean(latencies)
