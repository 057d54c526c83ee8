# SPDX-License-Identifier: GPL-2.0-or-later
import configparser
from collections import Counter

import pytest

from nqlab.base.errors import InputError
from nqlab.guest.fio import job_file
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
