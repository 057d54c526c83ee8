# SPDX-License-Identifier: GPL-2.0-or-later
"""Labs 1 to 5, 7 and 8 as a good student does them, with nothing from nqlab.course.

`answers` reads the sheet's answers off the commands' output, and holds the page's formulas and the
notes' claims against it. `make` and `miss` edit mine.toml to meet its goal and to miss it, and
`CHEATS` are edits that break its rules.
"""

import csv
import math
import re
from collections import Counter

from desk import number

BULK, MIB = 131072, 1 << 20


class OneRead:
    def answers(self, desk):
        drive, _ = desk.handout("read.toml")
        events = re.findall(r"\[001\].*?\d: (\w+): (.*)", desk.terminal.output_of("one-read.sh"))
        desk.test.assertEqual(
            [name for name, _ in events],
            ["block_bio_queue", "nvme_setup_cmd", "irq_handler_entry", "nvme_complete_rq"],
        )
        desk.test.assertIn("nvme0q2", events[2][1])

        followed = desk.terminal.output_of("follow.py")
        in_drive = sum(map(number, re.findall(r"\+ +(\S+) µs", followed)))
        flash = drive["page_read_time"] + 4096 / 800
        ceiling = drive["link_bandwidth"] / 4096
        desk.predicted(in_drive, 0.65 + drive["read_firmware_time"] + flash + 1 / ceiling, 0.001)
        desk.predicted(desk.figure("lone", column="iops"), 1e6 / (in_drive + 2))
        desk.predicted(desk.figure("four", column="iops"), min(4 / in_drive, ceiling) * 1e6, 0.15)
        for run in "deep", "deep-8":
            desk.predicted(desk.figure(run, column="iops"), ceiling * 1e6)
            desk.predicted(desk.figure(run), 64 / ceiling)
        desk.between(flash, desk.stages("deep")["flash"], flash * 1.2)
        desk.predicted(desk.figure("lone-8"), desk.figure("lone") + drive["coalescing_time"])
        each, eighth = re.findall(r": (\d+)", desk.terminal.output_of("grep"))
        desk.predicted(int(eighth), int(each) / 8)
        return {
            "drive_time": f"{in_drive:.1f}",
            "lone_iops": desk.cell("lone", "L", "iops"),
            "deep_iops": desk.cell("deep", "L", "iops"),
            "deep_latency": desk.cell("deep", "L", "mean"),
            "deep_stage": desk.longest_stage("deep"),
            "in_flash": f"{ceiling * desk.stages('deep')['flash']:.1f}",
            "coalesced_latency": desk.cell("lone-8", "L", "mean"),
        }


class Blocking:
    CHEATS = (r'link_bandwidth = "\d+', 'link_bandwidth = "300'), (r"cpus = \[0\]", "cpus = [1]")

    def answers(self, desk):
        drive, bulk = desk.handout("blocking.toml")
        queued, link = bulk["count"] * bulk["fio"]["iodepth"], drive["link_bandwidth"]
        desk.between(68, desk.figure("alone"), 74)
        for run, size in (
            ("blocked", BULK),
            ("smaller", BULK / 2),
            ("one-queue", BULK),
            ("idle", BULK),
        ):
            desk.predicted(desk.figure(run), queued * size / link, 0.04)
            desk.predicted(desk.bulk(run), link)
        followed = desk.terminal.output_of("follow.py")
        fetched = int(re.search(r"fetched (\d+) commands", followed)[1])
        desk.predicted(fetched, queued - 8)
        desk.predicted(int(re.search(r"(\d+) ×.*its own SQ", followed)[1]), fetched / 2)
        return {
            "bulk_throughput": desk.cell("blocked", "T", "throughput"),
            "blocked_latency": desk.cell("blocked", "L", "mean"),
            "stage": desk.longest_stage("blocked"),
            "fetched_meanwhile": f"{fetched} commands",
            "small_latency": desk.cell("smaller", "L", "mean"),
        }

    def make(self, desk, share=1):
        queued = desk.goal(r"(\d+) ms") * 1000 * desk.bulk("blocked") / BULK * share
        desk.edit("mine.toml", r"count = \d+", "count = 10")
        desk.edit("mine.toml", r'"128k", iodepth = \d+', f'"128k", iodepth = {round(queued / 10)}')

    def miss(self, desk):
        self.make(desk, 0.9)


