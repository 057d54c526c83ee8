# SPDX-License-Identifier: GPL-2.0-or-later
"""Generation and checking of the fio job file for a scenario's tenants."""

import hashlib
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nqlab.base.errors import InputError
from nqlab.base.units import KIB, US
from nqlab.build.host import guest_program
from nqlab.guest import cgroups
from nqlab.guest.job import JOB_FOLDER
from nqlab.guest.setup import device_path, mount_point
from nqlab.scenario import Namespace, Scenario, Tenant
from nqlab.scenario.table import suggest
from nqlab.scenario.tenant import FioValue, fio_size

PERCENTILES = ("50", "99", "99.9")
PRIORITY_CLASSES = {"realtime": 1, "best-effort": 2, "idle": 3}

# The number of writes between two verify passes. By default fio verifies only after
# it has filled its whole range, which a short run never does.
VERIFY_BACKLOG = 64

# The default size of each thread's file on a file system.
FILE_SIZE = "64m"

Options = Mapping[str, FioValue]


@dataclass(frozen=True)
class Thread:
    """One thread of a tenant. `name` is the tenant's name, and `number` counts from 0."""

    name: str
    tenant: Tenant
    number: int

    @property
    def disk(self) -> tuple[int, int]:
        """The thread's drive number and namespace ID, assigned round-robin."""
        turn, drive = divmod(self.number, len(self.tenant.drives))
        return self.tenant.drives[drive], self.tenant.namespaces[turn % len(self.tenant.namespaces)]

    @property
    def cpu(self) -> int:
        return self.tenant.cpus[self.number % len(self.tenant.cpus)]

    @property
    def allowed(self) -> list[int]:
        """The vCPUs that the thread may run on."""
        return [self.cpu] if self.tenant.pin else sorted(set(self.tenant.cpus))

    @property
    def cpus(self) -> str:
        return ",".join(map(str, self.allowed))

    def namespace(self, scenario: Scenario) -> Namespace:
        return list(scenario.each_namespace())[self.disk[1] - 1]

    def seed(self, scenario: Scenario) -> int:
        """Return the thread's random seed, which is never 0."""
        digest = hashlib.sha256(f"{scenario.seed} {self.name} {self.number}".encode()).digest()
        return int.from_bytes(digest[:4]) | 1


def threads(scenario: Scenario) -> list[Thread]:
    """Return the threads of fio tenants, skipping command tenants."""
    return [
        Thread(name, tenant, number)
        for name, tenant in scenario.tenants.items()
        if tenant.command is None
        for number in range(tenant.count)
    ]


def iolog_name(tenant: str) -> str:
    return f"{tenant}.iolog"


def _value(value: FioValue, options: Options) -> str:
    """Format an option's value, rewriting units into the form that fio expects."""
    text = str(int(value) if isinstance(value, bool) else value).strip()
    text = re.sub(r"(?i)(?<=\d)\s*[µμu]s\b", "us", text)
    text = re.sub(r"(?i)(?<=\d)\s+(?=(ms|s|[kmgt]i?b?)\b)", "", text)
    if "kb_base" in options:
        return text
    # To fio, 4k is 4096 and 4KiB is 4000.
    return re.sub(r"(?i)\b(\d+)([kmgt])ib\b", r"\1\2", text)


def _section(title: str, options: Options) -> str:
    lines = (f"{key}={_value(value, options)}\n" for key, value in options.items())
    return f"[{title}]\n{''.join(lines)}"


def _verify_ranges(scenario: Scenario) -> Iterator[Options]:
    """Yield each thread's offset and size, so that threads do not overwrite verified data.

    The options are empty if no tenant verifies data on the thread's namespace, if that has a file
    system, or if the thread sets its own offsets or replays an iolog.
    """
    all_threads = threads(scenario)
    verified = {thread.disk for thread in all_threads if thread.tenant.verifies}
    users = Counter(thread.disk for thread in all_threads)
    namespaces = list(scenario.each_namespace())
    taken: Counter[tuple[int, int]] = Counter()
    for thread in all_threads:
        placed = {"offset", "offset_increment"} & set(thread.tenant.fio) or thread.tenant.iolog
        if thread.disk not in verified or placed or namespaces[thread.disk[1] - 1].filesystem:
            yield {}
            continue
        size = namespaces[thread.disk[1] - 1].size // users[thread.disk] // (4 * KIB) * (4 * KIB)
        yield {"offset": taken[thread.disk] * size, "size": size}
        taken[thread.disk] += 1


def _target(scenario: Scenario, thread: Thread, folder: PurePosixPath) -> Options:
    """Return the options that name the thread's device, directory or iolog."""
    tenant, device = thread.tenant, device_path(*thread.disk)
    if tenant.iolog:
        log = str(folder / iolog_name(thread.name))
        return {"read_iolog": log, "replay_redirect": device, "time_based": 0}
    if not thread.namespace(scenario).filesystem:
        return {"filename": device}
    size = {} if "filesize" in tenant.fio else {"size": FILE_SIZE}
    return {"directory": mount_point(*thread.disk), "allow_file_create": 1, **size}


