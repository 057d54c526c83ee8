# SPDX-License-Identifier: GPL-2.0-or-later
"""Translation of a scenario into the scripts and files that its guest is given."""
