# SPDX-License-Identifier: GPL-2.0-or-later
"""The figures in the memory controller's files, which the conductor reads at the end of a run."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from nqlab.base.units import US
from nqlab.result import MemoryResult


def _numbers(file: str, text: str) -> dict[str, int]:
    """Return a file's one number under its name, or each of its numbers under FILE:KEY."""
    words = text.split()
    if len(words) == 1:
        return {file: int(words[0])}
    return {f"{file}:{key}": int(n) for key, n in zip(words[::2], words[1::2], strict=False)}


def _result(numbers: Mapping[str, int]) -> MemoryResult:
    def stat(key: str, scale: int = 1) -> int | None:
        value = numbers.get(f"memory.pagecache_stat:{key}")
        return value and value * scale

    # A kernel without page-cache control has only memory.stat, which lags a little.
    cached = numbers.get("memory.stat:file", 0) - numbers.get("memory.stat:shmem", 0)
    return MemoryResult(
        pagecache_bytes=numbers.get("memory.pagecache_usage", max(cached, 0)),
        pagecache_peak_bytes=stat("peak"),
        reclaimed_bytes=stat("reclaimed"),
        overruns=stat("overruns"),
        writeback_wait_ns=stat("writeback_wait_usec", US),
        token_wait_ns=stat("token_wait_usec", US),
        peak_bytes=numbers.get("memory.peak"),
        oom_kills=numbers.get("memory.events:oom_kill"),
    )


def memory_results(files: Mapping[str, str]) -> dict[str, MemoryResult]:
    """Return each tenant's figures, summed over its cgroups, and the root's under "".

    `files` has the text of each file, by its path below the root cgroup.
    """
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for path, text in files.items():
        cgroup, _, file = path.rpartition("/")
        sums[cgroup.partition(".")[0]].update(_numbers(file, text))
    return {owner: _result(numbers) for owner, numbers in sums.items()}
