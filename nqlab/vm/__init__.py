# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot of the guest: its machine, the job that it is given, and how it ends."""
