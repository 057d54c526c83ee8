# SPDX-License-Identifier: GPL-2.0-or-later
import configparser
from collections import Counter

import pytest

from nqlab.base.errors import InputError
from nqlab.build import ensure
from nqlab.guest.fio import check_options, job_file
from nqlab.scenario import load_scenario


def jobs(*settings):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(job_file(load_scenario("hol", settings)))
    return {name: parser[name] for name in parser.sections() if name != "global"}


def test_threads_are_spread_evenly():
    threads = [job for name, job in jobs("namespaces.count=8").items() if name.startswith("T.")]
    assert Counter(job["cpus_allowed"] for job in threads) == dict.fromkeys("0123", 8)
    assert set(Counter(job["filename"] for job in threads).values()) == {4}
    assert len({job["randseed"] for job in threads}) == 32


def test_binary_units_keep_their_meaning():
    assert jobs("tenants.L.fio.bs=4 KiB")["L.0"]["bs"] == "4K"


def test_verified_threads_do_not_overlap():
    threads = jobs("namespaces.data=keep", "tenants.L.fio.verify=md5").values()
    end = 0
    for offset, size in sorted((int(job["offset"]), int(job["size"])) for job in threads):
        assert offset >= end
        end = offset + size
    assert 63 * 2**30 < end <= 64 * 2**30


def test_offset_increment_in_percent():
    threads = jobs("tenants.L.fio.offset=5%", "tenants.L.fio.offset_increment=20%")
    assert [threads[f"L.{n}"]["offset"] for n in range(4)] == ["5%", "25%", "45%", "65%"]
    with pytest.raises(InputError, match=r"tenants\.L\.fio: .* whole percentages"):
        jobs("tenants.L.fio.offset_increment=12.5%")


def test_a_later_tenant_verifies_the_slices_that_were_written():
    writer, reader = "fio={rw='write', verify='md5'}", "after=['W'], fio={rw='read', verify='md5'}"
    threads = jobs(
        "namespaces.data=keep", f"tenants={{W={{count=2, {writer}}}, R={{count=2, {reader}}}}}"
    )
    assert [int(job["offset"]) >> 30 for job in threads.values()] == [0, 32, 0, 32]


def test_the_default_size_does_not_follow_kb_base():
    assert jobs("tenants={A={fio={kb_base=1000}}}")["A.0"]["bs"] == "4096"


def test_passthrough_gets_the_character_device():
    assert jobs("tenants.L.fio.ioengine=io_uring_cmd")["L.0"]["filename"] == "/dev/ng0n1"


def pollers(keys):
    return f"tenants={{A={{fio={{ioengine='io_uring', sqthread_poll=1}}, {keys}}}}}"


@pytest.mark.parametrize(
    ("keys", "cpus"), [("count=2", ["2", "3"]), ("cpus=[1]", ["0"]), ("pin=false", [None])]
)
def test_a_pinned_thread_s_poller_gets_a_free_cpu(keys, cpus):
    assert [job.get("sqthread_poll_cpu") for job in jobs(pollers(keys)).values()] == cpus


@pytest.mark.parametrize(
    ("settings", "warned"),
    [
        (["tenants.A.count=2"], False),
        (["tenants.A.count=3"], True),
        (["machine.cpus=1"], True),
        (["tenants.A.fio.sqthread_poll_cpu=0"], True),
    ],
)
def test_a_poller_without_a_cpu_of_its_own_is_pointed_out(capsys, settings, warned):
    scenario = load_scenario("hol", [pollers("count=1"), *settings])
    check_options(scenario, ensure("fio").folder / "fio")
    assert ("tenants.A: its SQPOLL thread shares vCPU" in capsys.readouterr().err) == warned


def test_a_cpu_that_the_guest_lacks_is_refused():
    scenario = load_scenario("hol", ["tenants.L.fio.cpus_allowed='2-4'"])
    with pytest.raises(
        InputError, match=r"L\.fio\.cpus_allowed: names vCPU 4, but machine\.cpus is 4"
    ):
        check_options(scenario, ensure("fio").folder / "fio")