def _thread_options(scenario: Scenario, thread: Thread) -> dict[str, FioValue]:
    """Return the fio options that a thread gets unless its tenant's `fio` table overrides them.

    A tenant that the run waits for (see `until`) does its work once, and does not loop.
    """
    tenant = thread.tenant
    options: dict[str, FioValue] = {
        "new_group": int(thread.number == 0),
        "cpus_allowed": thread.cpus,
        "prioclass": PRIORITY_CLASSES[tenant.ionice],
        "prio": 4,  # Linux's default level within a class
        "randseed": thread.seed(scenario),
    }
    if scenario.awaits(thread.name):
        options["time_based"] = 0
    if tenant.rate:
        options["rate"] = tenant.rate
    if tenant.iops:
        options["rate_iops"] = tenant.iops
    if tenant.verifies:
        backlog = {} if scenario.awaits(thread.name) else {"verify_backlog": VERIFY_BACKLOG}
        return options | {"verify_fatal": 1, **backlog}
    return options | {"norandommap": 1}


def _own_offset(thread: Thread) -> Options:
    """Return the thread's offset with offset_increment applied.

    fio applies offset_increment across a job's numjobs, but here each thread is a separate job.
    """
    options = thread.tenant.fio
    if not thread.number or "offset_increment" not in options:
        return {}
    first, step = (str(options.get(key, 0)).strip() for key in ("offset", "offset_increment"))
    try:
        if step.endswith("%") and (first.endswith("%") or first == "0"):
            return {"offset": f"{int(first.rstrip('%')) + thread.number * int(step[:-1])}%"}
        return {"offset": fio_size(first) + thread.number * fio_size(step)}
    except ValueError:
        raise InputError(
            f"tenants.{thread.name}.fio: offset and offset_increment must both be sizes, "
            "or both whole percentages"
        ) from None


def job_file(scenario: Scenario, folder: PurePosixPath = JOB_FOLDER, runtime: int = 0) -> str:
    """Return the fio job file, with a section for each thread of the fio tenants.

    `folder` is the guest directory that holds the iologs. `runtime` is in nanoseconds, and
    defaults to the warm-up plus the duration.
    """
    runtime = runtime or scenario.warmup + scenario.duration
    common: Options = {
        "thread": 1,
        "time_based": 1,
        "runtime": f"{-(-runtime // US)}us",
        "allow_file_create": 0,
        "group_reporting": 1,
        "unified_rw_reporting": "both",
        "lat_percentiles": 1,
        "clat_percentiles": 0,
        "percentile_list": ":".join(PERCENTILES),
        "disk_util": 0,
    }
    sections = [_section("global", common)]
    for thread, own_range in zip(threads(scenario), _verify_ranges(scenario), strict=True):
        defaults = {**_thread_options(scenario, thread), **_target(scenario, thread, folder)}
        options = {**defaults, **own_range, **thread.tenant.fio, **_own_offset(thread)}
        options |= cgroups.fio_options(scenario, thread.name, thread.number)
        sections.append(_section(f"{thread.name}.{thread.number}", options))
    return "\n".join(sections)


def _check_engine(key: str, engine: str, fio: Path) -> None:
    """Raise InputError if the guest's fio lacks an I/O engine.

    `fio --parse-only` does not load the engine, so this needs a check of its own. An external
    engine is a file in the guest, and cannot be checked here.
    """
    # libaio is always built in, and --enghelp does not list its aliases.
    is_libaio = engine == "libaio" or engine.startswith(("aio", "linuxaio"))
    if is_libaio or engine.startswith("external:") or "/" in engine:
        return
    listing = subprocess.run([*guest_program(fio), "--enghelp"], capture_output=True, text=True)
    if engine not in (engines := listing.stdout.partition(":")[2].split()):
        raise InputError(f"{key}: the guest's fio has no {engine}; {suggest(engine, engines)}")


def check_options(scenario: Scenario, fio: Path) -> None:
    """Check each tenant's options before it starts, by running the guest's fio on the host."""
    # Skip the options that name the guest's CPUs and files: fio would look for them on the host.
    in_guest = ("cpus_allowed", "cpumask", "directory", "filename", "opendir", "read_iolog")
    checked: list[Options] = [{}]
    for name, tenant in scenario.tenants.items():
        options = {key: value for key, value in tenant.fio.items() if key not in in_guest}
        if options in checked:
            continue
        checked.append(options)
        engine = str(options.get("ioengine", "libaio")).strip()
        _check_engine(f"{scenario.origin}: tenants.{name}.fio.ioengine", engine, fio)
        with tempfile.TemporaryDirectory() as folder:
            parsed = subprocess.run(
                [*guest_program(fio), "--parse-only", "-"],
                input=_section("tenant", {"size": "1g", "thread": 1, **options}),
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        if parsed.returncode:
            blamed = [key for key in options if re.search(rf"\b{key}=", parsed.stdout)]
            key = f"tenants.{name}.fio" + (f".{blamed[0]}" if len(blamed) == 1 else "")
            raise InputError(f"{scenario.origin}: {key}: fio says:\n{parsed.stdout.rstrip()}")
