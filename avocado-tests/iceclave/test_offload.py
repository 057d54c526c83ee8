# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs that the guest's command offloads to the drive."""

import base64
import json
import shlex
import struct
import subprocess
from collections import Counter, namedtuple
from datetime import date

from labtest import LabTest, as_options, mean

from nqlab.build import ensure
from nqlab.build.host import guest_tool

SMALL = "machine.cpus=2", "stack=vanilla"
ON_EXT4 = "namespaces=[{size='64MiB', filesystem='ext4'}]"

# each COMMAND... prints a line for `Offload.outcomes`.
EACH = """
each() {
    "$@" >/tmp/out 2>/tmp/errors && status=0 || status=$?
    echo "$status,$(base64 -w0 /tmp/out),$(base64 -w0 /tmp/errors)"
}
"""

Outcome = namedtuple("Outcome", "status out errors")
Item = namedtuple(
    "Item", "order number part supplier quantity price discount tax flag status ship due got mode"
)


def day(*when):
    return (date(*when) - date(1992, 1, 1)).days


def totals(outcome):
    pairs = (line.split(" = ") for line in outcome.out.decode().splitlines() if " = " in line)
    return {name: int(number) for name, number in pairs}


def figures(outcome):
    return json.loads(outcome.errors.splitlines()[-1])


def pricing_summary(items):
    sums = Counter()
    for item in items:
        if item.ship <= day(1998, 9, 2):
            group, net = "ANR"[item.flag] + "FO"[item.status], item.price * (100 - item.discount)
            sums[f"{group} count"] += 1
            sums[f"{group} discounted"] += net
            sums[f"{group} charge"] += net * (100 + item.tax)
            for column in "quantity", "price", "discount":
                sums[f"{group} {column}"] += getattr(item, column)
    return sums


def late_shipments(items, priorities):
    modes = {2: "mail", 5: "ship"}
    return Counter(
        f"{modes[item.mode]} {'high' if priorities[item.order] <= 2 else 'low'}"
        for item in items
        if item.mode in modes
        and item.ship < item.due < item.got
        and day(1994, 1, 1) <= item.got < day(1995, 1, 1)
    )


