# SPDX-License-Identifier: GPL-2.0-or-later
"""Conversion of an ordinary fio job file to a scenario.

A job becomes a tenant, and a device a namespace. Jobs that use files share a namespace with ext4.
Options that the file leaves out take fio's defaults, not nqlab's.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.base.units import GIB
from nqlab.scenario.iolog import Iolog
from nqlab.scenario.tenant import MAX_JOBS, MEASURING_OPTIONS, fio_size, with_defaults
from nqlab.scenario.text import read_text

SUFFIXES = ".fio", ".job", ".ini"

FIO_OWN_DEFAULTS = {"ioengine": "psync", "direct": 0, "rw": "read", "norandommap": 0}
IONICE = {0: "best-effort", 1: "realtime", 2: "best-effort", 3: "idle"}
NAMESPACE_SIZE = 8 * GIB
MAX_INCLUDES = 16

# The pseudo device name of the namespace that holds the file system.
FILES = "files"

Options = dict[str, Any]


def _lines(file: Path, included: list[Path]) -> Iterator[tuple[str, str]]:
    """Yield ("FILE:LINE", text) for each non-blank line, without comments, following includes."""
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        location, line = f"{file}:{number}", re.sub("[;#].*", "", line).strip()
        if include := re.fullmatch(r"include\s+(.+)", line):
            included.append(file.parent / include[1])
            if len(included) > MAX_INCLUDES:
                raise InputError(f"{location}: more than the limit of {MAX_INCLUDES} includes")
            yield from _lines(included[-1], included)
        elif line:
            yield location, line


def _expand(location: str, text: str, cpus: int) -> str:
    """Substitute environment variables, $ncpus and $pagesize in `text`."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{location}: the environment has no variable {match[1]}")
        return os.environ[match[1]]

    text = re.sub(r"\$\{(\w+)\}", variable, text)
    return text.replace("$ncpus", str(cpus)).replace("$pagesize", "4096")


def _jobs(file: Path, cpus: int) -> Iterator[tuple[str, Options]]:
    """Yield each job's name and options, including those of earlier [global] sections.

    A job's options are filled in after it is yielded, so exhaust the iterator before using them.
    """
    common: Options = {}
    options = None
    for location, line in _lines(file, []):
        line = _expand(location, line, cpus)
        if section := re.fullmatch(r"\[(.+)\]", line):
            options = common if section[1].strip() == "global" else dict(common)
            if options is not common:
                yield section[1].strip(), options
        elif options is None:
            raise InputError(f"{location}: must come after a section, such as [global]")
        else:
            key, equals, value = (part.strip() for part in line.partition("="))
            is_number = re.fullmatch("0|[1-9][0-9]{0,18}", value)
            options[key] = int(value) if is_number else value if equals else 1


