# SPDX-License-Identifier: GPL-2.0-or-later
"""The table that gives a tenant's reads, writes and trims apart."""

from collections.abc import Iterator, Mapping

from nqlab.report.page import Table
from nqlab.report.tables import TENANT_HEADINGS, latency_text, throughput_text
from nqlab.result import Result, TenantResult


def _rows(tenant: TenantResult) -> Iterator[list[str]]:
    """Yield a row for each operation, unless the tenant only read or only wrote."""
    if len(tenant.operations) < 2 and "trim" not in tenant.operations:
        return
    for name, operation in tenant.operations.items():
        rates = f"{operation.iops:,.0f}", throughput_text(operation.bytes_per_s)
        yield [
            *(f"{name}s", f"{operation.ios:,}"),
            *(rate if tenant.rates_measured else "-" for rate in rates),
            *map(latency_text, operation.latency_us.model_dump().values()),
        ]


def operations_table(results: Mapping[str, Result]) -> Table:
    """Return the table for the runs' tenants. A lone run's label is not shown."""
    names = ["tenant", "run"] if len(results) > 1 else ["tenant"]
    return Table(
        "Reads, writes and trims",
        "The tenants that trimmed, or made more than one kind of request. A trim moves no data: "
        "its throughput is the size of the ranges that it names, and is no part of the tenant's. "
        "A dash stands where there were too few requests, or too little time.",
        [*names, "kind", "requests", *TENANT_HEADINGS],
        [
            [*[name, label][: len(names)], *row]
            for label, result in results.items()
            for name, tenant in result.tenants.items()
            for row in _rows(tenant)
        ],
        names=len(names) + 1,
    )