class Offload(LabTest):
    def outcomes(self, script, *settings, **options):
        lines = self.guest(EACH + script, *SMALL, *settings, **options).splitlines()
        return [
            Outcome(int(status), base64.b64decode(out), base64.b64decode(errors).decode())
            for status, out, errors in (line.split(",") for line in lines)
        ]

    def assert_ends(self, outcome, status, message=""):
        self.assertEqual(outcome.status, status, outcome)
        self.assertIn(message, outcome.errors)

    def test_queries_agree_with_the_guest_and_with_python(self):
        data, *runs = self.outcomes("""
            iceclave generate --offset 1M tables /dev/nvme0n1 1M
            # A partition table, with one partition for that MiB.
            { head -c 450 /dev/zero; printf '\\x83\\0\\0\\0\\0\\x08\\0\\0\\0\\x08'
              head -c 50 /dev/zero; printf '\\x55\\xaa'; } >/dev/nvme0n1
            blockdev --rereadpt /dev/nvme0n1
            each dd if=/dev/nvme0n1 bs=1M skip=1 count=1
            for input in '--offset 1M --size 1M /dev/nvme0n1' '--tees 3 /dev/nvme0n1p1'; do
                for query in 'filter 100 130' aggregate q1 q12 'q12 orders'; do
                    set -- $query
                    each iceclave check $1 $input ${@:2}
                done
            done
        """)
        rows = list(struct.iter_unpack("<15i68x", data.out))
        items = [Item(*row[1:]) for row in rows if row[0] == 2]
        priorities = {row[1]: row[4] for row in rows if row[0] == 1}
        self.assertEqual((len(priorities), len(items)), (256 * 6, 256 * 26))
        for run in runs:
            self.assert_ends(run, 0, "The answer is the same")
            self.assertEqual(figures(run)["bytes_read"], 1 << 20)
        self.assertGreater(figures(runs[0])["load_us"], 0)
        self.assertEqual([figures(run)["tees"] for run in runs], 5 * [1] + 5 * [3])
        self.assertEqual([run.out for run in runs[:5]], [run.out for run in runs[5:]])

        chosen, aggregate, q1, q12, on_orders = runs[:5]
        lines = [f"{i.order} {i.number} {i.price}" for i in items if 100 <= i.ship <= 130]
        self.assertGreater(len(lines), 20)
        self.assertEqual(chosen.out.decode().splitlines(), [*lines, f"matches = {len(lines)}"])
        price = sum(item.price for item in items)
        self.assertEqual(totals(aggregate), {"items": len(items), "price": price})
        self.assertEqual(totals(q1), pricing_summary(items))
        self.assertEqual(totals(q12), late_shipments(items, priorities))
        self.assertEqual(on_orders.out, q12.out)

    def test_a_file_in_pieces_that_is_not_written_back_yet(self):
        pieces, count, wc, each, text, own, client, empty, sparse, in_memory = self.outcomes(
            """
            cd /mnt/nvme0n1
            iceclave generate text text 512K
            for at in 400K 200K 20K; do fallocate --collapse-range -o $at -l 8K text; done
            each filefrag text
            printf 'no newline ends this' >>text
            each iceclave check --tees 2 wordcount text
            each wc text
            each iceclave check --tees 2 wordcount text each
            each cat text
            each iceclave check --offset 1001 --size 300001 'my count' text 32
            each /root/client /usr/lib/iceclave/wordcount.wasm text
            : >empty
            each iceclave check wordcount empty
            truncate -s 1M text
            each iceclave run wordcount text
            each iceclave run wordcount /etc/passwd
            """,
            ON_EXT4,
            self.own_program(),
            copies=[f"{self.client()}:client"],
        )
        self.assertGreaterEqual(int(pieces.out.split()[1]), 4)
        # So small an ext4 has blocks of 1 KiB, and the two halves meet inside a unit.
        self.assert_ends(count, 0, "the TEEs take turns")
        self.assertEqual(list(totals(count).values()), list(map(int, wc.out.split()[:3])))
        self.assertEqual(totals(each), Counter(text.out.decode().split()))
        self.assertEqual(totals(own), {"count": text.out[1001:301002].count(b" ")})
        self.assertEqual(client.out, count.out)
        self.assertEqual(totals(empty), {"lines": 0, "words": 0, "bytes": 0})
        self.assert_ends(sparse, 2, "the file has holes")
        self.assert_ends(in_memory, 2, "only a file on ext4")

    def own_program(self):
        source = self.new_folder() / "with space" / "my count.c"
        self.nqlab("iceclave", "new", source, status=0)
        return f"guest.iceclave_programs={json.dumps([str(source)])}"

    def client(self):
        program, usr = self.new_folder() / "client", ensure("iceclave").folder / "root/usr"
        paths = f"-I{usr}/include", f"-L{usr}/lib"
        source = f"{self.basedir}/client.c"
        command = guest_tool("gcc"), "-static", *paths, "-o", program, source, "-liceclave"
        subprocess.run(command, check=True)
        return program

    def test_the_command_that_compile_suggests(self):
        """:avocado: tags=slow"""
        folder = self.new_folder()
        self.nqlab("iceclave", "new", "my count.c", cwd=folder, status=0)
        advice = self.nqlab("iceclave", "compile", "my count.c", cwd=folder, status=0).stdout
        done = self.nqlab(*shlex.split(advice.splitlines()[-1])[1:], cwd=folder, status=0)
        self.assertRegex(done.stdout, r"^count = [1-9]\d+\n$")

    def test_a_rogue_is_aborted_and_the_drive_goes_on(self):
        *runs, info, verified = self.outcomes(
            """
            printf 'its own!' | dd of=/dev/nvme0n1 bs=4096 seek=1 status=none
            rogue() { each iceclave ${verb:-run} --offset 4K --size 4K rogue /dev/nvme0n1 "$@"; }
            rogue read 0
            rogue read 4089
            rogue read -- -8
            rogue spin --budget 1M
            rogue scribble
            rogue recurse
            rogue die
            rogue return
            verb=check rogue differ
            head -c 500 /usr/lib/iceclave/q1.wasm >cut.wasm
            each iceclave run --size 4K cut.wasm /dev/nvme0n1
            each iceclave run --size 4K /etc/passwd /dev/nvme0n1

            # A neighbour that owns the next 4 KiB, until it is stopped.
            iceclave run --offset 8K --size 4K rogue /dev/nvme0n1 spin 2>/dev/null &
            until iceclave info | grep 'running = 1' >/dev/null; do :; done
            rogue read 4096
            each iceclave run --offset 8K --size 4K rogue /dev/nvme0n1 read 0
            kill $!
            wait $! || true
            each iceclave run --offset 8K --size 4K rogue /dev/nvme0n1 read 0

            each iceclave info
            each fio --thread --name=v --filename=/dev/nvme0n1 --direct=1 --rw=randwrite \
                --size=256k --verify=crc32c
            """,
            f"guest.iceclave_programs={json.dumps([f'{self.basedir}/rogue.c'])}",
        )
        expected = [
            (0, ""),
            (12, "read outside its blocks"),
            (12, "read outside its blocks"),
            (14, "used up its --budget"),
            (13, "trapped"),
            (13, "trapped"),
            (15, "gave up"),
            (1, "returned 7"),
            (1, "in the drive: long = 4\non the guest's CPU: long = 8"),
            (11, "is malformed"),
            (11, "is malformed"),
            (12, "read outside its blocks"),
            (3, "another TEE owns"),
            (0, ""),
        ]
        for run, ending in zip(runs, expected, strict=True):
            self.assert_ends(run, *ending)
        outputs = [run.out for run in runs if run.out]
        self.assertEqual(outputs, [b"its own!", b"last words\n", bytes(8)])
        self.assertIn(b"running = 0", info.out)
        self.assert_ends(verified, 0)

    def test_a_command_that_is_signalled_or_loses_its_namespace(self):
        hangup, freed, orphans, formatted, detached, deleted = self.outcomes(
            """
            spin='--size 4K rogue /dev/nvme0n1 spin'
            running() { until iceclave info | grep "running = $1" >/dev/null; do :; done; }

            (trap '' HUP; exec iceclave run --budget 100M $spin 2>/dev/null) &
            running 1; kill -HUP $!; each wait $!
            iceclave run --budget 100M $spin &
            running 1; kill -KILL $!; running 0
            each iceclave run --size 4K rogue /dev/nvme0n1 read 0

            iceclave host $spin >/dev/null 2>&1 &
            sleep 0.01; kill -KILL $!; sleep 0.01
            each grep -l '(iceclave) R' /proc/[0-9]*/stat
            kill -KILL $(cut -d/ -f3 /tmp/out) 2>/dev/null || true

            meanwhile() { each iceclave run $spin & running 1; nvme "$@" >/dev/null; wait $!; }
            meanwhile format --force /dev/nvme0n1
            meanwhile detach-ns /dev/nvme0 -n 1 -c 0
            nvme attach-ns /dev/nvme0 -n 1 -c 0 >/dev/null
            until iceclave info >/dev/null 2>&1; do :; done
            meanwhile delete-ns /dev/nvme0 -n 1
            """,
            f"guest.iceclave_programs={json.dumps([f'{self.basedir}/rogue.c'])}",
        )
        self.assert_ends(hangup, 14)
        self.assert_ends(freed, 0)
        self.assertEqual(orphans.out, b"")
        self.assert_ends(formatted, 17, "formatted")
        self.assert_ends(detached, 17, "detached")
        self.assert_ends(deleted, 17, "deleted")

    def test_offloaded_reads_slow_a_reader_and_repeat_to_the_bit(self):
        short = "warmup=2ms", "duration=20ms"
        folders = self.new_folder(), self.new_folder()
        for out in folders:
            self.nqlab("run", "iceclave", "--no-report", "--out", out, *as_options(short), status=0)
        first, second = ((out / "result.json").read_bytes() for out in folders)
        self.assertEqual(first, second)

        result = json.loads(first)
        query = result["tenants"]["query"]["metrics"]
        self.assertGreater(query["runs"], 1)
        self.assertEqual(result["tenants"]["query"]["ios"], 0)
        alone = self.measure(*short, "tenants.query.count=0", scenario="iceclave")
        self.assertGreater(result["tenants"]["L"]["latency_us"]["mean"], 1.5 * mean(alone))