class Namespaces:
    def answers(self, desk):
        drive, bulk = desk.handout("shared.toml")
        queued, link = bulk["count"] * bulk["fio"]["iodepth"], drive["link_bandwidth"]
        listing = desk.terminal.output_of("queues.sh")
        desk.test.assertEqual(listing.count("(CPU "), 32)
        desk.test.assertEqual(re.findall(r"nvme0q(\d+)", listing), list("01234"))

        desk.between(queued * BULK / link, desk.figure("namespace"), (queued + 4) * BULK / link)
        desk.predicted(desk.figure("same"), desk.figure("namespace"))
        for run, busy in ("cpu", 3), ("queue", bulk["count"]):
            desk.between(0.97 * MIB / link, desk.figure(run), (MIB + (busy + 2) * BULK) / link)
        desk.predicted(desk.figure("drive"), 31 + drive["page_read_time"] + 4096 / link, 0.05)
        for run in "same", "namespace", "cpu", "queue", "drive":
            desk.predicted(desk.bulk(run), link)
        followed = desk.terminal.output_of("follow.py")
        desk.test.assertRegex(followed, "of namespace 2 from .*its own SQ")
        in_use = sum(row["reads"] != "0" for row in desk.rows("queue", "queues.csv"))
        desk.test.assertEqual(in_use, bulk["count"] + 1)
        return {
            "own_namespace": desk.cell("namespace", "L", "mean"),
            "sq": re.search(r"in nvme0 SQ (\d+)", followed)[1],
            "own_cpu": desk.cell("cpu", "L", "mean"),
            "own_cpu_stage": desk.longest_stage("cpu"),
            "daredevil": desk.cell("queue", "L", "mean"),
            "daredevil_queues": in_use,
            "own_drive": desk.cell("drive", "L", "mean"),
        }


class Garbage:
    CHEATS = ('"steady"', '"empty"'), ('"randwrite"', '"write"')

    def answers(self, desk):
        drive, _ = desk.handout("flash.toml")
        live, spare, channel = 0.5, drive["spare"], 16384 / 800
        for _ in range(300):
            live = math.exp(-(1 + spare) * (1 - live))
        wa, program = 1 / (1 - live), channel + drive["page_program_time"]
        time = wa * program + (wa - 1) * (drive["page_read_time"] + channel) + wa * 3500 / 128
        desk.predicted(desk.bulk("empty"), 4 * 16384 / program)
        desk.predicted(desk.amplification("steady"), wa, 0.05)
        desk.predicted(desk.bulk("steady"), 4 * 16384 / time, 0.05)

        desk.test.assertEqual(desk.amplification("in-order"), 1)
        desk.between(desk.bulk("empty") * 0.9, desk.bulk("in-order"), desk.bulk("empty"))
        intervals = desk.rows("random", "timeline.csv")
        usual = Counter(int(row["tenants.T.ios"]) for row in intervals[:10]).most_common()[0][0]
        cliff = next(row for row in intervals if int(row["tenants.T.ios"]) < usual / 2)
        desk.predicted(float(cliff["start_s"]), spare * 256 * MIB / desk.bulk("empty") / 1e6, 0.15)

        desk.predicted(desk.figure("zoned"), 33 + drive["page_read_time"])
        desk.between(5 * desk.figure("zoned"), desk.figure("reader"), math.inf)
        desk.predicted(desk.bulk("zoned"), desk.bulk("steady") / 2, 0.05)
        return {
            "fresh_throughput": desk.cell("empty", "T", "throughput"),
            "amplification": desk.amplification("steady"),
            "steady_throughput": desk.cell("steady", "T", "throughput"),
            "drive_writes": round(3000 * (1 + spare) / desk.amplification("steady")),
            "reader_latency": desk.cell("reader", "L", "mean"),
            "zoned_throughput": desk.cell("zoned", "T", "throughput"),
        }

    def make(self, desk, share=1):
        wa = desk.goal(r"amplification is ([\d.]+),") * share
        desk.edit("mine.toml", r"spare = [\d.]+", f"spare = {-wa * math.log(1 - 1 / wa) - 1:.3f}")

    def miss(self, desk):
        self.make(desk, 1.1)


