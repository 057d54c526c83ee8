# SPDX-License-Identifier: GPL-2.0-or-later
"""The user's own programs for IceClave. The guest's side is in images/iceclave/."""
