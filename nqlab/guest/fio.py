# SPDX-License-Identifier: GPL-2.0-or-later
"""Generation of the fio job file for a scenario's tenants."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath

from nqlab.base.errors import InputError
from nqlab.base.units import KIB, US
from nqlab.guest import cgroups
from nqlab.guest.fio_options import Options as Options
from nqlab.guest.fio_options import check_options as check_options
from nqlab.guest.fio_options import section
from nqlab.guest.job import JOB_FOLDER
from nqlab.guest.setup import device_path, mount_point
from nqlab.guest.threads import Thread as Thread
from nqlab.guest.threads import poller_cpus, slice_owner
from nqlab.guest.threads import threads as threads
from nqlab.guest.zones import ZoneOptions, zone_options
from nqlab.scenario import Scenario
from nqlab.scenario.fio_syntax import DEFAULT_FILENAME_FORMAT, fill_format, join_names, split_names
from nqlab.scenario.tenant import FILELESS_ENGINES, PASSTHROUGH_ENGINE, FioValue
from nqlab.scenario.tenant import PRIORITY_CLASSES as PRIORITY_CLASSES

PERCENTILES = ("50", "99", "99.9")

# The number of writes between two verify passes. By default fio verifies only after
# it has filled its whole range, which a short run never does.
VERIFY_BACKLOG = 64

# The default size of each thread's file on a file system.
FILE_SIZE = "64m"


def iolog_name(tenant: str) -> str:
    return f"{tenant}.iolog"


def _verify_ranges(scenario: Scenario) -> Iterator[Options]:
    """Yield each thread's offset and size, so that threads do not overwrite verified data.

    The options are empty if no tenant verifies data on the thread's namespace, if that has a file
    system or zones, or if the thread sets its own offsets, replays an iolog or is a job's.
    """
    all_threads = threads(scenario)
    verified = {thread.disk for thread in all_threads if thread.tenant.verifies}
    owners = [slice_owner(scenario, thread) for thread in all_threads]
    users = Counter(
        disk for disk, _ in {(t.disk, o) for t, o in zip(all_threads, owners, strict=True)}
    )
    namespaces = {(drive, nsid): namespace for drive, nsid, namespace in scenario.each_disk()}
    slices: dict[tuple[int, int], dict[tuple[str, int], int]] = {disk: {} for disk in verified}
    for thread, owner in zip(all_threads, owners, strict=True):
        namespace = namespaces[thread.disk]
        is_placed = thread.tenant.places_itself or namespace.filesystem or namespace.zoned
        if thread.disk not in verified or is_placed:
            yield {}
            continue
        size = namespace.size // users[thread.disk] // (4 * KIB) * (4 * KIB)
        taken = slices[thread.disk]
        yield {"offset": taken.setdefault(owner, len(taken)) * size, "size": size}


def _target(scenario: Scenario, thread: Thread, folder: PurePosixPath) -> Options:
    """Return the options that name the thread's device, directory or iolog."""
    tenant, device = thread.tenant, device_path(*thread.disk)
    if tenant.fio["ioengine"] == PASSTHROUGH_ENGINE:
        device = device.replace("/nvme", "/ng")
    if tenant.iolog:
        log = str(folder / iolog_name(thread.name))
        return {"read_iolog": log, "replay_redirect": device, "time_based": 0}
    names_device = str(tenant.fio.get("filename")).startswith("/dev/")
    if names_device or (tenant.is_job and tenant.fio["ioengine"] in FILELESS_ENGINES):
        return {}
    if not thread.namespace(scenario).filesystem:
        return {"filename": device}
    size = {} if "filesize" in tenant.fio else {"size": FILE_SIZE}
    if tenant.is_job and {"filename", "filename_format", "fill_device"} & set(tenant.fio):
        size = {}  # an earlier job made the file, or this one fills the file system
    return {"directory": mount_point(*thread.disk), "allow_file_create": 1, **size}


def _thread_options(scenario: Scenario, thread: Thread) -> dict[str, FioValue]:
    """Return the fio options that follow from a tenant's keys. Its `fio` table overrides them.

    A tenant that the run waits for (see `until`) does its work once, and does not loop.
    """
    tenant = thread.tenant
    options: dict[str, FioValue] = {}
    if not tenant.is_job or len(thread.allowed) < scenario.machine.cpus:
        options["cpus_allowed"] = thread.cpus
    if tenant.ionice != "none":
        options["prioclass"] = PRIORITY_CLASSES[tenant.ionice]
    if scenario.awaits(thread.name):
        options["time_based"] = 0
    if tenant.rate:
        options["rate"] = tenant.rate
    if tenant.iops:
        options["rate_iops"] = tenant.iops
    if tenant.is_passthrough and (size := tenant.request_size):
        block, metadata = thread.namespace(scenario).lba_format
        if metadata:  # Linux supplies a buffer for it only on the block device
            options["md_per_io_size"] = size // block * metadata
    return options


