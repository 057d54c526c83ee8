# SPDX-License-Identifier: GPL-2.0-or-later
"""What the jobs in fio's JSON output were asked to do, according to their options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from nqlab.measured import replayable
from nqlab.measured.model import Pattern
from nqlab.scenario.fio_syntax import parse_cpus, parse_number, split_names

Options = Mapping[str, str]

ALIASES = {"readwrite": "rw", "blocksize": "bs", "wait_for_previous": "stonewall"}

# Options that make a job into something other than a steady stream of equal requests, each with
# the values at which it does nothing.
UNSUPPORTED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("bssplit", "bsrange", "read_iolog", "wait_for"), ()),
    **dict.fromkeys(("thinktime", "flow", "latency_target"), ("0",)),
    **dict.fromkeys(("fsync", "fdatasync"), ("0",)),
    "verify": ("0", "null"),
    "random_distribution": ("random",),
    "percentage_random": ("100",),
    "rate_process": ("linear",),
    "zonemode": ("none",),
}

# The options that a Workload is made from.
USED = "rw", "bs", "iodepth", "numjobs", "ioengine", "direct", "filename", "rate", "rate_iops"


@dataclass(frozen=True)
class Workload:
    """The options in which the jobs of one run may differ."""

    rw: Pattern
    block_size: int
    iodepth: int
    rate: int | None
    sync: bool


def is_on(options: Options, key: str) -> bool:
    """Return whether a flag is set. fio gives an empty value to a flag that was written bare."""
    return options.get(key, "0") not in ("0", "none")


def number(options: Options, key: str, default: int, writes: bool = False) -> int:
    """Return a size or a count. Of a value such as "4k,64k", writers take the second part."""
    parts = options.get(key, "").split(",")
    if not (text := parts[min(int(writes), len(parts) - 1)].strip()):
        return default
    try:
        return parse_number(text, options.get("kb_base", 1024))
    except ValueError:
        raise ValueError(f"{key}={options[key]} is not a plain number or size") from None


def engine(options: Options) -> str:
    """Return the engine's name. SPDK's engine is often given as the path of its library."""
    name = options.get("ioengine", "psync")
    return "spdk" if "spdk" in name.rpartition("/")[2] else name


def engine_options(options: Options) -> tuple[str, ...]:
    return tuple(key for key in replayable.ENGINE_OPTIONS if is_on(options, key))


def cpus(options: Options) -> list[int]:
    return parse_cpus(options.get("cpus_allowed", ""))


def span(options: Options) -> int | None:
    """Return the bytes of each drive that the job used, or None for all or an unknown part."""
    if options.get("size", "").endswith(("%", "z")):
        return None
    return number(options, "size", 0) // max(len(devices(options)), 1) or None


def drive_name(device: str) -> str:
    """Return the name that a drive's namespaces and partitions share: nvme0 for /dev/nvme0n1p2."""
    if nvme := re.fullmatch(r"(?:/dev/)?(?:nvme|ng)(\d+)(?:c\d+)?n\d+(?:p\d+)?", device):
        return f"nvme{nvme[1]}"
    if address := re.search(r"traddr=(\S+)", device):
        return address[1]
    return re.sub(r"-part\d+$", "", device.rpartition("/")[2])


def devices(options: Options) -> tuple[str, ...]:
    """Return the names of the drives that a job opened. Files in a file system give none."""
    files = split_names(options.get("filename", options.get("name", "")))
    return tuple(sorted({drive_name(f) for f in files if f.startswith("/dev/") or "traddr=" in f}))


def described(options: Options) -> dict[str, str]:
    """Return the facts in a description such as "state=full, scheduler=none, drive=A model"."""
    parts = re.split(r"(?:^|,)\s*(drive|state|scheduler)=", options.get("description", ""))
    return {key: " ".join(text.split()) for key, text in zip(parts[1::2], parts[2::2], strict=True)}


def workload(options: Options) -> Workload:
    """Return what a job did, or raise ValueError if that cannot be replayed."""
    for key, harmless in UNSUPPORTED.items():
        if key in options and options[key] not in harmless:
            instead = "with sync=1 instead" if key.endswith("sync") else "without it"
            raise ValueError(f"{key}={options[key]} cannot be replayed; measure {instead}")
    is_direct = is_on(options, "direct") or options.get("buffered") == "0"
    if not is_direct and engine(options) not in ("spdk", "io_uring_cmd"):
        raise ValueError("buffered I/O measures the page cache; measure with direct=1")

    rw = replayable.pattern(options.get("rw", "read"))
    writes = rw.endswith("write")
    size = number(options, "bs", 4096, writes)
    rate = number(options, "rate", 0, writes) or number(options, "rate_iops", 0, writes) * size
    iodepth = replayable.depth(engine(options), number(options, "iodepth", 1))
    return Workload(rw, size, iodepth, rate or None, writes and is_on(options, "sync"))
