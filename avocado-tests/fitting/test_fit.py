# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab fit, given runs that were simulated with a drive that it has never seen."""

from dataclasses import replace

from labtest import LabTest

from nqlab.fit.comparison import compare
from nqlab.measured.model import Row, Run
from nqlab.measured.replay import Rig, scenario_for
from nqlab.scenario.origin import load_origin
from nqlab.simulate.runner import simulate_scenario

HIDDEN = """
profile = "generic-tlc"
link_bandwidth = "5200MB/s"
fetch_time = "1200ns"
read_firmware_time = "9us"
write_firmware_time = "14us"
split_read_time = "20us"
split_read_time_per_page = "700ns"
chips_per_channel = 6
page_read_time = "62us"
slow_page_time = "18us"
page_program_time = "1500us"
concurrent_programs = 48
buffer_size = "12MiB"
spare = 0.28
gc_burst_size = "8MiB"
suspend_time = "30us"
suspend_interval = "250us"
"""


def job(rw, kib, depth, jobs=1, mib_per_s=0):
    """Return a row whose figures are a first guess, for the length of its replay."""
    return Row(rw, jobs, rw, kib << 10, depth, mib_per_s << 20 or None, (), 20_000, 100)


def alone(state, rw, *loads):
    return [Run("", "", (job(rw, *load),), "io_uring", state=state) for load in loads]


def beside_a_reader(depth, *writer):
    return Run("", "", (job("randread", 4, depth), job("randwrite", *writer)), "io_uring")


READS = alone("steady", "randread", (4, 1), (4, 4), (4, 32), (4, 64, 4), (16, 1), (64, 1), (64, 32))
OTHER_READS = alone("steady", "randread", (4, 2), (4, 16), (4, 48, 2), (8, 4), (32, 8), (128, 16))
WRITES = [
    *alone("empty", "write", (4, 1), (4, 16), (128, 1), (128, 16)),
    *alone("steady", "randwrite", (4, 1), (4, 64), (128, 8)),
    beside_a_reader(1, 128, 1, 1, 100),
    beside_a_reader(16, 128, 1, 1, 300),
    beside_a_reader(1, 4, 128),
    beside_a_reader(32, 128, 8),
]
OTHER_WRITES = [
    *alone("empty", "write", (16, 1), (64, 8)),
    *alone("steady", "randwrite", (16, 32)),
    beside_a_reader(4, 128, 1, 1, 200),
    beside_a_reader(8, 64, 32),
]


def replayed(run, profile):
    return compare(run, simulate_scenario(scenario_for(run, Rig(str(profile)))))


def measured(run, profile):
    """Return `run` with the drive's figures. The first replay says how long the second must be."""
    for _ in range(2):
        rows = tuple(
            replace(
                it.row,
                iops=it.iops.modelled,
                mean_us=it.mean_us.modelled,
                p50_us=it.p50_us.modelled,
                p99_us=it.p99_us.modelled,
            )
            for it in replayed(run, profile)
        )
        run = replace(run, rows=rows)
    return run


def as_csv(runs):
    return (
        "run,state,engine,jobs,rw,bs_bytes,iodepth,rate_mib_s_per_job,iops,mean_us,p50_us,p99_us\n"
        + "".join(
            f"{number},{run.state},{run.engine},{row.workload},"
            f"{row.iops},{row.mean_us},{row.p50_us or ''},{row.p99_us or ''}\n".replace(",0,", ",,")
            for number, run in enumerate(runs)
            for row in run.rows
        )
    )


class Fit(LabTest):
    timeout = 1200

    def assert_recovers(self, runs, others, *options):
        folder = self.new_folder()
        hidden, csv, fitted = folder / "hidden.toml", folder / "runs.csv", folder / "fitted.toml"
        hidden.write_text(HIDDEN)
        csv.write_text(as_csv(measured(run, hidden) for run in runs))
        self.nqlab("fit", csv, f"--out={fitted}", *options, status=0)

        rows = [row for run in others for row in replayed(measured(run, hidden), fitted)]
        for row in rows:
            ratios = row.iops.ratio, row.mean_us.ratio, row.p99_us.ratio
            self.log.info("%s: IOPS %.3f, mean %.3f, p99 %.3f", row.row.workload, *ratios)
        for row in rows:
            self.assert_near(row.iops.modelled, row.iops.real, 0.05)
            self.assert_near(row.mean_us.modelled, row.mean_us.real, 0.05)
        return load_origin(fitted)

    def test_reads(self):
        origin = self.assert_recovers(READS, OTHER_READS, "--base=generic-tlc")
        self.assertIn("page_read_time", origin.fitted)
        self.assertIn("page_program_time", origin.undetermined)
        self.assertIn("page_size", origin.assumed)

    def test_a_whole_drive(self):
        """:avocado: tags=slow"""
        self.assert_recovers(READS + WRITES, OTHER_READS + OTHER_WRITES)
