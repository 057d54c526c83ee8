# SPDX-License-Identifier: GPL-2.0-or-later
"""Results that no VM gave, for testing what reads them."""

import random

from nqlab.result import (
    CPU_USES,
    TENANT_OPERATIONS,
    Breakdown,
    BuildIdentity,
    DriveResult,
    Latency,
    OperationResult,
    QueueResult,
    Result,
    TenantResult,
)
from nqlab.result.timeline import QueueSeries, TenantSeries, Timeline
from nqlab.scenario import load_scenario
from nqlab.scenario.expect import DRIVE_COUNTS, STAGES
from nqlab.scenario.load import shipped

HOSTILE = '<b>&"$(x),</script><img src=x onerror=alert(1)>'


def latency(ios, mean):
    p99_9 = 3 * mean if ios >= 1000 else None
    return Latency(mean=mean, p50=mean, p99=2 * mean, p99_9=p99_9, max=4 * mean)


def operation(ios, size, mean):
    rates = {"iops": ios, "bytes_per_s": ios * size}
    timed = latency(ios, mean) if ios else Latency(**dict.fromkeys(Latency.model_fields))
    return OperationResult(ios=ios, bytes=ios * size, latency_us=timed, **rates)


def tenant(ios=2000, size=4096, mean=1000.0, writes=0, trims=0, stuck_us=None):
    """`writes` and `trims` are among `ios`. `stuck_us` is the wait of a request still in flight."""
    counts = dict(zip(TENANT_OPERATIONS, (ios - writes - trims, writes, trims), strict=True))
    whole = latency(ios, mean)
    whole.max = stuck_us or whole.max
    return TenantResult(
        **{"ios": ios, "errors": 0, "iops": ios, "bytes_per_s": (ios - trims) * size},
        **{"latency_us": whole, "active_s": 1.0, "fairness": 1.0},
        **{"in_flight": 1, "in_flight_wait_us": stuck_us or mean / 2},
        **{name: operation(count, size, mean) for name, count in counts.items()},
    )


def cpu_ns(**times):
    return dict.fromkeys(CPU_USES, 0) | times


def queue(sq, small=0, bulky=0, drive=0):
    return QueueResult(
        **{"drive": drive, "sq": sq, "cq": sq, "reads": small, "writes": bulky, "others": 0},
        small=small,
        bytes=small * 4096 + bulky * 131072,
        doorbells=small + bulky,
        stage_ns=dict.fromkeys(STAGES, 1000 * (small + bulky)),
    )


def kind(operation, size, tenants, host_us=5.0):
    stages = dict(zip(STAGES, (800.0, 2.0, 10.0, 8.0, 70.0, 4.0, 1.0), strict=True))
    return Breakdown(
        operation=operation,
        size=size,
        commands=9,
        tenants=tenants,
        host_us=host_us,
        stage_us=stages,
    )


def result(*settings, **tenants):
    """Of hol. L and T share SQ 1, and have SQ 2 and SQ 3 to themselves."""
    tenants = tenants or {"L": tenant(), "T": tenant(30_000, 131072, 30_000.0, writes=30_000)}
    drive = DriveResult(
        **{"capacity_bytes": 1 << 40, "flash_bytes": 1 << 41, "blocks": 1000, "scaled_down": False},
        **{"write_amplification": None, "die_utilisation": 0.5, "busiest_die_utilisation": 0.57},
        counts=dict.fromkeys(DRIVE_COUNTS, 7),
    )
    return Result(
        scenario=load_scenario(shipped("scenario")["hol"], settings).model_dump(mode="json"),
        build=BuildIdentity(emulator="e" * 64, kernel="a" * 64, image="b" * 64, sources=[]),
        tenants=tenants,
        queues=[queue(1, 1000, 15_000), queue(2, 1000), queue(3, 0, 15_000), queue(4)],
        drives=[drive],
        breakdown=[kind("read", 4096, [*tenants][:1]), kind("write", 131072, [*tenants][1:])],
        guest_instructions=10**9,
    )


def power_cut(*settings):
    whole = result(*settings)
    return Result(scenario=whole.scenario, build=whole.build, power_cut=True)


def timeline(result, intervals=10, buckets=40):
    """Of noise, which is the worst case for a file's size."""
    noise = random.Random(1)

    def values(most):
        return [round(noise.uniform(most / 2, most), 3) for _ in range(intervals)]

    def series(tenant):
        ios = [noise.randrange(100, 10_000) for _ in range(intervals)]
        mean = tenant.latency_us.mean
        return TenantSeries(
            ios=ios,
            bytes=[count * 4096 for count in ios],
            mean_us=values(mean),
            max_us=values(4 * mean),
            histogram=[(int(mean * (500 + 3500 * n / buckets)), 50) for n in range(buckets)],
        )

    return Timeline(
        edges_ns=[1_100_000_000 * n // intervals for n in range(intervals + 1)],
        warmup_ns=100_000_000,
        tenants={name: series(tenant) for name, tenant in result.tenants.items()},
        queues=[
            QueueSeries(drive=q.drive, sq=q.sq, waiting=values(250 if q.writes else 1))
            for q in result.queues
            if q.commands
        ],
    )


def at_the_limits():
    large = result(**{f"{'t' * 27}-{n:04}": tenant(mean=100.0 + 37 * n) for n in range(1024)})
    large.queues = [queue(sq, sq % 2, sq % 3, d) for d in range(8) for sq in range(1, 129)]
    large.queues = [q if q.commands else queue(q.sq, 1, 0, q.drive) for q in large.queues]
    large.drives *= 8
    return large, timeline(large, intervals=256, buckets=400)


def store(folder, result, timeline=None):
    folder.mkdir()
    (folder / "result.json").write_text(result.to_json())
    if timeline:
        (folder / "timeline.json").write_text(timeline.model_dump_json())
    return folder
