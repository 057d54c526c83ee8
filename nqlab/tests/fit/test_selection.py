# SPDX-License-Identifier: GPL-2.0-or-later
"""Which runs a fit takes, and for how long it simulates them."""

from dataclasses import replace

from nqlab.fit.sampling import STAGE_RUNS, sample
from nqlab.fit.selection import select
from nqlab.measured.read import read_runs
from nqlab.tests.measured.made_up_runs import row, run


def test_each_reason_to_leave_a_run_out():
    runs = [
        *(run(row(iops=iops), name=str(iops)) for iops in (9000, 30_000, 10_000)),
        run(row(iodepth=4), excluded="hot"),
        run(row(iodepth=64, cpu_percent=99)),
        run(row(iodepth=128), scheduler="bfq"),
        run(row(rw="write"), drives=2),
        run(row(), row(rw="randwrite"), scheduler="kyber adjustments=0", name="loose"),
    ]
    selection = select(runs, 4, set_aside=False)
    assert [(it.name, it.scheduler) for it in selection.runs] == [
        ("10000", "none"),
        ("loose", "none"),
    ]
    assert selection.left_out == {
        "repeats": 2,
        "marked as excluded": 1,
        "paced by the host's CPU": 1,
        "under an I/O scheduler": 1,
        "writing to several drives": 1,
    }


def test_nothing_depends_on_the_figures_that_are_set_aside():
    runs = read_runs(["optane-reads"])
    garbled = [
        replace(it, rows=tuple(replace(r, iops=r.iops * 7) for r in it.rows))
        if it.is_set_aside
        else it
        for it in runs
    ]
    assert select(garbled, 20, True) == select(runs, 20, True)
    assert select(garbled, 20, False) != select(runs, 20, False)


def test_a_stage_takes_the_unusual_run_among_many_alike():
    unusual = run(row(block_size=1 << 17))
    shares = sample([*(run(row(iodepth=depth)) for depth in range(100, 200)), unusual])
    assert len(shares) == STAGE_RUNS
    assert unusual in shares


def test_a_costly_run_is_shortened_unless_its_tail_is_long():
    paced = row(rw="write", iops=100)
    brief, long_tail = (run(row(iops=500_000, p99_us=p99), paced) for p99 in (200, 100_000))
    assert sample([brief])[brief] < 0.5
    assert sample([long_tail])[long_tail] == 1
