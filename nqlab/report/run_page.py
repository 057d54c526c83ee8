# SPDX-License-Identifier: GPL-2.0-or-later
"""report.html: one run, and why its figures are what they are."""

from nqlab import tables
from nqlab.report.page import Table, page
from nqlab.result import Result
from nqlab.timeline import Timeline
from nqlab.verdict import Verdict


def run_page(result: Result, timeline: Timeline | None, verdict: Verdict) -> str:
    rows = [[name, *tables.tenant_cells(tenant)] for name, tenant in result.tenants.items()]
    tenants = Table("Tenants", "", ["tenant", *tables.TENANT_HEADINGS], rows)
    return page(f"A run on {result.scenario.get('stack')}", [tenants])
