# SPDX-License-Identifier: GPL-2.0-or-later
"""Analysis of results: looking up figures, comparing runs, and judging pass or fail."""
