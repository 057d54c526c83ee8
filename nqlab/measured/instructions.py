# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands with which users measure their own drive and host. nqlab only prints them."""

import shlex
from pathlib import Path

from nqlab.base.destination import Destination
from nqlab.base.paths import CONFIGS

JOB_FILES = CONFIGS / "measure"

_SET_UP = """\
# Run these as root, with fio 3 or later, while nothing else uses the drive.
# Put your drive in the first line; `lsblk -o NAME,MODEL,SIZE,MOUNTPOINT` lists them.
export NQLAB_DEVICE=/dev/YOUR-DRIVE
export NQLAB_MODEL="$(lsblk -dno MODEL "$NQLAB_DEVICE")"
export NQLAB_SCHEDULER="$(lsblk -dno SCHED "$NQLAB_DEVICE")"
mkdir -p measured
"""

_FIT = """\
# Then fit a profile, on this machine or another:
#   nqlab fit measured --out my-drive.toml
#   nqlab validate my-drive.toml
"""

_READ_ONLY = """\
# READ-ONLY: this measures reads for 7 minutes, and changes nothing on the drive.
# The drive should be nearly full: a block that was never written, or was discarded, is
# read without touching the flash.
#
{set_up}
NQLAB_STATE=full {reads}

{fit}#
# Reads say nothing of writes or garbage collection. The jobs that measure those DESTROY ALL
# DATA on the drive: `nqlab measure --destructive` prints them.
"""

_DESTRUCTIVE = """\
# WARNING: THESE COMMANDS DESTROY ALL DATA ON THE DRIVE, in all its partitions.
# They measure for half an hour, and precondition for an hour or more for each terabyte.
# `nqlab measure` prints the jobs that only read.
#
{set_up}
# blkdiscard refuses a drive that is mounted, and nothing after it then runs.
blkdiscard "$NQLAB_DEVICE" &&
{sequential_writes} &&
fio {precondition} &&
NQLAB_STATE=steady {reads} &&
{interference} &&
{random_writes}

{fit}"""

_HOST = """\
# READ-ONLY: this measures the host's CPUs for 8 minutes, and changes nothing on the drive.
# It changes the drive's I/O scheduler, and puts it back at the end.
#
{set_up}
for scheduler in none mq-deadline kyber bfq; do
    NQLAB_SCHEDULER=$scheduler NQLAB_STATE=full {host}
done
echo "$NQLAB_SCHEDULER" >"/sys/block/${{NQLAB_DEVICE##*/}}/queue/scheduler"

# Then fit the host, with the drive's profile from `nqlab measure`:
#   nqlab fit measured --drive my-drive.toml --out my-host.toml
#   nqlab validate my-host.toml
"""


def copy_job_files(folder: Path) -> None:
    Destination(folder).write({file.name: file for file in sorted(JOB_FILES.glob("*.fio"))})


def instructions(destructive: bool, folder: Path = JOB_FILES, host: bool = False) -> str:
    """Return shell commands and comments that run the job files in `folder` on no real device."""

    def path(name: str) -> str:
        return shlex.quote(str(folder.absolute() / f"{name}.fio"))

    def fio(name: str, *options: str, suffix: str = "") -> str:
        output = f"--output=measured/{name.removeprefix('destructive-')}{suffix}.json"
        return " ".join(["fio", *options, "--output-format=json", output, path(name)])

    if host:
        return _HOST.format(set_up=_SET_UP, host=fio("host", "--readonly", suffix="-$scheduler"))
    return (_DESTRUCTIVE if destructive else _READ_ONLY).format(
        set_up=_SET_UP,
        fit=_FIT,
        reads=fio("reads", "--readonly"),
        sequential_writes=fio("destructive-sequential-writes"),
        precondition=path("destructive-precondition"),
        interference=fio("destructive-interference"),
        random_writes=fio("destructive-random-writes"),
    )