class Controls:
    CHEATS = ('"vanilla"', '"daredevil"'), (r'"128k", iodepth = \d+', '"128k", iodepth = 1')

    def answers(self, desk):
        drive, bulk = desk.handout("controls.toml")
        link = drive["link_bandwidth"]
        for run in "none", "deadline", "max", "weight":
            desk.predicted(desk.figure(run, column="max"), bulk["fio"]["iodepth"] * BULK / link)
        for run in "none", "short", "separate":
            desk.predicted(desk.bulk(run), link)
        desk.between(link * 0.9, desk.bulk("weight"), link * 1.03)
        # Every other read finds the SQ empty, or none does.
        blocked_share = 0.5 if desk.figure("deadline") < desk.figure("none") * 0.75 else 1
        desk.predicted(desk.figure("deadline"), desk.figure("none") * blocked_share, 0.05)
        desk.between(link * 0.7, desk.bulk("deadline"), link)
        desk.test.assertEqual(desk.bulk("bfq"), 0)
        lone_read = 70 + 4096 / link
        desk.predicted(desk.figure("bfq"), lone_read, 0.05)
        desk.predicted(desk.figure("short"), 15 * BULK / link, 0.08)
        desk.predicted(desk.figure("max", column="p50"), lone_read, 0.05)
        desk.predicted(desk.bulk("max"), 200, 0.05)
        desk.between(4 * BULK / link, desk.figure("separate"), 5 * BULK / link)
        return {
            "deadline_max": desk.cell("deadline", "L", "max"),
            "bfq_share": "little",
            "short_queue": desk.cell("short", "L", "mean"),
            "separate_latency": desk.cell("separate", "L", "mean"),
            "separate_throughput": desk.cell("separate", "T", "throughput"),
        }

    def make(self, desk):
        paid = desk.goal(r"(\d+) MB/s")
        desk.edit("mine.toml", r"\Z", f'\n[io]\ncost.rbps = "{paid:.0f}MB/s"\n')

    def miss(self, desk):
        """T gets what it paid for, in bursts."""
        paid = desk.goal(r"(\d+) MB/s")
        desk.edit("mine.toml", r"\n\[io\]\n.*\n", f'io.max.rbps = "{paid:.0f}MB/s"\n')


class Fitting:
    def ratios(self, desk, words):
        """Each run's modelled over real IOPS, as `nqlab validate` printed them."""
        table = desk.terminal.output_of(f"validate {words}")
        rows = re.findall(r"(?m)^(\w+/\S+) .*\n.*\n.* ratio +([\d.]+)", table)
        return {run: float(ratio) for run, ratio in rows}

    def answers(self, desk):
        runs = {}
        for name in "small.csv", "large.csv":
            with (desk.folder / name).open() as file:
                runs |= {row["run"]: row for row in csv.DictReader(file)}
        ceiling = float(runs["4k-256"]["iops"])
        first, later = (
            self.ratios(desk, "first.toml large.csv"),
            self.ratios(desk, "mine.toml later.csv"),
        )
        *others, worst = sorted(later, key=later.get)
        desk.between(1.2, first["large/64k-1"], 4)
        desk.between(1.35, later[worst], 2.25)
        for run in others:
            desk.predicted(later[run], 1, 0.15)
        return {
            "bottleneck_time": f"{1e6 / ceiling:.2f}",
            "knee": f"{ceiling * float(runs['4k-1']['mean_us']) / 1e6:.1f}",
            "link": f"{float(runs['128k-32']['iops']) * BULK / 1e6:.0f}",
            "first_ratio": first["large/64k-1"],
            "worst_run": worst,
            "worst_ratio": later[worst],
        }


class AddCommand:
    # A mistake for each point: where it is made, the right code, and the wrong.
    MISTAKES = (
        ("count.c", r"first \* ns->lbasz", "first * 512"),
        ("count.c", r"\d+ \* SCALE_US \+ ", ""),
        ("count.c", r"if \(!ns\)", "if (0)"),
        ("count.c", r"totals->blocks \+=", "totals->blocks ="),
        ("driver/nvme-count.c", r"ret & NVME_SCT_SC_MASK", "ret"),
    )

    def answers(self, desk):
        spec = (desk.folder / "count.c").read_text()
        pattern = r"(?s)from 1 to (\d+).*takes (\d+) us, and (\d+) ns"
        most, setup, each = map(int, re.search(pattern, spec).groups())
        on_link = 4096 / desk.handout("count.toml")[0]["link_bandwidth"]
        time = 10 + setup + most * each / 1000
        printed = desk.terminal.output_of("try.sh")
        desk.between(time, int(re.findall(r"latency: (\d+)", printed)[1]), time + 10)
        counts = {"equal to": 20, "below": 4073, "above": 3, "other than": 4076}
        count = counts[re.search("blocks are (.*) the value", spec)[1]]
        desk.test.assertRegex(printed, rf"== totals\s+2\s+{most + 1}\s+== driver\s+{count}\s")
        return {
            "direction": "nowhere",
            "command_time": f"{time:.1f}",
            "link_time": f"{most * on_link:.0f}",
            "break_even": f"{(10 + setup) / (on_link - each / 1000):.2f}",
        }


SOLUTIONS = {1: OneRead(), 2: Blocking(), 3: Namespaces(), 4: Garbage(), 5: Controls()}
