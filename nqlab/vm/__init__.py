# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot a guest: describe the machine, give it a job, and check how it ended."""
