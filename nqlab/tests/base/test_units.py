# SPDX-License-Identifier: GPL-2.0-or-later
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nqlab.base.units import BANDWIDTH, SIZE, TIME


@pytest.mark.parametrize(
    ("unit", "texts", "amount"),
    [
        (SIZE, ["4k", "4K", "4KiB", "4 kib", " 4096 ", 4096, "4096B"], 4096),
        (SIZE, ["3.2TB", "3200 GB"], 3_200_000_000_000),
        (TIME, ["150us", "150 \u00b5s", "150\u00a0\u03bcs", "0.15ms"], 150_000),
        (TIME, [0, "0", "0s"], 0),
        (BANDWIDTH, ["8GB/s", "8000 MB/s"], 8 * 10**9),
    ],
)
def test_spellings(unit, texts, amount):
    assert [unit.parse(text) for text in texts] == [amount] * len(texts)


@pytest.mark.parametrize("text", [1, 0.5, True, "1", "1m", "-1s", "1,5s", "0.5ns", "s", [1]])
def test_unclear_times_are_refused(text):
    with pytest.raises(ValueError, match="must be"):
        TIME.parse(text)


@given(st.sampled_from([SIZE, TIME, BANDWIDTH]), st.integers(0, 2**30), st.integers(0, 30))
def test_what_is_written_reads_back(unit, number, shift):
    assert unit.parse(unit.format(number << shift)) == number << shift
