# SPDX-License-Identifier: GPL-2.0-or-later
"""Measurements of real drives: reading them, and the scenarios that replay them."""
