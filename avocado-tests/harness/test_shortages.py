# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that lacks memory, or an image that lacks room, is a failure that names the key."""

import subprocess

from labtest import NQLAB, LabTest, as_options

SMALL = "warmup=0", "duration=1s", "until=done", "machine={cpus=1, memory='256MiB'}"


class Shortages(LabTest):
    def assert_lacks_memory(self, *settings):
        out = self.new_folder()
        done = self.nqlab("run", "hol", "--out", out, *as_options([*SMALL, *settings]))
        self.assert_exits(done, 3, "ran out of memory; raise machine.memory, which is 256MiB")
        self.assertFalse((out / "result.json").exists())
        return out

    def test_the_kernel_kills_a_tenant(self):
        self.assert_lacks_memory("tenants={A={command='dd if=/dev/zero of=/tmp/x bs=1M'}}")

    def test_fio_cannot_allocate_its_buffers(self):
        self.assert_lacks_memory("tenants={A={fio={bs='8m', iodepth=30}}}")

    def test_fio_drops_a_job_that_has_no_random_map(self):
        tenants = "tenants={A={fio={norandommap=0, bs=512}}}"
        self.assert_lacks_memory(tenants, "namespaces=[{data='discard', size='3TB'}]")

    def test_the_queues_do_not_fit(self):
        """:avocado: tags=slow"""
        self.assert_lacks_memory("machine.cpus=8", "device={count=8, submission_queues=128}")

    def test_too_many_threads_end_at_once_and_do_not_thrash(self):
        out = self.assert_lacks_memory("tenants={T={count=1024}}", "timeout=1s")
        console = (out / "failed/console.log").read_text()
        self.assertRegex(console, r"\[ +0\.\d+\] Out of memory")

    def test_the_disk_under_an_image_fills(self):
        """This mounts a tmpfs in a user namespace, which not every host allows.

        :avocado: tags=slow
        """
        disk = self.new_folder()
        mounted = "unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m small "$0" && "$@"', disk
        table = f"--set=namespaces=[{{file='{disk}/mine', size='64MiB', modify=true}}]"
        writer = "--set=tenants={A={fio={rw='write', bs='128k'}}}"
        ignored = "dd if=/dev/urandom of=/dev/nvme0n1 bs=1M count=4 oflag=direct || true"
        for status, arguments in (
            (3, ["run", "hol", table, writer, "--out", self.new_folder()]),
            (125, ["exec", table, "sh", "-c", ignored]),
        ):
            done = subprocess.run([*mounted, NQLAB, *arguments], capture_output=True, text=True)
            self.assert_exits(done, status, f"full under the image {disk}/mine", "namespaces.file")
