# SPDX-License-Identifier: GPL-2.0-or-later
"""Which runs are set aside, and the scenarios that replay runs."""

import pytest

from nqlab.base.units import GIB, MIB, MS, SECOND
from nqlab.measured import replay
from nqlab.measured.replay import Rig, scenario_for
from nqlab.tests.measured.made_up_runs import row, run

RIG = Rig("pm1735-datasheet", host_cpus=4)


def test_the_rule_that_sets_runs_aside_stays_as_it_is():
    """Profiles were fitted under it, so a change would validate them on what they have seen."""
    pair = run(row(rw="write", rate=10 * MIB), row(), engine_options=("hipri", "fixedbufs"))
    assert pair.set_up == "1 none io_uring fixedbufs hipri 1,randread,4096,1,0 1,write,4096,1,10"
    depths = [depth for depth in range(1, 13) if run(row(iodepth=depth)).is_set_aside]
    assert depths == [2, 3, 4, 7, 9, 12]


def test_repeats_share_a_set_up():
    repeat = run(row(iops=5, p99_us=None, tenant="B"), name="other", scheduler="kyber read=1s")
    assert repeat.set_up == run(scheduler="kyber").set_up
    assert run(row(rw="write", sync=True)).set_up != run(row(rw="write")).set_up


def test_the_tenants_are_the_rows():
    writer = row(jobs=2, rw="write", block_size=65536, iodepth=8, rate=MIB, sync=True)
    measured = run(row(), writer, engine_options=("hipri",), scheduler="bfq", drives=2)
    scenario = scenario_for(measured, RIG)
    tenant = scenario.tenants[replay.tenant_name(1)]
    assert (tenant.count, tenant.cpus, tenant.rate) == (2, [1, 2], MIB)
    assert tenant.fio == {
        **{"ioengine": "io_uring", "hipri": 1, "direct": 1, "sync": 1},
        **{"rw": "write", "bs": 65536, "iodepth": 8, "filename": "/dev/nvme0n1:/dev/nvme1n1"},
    }
    assert (scenario.stack, scenario.io.scheduler, scenario.device.count) == ("vanilla", "bfq", 2)
    assert scenario.machine.kernel_args == "nvme.poll_queues=3"


@pytest.mark.parametrize(
    ("rows", "cpus"),
    [
        ([row(jobs=9)], [[0, 1, 2, 3]]),
        ([row(jobs=3), row(jobs=2)], [[0, 1, 2], [3, 0]]),
        ([row(jobs=8, cpus=(7,)), row(cpus=(7,))], [[0], [0]]),
        ([row(cpus=(9,)), row(cpus=(2,)), row()], [[1], [0], [2]]),
    ],
)
def test_jobs_share_cpus_as_they_did(rows, cpus):
    assert [tenant.cpus for tenant in scenario_for(run(*rows), RIG).tenants.values()] == cpus


def test_spdk_is_replayed_through_spdk_on_the_usual_host():
    scenario = scenario_for(run(engine="spdk"), RIG)
    assert scenario.tenants["row0"].has_spdk_engine
    assert scenario.machine.mips == scenario_for(run(), RIG).machine.mips


def test_spdk_has_a_stand_in_without_a_guest():
    scenario = scenario_for(run(engine="spdk"), RIG, simulated=True)
    assert scenario.tenants["row0"].fio["ioengine"] == "io_uring"
    assert scenario.machine.mips > scenario_for(run(), RIG).machine.mips


@pytest.mark.parametrize(
    ("state", "rw", "expected"),
    [
        ("", "randread", "full"),
        ("", "write", "empty"),
        ("", "randwrite", "steady"),
        ("empty", "randwrite", "empty"),
        ("written twice", "write", "full"),
        ("filled, then random writes", "read", "steady"),
    ],
)
def test_the_state_of_the_flash(state, rw, expected):
    assert scenario_for(run(row(rw=rw), state=state), RIG).device.precondition == expected


def test_a_span_has_the_spare_area_of_the_whole_drive():
    rig = Rig("pm1735-datasheet", device={"capacity": "64GiB", "spare": 0.1})
    scenario = scenario_for(run(row(rw="randwrite"), span=8 * GIB), rig)
    assert (scenario.namespaces[0].size, scenario.device.spare) == (8 * GIB, 0.8)


def test_the_length_of_a_replay():
    def duration(*rows, effort=1):
        return scenario_for(run(*rows), Rig("pm1735-datasheet", effort=effort)).duration

    assert duration(row(iops=replay.REQUESTS)) == SECOND
    assert duration(row(iops=replay.REQUESTS), effort=0.25) == 250 * MS
    assert duration(row(p99_us=100_000)) == replay.TAILS * 100 * MS
    busy = row(iops=replay.MAX_WORK)
    assert duration(row(iops=replay.REQUESTS / 4), busy) <= SECOND
    assert duration(row(iops=1), busy) == replay.MIN_REQUESTS * SECOND
