# SPDX-License-Identifier: GPL-2.0-or-later
"""The namespaces that stand in for the devices and files of a job file.

Each device becomes a namespace. All files share one with ext4, whose root stands for the deepest
directory that contains them all. Of the paths that jobs name, only an iolog is opened.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from nqlab.base.units import GIB
from nqlab.scenario.fio_syntax import (
    DEFAULT_FILENAME_FORMAT,
    SIZE_WITH_UNIT,
    fill_format,
    join_names,
    parse_number,
    split_names,
)
from nqlab.scenario.iolog import Iolog
from nqlab.scenario.jobfile.job import Job, Options
from nqlab.scenario.jobfile.layouts import fit_zones, namespace_keys, size_option
from nqlab.scenario.tenant import FILELESS_ENGINES, MAX_JOBS, PASSTHROUGH_ENGINE, SPDK_ENGINE

NAMESPACE_SIZE = 8 * GIB

# The pseudo device name of the namespace that holds the file system.
FILES = "files"

# A relative path is taken from here, which is where a guest's commands start.
WORKING_DIRECTORY = "/root"

# What the guest has as any Linux does, and is no drive.
_IN_GUEST = re.compile(r"/dev/(null|zero|full|u?random)")
_DEVICE = re.compile(r"/dev/(?!shm/)")
_GENERIC_DEVICE = re.compile(r"/dev/ng(?=\d+n\d+$)")


def _absolute(path: str) -> str:
    return posixpath.normpath("/" + posixpath.join(WORKING_DIRECTORY, path).lstrip("/"))


def _folders(job: Job) -> list[str]:
    """Return the job's directories, which its threads take in turn."""
    return [_absolute(name) for name in split_names(job.options.get("directory", "")) or ["."]]


def _paths(job: Job, thread: int = 0) -> list[str]:
    """Return the absolute paths of a thread's files or devices, or of the first MAX_JOBS."""
    count = max(job.number("nrfiles", 1), 1)
    if job.files:
        # To SPDK's engine, each name is a device's: "trtype=PCIe traddr=0000.04.00.0 ns=1".
        folder = "/dev" if job.engine == SPDK_ENGINE else ""
        return [_absolute(posixpath.join(folder, name)) for name in job.files[:count]]
    if count == 1 and _DEVICE.match(job.title):  # fio takes such a title as the file
        return [_absolute(job.title)]
    pattern = job.options.get("filename_format", DEFAULT_FILENAME_FORMAT)
    if "directory" in job.options:
        pattern = f"{_folders(job)[thread % len(_folders(job))]}/{pattern}"
    known = {"jobname": job.safe_title, "jobnum": thread, "clientuid": ""}
    return [
        _absolute(fill_format(pattern, filenum=n, **known)) for n in range(min(count, MAX_JOBS))
    ]


def _threads(job: Job) -> range:
    return range(min(max(job.number("numjobs", 1), 1), MAX_JOBS))


def _uses_files(job: Job) -> bool:
    if job.engine in FILELESS_ENGINES or "read_iolog" in job.options:
        return False
    kinds = {bool(_DEVICE.match(path)) for path in _paths(job)}
    if len(kinds) > 1:
        raise job.refusal("filename", "must name only devices, or only files")
    return kinds == {False}


def _fixed_folder(path: str) -> str:
    """Return the deepest directory of a path that has no keyword of filename_format."""
    return posixpath.dirname(path.partition("$")[0])


def _file_names(job: Job) -> list[str]:
    """Return the absolute paths of a job's files, with the keywords of filename_format left in."""
    if job.files:
        return _paths(job)
    pattern = job.options.get("filename_format", DEFAULT_FILENAME_FORMAT)
    pattern = fill_format(pattern, jobname=job.safe_title)
    if "directory" not in job.options:
        return [_absolute(pattern)]
    return [_absolute(f"{folder}/{pattern}") for folder in _folders(job)]


def _extent(job: Job) -> int:
    """Return the highest offset that the job's options ask for in one file, or 0."""
    base = job.options.get("kb_base")
    sizes = re.findall(
        rf"{SIZE_WITH_UNIT.pattern}|(\d+)", str(job.options.get("filesize", "")).lower()
    )
    largest = max((parse_number("".join(size), base) for size in sizes), default=0)
    offset, step, size = (size_option(job, key) for key in ("offset", "offset_increment", "size"))
    start = offset + step * (len(_threads(job)) - 1)
    return largest or start + size // max(job.number("nrfiles", 1), 1)


def _verifies(job: Job) -> bool:
    return bool(job.options.get("verify", "verify_pattern" in job.options) not in (0, "null"))


