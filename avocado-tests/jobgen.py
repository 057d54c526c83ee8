# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded random fio job files, in the many ways that users write the same thing.

Every job does a small, fixed amount of work, so that two runs must agree exactly on it.
"""

import random

ENGINES = (
    ["ioengine=psync"],
    ["ioengine=pvsync2"],
    ["ioengine=libaio", "iodepth=4"],
    ["ioengine=aio", "iodepth=8", "iodepth_batch_submit=2"],
    ["ioengine=io_uring", "iodepth=4", "fixedbufs"],
    ["ioengine=psync", "io_submit_mode=offload", "rate_iops=4000"],
)
PATTERNS = (
    ["rw=read"],
    ["readwrite=randread"],
    ["rw=randwrite"],
    ["rw=write:4096"],
    ["rw=randrw", "rwmixwrite=30"],
    ["rw=rw", "rwmixread=10", "rwmixwrite=40"],
    ["rw=randwrite", "verify=crc32c", "numjobs=1"],
)
SIZES = ["bs=4k"], ["blocksize=8K"], ["bs=0x4000"], ["bssplit=4k/70:32k/30"], ["bsrange=4k-16k"], []
AMOUNTS = (
    ["size=2m"],
    ["size=4m", "io_limit=1m"],
    ["size=8M", "number_ios=150"],
    ["size=1m", "loops=2"],
)
PLACEMENTS = (
    [],
    ["cpus_allowed=1"],
    ["cpus_allowed=0-1,3"],
    ["cpumask=0xc"],
    ["cpus_allowed=0-3", "cpus_allowed_policy=split"],
    ["cpus_allowed_policy=split"],
)
PRIORITIES = [], ["prioclass=1"], ["prioclass=2", "prio=6"], ["prio=2"], ["nice=7"], ["prioclass=3"]
THREADS = [], [], ["thread"], ["numjobs=2"], ["numjobs=3", "offset_increment=8m"]
UNITS = [], [], ["kb_base=1024"], ["kb_base=1000", "bs=4KiB", "size=2MiB", "offset_increment=8MiB"]
TARGETS = (
    ["filename=/dev/sdb"],
    ["filename=/dev/sdc"],
    ["filename=/dev/sdb:/dev/sdc"],
    ["filename=/dev/sdc", "filename=/dev/sdb"],
    ["filename=/srv/a/data"],
    ["directory=/srv/b", "filename=data"],
    ["directory=/srv/a:/srv/b", "nrfiles=2"],
    ["filename_format=f.$jobname.$jobnum"],
)


def generate(seed):
    """Return the text of a job file."""
    choose = random.Random(seed).choice
    lines = ["[global]", choose(["direct=1", "buffered=0"])]
    lines += [*choose(PLACEMENTS), *choose(PRIORITIES), *choose(SIZES)]
    for job in range(choose([1, 2, 3])):
        lines.append(f"[job {job}]")
        if job:
            lines.append(choose(["stonewall", "wait_for_previous", f"wait_for=job {job - 1}"]))
        for choices in ENGINES, THREADS, PLACEMENTS, PRIORITIES, TARGETS, AMOUNTS, PATTERNS:
            lines += choose(choices)
        lines += choose([choose(SIZES), choose(UNITS)])
    return "\n".join([*lines, ""])
