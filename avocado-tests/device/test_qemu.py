# SPDX-License-Identifier: GPL-2.0-or-later
"""The emulator alone: its unit tests, its qtests and its command line."""

import json
import os
import subprocess
from itertools import islice
from pathlib import Path

from avocado import Test

from nqlab.build import ensure
from nqlab.vm.iceclave import engine_library

TOO_MANY_BLOCKS = (
    "timing.capacity=200T,timing.pages-per-block=1,timing.channels=1,timing.chips-per-channel=1"
)


class Emulator(Test):
    timeout = 900

    def setUp(self):
        self.qemu = ensure("qemu").folder

    def run_binary(self, name):
        done = subprocess.run(
            [ensure("qemu", "tests").folder / name],
            env=os.environ
            | {
                "QTEST_QEMU_BINARY": str(self.qemu / "qemu-system-x86_64"),
                "NQLAB_WASMTIME": str(engine_library()),
            },
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stdout, r"\nok 1 ")
        self.assertNotIn("SKIP", done.stdout)

    def test_clock_arithmetic(self):
        self.run_binary("test-vtime-clock")

    def test_ssd_model(self):
        self.run_binary("test-ssd")

    def test_flash(self):
        self.run_binary("test-flash")

    def test_firmware(self):
        self.run_binary("test-firmware")

    def test_zns(self):
        self.run_binary("test-zns")

    def test_zoned_ftl(self):
        self.run_binary("test-zoned-ftl")

    def test_dies(self):
        self.run_binary("test-dies")

    def test_ftl(self):
        self.run_binary("test-ftl")

    def test_placement(self):
        self.run_binary("test-placement")

    def test_size(self):
        self.run_binary("test-size")

    def test_tee(self):
        self.run_binary("test-tee")

    def test_state(self):
        self.run_binary("test-state")

    def test_qtests(self):
        """Run every NAME-test.c, so that a new one needs no line here."""
        names = {program.name for program in ensure("qemu", "tests").folder.glob("*-test")}
        self.assertLessEqual({"nvme-timing-test", "nvme-spec-test"}, names)
        for name in sorted(names):
            self.run_binary(name)

    def test_bad_options_are_explained(self):
        nvme = "nvme,serial=x,timing=on,"
        no_blocks = {"driver": "nvme", "faults": [{"kind": "media-error", "blocks": 0}]}
        for option, value, message in [
            ("-device", nvme + "timing.channels=0", "timing.channels must be between 1 and 64"),
            ("-device", nvme + "max_ioqpairs=129", "at most 128 I/O queues"),
            ("-device", nvme + "max_ioqpairs=4,max_iocqs=5", "max_iocqs must not exceed"),
            ("-device", nvme + "timing.tee-engine=/none", "cannot load Wasmtime 51: /none"),
            ("-device", nvme + "timing.tee-memory=100k", "must be a multiple of 65536"),
            ("-device", nvme + "timing.precondition=worn", "does not accept value 'worn'"),
            ("-device", nvme + TOO_MANY_BLOCKS, "2^31 blocks"),
            ("-device", json.dumps(no_blocks), "'blocks' must be at least 1"),
            ("-icount", "mips=4000:0", "mips must be between"),
            ("-icount", "mips=4000,shift=1", "mips excludes shift"),
            ("-icount", "mips=4000,wake=1000001", "wake must be at most 1000000"),
        ]:
            command = [self.qemu / "qemu-system-x86_64", "-L", self.qemu / "firmware"]
            command += ["-M", "q35", "-nodefaults", "-display", "none", option, value]
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            self.assertEqual(done.returncode, 1)
            self.assertIn(message, done.stderr)

    def test_code_that_is_fetched_from_no_memory_runs_on_a_host_with_costs(self):
        """The firmware jumps past the end of RAM, whose zeros are instructions."""
        firmware = Path(self.workdir, "bios")
        firmware.write_bytes(bytes(0xFFF0) + b"\xea\x00\x00\x00\xa0".ljust(16, b"\0"))
        command = [self.qemu / "qemu-system-x86_64", "-L", self.qemu / "firmware", "-M", "q35"]
        command += ["-nodefaults", "-display", "none", "-m", "512k", "-bios", firmware]
        command += ["-icount", "mips=4000,wake=1", "-d", "exec"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as qemu:
            blocks = "".join(islice(qemu.stderr, 100))
            qemu.kill()
        self.assertIn("000a0010/", blocks)

    def test_bad_hot_plug_is_only_refused(self):
        command = [self.qemu / "qemu-system-x86_64", "-L", self.qemu / "firmware", "-S"]
        command += ["-M", "q35", "-nodefaults", "-display", "none", "-monitor", "stdio"]
        command += ["-device", "pcie-root-port,id=slot0"]
        add = "device_add nvme,bus=slot0,serial=x,timing=on,id="
        script = f"{add}bad,{TOO_MANY_BLOCKS}\n{add}good\n"
        script += "qom-get /machine/peripheral/good timing\nquit\n"
        output = subprocess.check_output(command, input=script, text=True, timeout=60)
        self.assertRegex(output, r"(?s)Error: [^\n]*2\^31 blocks.*\ntrue\n")
