# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab simulate on its own: its files, its timetable and its limits. No guest boots."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, Popen

from labtest import NQLAB, LabTest, as_options, names_in, wait_for

from nqlab import load_result, load_scenario, load_timeline, simulate_scenario
from nqlab.simulate.plan import plan
from nqlab.simulate.program import find_program

USUAL = "stack=vanilla", "device.profile=pm1735-datasheet", "warmup=0", "duration=100ms"


def scenario(tenants, *settings):
    return load_scenario("hol", [*USUAL, f"tenants={{{tenants}}}", *settings])


def simulate(tenants, *settings):
    return simulate_scenario(scenario(tenants, *settings))


class Command(LabTest):
    def simulate_hol(self, *settings, status=0):
        out = self.new_folder()
        self.nqlab("simulate", "hol", "--out", out, *as_options([*USUAL, *settings]), status=status)
        return out

    def test_every_file_repeats_to_the_bit(self):
        first, second, other = (self.simulate_hol(f"seed={seed}") for seed in (1, 1, 2))
        self.assertLessEqual({"result.json", "timeline.json", "report.html"}, set(names_in(first)))
        for name in names_in(first):
            self.assertEqual((first / name).read_bytes(), (second / name).read_bytes(), name)
        self.assertNotEqual(load_result(first).tenants, load_result(other).tenants)

    def test_other_commands_read_the_result(self):
        out = self.simulate_hol()
        page = (out / "report.html").read_text()
        self.assertIn("with no guest", page)
        self.nqlab("report", out, status=0)
        self.assertEqual((out / "report.html").read_text(), page)
        self.assertIn("with no guest", self.nqlab("compare", out, out / ".", status=0).stdout)
        series, tenant = load_timeline(out).tenants["T"], load_result(out).tenants["T"]
        self.assertEqual(sum(series.ios), tenant.ios)
        self.assertEqual(sum(count for _, count in series.histogram), tenant.ios)

    def test_a_missed_bound(self):
        self.simulate_hol("expect.tenants.L.latency_us.mean=< 1ms", status=1)

    def test_threads_get_the_result_that_the_command_writes(self):
        hol, program = load_scenario("hol", USUAL), find_program()
        with ThreadPoolExecutor(8) as pool:
            texts = pool.map(lambda _: simulate_scenario(hol, None, program).to_json(), range(16))
        self.assertEqual(set(texts), {(self.simulate_hol() / "result.json").read_text()})

    def test_a_job_file(self):
        folder = self.new_folder()
        job = "[a]\nfilename=/dev/nvme0n1\ndirect=1\nrw=randwrite\nsize=4m\nnumjobs=2\n"
        (folder / "a.fio").write_text(job)
        self.nqlab("simulate", "a.fio", "--set=stack=vanilla", "--out=out", cwd=folder, status=0)
        self.assertEqual(load_result(folder / "out").tenants["a"].thread_ios, [1024, 1024])

    def test_a_sweep(self):
        folder = self.new_folder()
        axes = "[axes]\nT = { key = 'tenants.T.count', values = [0, 8] }\n"
        (folder / "two.toml").write_text(f"scenario = 'hol'\n{axes}")
        command = "sweep", "two.toml", "--simulate", *as_options(USUAL)
        self.assertIn("with no guest", self.nqlab(*command, cwd=folder, status=0).stdout)
        self.assertIn("2 already there", self.nqlab(*command, cwd=folder, status=0).stderr)
        out = folder / "results" / "two-simulated"
        self.assertIs(json.loads((out / "summary.json").read_text())["guest"], False)
        alone = load_result(self.simulate_hol("tenants.T.count=8"))
        self.assertEqual(load_result(out / "points" / "T=8"), alone)

    def test_the_simulator_ends_with_the_command(self):
        def is_running(pid):
            try:
                return "(ssd-host) R" in Path(f"/proc/{pid}/stat").read_text()
            except OSError:
                return False

        for number in signal.SIGINT, signal.SIGKILL:
            out, options = self.new_folder(), as_options([*USUAL, "duration=1h"])
            command = self.spawn(NQLAB, "simulate", "hol", "--out", out, *options)
            children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
            (pid,) = wait_for(lambda c=children: [*filter(is_running, c.read_text().split())])
            command.send_signal(number)
            command.wait()
            wait_for(lambda pid=pid: not is_running(pid))
            self.assertEqual(names_in(out), [])

    def test_memory_does_not_grow_with_the_duration(self):
        def peak_kib(duration):
            steps = plan(scenario("A={count=4, fio={iodepth=8}}", f"duration={duration}"))
            with Popen([find_program()], stdin=PIPE, stdout=PIPE, text=True) as program:
                program.stdin.write(steps)
                program.stdin.close()
                for _ in range(150):  # of 200 samples
                    program.stdout.readline()
                status = Path(f"/proc/{program.pid}/status").read_text()
                program.kill()
            return int(status.partition("VmHWM:")[2].split()[0])

        self.assertLess(peak_kib("10s"), peak_kib("1s") + 512)


