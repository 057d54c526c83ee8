# SPDX-License-Identifier: GPL-2.0-or-later
"""What goes wrong is a failure that shows its cause, and leaves nothing behind."""

import os
import signal
import subprocess

from labtest import NQLAB, LabTest, as_options, emulators_of, is_emulator, names_in, wait_for


class Failures(LabTest):
    def run_over_a_result(self, *settings):
        out = self.earlier_result()
        done = self.nqlab("run", "hol", "--out", out, *as_options(settings))
        self.assertEqual((out / "result.json").read_text(), "earlier")
        self.assertEqual(done.stdout, "")
        return done

    def test_panic(self):
        done = self.nqlab("exec", "sh", "-c", "echo before; echo c >/proc/sysrq-trigger")
        self.assert_exits(done, 125, "Kernel panic - not syncing: sysrq triggered crash")

    def test_warning(self):
        done = self.run_over_a_result("machine.kernel_args=blex.stack=nonsense")
        self.assert_exits(done, 3, "WARNING: CPU", "no stack is called nonsense")

    def test_failed_job(self):
        done = self.run_over_a_result("tenants.T.count=1", "tenants.T.fio.max_latency=1us")
        self.assert_exits(done, 3, "fio failed", "exceeds specified max")

    def test_wrong_fio_option_is_bad_input(self):
        done = self.run_over_a_result("tenants.L.fio.iodeph=4")
        self.assert_exits(done, 2, "hol.toml", "tenants.L.fio.iodeph", "iodepth")
        done = self.run_over_a_result("tenants.L.fio.ioengine=iouring")
        self.assert_exits(done, 2, "tenants.L.fio.ioengine", "did you mean io_uring?")

    def test_stuck_job(self):
        script = (
            "mkfs.ext4 -q /dev/nvme0n1; mount /dev/nvme0n1 /mnt; fsfreeze -f /mnt; touch /mnt/x"
        )
        settings = "--set=timeout=10s", "--set=namespaces.size=16MiB"
        done = self.nqlab("exec", *settings, "sh", "-c", script)
        self.assert_exits(done, 125, "the guest hung", "10s", "task:touch")

    def test_stuck_boot(self):
        done = self.run_over_a_result("timeout=1s", "machine.kernel_args=root=/dev/pmem9")
        self.assert_exits(done, 3, "Waiting for root device", "NMI")

    def test_power_off(self):
        done = self.nqlab("exec", "sh", "-c", "echo o >/proc/sysrq-trigger; sleep 9")
        self.assert_exits(done, 125, "stopped before its job had ended", "Power down")

    def start_long_run(self):
        out = self.new_folder()
        command = NQLAB, "run", "hol", "--set=duration=1h", "--out", out
        process = self.spawn(*command, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: emulators_of(process) or process.poll() is not None)
        (qemu,) = emulators_of(process)
        return process, qemu, out

    def test_no_vm_outlives_us(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGKILL:
            process, qemu, out = self.start_long_run()
            process.send_signal(number)
            self.assertNotIn("Traceback", process.communicate()[1])
            wait_for(lambda pid=qemu: not is_emulator(pid))
            self.assertEqual(list(out.iterdir()), [])

    def test_killed_emulator(self):
        process, qemu, out = self.start_long_run()
        os.kill(qemu, signal.SIGKILL)
        self.assertIn("QEMU was killed by SIGKILL", process.communicate()[1])
        self.assertEqual(process.returncode, 3)
        self.assertFalse((out / "result.json").exists())

    def test_full_disk(self):
        """A limit on the size of files fails writes as a full disk does, and needs no root."""
        short = "--set=warmup=0", "--set=duration=5ms", "--set=tenants.T.count=0"
        # The first stops the VM's own files, and the second report.html.
        for limit in 2**20, 3 * 2**20:
            out = self.earlier_result()
            command = ["prlimit", f"--fsize={limit}", NQLAB, "run", "hol", *short, "--out", out]
            done = subprocess.run(command, capture_output=True, text=True)
            self.assert_exits(done, 3, "File too large")
            self.assertEqual(names_in(out), [".written", "result.json"])
            self.assertEqual((out / "result.json").read_text(), "earlier")
