# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded random scenarios of a few milliseconds, which mix the ways that requests can go."""

import random

from labtest import toml

STACKS = "vanilla", "vanilla", "split-rw", "daredevil", "static-split", "blk-switch", "dare-pack"
PATTERNS = "randread", "randwrite", "read", "write", "randrw", "rw", "trimwrite", "randtrim"
ENGINES = "libaio", "libaio", "io_uring", "psync", "vsync", "posixaio"

# The namespaces. Writers through the page cache have their own, since a direct write to the same
# blocks can fail their fsync. So have tenants that verify.
RAW, KEPT, CACHED, FILES = 1, 2, 3, 4

COMMANDS = (
    "exec dd if=$NQLAB_DEVICE of=/dev/null bs=64k iflag=direct count=4000",
    "exec dd if=/dev/zero of=$NQLAB_DEVICE bs=1M count=4 conv=fsync",
)


class RandomScenario:
    """The scenario of one seed. `folder` takes its iologs."""

    def __init__(self, seed, folder):
        self.seed, self.folder, self.random = seed, folder, random.Random(seed)
        self.warmup_us = self.pick(0, 0, 300, 1500)
        self.end_us = self.warmup_us + self.pick(1000, 4000, 8000)
        self.faults = self.some(0.25, self.fault)
        kinds = [self.direct] * 8 + [self.passthrough, self.replay, self.offloaded]
        # Only if all tenants are direct do all the laws apply, so half the scenarios keep to those.
        kinds += [self.buffered, self.on_files, self.command, self.diskless] * self.pick(0, 2)
        chosen = self.random.choices(kinds, k=self.pick(1, 2, 2, 3))
        chosen += [self.verifying] * (self.random.random() < 0.15)
        self.tenants = {f"t{n}": kind() | self.timetable() for n, kind in enumerate(chosen)}

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, chance, make):
        return [make()] if self.random.random() < chance else []

    def maybe(self, chance, **keys):
        return keys if self.random.random() < chance else {}

    def instant(self, after=0):
        """Return microseconds, sometimes just beside an edge of the window."""
        edges = [t for t in (self.warmup_us + 1, self.warmup_us + 40, self.end_us) if t > after]
        if self.random.random() < 0.15:
            return self.pick(*edges)
        return self.random.randint(after + 1, self.end_us)

    def fault(self):
        at = {"at": f"{self.instant()}us"}
        return at | self.pick(
            {"kind": "latency-spike", "duration": "300us", "delay": self.pick("1ms", "20ms")},
            {"kind": "media-error", "duration": "500us", "blocks": 1 << 20},
            {"kind": "lost-completion"},
            {"kind": "fatal-status"},
        )

    def timetable(self):
        start = self.pick(0, 0, 0, self.instant() - 1)
        return {
            "start": f"{start}us",
            "ionice": self.pick("best-effort", "realtime"),
            **self.maybe(0.35, stop=f"{self.instant(after=start)}us"),
            **self.maybe(0.15, burst={"on": "700us", "off": "400us"}),
        }

    def job(self, namespace=RAW, **options):
        """Return a fio tenant with random options, apart from those given."""
        sizes = self.pick("4k", "4k", "12k", "64k", "128k", "1m", "4k-96k")
        depth = self.pick(1, 1, 4, 16)
        fio = {
            "ioengine": self.pick(*ENGINES),
            "rw": self.pick(*PATTERNS),
            "iodepth": depth,
            **({"bsrange": sizes} if "-" in sizes else {"bs": sizes}),
            **self.maybe(0.2, iodepth_batch=depth, iodepth_batch_complete=depth),
            **self.maybe(0.15, fsync=self.pick(1, 5)),
            **self.maybe(0.1, thinktime="200us"),
            **self.maybe(0.1, ramp_time="700us"),
            **self.maybe(0.1, startdelay="300us"),
            **self.maybe(0.15, time_based=0, number_ios=self.pick(7, 60)),
            **options,
        }
        if fio["ioengine"] == "vsync" and "trim" in fio["rw"]:  # it would write instead
            fio["ioengine"] = "psync"
        if any(fault["kind"] == "media-error" for fault in self.faults):
            fio |= {"continue_on_error": "io", "ignore_error": "5:61,5:61"}
        pace = self.pick({}, {}, {}, {"iops": 4000}, {"rate": "200MB/s"})
        return {"count": self.pick(1, 1, 2, 3), "namespaces": [namespace], "fio": fio, **pace}

    def direct(self):
        return self.job()

    def buffered(self):
        pattern = self.pick("read", "randread", "write", "randrw")
        return self.job(RAW if "read" in pattern else CACHED, direct=0, rw=pattern, size="8m")

    def on_files(self):
        return self.job(FILES, direct=self.pick(0, 1), rw=self.pick("write", "randrw"), size="2m")

    def verifying(self):
        options = {"rw": "randwrite", "verify": "crc32c", "verify_backlog": 4, "size": "16m"}
        return self.job(KEPT, ioengine="libaio", **options)

    def diskless(self):
        return self.job(ioengine="null", rw="read", size="1g", thinktime="5us")

    def offloaded(self):
        return self.job(ioengine="psync", rw="randrw", io_submit_mode="offload")

    def passthrough(self):
        fio = {"ioengine": "io_uring_cmd", "cmd_type": "nvme", "filename": "/dev/ng0n1"}
        fio |= {"direct": 0, "rw": self.pick("randread", "randwrite"), "iodepth": self.pick(1, 8)}
        # The driver retries no passthrough command, so any fault would end the job.
        return self.job() if self.faults else {"namespaces": [RAW], "drives": [0], "fio": fio}

    def replay(self):
        lines = ["fio version 2 iolog", "x add", "x open"]
        for _ in range(self.random.randint(1, 60)):
            action, offset = self.pick("read", "write", "trim"), self.random.randrange(999) << 17
            lines.append(f"x {action} {offset} {self.pick(4096, 20480, 131072)}")
        log = self.folder / f"{self.random.getrandbits(32)}.iolog"
        log.write_text("\n".join([*lines, "x close", ""]))
        tenant = self.job(ioengine="libaio", rw="read")
        tenant["fio"].pop("number_ios", None)
        return tenant | {"iolog": str(log)}

    def command(self):
        return {"namespaces": [CACHED], "command": self.pick(*COMMANDS)}

    def settings(self):
        """Return the scenario as settings for --set."""
        discarding = {"size": "1GiB", "data": "discard"}
        namespaces = [discarding, {"size": "256MiB"}, discarding]
        if any(tenant["namespaces"] == [FILES] for tenant in self.tenants.values()):
            namespaces.append({"size": "64MiB", "filesystem": "ext4"})
        stack = self.pick(*STACKS)
        scheduler = self.maybe(
            0.3 * (stack == "vanilla"), scheduler=self.pick("mq-deadline", "bfq")
        )
        document = {
            "stack": stack,
            "seed": self.seed,
            "timeout": "10s",
            "warmup": f"{self.warmup_us}us",
            "duration": f"{self.end_us - self.warmup_us}us",
            **self.maybe(0.4 * (not self.warmup_us), until=self.pick("done", ["t0"])),
            "machine": {"cpus": self.pick(2, 4), "kernel_args": "nvme_core.io_timeout=1"},
            "device": {
                "profile": self.pick("pm1735", "pm1735", "980pro", "optane"),
                "count": self.pick(1, 1, 2),
                **self.maybe(0.3, max_transfer=self.pick("8KiB", "64KiB")),
                **self.maybe(0.3, link_bandwidth="500MB/s"),
                **self.maybe(0.1, write_cache=False),
                **self.maybe(0.1, coalescing_threshold=8, coalescing_time="300us"),
            },
            "io": scheduler,
            "namespaces": namespaces,
            "faults": self.faults,
            "tenants": self.tenants,
        }
        return [f"{key}={toml(value)}" for key, value in document.items()]
