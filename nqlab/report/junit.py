# SPDX-License-Identifier: GPL-2.0-or-later
"""A verdict as JUnit XML, which CI services show as tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from nqlab.analysis.verdict import Verdict
from nqlab.base.text import printable
from nqlab.report.tables import modelled_text

JUNIT_FILE = "junit.xml"


def junit_xml(verdict: Verdict, suite_name: str, guest: bool = True) -> str:
    """Format a verdict as a JUnit test suite, with a test case for each check.

    The run itself is the first case, because CI services treat a file without cases as a failure.
    An undecided check is a skipped case.
    """
    counts = {"tests": str(len(verdict.checks) + 1), "failures": str(len(verdict.misses))}
    root = Element("testsuites", counts, errors="0")
    skipped = str(len(verdict.undecided))
    suite = SubElement(root, "testsuite", counts, name=suite_name, errors="0", skipped=skipped)
    SubElement(suite, "testcase", classname=suite_name, name="the run ended")
    for check in verdict.checks:
        # A case keeps its name when the baseline moves, so that CI can follow its history.
        name = check.key if check.source == "baseline" else f"{check.key} {check.wanted}"
        case = SubElement(suite, "testcase", classname=f"{suite_name}.{check.source}", name=name)
        if check.met:
            SubElement(case, "system-out").text = str(check)
        elif check.undecided:
            SubElement(case, "skipped", message=f"undecided: {check}")
        else:
            SubElement(case, "failure", message=str(check), type=check.source).text = str(check)
    SubElement(suite, "system-out").text = "\n".join([modelled_text(guest), *verdict.notes])
    indent(root)
    return printable(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n')
