# SPDX-License-Identifier: GPL-2.0-or-later
"""Fitting a drive profile to measurements, and checking one against them."""
