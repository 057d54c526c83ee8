# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that are derived from a result and its timeline."""

from nqlab.analysis.verdict import VERDICT_FILE, Verdict
from nqlab.report import csv_files
from nqlab.report.junit import JUNIT_FILE, junit_xml
from nqlab.report.run_page import run_page
from nqlab.result import Result
from nqlab.result.timeline import Timeline

REPORT_FILE = "report.html"


def verdict_files(result: Result, verdict: Verdict) -> dict[str, str]:
    """Return the contents of verdict.json and junit.xml, by file name."""
    suite = f"nqlab.{result.scenario.get('stack', 'run')}"
    return {
        VERDICT_FILE: verdict.model_dump_json(indent=2) + "\n",
        JUNIT_FILE: junit_xml(verdict, suite, result.guest),
    }


def derived_files(
    result: Result, timeline: Timeline | None, verdict: Verdict, report: bool = True
) -> dict[str, str]:
    """Return the contents of a run's derived files, by file name.

    A file is included even if it has no data, so that it overwrites one from an earlier run. The
    exception is report.html, which is 5 MB: if `report` is false it is left out, and the caller
    must remove an old one.
    """
    files = {
        "tenants.csv": csv_files.tenants_csv(result),
        "queues.csv": csv_files.queues_csv(result),
        "breakdown.csv": csv_files.breakdown_csv(result),
        "timeline.csv": csv_files.timeline_csv(timeline),
    } | verdict_files(result, verdict)
    return files | {REPORT_FILE: run_page(result, timeline, verdict)} if report else files
