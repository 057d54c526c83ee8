# SPDX-License-Identifier: GPL-2.0-or-later
"""Parsing of a measurement that a student types, or pastes from a terminal or a calculator.

Unlike a scenario's quantities, these are approximate and may be spelled in many ways.
"""

import re
from dataclasses import dataclass

from nqlab.analysis.figures import number_text

_MEASUREMENT = re.compile(
    r"(?:[~≈]|about|approx\.?)? *\+?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' _]*[0-9])?)(?P<exponent>e[-+]?[0-9]{1,2})?"
    r" *(?P<unit>[^0-9]*?)\.?"
)


def _numbers(digits: str) -> list[float]:
    """Return each number that `digits` may mean.

    Only a form like "3,797" is ambiguous: 3797 as nqlab prints it, or 3.797 with a decimal comma.
    """
    found = []
    for groups, point in (",' _", "."), (".' _", ","):
        whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+"
        if match := re.fullmatch(rf"({whole})(?:[{point}]([0-9]+))?", digits):
            found.append(float(re.sub("[^0-9]", "", match[1]) + "." + (match[2] or "0")))
    return found if "," in digits else found[:1]


@dataclass(frozen=True, eq=False)
class Measure:
    """A kind of quantity, such as a time, and the units in which a student may give it."""

    unit: str
    """The default unit, assumed for a number that has none."""
    factors: dict[str, float]
    """The scale factor of each accepted unit, keyed in lower case and without spaces."""
    example: str

    def read(self, text: str) -> list[float]:
        """Return each value that `text` may mean, in `unit`. Raise ValueError if it has none."""
        match = _MEASUREMENT.fullmatch(text.lower().replace("μ", "u"))
        numbers = _numbers(match["digits"]) if match else []
        if not match or not numbers:
            raise ValueError(f"must be one number, such as {self.example}")
        factors = self.factors | {"": self.factors[self.unit.lower()]}
        if (unit := match["unit"].replace(" ", "")) not in factors:
            raise ValueError(f"wrong unit {match['unit']!r}; write it like {self.example}")
        scale = float("1" + (match["exponent"] or "")) * factors[unit] / factors[""]
        return [number * scale for number in numbers]

    def text(self, value: float) -> str:
        return f"{number_text(value)} {self.unit}".strip()


_TIMES = {
    spelling: factor
    for short, long, factor in (
        ("n", "nano", 1e-3),
        ("u", "micro", 1),
        ("m", "milli", 1e3),
        ("", "", 1e6),
    )
    for spelling in (f"{short}s", f"{short}sec", f"{long}second", f"{long}seconds")
}
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6}
_BYTES = _PREFIXES | {"g": 1e9, "ki": 2**10, "mi": 2**20, "gi": 2**30}

MICROSECONDS = Measure("us", _TIMES, "12.3 us")
MILLISECONDS = Measure("ms", _TIMES, "12.3 ms")
MEGABYTES = Measure(
    "MB/s", {f"{p}b{per}": f for p, f in _BYTES.items() for per in ("/s", "ps")}, "1234 MB/s"
)
IOPS = Measure(
    "IOPS", {p + per: f for p, f in _PREFIXES.items() for per in ("", "iops", "/s")}, "12300 IOPS"
)
NUMBER = Measure(
    "", dict.fromkeys(("", "x", "×", "times", "commands", "reads", "queues", "sqs"), 1), "12.3"
)
