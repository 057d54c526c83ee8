# SPDX-License-Identifier: GPL-2.0-or-later
"""Ready-made sets of runs: the demo, calibration, the benchmark and a policy's scorecard."""
