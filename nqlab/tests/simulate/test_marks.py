# SPDX-License-Identifier: GPL-2.0-or-later
"""A result without a guest says so everywhere, and a guest's says nothing new."""

import json

from nqlab.analysis.verdict import judge
from nqlab.report import tables
from nqlab.report.compare_page import compare_page
from nqlab.report.files import derived_files
from nqlab.result import Result
from nqlab.tests import made_up


def simulated():
    return made_up.result().model_copy(update={"guest": False})


def test_only_a_simulated_result_has_the_key():
    assert "guest" not in json.loads(made_up.result().to_json())
    assert json.loads(simulated().to_json())["guest"] is False
    assert not Result.model_validate_json(simulated().to_json()).guest


def test_files_and_tables(capsys):
    for result in made_up.result(), simulated():
        files = derived_files(result, None, judge(result))
        tables.show_results({"run": result})
        for text in files["report.html"], files["junit.xml"], capsys.readouterr().out:
            assert ("with no guest" in text) != result.guest


def test_a_comparison_names_the_run_that_had_none(capsys):
    results = {"booted": made_up.result(), "alone": simulated()}
    tables.show_comparison(results)
    assert "alone: simulated with no guest" in capsys.readouterr().out
    page = compare_page({name: (result, None) for name, result in results.items()})
    assert "alone was simulated with no guest" in page
    assert "booted was" not in page