class _Conversion:
    """The tenants and namespaces made so far from the jobs of one file."""

    def __init__(self, file: Path, cpus: int) -> None:
        self.file, self.cpus = file, cpus
        self.namespaces: dict[str, Options] = {}
        self.tenants: dict[str, Options] = {}
        self.names: dict[str, list[str]] = {}
        self.after: list[str] = []
        self.since_stonewall: list[str] = []

    def _tenant_name(self, job: str) -> str:
        """Return a valid, unique tenant name for the job."""
        stem = re.sub(r"[^\w-]+", "_", job, flags=re.ASCII).strip("_-")[:27] or "job"
        names = (f"{stem}-{n}" if n > 1 else stem for n in range(1, MAX_JOBS + 2))
        name = next(name for name in names if name not in self.tenants)
        if name != job:
            say(f"{self.file}: the job {job!r} is the tenant {name}")
        self.names.setdefault(job, []).append(name)
        return name

    def _namespace(self, device: str, options: Options, needed: int) -> int:
        """Create or grow the namespace for `device` to hold `needed` bytes, and return its ID.

        Jobs share a raw device's bytes, but their files add up. The namespace keeps its data only
        for a file system or a job that verifies.
        """
        table = self.namespaces.setdefault(device, {"size": NAMESPACE_SIZE, "data": "discard"})
        if device == FILES:
            table |= {"filesystem": "ext4", "data": "keep"}
            needed = table["size"] + needed
        if options.get("verify", 0) != 0:
            table["data"] = "keep"
        table["size"] = max(table["size"], -(-needed // GIB) * GIB)
        return list(self.namespaces).index(device) + 1

    def _assign_namespaces(self, options: Options, tenant: Options) -> None:
        """Map the job's devices and files to namespaces. Only an iolog is read on the host."""

        def size(key: str) -> int:
            with suppress(ValueError):
                return fio_size(options.get(key, 0))
            return 0

        count = tenant["count"] if isinstance(tenant["count"], int) else 1
        names = re.split(r"(?<!\\):", str(options.pop("filename", "")))
        folder = str(options.pop("directory", ""))
        devices = [str(PurePosixPath(folder, name)) for name in names]
        if log := options.pop("read_iolog", None):
            tenant["iolog"] = str(log)
            device = str(options.pop("replay_redirect", devices[0] if names[0] else "the iolog's"))
            end = 0
            with suppress(ValueError):  # the scenario's validation reports a bad iolog
                end = Iolog.read(str(self.file.parent / str(log))).end
            tenant["namespaces"] = [self._namespace(device, options, end)]
        elif all(re.match(r"/dev/(?!shm/)", device) for device in devices):
            end = size("offset") + size("offset_increment") * (count - 1) + size("size")
            ids = tenant["namespaces"] = [self._namespace(d, options, end) for d in devices]
            if len(ids) > 1:
                options["filename"] = ":".join(f"/dev/nvme0n{nsid}" for nsid in ids)
        else:
            if not {"size", "filesize"} & set(options):
                raise InputError(f"{self.file}: a job that uses files must have a size")
            tenant["namespaces"] = [self._namespace(FILES, options, size("size") * count)]
            if names[0]:
                options["filename"] = ":".join(PurePosixPath(name).name for name in names)

    def _dependencies(self, name: str, options: Options) -> list[str]:
        """Remove the job's stonewall and wait_for options, and return the tenants it waits for.

        A stonewall makes this job, and later ones, wait for the jobs since the previous stonewall.
        """
        walls = options.pop("stonewall", 0), options.pop("wait_for_previous", 0)
        if any(walls) and self.since_stonewall:
            self.after, self.since_stonewall = self.since_stonewall, []
        self.since_stonewall.append(name)
        if (other := options.pop("wait_for", None)) is None:
            return self.after
        return self.after + self.names.get(str(other), [str(other)])

    def add(self, job: str, options: Options) -> None:
        """Convert one job to a tenant."""
        name = self._tenant_name(str(options.pop("name", job)))
        for key in "description", *MEASURING_OPTIONS:
            options.pop(key, None)
        if "timeout" in options:
            options["runtime"] = options.pop("timeout")
        if not options.get("runtime"):
            options.pop("time_based", None)
        if options.get("exitall"):  # by default it would end only this tenant's fio group
            options.setdefault("exit_what", "stonewall")
        if (prioclass := options.pop("prioclass", 0)) not in IONICE:
            raise InputError(
                f"{self.file}: [{job}]: prioclass must be 0, 1, 2 or 3; got {prioclass!r}"
            )
        used = map(int, re.findall(r"\d+", str(options.get("cpus_allowed", 0))))
        self.cpus = max(self.cpus, max(used, default=0) + 1)

        tenant = {"count": options.pop("numjobs", 1), "ionice": IONICE[prioclass], "pin": False}
        if options.get("cpus_allowed_policy") == "split":
            tenant |= {"cpus": _cpu_list(str(options.pop("cpus_allowed", ""))), "pin": True}
            del options["cpus_allowed_policy"]
        tenant["after"] = self._dependencies(name, options)
        self._assign_namespaces(options, tenant)
        self.tenants[name] = tenant | {"fio": with_defaults(options, FIO_OWN_DEFAULTS)}


def _cpu_list(text: str) -> list[int]:
    """Expand a CPU list such as "0-2,5"."""
    spans = re.findall(r"(\d{1,4})(?:-(\d{1,4}))?", text)
    return [cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)]


def convert(file: Path, cpus: int) -> dict[str, Any]:
    """Convert a job file to a scenario document, which runs until its jobs are done.

    `cpus` replaces $ncpus, and is the minimum number of vCPUs.
    """
    jobs = list(_jobs(file, cpus))
    if not 0 < len(jobs) <= MAX_JOBS:
        raise InputError(f"{file}: must have between 1 and {MAX_JOBS} jobs; it has {len(jobs)}")
    conversion = _Conversion(file, cpus)
    for job, options in jobs:
        conversion.add(job, options)
    for nsid, device in enumerate(conversion.namespaces, start=1):
        what = "files go to ext4 on" if device == FILES else f"{device} is"
        say(f"{file}: {what} namespace {nsid}")
    return {
        "until": "done",
        "warmup": "0",
        "duration": "1h",
        "machine": {"cpus": conversion.cpus},
        "namespaces": list(conversion.namespaces.values()),
        "tenants": conversion.tenants,
    }
