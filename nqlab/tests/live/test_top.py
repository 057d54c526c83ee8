# SPDX-License-Identifier: GPL-2.0-or-later
import pytest

from nqlab.base.errors import GuestError
from nqlab.live.top import Reading, between, parse_tenants


def reading(ms, pid, totals, reads=0, waited=0, waiting=0):
    line = f'L running {pid} realtime {{"ns":{ms * 10**6},"tenants":[{list(totals)}]}}'
    idle = dict.fromkeys(("reads", "writes", "others", "bytes", "waiting", "in-flight"), 0)
    idle["stage-ns"] = {"queue": 0}
    busy = idle | {"reads": reads, "waiting": waiting, "stage-ns": {"queue": waited}}
    return Reading(ms * 10**6, *parse_tenants(line), {(0, 1): busy, (0, 2): idle})


def test_figures_are_of_the_interval():
    top = between(
        reading(100, 7, (10, 40960, 1_000_000, 900_000), reads=10, waited=5000),
        reading(300, 7, (30, 122880, 5_000_000, 250_000), reads=30, waited=65000, waiting=3),
    )
    tenant, (queue,) = top.tenants["L"], top.queues
    assert (tenant.ios, tenant.iops, tenant.bytes_per_s) == (20, 100, 409600)
    assert (tenant.mean_us, tenant.max_us) == (200, 250)
    assert (queue.sq, queue.waiting, queue.iops, queue.wait_us) == (1, 3, 100, 3)


def test_a_tenant_that_was_started_anew_counts_from_nothing():
    top = between(reading(100, 7, (900, 0, 9000, 0)), reading(200, 8, (4, 0, 8000, 0)))
    assert (top.tenants["L"].ios, top.tenants["L"].mean_us) == (4, 2)


def test_a_guests_words_cannot_steer_the_terminal():
    tenants, _ = parse_tenants("T failed 7 idle it \x1b[2Jbroke")
    assert tenants["T"].error == "it [2Jbroke"


@pytest.mark.parametrize("line", ["L", "L dancing 7 idle", 'L running 7 idle {"ns":"x"}'])
def test_nonsense_from_the_guest(line):
    with pytest.raises(GuestError, match="cannot parse the guest's sample"):
        parse_tenants(line)
