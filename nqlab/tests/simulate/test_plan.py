# SPDX-License-Identifier: GPL-2.0-or-later
"""The translation of a scenario into the simulator's plan."""

import pytest

from nqlab.base.units import GIB, KIB, MIB, MS, SECOND, US
from nqlab.simulate.plan import LATE
from nqlab.simulate.queues import POLLED, Queues, linux_queues
from nqlab.simulate.workload import READ, SYNC, TRIM, WAIT, WRITE
from nqlab.tests.simulate.scenarios import column, lines, scenario
from nqlab.vm.controller import controller_properties


def test_each_drive_gets_every_parameter_of_its_controller():
    settings = "device.count=2", "device.straggler=1", "device.split_read_time_per_page=1us"
    drives = lines("drive", *settings)
    for number, drive in enumerate(drives):
        properties = controller_properties(scenario(*settings), number, modelled=True)
        timing = {key: value for key, value in properties.items() if key.startswith("timing.")}
        assert {f"timing.{key}": value for key, value in drive.items()} == timing
    assert drives[0] != drives[1]


@pytest.mark.parametrize(
    ("settings", "queues"),
    [
        ([], Queues([0, 1, 2, 3], [1, 2, 3, 4], [1, 2, 3, 4], [])),
        (["device.submission_queues=3"], Queues([1, 2, 3], [1, 1, 2, 3], [1, 1, 2, 3], [])),
        (
            ["stack=split-rw", "device.submission_queues=4"],
            Queues([1, 3, 1, 3], [1, 1, 2, 2], [3, 3, 4, 4], []),
        ),
        (
            ["machine.cpus=2", "machine.kernel_args=nvme.poll_queues=1"],
            Queues([0, 1, POLLED], [1, 2], [1, 2], [3, 3]),
        ),
        (
            [
                "machine.cpus=2",
                "machine.kernel_args=nvme.poll_queues=2",
                "device.submission_queues=2",
            ],
            Queues([1, POLLED], [1, 1], [1, 1], [2, 2]),
        ),
    ],
)
def test_queues_are_those_of_stock_linux(settings, queues):
    assert linux_queues(scenario(*settings)) == queues


def test_only_a_polling_thread_uses_a_polled_queue():
    polled = "machine.kernel_args=nvme.poll_queues=4"
    for hipri, queue in (0, 2), (1, 6):
        tenant = f"{{cpus=[1], fio={{ioengine='io_uring', hipri={hipri}}}}}"
        assert column("file", "read_queue", polled, tenant=tenant) == [queue]


def test_threads_are_spread_as_in_a_guest():
    settings, tenant = ("device.count=2", "namespaces.count=2"), "{count=5, cpus=[1, 3]}"
    assert column("job", "cpu", *settings, tenant=tenant) == [1, 3, 1, 3, 1]
    files = lines("file", *settings, tenant=tenant)
    assert [(f["drive"], f["nsid"]) for f in files] == [(0, 1), (1, 1), (0, 2), (1, 2), (0, 1)]
    assert len(set(column("job", "seed", tenant=tenant))) == 5


def test_a_thread_that_may_move_avoids_the_pinned_ones():
    tenants = "tenants={A={count=2, pin=false}, B={count=2, cpus=[0, 2]}}"
    assert column("job", "cpu", tenants) == [1, 3, 0, 2]


def test_a_poller_submits_from_its_own_vcpu():
    tenant = "{fio={ioengine='io_uring', sqthread_poll=1}}"
    assert column("job", "cpu", tenant=tenant) == [1]
    assert column("job", "cpu", "tenants.A.fio.sqthread_poll_cpu=3", tenant=tenant) == [3]


