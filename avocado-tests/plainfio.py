# SPDX-License-Identifier: GPL-2.0-or-later
"""Running one job file through `nqlab run`, and through plain fio in `nqlab exec`.

Plain fio is given the file's text as it is. Its guest has the same namespaces and placement
handles, and the paths that the file names are made to lead to them, by other means than the
importer's.
"""

import json
import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from labtest import LabTest, toml

from nqlab.base.errors import GuestError
from nqlab.result import TENANT_OPERATIONS
from nqlab.run.runner import run_scenario
from nqlab.scenario import load_scenario

# Each thread sources this before its first request, and so notes where and how it runs.
PROBE = """\
while read -r key value; do [ "$key" = Cpus_allowed_list: ] && cpus=$value; done </proc/self/status
read -r _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ nice _ </proc/self/stat
echo "$JOB CPUs $cpus, nice $nice, $(ionice)" >>/run/probed
"""
ERROR = re.compile(r"fio: pid=\d+, err=(\d+)")
JOB_HEADER = re.compile(r"(?m)^[ \t]*\[(?!global).*")

# Its programs are short, so the mean of a few reads does not hang on whether one of them met one.
DRIVE = "device.profile=pm1735-datasheet"

LAYOUT_KEYS = (
    "size",
    "data",
    "filesystem",
    "block_size",
    "metadata_size",
    "protection",
    "properties",
)

# A hit in the page cache takes about a microsecond, and its mean moves by a part of that.
LATENCY_FLOOR_US = 0.5


class BothFail(Exception):
    """A job fails through nqlab with an error that it also has in plain fio."""


@dataclass
class Figures:
    """What one job did, by operation, and how many of its threads ran with each placement."""

    ios: Counter = field(default_factory=Counter)
    bytes: Counter = field(default_factory=Counter)
    total_us: Counter = field(default_factory=Counter)
    threads: Counter = field(default_factory=Counter)

    def add(self, operation, ios, size, mean_us):
        if ios:
            self.ios[operation] += ios
            self.bytes[operation] += size
            self.total_us[operation] += ios * mean_us

    def mean_us(self, operation):
        return self.total_us[operation] / self.ios[operation]


def with_options(text, options):
    """Return a job file with `options` at the end of each job. {job} in them is its number."""
    starts = [header.start() for header in JOB_HEADER.finditer(text)]
    for job, start in reversed(list(enumerate(starts))):
        following = re.compile(r"\n[ \t]*\[|\Z").search(text, text.index("[", start)).start()
        added = "".join(f"\n{option}" for option in options.format(job=job).split(";"))
        text = f"{text[:following]}{added}\n{text[following:]}"
    return text


def probe_option(job):
    return f"exec_prerun=JOB={job} . /run/probe"


def add_probed(jobs, lines):
    for line in lines.splitlines():
        job, _, placement = line.partition(" ")
        jobs[int(job)].threads[placement] += 1


def make_paths(text, scenario):
    """Yield the shell commands that make the file's devices and directories exist."""
    namespaces = dict(enumerate(scenario.namespaces, start=1))
    raw = iter(nsid for nsid, namespace in namespaces.items() if not namespace.filesystem)
    text = re.sub("[;#].*", "", text)
    for device in dict.fromkeys(re.findall(r"/dev/(?!null|zero|shm|nvme|ng)\w+", text)):
        yield f"ln -s /dev/nvme0n{next(raw)} {device}"
    for root in (f"/mnt/nvme0n{nsid}" for nsid, kind in namespaces.items() if kind.filesystem):
        yield f"cd {root}"
        for key, value in re.findall(r"(?m)^\s*(directory|filename)=(?!/dev/)(.*\S)", text):
            for path in map(PurePosixPath, value.split(":")):
                folder = shlex.quote(str(path if key == "directory" else path.parent))
                yield f"mkdir -p {folder}"
                if path.is_absolute():
                    yield f"mkdir -p .{folder}"
                    yield f"mountpoint -q {folder} || mount -B .{folder} {folder}"


