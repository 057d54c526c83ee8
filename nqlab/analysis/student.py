# SPDX-License-Identifier: GPL-2.0-or-later
"""Student's t distribution. Use it as `analysis.student`, which imports SciPy only when needed."""

from scipy.special import stdtrit  # scipy.stats takes three times as long to import


def critical_value(freedom: float, risk: float) -> float:
    """Return the value that |t| exceeds with probability `risk`, at these degrees of freedom."""
    return float(stdtrit(freedom, 1 - risk / 2))