@pytest.mark.parametrize(
    ("fio", "fields"),
    [
        ("rw='randrw', rwmixread=70", {"op": READ, "write_percent": 30, "random": 1}),
        ("rw='rw', rwmixread=70, rwmixwrite=100", {"op": WRITE, "write_percent": 0, "random": 0}),
        ("readwrite='trim', rwmixread=70", {"op": TRIM, "write_percent": 0}),
        ("bs='8k,1MiB'", {"read_size": 8 * KIB, "write_size": MIB, "trim_size": MIB}),
        ("bs=',8k,'", {"read_size": 4 * KIB, "write_size": 8 * KIB, "trim_size": 4 * KIB}),
        ("bs='8k', rate_iops='100,'", {"read_rate": 800 * KIB, "write_rate": 0}),
        ("rate='1m', rate_process='poisson'", {"write_rate": MIB, "poisson": 1}),
        ("ioengine='psync', iodepth=8, sync=true", {"depth": 1, "blocking": 15, "fua": 1}),
        ("iodepth=8, fsync=4", {"depth": 8, "blocking": 1 << TRIM | 1 << SYNC, "sync_every": 4}),
        ("size='1m', number_ios=7", {"max_bytes": None, "max_ios": None}),
        ("size='1m', loops=3, time_based=0", {"max_bytes": 3 * MIB, "max_ios": None}),
        ("io_size='5m', number_ios=7, time_based=0", {"max_bytes": 5 * MIB, "max_ios": 7}),
        ("runtime=2, ramp_time='5 ms'", {"runtime": 2 * SECOND + 5 * MS}),
        ("norandommap=0", {"random_map": 1}),
    ],
)
def test_fio_options_mean_what_they_do_to_fio(fio, fields):
    (job,) = lines("job", tenant=f"{{fio={{{fio}}}}}")
    assert {key: job.get(key) for key in fields} == fields


@pytest.mark.parametrize(
    ("fio", "ranges"),
    [
        ("offset='1m', offset_increment='4m', size='2m'", [(MIB, 2 * MIB), (5 * MIB, 2 * MIB)]),
        ("offset_increment='75%', size='50%'", [(0, GIB // 2), (768 * MIB, 256 * MIB)]),
        ("filename='/dev/nvme0n1:/dev/nvme1n1', size='2m'", [(0, MIB)] * 4),
    ],
)
def test_ranges(fio, ranges):
    files = lines("file", "device.count=2", tenant=f"{{count=2, fio={{{fio}}}}}")
    assert [(file["offset"], file["bytes"]) for file in files] == ranges


def test_the_timetable():
    later = "B={start='1ms', stop='9ms', after=['A'], burst={on='2ms', off='3ms'}}"
    settings = f"tenants={{Z={{count=0}}, A={{}}, {later}}}", "until=['A']"
    first, second = lines("tenant", *settings)
    assert (first["awaited"], second["awaited"]) == (1, 0)
    assert [second[key] for key in ("start", "stop", "on", "off")] == [MS, 9 * MS, 2 * MS, 3 * MS]
    assert column("after", "tenant", *settings) == [0]
    assert column("job", "max_bytes", *settings) == [GIB, None]


def test_an_iolog_keeps_its_times_unless_told_not_to(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(
        b"\xef\xbb\xbffio version 3 iolog\r\n5 f add\r\n15 f open\r\n"
        b"45 f read 4096 512\r\n45 f write 0 8192\r\n145 f sync 0 0\r\n"
    )
    tenant = f"{{iolog='{log}'}}"
    assert lines("entry", tenant=tenant) == [
        {"op": READ, "offset": 4096, "bytes": 512, "delay": 40 * US + LATE},
        {"op": WRITE, "offset": 0, "bytes": 8192, "delay": 0},
        {"op": SYNC, "delay": 100 * US + LATE},
    ]
    assert column("entry", "delay", "tenants.A.fio.replay_no_stall=1", tenant=tenant) == [0, 0, 0]

    log.write_text("fio version 2 iolog\nf add\nf wait 7 0\nf trim 0 512\n")
    assert lines("entry", tenant=tenant)[0] == {"op": WAIT, "delay": 7 * MS}
    assert column("entry", "op", "tenants.A.fio.replay_no_stall=1", tenant=tenant) == [TRIM]
