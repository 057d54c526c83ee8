# SPDX-License-Identifier: GPL-2.0-or-later
"""A base class for Avocado tests that run scenarios and guests.

Avocado finds tests by parsing source, and follows a base class only through a plain import:
write `from nqlab.testing import NqlabTest`.
"""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from avocado import Test

from nqlab.analysis.figures import figure, why_missing
from nqlab.analysis.verdict import (
    DEFAULT_TOLERANCE,
    Baseline,
    Check,
    check_baseline,
    check_bounds,
    judge,
)
from nqlab.base.copies import Copy
from nqlab.result import Result, load_result
from nqlab.run.execute import capture
from nqlab.run.runner import run_scenario
from nqlab.scenario import Scenario, load_scenario


class NqlabTest(Test):  # type: ignore[misc]
    """An Avocado test with helpers that run scenarios and check their results.

    Settings are KEY=VALUE strings, as for --set. A relative path is looked up in the test's
    directory first.
    """

    # Avocado's timeout, in host seconds. The first test may have to build everything.
    timeout = 1800

    def tearDown(self) -> None:
        """Run the `addCleanup` callbacks, which Avocado, unlike unittest, does not do itself."""
        self.doCleanups()

    def new_folder(self) -> Path:
        """Create an empty directory, which Avocado keeps with the test's log."""
        return Path(tempfile.mkdtemp(dir=self.outputdir))

    def _beside(self, name: str | Path) -> Path:
        """Return `name` relative to the test's directory if it exists there, or else unchanged."""
        own = Path(self.basedir or "", name)
        return own if own.exists() else Path(name)

    def _scenario(self, name: str | Path | None, settings: Sequence[str]) -> Scenario:
        own = self._beside(name) if name else None
        return load_scenario(own if own and own.is_file() else name, settings)

    def _assert_met(self, checks: Iterable[Check]) -> None:
        if misses := [str(check) for check in checks if not check.met]:
            self.fail("\n".join(misses))

    def measure(self, *settings: str, scenario: str | Path = "hol", report: bool = False) -> Result:
        """Run a scenario and return its result, failing the test if it misses its [expect].

        `report` adds report.html to the run's files.
        """
        out = self.new_folder()
        self.log.info("Running %s with %s into %s", scenario, settings, out)
        result = run_scenario(self._scenario(scenario, settings), out, report=report)
        self._assert_met(judge(result).checks)
        return result

    def guest(
        self,
        script: str,
        *settings: str,
        scenario: str | Path | None = None,
        copies: Sequence[Copy | str] = (),
    ) -> str:
        """Run a bash script in a new guest and return its stdout, failing the test if it fails.

        A string in `copies` is HOST:GUEST, as for --copy.
        """
        files = [c if isinstance(c, Copy) else self._copy(c) for c in copies]
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = capture(self._scenario(scenario, settings), command, files)
        self.assertEqual(done.status, 0, f"with {settings}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def _copy(self, text: str) -> Copy:
        host, colon, guest = text.rpartition(":")
        return Copy.parse(f"{self._beside(host)}:{guest}" if host and colon else text)

    def figure(self, result: Result, key: str) -> float:
        """Return the figure with the dotted `key`, failing the test if the result has none."""
        if (value := figure(result, key)) is None:
            raise self.failureException(f"{key} has no value: {why_missing(result, key)}")
        return value

    def assert_bounds(self, result: Result, expect: Mapping[str, str | list[str]]) -> None:
        """Assert that `result` meets `expect`, which has the form of a scenario's [expect]."""
        self._assert_met(check_bounds(result, expect))

    def assert_no_worse(
        self, result: Result, baseline: Result | str | Path, tolerance: float = DEFAULT_TOLERANCE
    ) -> None:
        """Assert that `result` is no worse than `baseline`, as --baseline does.

        `baseline` is a result or its directory. `tolerance` is in per cent.
        """
        if isinstance(baseline, Result):
            stored = Baseline("result", baseline, tolerance)
        else:
            stored = Baseline(str(baseline), load_result(self._beside(baseline)), tolerance)
        stored.check_usable(result.scenario["tenants"])
        self._assert_met(check_baseline(result, stored))

    def assert_near(self, value: float, expected: float, tolerance: float) -> None:
        """Assert that `value` is within `tolerance` (a fraction, such as 0.05) of `expected`."""
        self.assertAlmostEqual(value, expected, delta=abs(expected) * tolerance)
