# SPDX-License-Identifier: GPL-2.0-or-later
"""Utilities that are independent of the drive: errors, files, locks, units and progress."""
