# SPDX-License-Identifier: GPL-2.0-or-later
"""A scenario as the scripts and files that its guest is given."""