def _lab_defaults(scenario: Scenario, thread: Thread) -> dict[str, FioValue]:
    """Return nqlab's choices where they differ from fio's, for a tenant that is not a job."""
    options: dict[str, FioValue] = {"randseed": thread.seed(scenario)}
    if thread.tenant.ionice != "none":
        options["prio"] = 4  # Linux's default level within a class
    if thread.tenant.verifies:
        backlog = {} if scenario.awaits(thread.name) else {"verify_backlog": VERIFY_BACKLOG}
        return options | {"verify_fatal": 1, **backlog}
    return options | {"norandommap": 1}


def _job_defaults(scenario: Scenario, thread: Thread) -> dict[str, FioValue]:
    """Return fio's own choices where [global] has others, and a seed if the scenario sets one."""
    options: dict[str, FioValue] = {"thread": 0, "allow_file_create": 1}
    if thread.tenant.has_spdk_engine:
        options = {}  # its jobs must be threads, and name no file
    if scenario.seed != Scenario.model_fields["seed"].default:
        options["randseed"] = Thread(thread.name, thread.tenant, 0).seed(scenario)
    return options


def _job_paths(thread: Thread, options: Options) -> Options:
    """Return a job's directories within its file system, and its files' names by its own title."""
    if "directory" not in options or thread.tenant.job is None:
        return {}
    root, given = PurePosixPath(mount_point(*thread.disk)), thread.tenant.fio
    names = given.get("filename_format", DEFAULT_FILENAME_FORMAT)
    return {
        "directory": join_names(root / name for name in split_names(given.get("directory", "."))),
        "filename_format": fill_format(names, jobname=thread.tenant.job),
    }


def _own_offset(thread: Thread) -> Options:
    """Return the thread's offset with offset_increment applied."""
    tenant, options = thread.tenant, thread.tenant.fio
    if not thread.number or "offset_increment" not in options:
        return {}
    first, step = (str(options.get(key, 0)).strip() for key in ("offset", "offset_increment"))
    try:
        if step.endswith("%") and (first.endswith("%") or first == "0"):
            return {"offset": f"{int(first.rstrip('%')) + thread.number * int(step[:-1])}%"}
        return {"offset": tenant.parse_size(first) + thread.number * tenant.parse_size(step)}
    except ValueError:
        raise InputError(
            f"tenants.{thread.name}.fio: offset and offset_increment must both be sizes, "
            "or both whole percentages"
        ) from None


def _as_own_section(thread: Thread, options: Options) -> Options:
    """Return a thread's options with what fio would work out from its place among `numjobs`."""
    own = {"new_group": int(thread.number == 0), **options, **_own_offset(thread)}
    if thread.tenant.is_job and "directory" in own and "filename" not in own:
        folders = split_names(own["directory"])
        own["directory"] = join_names([folders[thread.number % len(folders)]])
        own["filename_format"] = fill_format(own["filename_format"], jobnum=thread.number)
    return own


def _each_thread(
    scenario: Scenario, folder: PurePosixPath, zoned: ZoneOptions
) -> Iterator[tuple[Thread, Options]]:
    """Yield each thread with its options."""
    pollers = poller_cpus(scenario)
    for thread, own_range in zip(threads(scenario), _verify_ranges(scenario), strict=True):
        defaults = _job_defaults if thread.tenant.is_job else _lab_defaults
        options = _thread_options(scenario, thread) | defaults(scenario, thread)
        if (poller := pollers.get((thread.name, thread.number))) is not None:
            options["sqthread_poll_cpu"] = poller
        options |= {**_target(scenario, thread, folder), **own_range}
        options |= zoned.get((thread.name, thread.number), {}) | thread.tenant.fio
        options |= _job_paths(thread, options)
        yield thread, options | cgroups.fio_options(scenario, thread.name, thread.number)


def _tenant_sections(own: list[tuple[Thread, Options]]) -> Iterator[str]:
    """Yield a section for each of a tenant's threads, or one for a job whose threads are alike."""
    first, shared = own[0]
    if first.tenant.is_job and all(options == shared for _, options in own):
        yield section(f"{first.name}.0", {"new_group": 1, "numjobs": len(own), **shared})
        return
    for thread, options in own:
        title = f"{thread.name}.{thread.number}"
        yield section(title, _as_own_section(thread, options), thread.tenant)


def job_file(
    scenario: Scenario,
    folder: PurePosixPath = JOB_FOLDER,
    runtime: int = 0,
    zoned: ZoneOptions | None = None,
) -> str:
    """Return the fio job file, in which each fio tenant is one reporting group.

    `folder` is the guest directory that holds the iologs. `runtime` is in nanoseconds, and
    defaults to the warm-up plus the duration. `zoned` replaces the scenario's own `zone_options`.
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
    sections = [section("global", common)]
    each = _each_thread(scenario, folder, zone_options(scenario) if zoned is None else zoned)
    for _, own in groupby(each, key=lambda pair: pair[0].name):
        sections += _tenant_sections(list(own))
    return "\n".join(sections)