class Storage:
    """The namespaces of one job file, which grow as its jobs are placed."""

    def __init__(self, file: Path, jobs: Sequence[Job]) -> None:
        self.file = file
        self.namespaces: dict[str, Options] = {}
        """The [[namespaces]] tables, by the device that each stands for."""
        on_files = [job for job in jobs if _uses_files(job)]
        self._folders = {_fixed_folder(name) for job in on_files for name in _file_names(job)}
        self._folders |= {
            f for job in on_files if "directory" in job.options for f in _folders(job)
        }
        self._root = posixpath.commonpath(self._folders or ["/"])
        self._space: dict[tuple[str, ...], int] = {}

    def setup_script(self) -> str:
        """Return the guest's script that makes the jobs' directories, or "" if there is none."""
        if not (folders := sorted(self._folders - {self._root})):
            return ""
        names = shlex.join(posixpath.relpath(folder, self._root) for folder in folders)
        nsid = list(self.namespaces).index(FILES) + 1
        return f'for root in /mnt/nvme*n{nsid}; do cd "$root"; mkdir -p -- {names}; done'

    def place(self, job: Job) -> Options:
        """Return the tenant's keys that say where the job runs, and rewrite its paths to match."""
        if job.engine in FILELESS_ENGINES:
            job.options.pop("directory", None)
            return {"namespaces": [1]}
        if "read_iolog" in job.options:
            keys = self._place_iolog(job)
        elif _uses_files(job):
            return self._place_files(job)
        else:
            keys = self._place_devices(job)
        for key in "directory", "filename_format", "nrfiles":
            job.options.pop(key, None)
        return keys

    def _namespace(self, device: str, job: Job, needed: int) -> int:
        """Create or grow the namespace for `device` to hold `needed` bytes, and return its ID."""
        if bool(_GENERIC_DEVICE.match(device)) != (job.engine == PASSTHROUGH_ENGINE):
            raise job.refusal(
                f"ioengine={job.engine}",
                f"cannot use {device}; /dev/ng* and {PASSTHROUGH_ENGINE} need each other",
            )
        device = _GENERIC_DEVICE.sub("/dev/nvme", device)
        table = self.namespaces.setdefault(device, {"size": NAMESPACE_SIZE, "data": "discard"})
        if _verifies(job):
            table["data"] = "keep"
        if device != FILES:
            table |= namespace_keys(job)
            fit_zones(table, job)
        table["size"] = max(table["size"], -(-needed // GIB) * GIB)
        return list(self.namespaces).index(device) + 1

    def _place_iolog(self, job: Job) -> Options:
        name = str(job.options.pop("read_iolog"))
        try:
            log = Iolog.read(str(self.file.parent / name))
        except ValueError as error:
            raise job.refusal("read_iolog", str(error)) from None
        redirect = job.options.pop("replay_redirect", None)
        if redirect is None and len(log.files) > 1:
            raise job.refusal(
                "read_iolog",
                f"{name} names {len(log.files)} files, and a log is replayed on one namespace; "
                "set replay_redirect to merge them",
            )
        device = _absolute(str(redirect or log.files[0]))
        return {"iolog": name, "namespaces": [self._namespace(device, job, log.end)]}

    def _place_devices(self, job: Job) -> Options:
        by_thread = [_paths(job, thread) for thread in _threads(job)]
        devices = dict.fromkeys(
            d for paths in by_thread for d in paths if not _IN_GUEST.fullmatch(d)
        )
        ids = {device: self._namespace(device, job, _extent(job)) for device in devices}
        if all(len(paths) == 1 and paths[0] in ids for paths in by_thread):
            in_turn = [ids[paths[0]] for paths in by_thread]
            return {"namespaces": in_turn if len(ids) > 1 else in_turn[:1]}
        if any(paths != by_thread[0] for paths in by_thread):
            raise job.refusal(
                "filename_format", "must give all threads the same devices, or one each"
            )
        prefix = "/dev/ng0n" if job.engine == PASSTHROUGH_ENGINE else "/dev/nvme0n"
        names = (f"{prefix}{ids[path]}" if path in ids else path for path in by_thread[0])
        job.options["filename"] = join_names(names)
        return {"namespaces": list(ids.values()) or [1]}

    def _place_files(self, job: Job) -> Options:
        options, names = job.options, tuple(_paths(job))
        if not (_extent(job) or job.number("fill_device") or names in self._space):
            raise job.refusal("size", "a job that uses files must have a size, in bytes")
        if "trim" in str(options.get("rw")) and job.engine != "falloc":
            raise job.refusal(f"rw={options['rw']}", "only ioengine=falloc can trim a file")
        copies = max(job.number("nrfiles", 1), 1) * (1 if job.files else len(_threads(job)))
        self._space[names] = max(self._space.get(names, 0), _extent(job) * copies)
        nsid = self._namespace(FILES, job, NAMESPACE_SIZE + sum(self._space.values()))
        self.namespaces[FILES] |= {"filesystem": "ext4", "data": "keep"}

        folders = _folders(job) if "directory" in options else []
        options.pop("directory", None)
        if job.files:
            inside = folders and all(name.startswith(f"{folders[0]}/") for name in names)
            folders = folders[:1] if inside else []
            base = folders[0] if folders else self._root
            options["filename"] = join_names(posixpath.relpath(name, base) for name in names)
            del options["nrfiles"]
        elif not folders:
            options["filename_format"] = posixpath.relpath(_file_names(job)[0], self._root)
        if folders and folders != [self._root]:
            options["directory"] = join_names(posixpath.relpath(f, self._root) for f in folders)
        return {"namespaces": [nsid]}
