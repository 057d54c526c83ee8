# SPDX-License-Identifier: GPL-2.0-or-later
"""Running a scenario on the drive model alone, without a guest."""