class Workloads(LabTest):
    def test_start_stop_and_bursts(self):
        tenants = "A={}, B={cpus=[1], start='20ms', stop='60ms', burst={on='1ms', off='3ms'}}"
        steady, bursty = simulate(tenants).tenants.values()
        self.assertEqual(bursty.active_s, 0.04)
        self.assert_near(bursty.iops, steady.iops / 4, 0.05)

    def test_one_tenant_after_another(self):
        tenants = "A={fio={size='1m'}}, B={after=['A'], fio={number_ios=100, startdelay='5ms'}}"
        result = simulate(tenants, "until=done")
        first, second = result.tenants.values()
        self.assertEqual((first.ios, second.ios), (256, 100))
        self.assert_near(result.measured_s, first.active_s + 0.005 + second.active_s, 0.001)

    def test_runtime_follows_the_ramp(self):
        tenant = simulate("A={fio={ramp_time='10ms', runtime='30ms'}}").tenants["A"]
        self.assert_near(tenant.active_s, 0.03, 0.005)

    def test_rates_and_mixes(self):
        mix = "cpus=[1], fio={rw='randrw', rwmixread=80, iodepth=8}"
        poisson = "cpus=[2], iops=2000, fio={rate_process='poisson'}"
        tenants = simulate(f"A={{iops=1000}}, B={{{mix}}}, C={{{poisson}}}", "duration=4s").tenants
        self.assert_near(tenants["A"].iops, 1000, 0.001)
        self.assert_near(tenants["B"].read.ios / tenants["B"].ios, 0.8, 0.01)
        self.assert_near(tenants["C"].iops, 2000, 0.03)

    def test_a_random_map_covers_each_block_once(self):
        """A read of a block that was never written needs no flash, and is much quicker."""
        for norandommap, covers in (0, True), (1, False):
            writer = f"W={{fio={{rw='randwrite', size='12m', norandommap={norandommap}}}}}"
            reader = "R={after=['W'], fio={rw='read', size='12m', startdelay='50ms'}}"
            settings = "device.precondition=empty", "until=done", "duration=1s"
            latency = simulate(f"{writer}, {reader}", *settings).tenants["R"].latency_us
            self.assertEqual(latency.mean > 0.95 * latency.p50, covers)

    def test_no_thread_starves_for_tags_or_for_its_vcpu(self):
        deep = "A={count=4, cpus=[0], fio={bs='128k', iodepth=32}}"
        spinning = "A={count=4, cpus=[0], fio={ioengine='io_uring', hipri=1}}"
        for tenants, namespaces in (deep, 1), (deep, 4), (spinning, 1):
            settings = "device.queue_depth=32", f"namespaces.count={namespaces}", "duration=1s"
            self.assertGreater(simulate(tenants, *settings).tenants["A"].fairness, 0.9)

    def test_a_vcpu_limits_the_rate(self):
        def iops(cpus, mips):
            tenants = f"A={{count=2, cpus={cpus}, fio={{iodepth=32}}}}"
            ideal = "device.profile=ideal", "machine.profile=ideal"
            return simulate(tenants, *ideal, f"machine.mips={mips}").tenants["A"].iops

        self.assert_near(iops([0, 1], 1000), 2 * iops([0], 1000), 0.01)
        self.assert_near(iops([0], 2000), 2 * iops([0], 1000), 0.01)
