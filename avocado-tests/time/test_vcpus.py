# SPDX-License-Identifier: GPL-2.0-or-later
"""Each vCPU keeps its own speed, however many others run."""

from labtest import LabTest

WORK = """
work() {
    taskset -c $1 bash -c 's=${EPOCHREALTIME/.}; for ((i = 0; i < 3000; i++)); do :; done
                           echo $0 $((${EPOCHREALTIME/.} - s))' $2
}
"""


class Vcpus(LabTest):
    def test_speeds(self):
        output = self.guest(
            WORK + "work 0 alone; work 0 fast & work 1 also_fast & work 2 slow & wait",
            "machine.cpus=3",
            "machine.mips=[4000, 4000, 1000]",
        )
        took = {name: int(us) for name, us in map(str.split, output.splitlines())}
        self.assert_near(took["fast"], took["alone"], 0.03)
        self.assert_near(took["also_fast"], took["alone"], 0.03)
        self.assert_near(took["slow"], 4 * took["alone"], 0.03)

    def test_one_and_sixty_four(self):
        for cpus in 1, 64:
            read = f"taskset -c {cpus - 1} dd if=/dev/nvme0n1 of=/dev/null count=9 iflag=direct"
            self.assertEqual(self.guest(f"{read}; nproc", f"machine.cpus={cpus}"), f"{cpus}\n")

    def test_idle_time_is_skipped(self):
        """Were it not, the test would time out."""
        output = self.guest("sleep 2h; cut -d. -f1 /proc/uptime", "timeout=3h")
        self.assertEqual(output, "7200\n")
