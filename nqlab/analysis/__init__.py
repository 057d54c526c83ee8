# SPDX-License-Identifier: GPL-2.0-or-later
"""Questions about results: one figure, the differences between runs, and pass or fail."""
