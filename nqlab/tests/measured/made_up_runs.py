# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs that no drive gave."""

from nqlab.measured.model import Row, Run


def row(**fields):
    workload = {"jobs": 1, "rw": "randread", "block_size": 4096, "iodepth": 1, "rate": None}
    figures = {"iops": 10_000, "mean_us": 100, "p50_us": 90, "p99_us": 200}
    return Row(**{"tenant": "A", "cpus": ()} | workload | figures | fields)


def run(*rows, **fields):
    defaults = {"name": "made-up", "source": "made-up.csv", "engine": "io_uring"}
    return Run(rows=rows or (row(),), **defaults | fields)
