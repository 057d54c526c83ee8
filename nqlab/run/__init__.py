# SPDX-License-Identifier: GPL-2.0-or-later
"""Turn a scenario into a result. runner.py runs its tenants, and execute.py runs one command."""
