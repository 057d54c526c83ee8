# SPDX-License-Identifier: GPL-2.0-or-later
"""The memory keys: what they imply, what is refused, and the figures that come back."""

import re

import pytest

from nqlab.base.errors import InputError
from nqlab.base.paths import PROJECT
from nqlab.base.units import MIB
from nqlab.guest.cgroups import cgroup_setup
from nqlab.run.memory import memory_results
from nqlab.scenario import load_scenario

BUFFERED = "tenants.L.fio.direct=0", "tenants.T.fio.direct=0"
LIMIT, WEIGHT = "tenants.T.memory.pagecache_limit=16M", "tenants.T.memory.pagecache_weight=300"


def hol(*settings):
    return load_scenario("hol", settings)


def test_only_the_page_cache_keys_need_the_full_kernel():
    for key in LIMIT, WEIGHT, "memory.pagecache_limit=64MiB":
        assert hol(*BUFFERED, key).machine.kernel == "full"
    assert hol(*BUFFERED, LIMIT, "machine.kernel=debug").machine.kernel == "full-debug"
    for key in "tenants.T.memory.high=64MiB", "tenants.T.memory.pagecache_limit=max":
        assert hol(key).machine.kernel == "lab"


def test_one_key_gives_every_tenant_a_cgroup():
    settings = LIMIT, "tenants.T.io.cgroup=thread", "memory.pagecache_limit=64MiB"
    script = "\n".join(cgroup_setup(hol(*BUFFERED, *settings)))
    assert "mkdir -p /sys/fs/cgroup/L " in script
    assert f"/sys/fs/cgroup/T.31/memory.pagecache_limit {16 * MIB}" in script
    assert f"/sys/fs/cgroup/memory.pagecache_limit {64 * MIB}" in script


def test_a_scenario_without_the_keys_is_as_it_was():
    assert "memory" not in "".join(cgroup_setup(hol("stack=vanilla", "tenants.L.io.weight=5")))
    stored = hol().model_dump()
    assert "memory" not in stored and "memory" not in stored["tenants"]["L"]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ([LIMIT], "T's I/O bypasses the page cache"),
        ([LIMIT, "tenants.T.fio={buffered=0}"], "T's I/O bypasses the page cache"),
        ([WEIGHT, BUFFERED[1]], "no other does"),
        ([WEIGHT, *BUFFERED, "tenants.T.fio.rw=read"], "among readers alone"),
        ([LIMIT, *BUFFERED, "machine.kernel=lab"], "which tenants.T.memory.pagecache_limit needs"),
        (["memory.pagecache_limit=1GiB"], "below machine.memory"),
        (["tenants.T.memory={high='8M', max='8M'}"], "below max"),
        (["tenants.T.memory.pagecache_limit=4k"], "256KiB"),
        (["tenants.T.memory.pagecache_weight=0"], "pagecache_weight"),
    ],
)
def test_what_would_do_nothing_is_refused(settings, problem):
    with pytest.raises(InputError, match=problem):
        hol(*settings)


def test_a_tenants_cgroups_are_summed():
    found = memory_results(
        {
            "T.0/memory.pagecache_usage": "4096 ",
            "T.1/memory.pagecache_usage": "8192 ",
            "T.0/memory.pagecache_stat": "peak 4096 overruns 0 token_wait_usec 2 ",
            "T.1/memory.pagecache_stat": "peak 16384 overruns 0 token_wait_usec 3 ",
            "L/memory.stat": "anon 1 file 12288 shmem 4096 ",
        }
    )
    threads, stock = found["T"], found["L"]
    assert (threads.pagecache_bytes, threads.pagecache_peak_bytes) == (12288, 20480)
    assert (threads.overruns, threads.token_wait_ns) == (0, 5000)
    assert (stock.pagecache_bytes, stock.overruns) == (8192, None)


def test_the_manual_has_a_valid_example(tmp_path):
    page = (PROJECT / "docs" / "page-cache.md").read_text()
    (tmp_path / "example.toml").write_text(re.search("```toml\n(.*?)```", page, re.DOTALL)[1])
    assert load_scenario(tmp_path / "example.toml").machine.kernel == "full"
