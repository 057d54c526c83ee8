# SPDX-License-Identifier: GPL-2.0-or-later
"""A reproducible NVMe multi-tenancy lab."""

__version__ = "0.1.0"
