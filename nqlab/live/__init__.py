# SPDX-License-Identifier: GPL-2.0-or-later
"""Start long-lived guests, run commands in them, inject tenants and faults, and watch them."""
