# SPDX-License-Identifier: GPL-2.0-or-later
"""SPDK's data, and the ways to use it: tenants, job files, commands and exec."""

import re

from labtest import LabTest

from nqlab.base.errors import FioError
from nqlab.base.units import MIB

JOB = """\
[global]
ioengine=/opt/spdk/build/fio/spdk_nvme
thread=1
rw=randread
number_ios=100
[reader]
filename=trtype=PCIe traddr=0000.04.00.0 ns=1
enable_sgl=1
"""

HAND_OVER = """
head -c 1M /dev/urandom >/tmp/data
dd if=/tmp/data of=/dev/nvme0n1 oflag=direct bs=1M status=none
write="--name=w --filename=/dev/nvme0n1 --offset=1m --size=1m --bs=64k --verify=crc32c"
fio --ioengine=spdk --thread $write --rw=write --do_verify=0 >/dev/null
test ! -e /dev/nvme0n1
spdk_nvme_identify | grep Serial
spdk-setup --reset
fio $write --rw=read --direct=1 >/dev/null
cmp -n 1M /tmp/data /dev/nvme0n1
"""


class Use(LabTest):
    def test_data_verifies(self):
        tenants = self.measure(scenario="verified.toml").tenants
        self.assertEqual((tenants["W"].ios, tenants["R"].ios), (8 * MIB // 65536, 4 * MIB // 65536))

    def test_the_kernel_reads_what_spdk_wrote(self):
        self.assertIn("nqlab0", self.guest(HAND_OVER))

    def test_a_media_error_fails_the_tenant(self):
        fault = "faults=[{kind='media-error', blocks=1000000}]"
        with self.assertRaisesRegex(FioError, "Input/output error"):
            self.measure(fault, scenario="spdk")

    def test_an_iolog_with_a_trim(self):
        log = self.new_folder() / "three.iolog"
        actions = "add", "open", "write 0 8192", "read 0 4096", "trim 0 4096", "close"
        log.write_text("fio version 2 iolog\n" + "".join(f"/dev/sda {a}\n" for a in actions))
        settings = "warmup=0", "timeout=2s", f"tenants.spdk.iolog={log}", "tenants.spdk.count=2"
        tenant = self.measure(*settings, scenario="spdk").tenants["spdk"]
        self.assertEqual([part.ios for part in tenant.operations.values()], [2, 2, 2])

    def test_a_job_file_of_a_real_host(self):
        """:avocado: tags=slow"""
        job = self.new_folder() / "real.fio"
        job.write_text(JOB)
        self.assertEqual(self.measure(scenario=job).tenants["reader"].ios, 100)

    def test_fio_checks_the_plugins_options_before_a_vm_starts(self):
        done = self.nqlab("run", "spdk", "--set=tenants.spdk.fio.enable_wr=1")
        self.assert_exits(done, 2, "tenants.spdk.fio", "enable_wr")

    def test_perf_under_exec(self):
        """perf runs for whole seconds, which pass quickly while the drive is slow."""
        slow = "--set=faults=[{kind='latency-spike', delay='10ms', duration='1h'}]"
        perf = "spdk_nvme_perf", "-q", "1", "-o", "4096", "-w", "randread", "-t", "1"
        output = self.nqlab("exec", slow, "--", *perf, status=0).stdout
        self.assert_near(float(re.search(r"Total +: +([\d.]+)", output)[1]), 100, 0.03)

    def test_a_command_gets_its_own_drive(self):
        """:avocado: tags=slow"""
        tenants = "tenants.spdk={drives=[1], command='spdk_nvme_identify | grep nqlab1'}"
        self.measure(
            tenants,
            "tenants.io_uring.drives=[0]",
            "until=['spdk']",
            "duration=5s",
            "tenants.io_uring.iops=100",
            scenario="spdk",
        )

    def test_a_virtual_function_beside_the_kernels(self):
        """:avocado: tags=slow"""
        layout = "device.count=1", "namespaces=[{function=1}, {function=2}]"
        placed = "tenants.spdk.namespaces=[1]", "tenants.io_uring.namespaces=[2]"
        result = self.measure(*layout, *placed, "tenants.io_uring.drives=[0]", scenario="spdk")
        self.assertGreater(result.tenants["spdk"].iops, result.tenants["io_uring"].iops)
