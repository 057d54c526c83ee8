# SPDX-License-Identifier: GPL-2.0-or-later
"""Job files and fio options whose right result is known."""

from plainfio import DRIVE, DifferentialTest

DISK = "[global]\nfilename=/dev/nvme0n1\ndirect=1\n"
ENDLESS = "time_based\nruntime=30ms\n"


class JobFiles(DifferentialTest):
    def tenants(self, text, *settings):
        return self.measure(*settings, scenario=self.job_file(text)).tenants

    def test_split_gives_each_job_a_cpu(self):
        text = (
            f"{DISK}{ENDLESS}ioengine=libaio\ncpus_allowed=0-3\ncpus_allowed_policy=split\n"
            "[small]\nrw=randread\n[bulk]\nrw=randwrite\nbs=128k\niodepth=256\n"
        )
        small, bulk = self.through_nqlab(text, "stack=vanilla", DRIVE).values()
        self.assertEqual(
            [next(iter(job.threads))[:7] for job in (small, bulk)], ["CPUs 0,", "CPUs 1,"]
        )
        self.assertLess(small.mean_us("read"), 500)

    def test_priorities_and_default_block_size(self):
        text = f"{DISK}number_ios=10\n[a]\nprioclass=1\n[b]\nnice=19\nkb_base=1000\n"
        a, b = self.through_nqlab(text).values()
        self.assertEqual(list(a.threads), ["CPUs 0-3, nice 0, realtime: prio 0"])
        self.assertEqual(list(b.threads), ["CPUs 0-3, nice 19, none: prio 0"])
        self.assertEqual((b.ios, b.bytes), ({"read": 10}, {"read": 40960}))

    def test_exitall_ends_a_group_and_no_more(self):
        tenants = self.tenants(
            f"{DISK}rw=randread\n[bg]\n{ENDLESS}exitall\n[fg]\nnumber_ios=100\n"
            "[other-group]\nnew_group\nnumber_ios=200\n"
            f"[later]\nstonewall\nnumber_ios=50\nexit_what=stonewall\n[ended]\nnew_group\n{ENDLESS}"
            "exit_what=stonewall\n[last]\nstonewall\nnumber_ios=20\n"
        )
        exact = [tenants[name].ios for name in ("fg", "other-group", "later", "last")]
        self.assertEqual(exact, [100, 200, 50, 20])
        self.assert_near(tenants["bg"].ios, 101, 0.05)
        self.assert_near(tenants["ended"].ios, 51, 0.1)

    def test_offload_and_passthrough(self):
        tenants = self.tenants(
            f"[global]\nrw=randread\niodepth=4\n{ENDLESS}"
            "[offload]\nfilename=/dev/nvme0n1\nioengine=libaio\ndirect=1\n"
            "io_submit_mode=offload\nrate_iops=5000\n"
            "[passthrough]\nstonewall\nfilename=/dev/ng0n1\nioengine=io_uring_cmd\ncmd_type=nvme\n"
        )
        self.assert_near(tenants["offload"].iops, 5000, 0.02)
        self.assert_near(tenants["passthrough"].iops, 58_000, 0.05)

    def test_each_name_is_its_own_file_or_device(self):
        """What one job verifies, another would have overwritten."""
        files = "rw=write\ndo_verify=0\n"
        tenants = self.tenants(
            "[global]\nsize=1m\ndirect=1\nverify=pattern\n"
            f"[a]\nfilename=/mnt/a/data\n{files}verify_pattern=0xaa\n"
            f"[b]\nstonewall\nfilename=/mnt/b/data\n{files}verify_pattern=0xbb\n"
            f"[c]\nfilename=/dev/nvme0n1\nfilename=/dev/nvme0n2\n{files}verify_pattern=0xcc\n"
            "[check-a]\nstonewall\nfilename=/mnt/a/data\nverify_pattern=0xaa\n"
            "[check-c]\nfilename=/dev/nvme0n1\nsize=512k\nverify_pattern=0xcc\n"
        )
        self.assertEqual([tenant.ios for tenant in tenants.values()], [256, 256, 256, 256, 128])

    def test_a_later_job_verifies(self):
        text = f"{DISK}size=1m\nverify=crc32c\n[write]\nrw=write\ndo_verify=0\n[check]\nstonewall\n"
        write, check = self.tenants(text).values()
        self.assertEqual((write.write.ios, write.ios, check.read.ios, check.ios), (256,) * 4)

    def test_a_pinned_thread_s_poller_has_a_cpu_of_its_own(self):
        tenant = "tenants={A={fio={ioengine='io_uring', sqthread_poll=1, iodepth=16}}}"
        result = self.measure(
            "stack=vanilla", "warmup=5ms", "duration=10ms", "machine.profile=ideal", tenant
        )
        self.assert_near(result.tenants["A"].iops, 224_000, 0.05)

    def test_threads_with_many_files_start_at_once(self):
        """A table of descriptors that grows under running threads stalls them for 10 ms."""
        files = ":".join(f"/dev/nvme0n{nsid}" for nsid in range(1, 9))
        result = self.measure(
            *("stack=vanilla", "warmup=1ms", "duration=3ms", "namespaces.count=8"),
            f"tenants={{A={{count=12, fio={{filename='{files}'}}}}}}",
        )
        self.assertGreater(min(result.tenants["A"].thread_ios), 20)
