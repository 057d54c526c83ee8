# SPDX-License-Identifier: GPL-2.0-or-later
"""Long-lived guests, and what can be done to them while they run."""
