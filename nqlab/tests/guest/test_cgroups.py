# SPDX-License-Identifier: GPL-2.0-or-later
"""The io keys: what they imply, what is refused, and io.cost's model."""

import pickle
import re

import pytest

from nqlab.base.errors import InputError
from nqlab.base.paths import PROJECT
from nqlab.guest import fio
from nqlab.guest.cgroups import cgroup_setup
from nqlab.guest.cost_model import cost_model
from nqlab.scenario import load_scenario
from nqlab.scenario.load import load_published

PRIO, BFQ = "tenants.L.io.prio.class=promote-to-rt", "tenants.T.io.bfq.weight=5"
APART = "namespaces.count=2", "tenants.L.namespaces=[1]", "tenants.T.namespaces=[2]"


def hol(*settings):
    return load_scenario("hol", ["stack=vanilla", *settings])


def script(*settings):
    return "\n".join(cgroup_setup(hol(*settings)))


def test_keys_bring_what_they_need():
    assert hol(PRIO).io.scheduler == "mq-deadline"
    assert hol(PRIO, "stack=daredevil", *APART).io.scheduler is None
    assert hol(BFQ).io.scheduler == "bfq"
    assert "enable=1" in script("tenants.L.io.weight=5")
    assert pickle.loads(pickle.dumps(hol(PRIO))).tenants["L"].io.prio_class == "promote-to-rt"


def test_one_knob_puts_every_job_in_a_cgroup_as_a_process():
    settings = "tenants.L.io={cgroup='thread', latency='150 µs'}", "tenants.T.fio.thread=1"
    jobs = fio.job_file(hol(*settings)).split("\n[")[1:]
    assert all("\nthread=0\n" in job for job in jobs)
    names = [re.search("\ncgroup=(.*)", job)[1] for job in jobs]
    assert names == ["L.0", "L.1", "L.2", "L.3", *["T"] * 32]
    assert 'L.3/io.latency "$dev target=150"' in script(*settings)


def test_without_a_knob_there_is_no_cgroup():
    assert script() == ""
    assert 'scheduler "none"' in script("io.scheduler=none")  # with one SQ, Linux has mq-deadline
    assert "cgroup" not in script("io.scheduler=kyber") + fio.job_file(hol("io.scheduler=kyber"))


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ([PRIO, BFQ], "T.io.bfq.weight: acts only under bfq, but tenants.L.io.prio.class chooses"),
        ([PRIO, "io.scheduler=none"], "only under mq-deadline, but io.scheduler chooses none"),
        ([PRIO, "stack=d2fq"], "does nothing under d2fq"),
        ([BFQ, "stack=daredevil"], "T.io.bfq.weight: bfq would bypass the stack daredevil"),
        (["io.tunables.slice_idle=0"], "none has no such file; set io.scheduler"),
        ([BFQ, "io.tunables.slice_idel=0"], "did you mean slice_idle"),
        (["io.cost.rlat=1ms"], "io.cost.rlat: can change nothing unless min is below max"),
        (["io.cost.rpct=99"], "io.cost.rpct: needs rlat"),
        (["io.cost.min=101"], "io.cost.min: must be at most max"),
        (["tenants.T.io.max={}"], "io.max: must set rbps"),
        (["tenants.T.io.wieght=1"], "did you mean weight"),
        (["tenants.T.io.prio.class=realtime"], "promote-to-rt"),
        (["tenants.L.io.latency=1ms", *APART], "L.io.latency: .* L shares none"),
        ([BFQ, "tenants.L.fio.cgroup=x"], "L.fio.cgroup: cannot be set"),
        (["tenants.C={command='true', io.cgroup='thread'}"], "for a command"),
    ],
)
def test_what_would_do_nothing_is_refused(settings, problem):
    with pytest.raises(InputError, match=problem):
        hol(*settings)


@pytest.mark.parametrize(
    "profile", ["pm1735", "pm1735-datasheet", "980pro-datasheet", "optane-datasheet"]
)
def test_the_cost_model_is_near_the_datasheet_that_it_never_sees(profile):
    sheet = load_published(profile)
    fresh, as_rated = (
        cost_model(hol(f"device.profile={profile}", f"device.precondition={state}").device)
        for state in ("empty", sheet.random_write_state)
    )
    assert [
        fresh["rbps"],
        fresh["wbps"],
        fresh["rrandiops"],
        as_rated["wrandiops"],
    ] == pytest.approx(
        [
            sheet.sequential_read,
            sheet.sequential_write,
            sheet.random_read_iops,
            sheet.random_write_iops,
        ],
        rel=0.07,
    )


def test_the_cost_model_follows_the_device_and_yields_to_the_user():
    text = script("io.cost.wrandiops=77", "device.link_bandwidth=400MB/s")
    assert " rbps=400000000 " in text
    assert ' wrandiops=77"' in text


def test_the_manual_has_a_valid_example(tmp_path):
    manual = (PROJECT / "docs" / "cgroups.md").read_text()
    (tmp_path / "a.toml").write_text(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[0])
    assert load_scenario(tmp_path / "a.toml").io.cost


def test_slow_motion_is_the_980pro_and_nothing_else():
    slow = load_scenario("slow-motion")
    real = load_scenario(None, ["device.profile=980pro-datasheet", "machine.profile=ideal"])
    assert not slow.machine.costs()
    assert not real.device.slc_cache_size
    for key, value in real.device:
        if key.startswith(("slc_", "zns_")):  # it has neither
            continue
        assert getattr(slow.device, key) == slowed(key, value)
    assert slow.machine.mips == [real.machine.mips[0] // 100]


def test_slow_motion_fitted_is_the_fitted_drive_and_host():
    slow = load_scenario("slow-motion-fitted")
    real = load_scenario(None, ["device.profile=980pro-1tb", "machine.profile=server"])
    for part in "device", "machine":
        for key, value in getattr(real, part):
            if not key.startswith("zns_") and key != "mips":
                assert getattr(getattr(slow, part), key) == slowed(key, value), key
    assert slow.machine.mips == [round(real.machine.mips[0] / 100)]


def slowed(key, value):
    if "bandwidth" in key:
        return value // 10**8 * 10**6
    return value * 100 if key.endswith("_time") or "_time_" in key or "interval" in key else value
