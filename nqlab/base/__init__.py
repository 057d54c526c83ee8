# SPDX-License-Identifier: GPL-2.0-or-later
"""Errors, files, locks, units and progress: the code that knows nothing about drives."""
