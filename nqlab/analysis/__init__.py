# SPDX-License-Identifier: GPL-2.0-or-later
"""Analysis of results: looking up figures, comparing runs, and judging pass or fail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nqlab.analysis import student as student
else:

    def __getattr__(name: str) -> Any:
        """Import student.py on first use, since SciPy would slow every command's start."""
        if name != "student":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
