# SPDX-License-Identifier: GPL-2.0-or-later
"""Namespaces and upstream's commands, as the guest sees them."""

from labtest import LabTest


class Namespaces(LabTest):
    def test_unlike_namespaces(self):
        output = self.guest(
            """
            for n in 1 2 3; do
                yes $n | dd of=/dev/nvme0n$n bs=4k count=1 oflag=direct status=none || true
            done
            for n in 1 2 3; do
                echo $(cat /sys/block/nvme0n$n/{nsid,size,queue/logical_block_size}) \
                    $(dd if=/dev/nvme0n$n bs=4k count=1 iflag=direct status=none | od -An -N1 -c)
            done
            """,
            "namespaces=[{count=2, size='1MiB'}, {size='3TB', block_size='4k', data='discard'}]",
        )
        self.assertEqual(output, "1 2048 512 1\n2 2048 512 2\n3 5859375000 4096 \\0\n")

    def test_upstream_commands_keep_their_data_path(self):
        self.guest(
            """
            d=/dev/nvme0n1
            block() { dd if=$d bs=512 skip=$1 count=1 iflag=direct status=none; }
            head -c 512 /bin/bash >data
            head -c 512 /dev/zero >zeros
            for lba in 0 8 16; do nvme write $d -s $lba -c 0 -z 512 -d data --force; done
            nvme compare $d -s 0 -c 0 -z 512 -d data
            if nvme compare $d -s 1 -c 0 -z 512 -d data; then exit 1; fi
            nvme copy $d --sdlba=100 --slbs=0 --blocks=0
            block 100 | cmp - data
            nvme write-zeroes $d -s 8 -c 0
            block 8 | cmp - zeros
            nvme flush $d
            nvme format $d --force
            block 16 | cmp - zeros
            """
        )
