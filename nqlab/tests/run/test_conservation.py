# SPDX-License-Identifier: GPL-2.0-or-later
"""Each conservation law passes a run that adds up, and names what is wrong with one that does not.

In the run, A makes 1,000 reads of 4 KiB in 100 ms, one at a time. Each takes 100 µs, of which 90
are in the drive.
"""

from dataclasses import dataclass, field

import pytest

from nqlab.base.units import MS, US
from nqlab.result import Result
from nqlab.run.conservation import ConservationError, breaches, check_conservation
from nqlab.run.measure import tenant_results
from nqlab.run.samples import Ledger, MeterSamples, Requests, TenantSamples
from nqlab.scenario import load_scenario


def reads(ios, size=4096, ns=100 * US):
    return Requests(ios, ios * size, ios * ns), Requests(), Requests()


def drive(commands=0, size=4096, ns=90 * US, operation="read", held=0):
    shape = {"operation": operation, "size": size, "commands": commands}
    shape["stage-ns"] = {"flash": commands * ns}
    queue = {"bytes": commands * size, "in-flight": held}
    return {"/machine/peripheral/nvme0": {"queues": [queue], "shapes": [shape]}}


@dataclass
class Run:
    ledger: dict = field(default_factory=dict)
    first: dict = field(default_factory=drive)
    last: dict = field(default_factory=lambda: drive(1000))
    settings: tuple = ()
    fio_ios: int = 1000
    fio_mean_ns: int = 100 * US
    ended: int = 100 * MS
    own_kernel: bool = False

    def arguments(self):
        settings = "warmup=0", "duration=100ms", "tenants={A={}}", *self.settings
        scenario = load_scenario(None, settings)
        usual = {"completed": reads(1000), "sent": reads(1000), "depth": 1, "largest": 4096}
        ledger = Ledger(**{"direct": True, **usual, **self.ledger})
        ending = {"began": 0, "ended": self.ended, "jobs": [1000]}
        run = TenantSamples([], {}, 100 * MS, {"A": ending}, {"A": ledger})
        stats = {"N": 1, "mean": self.fio_mean_ns, "max": self.fio_mean_ns}
        part = {"total_ios": self.fio_ios, "io_bytes": self.fio_ios * 4096, "lat_ns": stats}
        report = {"jobs": [{"jobname": "A.0", "read": part, "mixed": part}]}
        result = Result.model_construct(tenants=tenant_results(scenario, report, run))
        return scenario, result, MeterSamples(self.first, self.last, []), run, self.own_kernel


SLOW_LINK = ("device.link_bandwidth=30MB/s",)
BUFFERED = {"direct": False}
SPLIT = {"completed": reads(1000, 16384), "sent": reads(1000, 16384), "largest": 16384}


@pytest.mark.parametrize(
    "run",
    [
        Run(),
        Run(last=drive(250, 16384)),  # merged
        Run(SPLIT, last=drive(2000, 8192), settings=("device.max_transfer=8KiB",)),
        Run(BUFFERED, last=drive(0), settings=SLOW_LINK),  # all from the page cache
        Run(BUFFERED, last=drive(9000)),  # read ahead
        Run(last=drive(9000), settings=("guest.setup='fsck &'",)),
        Run(last=drive(9000), settings=("namespaces=[{}, {filesystem='xfs'}]",)),
        Run(last=drive(9000), own_kernel=True),
        Run({"early": reads(300, ns=0)}, last=drive(700), settings=SLOW_LINK),  # reaped late
        Run({"sent": reads(1300)}, last=drive(1300)),  # completed after a stop, or never reaped
        Run({"early": reads(1, ns=50 * MS)}, ended=50 * MS),  # one had waited since the warm-up
        Run({"early": reads(300, ns=0)}, drive(held=3), settings=SLOW_LINK),  # crossed earlier
    ],
)
def test_a_run_that_adds_up(run):
    assert list(breaches(*run.arguments())) == []


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (Run({"abandoned": 7}), "tenant A submitted 7 requests that fio never reaped"),
        (Run(fio_ios=999), "999 requests, but its threads' requests add up to 1,000"),
        (Run({"completed": reads(993)}), "but the guest's counts add up to 993"),
        (Run(fio_mean_ns=99 * US), "mean latency of 99 µs, but the guest timed 100 µs"),
        (Run(ended=99 * MS), "Little's law: 1,000 requests of 100 µs in 99 ms need more"),
        (Run(settings=SLOW_LINK), "tenant A moved 4,096,000 bytes in reads in 100 ms, but"),
        (Run(BUFFERED, settings=SLOW_LINK), "drive 0 moved 4,096,000 bytes in reads, but"),
        (Run(last=drive(990)), "moved 4,096,000 bytes in reads, but the drives at most 4,055,040"),
        (Run(last=drive(1000, operation="write")), "bytes in reads, but the drives at most 0"),
        (Run(last=drive(1010, ns=1)), "but the tenants asked for 4,096,000"),
        (Run(last=drive(2000, 2048, 1)), "completed 2,000 reads, but the tenants' 1,000 make"),
        (
            Run(last=drive(1000, ns=110 * US)),
            "held 1.10 reads on average, but the tenants had 1.00",
        ),
    ],
)
def test_a_breach_is_a_failure_with_its_cause(run, cause):
    with pytest.raises(ConservationError, match="the figures do not add up") as failure:
        check_conservation(*run.arguments())
    assert cause in str(failure.value)
    assert failure.value.status == 3
