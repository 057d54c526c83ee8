# SPDX-License-Identifier: GPL-2.0-or-later
"""Recognise nqlab's reports by how they begin, for files that are in no list of written files.

The patterns must go on matching what every release has written.
"""

from pathlib import Path

from nqlab.base.destination import begins_with

PAGE = r"(?s)\s*<!DOCTYPE html>.* · nqlab</title>\n<style>"
COMPARISON_CSV = r"run,tenant,.*,latency_us\.p99\.9|run,figure,seeds,mean,low,high\n"

# The files that `nqlab report` writes.
DERIVED = {
    "report.html": PAGE,
    "tenants.csv": r"tenant,.*,latency_us\.p99\.9",
    "queues.csv": r"drive,sq,cq,.*,stage_ns\.",
    "breakdown.csv": r"operation,size,commands,tenants,host_us,stage_us\.",
    "timeline.csv": r"start_s,end_s(\n\Z|,tenants\.)",
    "verdict.json": r'\{\n  "format": 1,\n  "checks": \[',
    "junit.xml": r'(?s)<\?xml .*<testcase classname="nqlab\.[^"]*" name="the run ended"',
}
# What it writes for replicates, beside the page and the verdict.
OF_REPLICATES = {"replicates.csv": r"figure,seeds,mean,low,high\n"}


def is_derived_file(file: Path) -> bool:
    """Return whether `file` is one of DERIVED or OF_REPLICATES, both by name and by content."""
    patterns = DERIVED | OF_REPLICATES
    return file.name in patterns and begins_with(file, patterns[file.name])


def is_comparison(file: Path) -> bool:
    """Return whether `file` is the page or the table of `nqlab compare`."""
    if file.suffix == ".csv":
        return begins_with(file, COMPARISON_CSV)
    return begins_with(file, PAGE)
