# SPDX-License-Identifier: GPL-2.0-or-later
"""The eight LBA formats, and protection information."""

from itertools import product

from labtest import LabTest

# In the order of Identify's list.
FORMATS = list(product((512, 4096), (0, 8, 16, 64)))

# `check NSID` writes and reads back both ends of a namespace, and prints its format.
CHECK = """
head -c 64k /dev/urandom >/tmp/data
check() {
    local disk=/dev/nvme0n$1 sys=/sys/block/nvme0n$1 at
    for at in 0 $(($(<$sys/size) * 512 - 65536)); do
        dd if=/tmp/data of=$disk bs=64k seek=$at oflag=direct,seek_bytes status=none
        dd if=$disk bs=64k count=1 skip=$at iflag=direct,skip_bytes status=none | cmp - /tmp/data
    done
    echo $(<$sys/queue/logical_block_size) $(<$sys/metadata_bytes) $(<$sys/integrity/format)
}
"""


def described(block_size, metadata_size, protection):
    check = "nop" if metadata_size else "none"
    if metadata_size and protection:
        check = f"T10-DIF-TYPE{3 if protection == 3 else 1}-CRC"
    return f"{block_size} {metadata_size} {check}"


class Metadata(LabTest):
    def test_each_format_from_a_scenario(self):
        cases = [(*each, 0) for each in FORMATS]
        cases += [(*each, 1 + n % 3) for n, each in enumerate(FORMATS) if each[1]]
        keys = "{{size='8MiB', block_size={}, metadata_size={}, protection={}}}"
        output = self.guest(
            f"{CHECK} for n in {{1..{len(cases)}}}; do check $n; done",
            f"namespaces=[{', '.join(keys.format(*case) for case in cases)}]",
        )
        self.assertEqual(output.splitlines(), [described(*case) for case in cases])

    def test_each_format_from_nvme_format(self):
        cases = [(n, pi) for n, each in enumerate(FORMATS) for pi in (0, 1) if each[1] or not pi]
        lines = (
            f"nvme format /dev/nvme0n1 --force --lbaf={n} --pi={pi} >/dev/null; check 1"
            for n, pi in cases
        )
        output = self.guest("\n".join([CHECK, *lines]), "namespaces.size=8MiB")
        self.assertEqual(output.splitlines(), [described(*FORMATS[n], pi) for n, pi in cases])

    def assert_detects_a_corrupted_guard_tag(self, stack):
        output = self.guest(
            r"""
            disk=/dev/nvme0n1
            get() { dd if=$disk of=/dev/null bs=4k skip=$1 count=1 iflag=direct status=none; }
            dd if=/dev/urandom of=$disk bs=4k count=2 oflag=direct status=none
            get 0
            printf '\1\2\0\0\0\0\0\0' >/tmp/tag
            nvme write $disk -s 0 -z 4096 -d /dev/urandom -y 8 -M /tmp/tag --prinfo=0 >&2
            get 0 2>&1 || true
            get 1
            nvme read $disk -s 0 -z 4096 -d /dev/null -y 8 -M /dev/null --prinfo=4 2>&1 || true
            nvme smart-log /dev/nvme0 | grep media_errors
            """,
            "namespaces=[{size='8MiB', block_size=4096, protection=1}]",
            f"stack={stack}",
        )
        self.assertRegex(output, r"dd: error reading.*\n.*Guard Check Error.*\n")
        self.assertRegex(output, r"media_errors\s*: [1-9]")

    def test_a_corrupted_guard_tag(self):
        self.assert_detects_a_corrupted_guard_tag("daredevil")

    def test_a_corrupted_guard_tag_under_other_stacks(self):
        """:avocado: tags=slow"""
        for stack in "vanilla", "dare-pack":
            self.assert_detects_a_corrupted_guard_tag(stack)

    def test_metadata_that_is_passed_through_stays_in_its_buffer(self):
        """The reader has not touched its buffer, which is therefore still the zero page."""
        script = """
            for rw in write read; do
                fio --name=a --rw=$rw --filename=/dev/ng0n1 --ioengine=io_uring_cmd --thread \
                    --size=1m --iodepth=32 --md_per_io_size=64 --pi_act=0 --pi_chk=GUARD >&2
            done
            /tmp/zeroes
        """
        layout = "namespaces=[{size='8MiB', metadata_size=8, protection=1}]"
        self.guest(script, layout, copies=[f"{self.compiled('zeroes')}:/tmp/zeroes"])
