# SPDX-License-Identifier: GPL-2.0-or-later
"""The table that gives a tenant's reads, writes and trims apart."""

from collections.abc import Mapping

from nqlab.report.page import Table
from nqlab.report.tables import TENANT_HEADINGS, operation_cells
from nqlab.result import Result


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
            [*[name, label][: len(names)], f"{kind}s", f"{tenant.operations[kind].ios:,}", *cells]
            for label, result in results.items()
            for name, tenant in result.tenants.items()
            for kind, cells in operation_cells(tenant).items()
        ],
        names=len(names) + 1,
    )