class DifferentialTest(LabTest):
    def job_file(self, text):
        file = self.new_folder() / "jobs.fio"
        file.write_text(text)
        return file

    def through_nqlab(self, text, *settings):
        """Return each job's Figures. The probes run before the clock starts, and cost nothing."""
        file = self.job_file(text)
        imported = load_scenario(file, settings)
        (file.parent / "probe").write_text(PROBE)
        probes = [f"tenants.{n}.fio.{probe_option(job)}" for job, n in enumerate(imported.tenants)]
        copies = f"guest.copy_in=['{file.parent}/probe:/run/']", "guest.copy_out=['/run/probed']"
        out = file.parent / "out"
        result = run_scenario(load_scenario(file, [*settings, *probes, *copies]), out, report=False)

        jobs = defaultdict(Figures)
        for job, tenant in enumerate(result.tenants.values()):
            for operation, done in tenant.operations.items():
                jobs[job].add(operation, done.ios, done.bytes, done.latency_us.mean)
        add_probed(jobs, (out / "files/probed").read_text())
        return jobs

    def through_plain_fio(self, text, *settings):
        """Return each job's Figures, and fio's errors. The probes get a run of their own."""
        file = self.job_file(text)
        imported = load_scenario(file, settings)
        file.write_text(with_options(text, "description={job};group_reporting=0"))
        brief = f"{probe_option('{job}')};startdelay=0;ramp_time=0;time_based=0;runtime=1us"
        (file.parent / "probe").write_text(PROBE)
        (file.parent / "probe.fio").write_text(with_options(re.sub("exitall.*", "", text), brief))
        tables = imported.model_dump(mode="json", include={"namespaces"})["namespaces"]
        namespaces = [{k: table[k] for k in LAYOUT_KEYS if table.get(k)} for table in tables]
        script = [
            *make_paths(text, imported),
            "fio --eta=never --output-format=json /run/jobs.fio >/run/report || true",
            "fio --eta=never /run/probe.fio >/dev/null || true",
            "cat /run/report /run/probed",
        ]
        output = self.guest(
            "\n".join(script),
            *settings,
            f"machine.cpus={imported.machine.cpus}",
            f"device.fdp={toml(imported.device.fdp)}",
            f"device.placement_handles={imported.device.placement_handles}",
            f"namespaces={toml(namespaces)}",
            copies=[f"{file.parent / name}:/run/" for name in ("jobs.fio", "probe.fio", "probe")],
        )

        report, end = json.JSONDecoder().raw_decode(output, ("\n" + output).index("\n{"))
        jobs = defaultdict(Figures)
        for thread in report["jobs"]:
            job = jobs[int(thread["desc"])]
            for operation in TENANT_OPERATIONS:
                done = thread[operation]
                mean_us = done["lat_ns"]["mean"] / 1000
                job.add(operation, done["lat_ns"]["N"], done["io_bytes"], mean_us)
        add_probed(jobs, output[end:].strip())
        return jobs, set(ERROR.findall(output))

    def disagreements(self, text, *settings, amounts=0.0, latency=0.1):
        """Run a job file both ways, and return a line for each figure that differs.

        `latency` is the tolerance for mean latency. With a tolerance for `amounts`, requests and
        bytes may differ by that and one request. Raise BothFail if fio fails alike both ways.
        """
        settings = DRIVE, *settings
        plain, errors = self.through_plain_fio(text, *settings)
        try:
            ours = self.through_nqlab(text, *settings)
        except GuestError as failure:
            if errors & set(ERROR.findall(str(failure))):
                raise BothFail from None
            return [str(failure)]
        lines = [f"plain fio fails with error {error}" for error in errors]

        def compare(what, a, b, tolerance):
            self.log.info("%s: %s and %s", what, a, b)
            if abs(a - b) > tolerance * max(a, b):
                lines.append(f"{what}: {a:g} through nqlab, {b:g} through plain fio")

        for job in sorted({*ours, *plain}):
            a, b = ours[job], plain[job]
            if a.threads != b.threads:
                lines.append(f"job {job}: {a.threads} through nqlab, {b.threads} through plain fio")
            for operation, most in (a.ios | b.ios).items():
                what, tolerance = f"job {job}: {operation}", amounts and amounts + 1 / most
                compare(f"{what} requests", a.ios[operation], b.ios[operation], tolerance)
                compare(f"{what} bytes", a.bytes[operation], b.bytes[operation], tolerance)
                if operation in a.ios & b.ios:
                    means = a.mean_us(operation), b.mean_us(operation)
                    compare(f"{what} latency", *means, max(latency, LATENCY_FLOOR_US / max(means)))
        return lines
