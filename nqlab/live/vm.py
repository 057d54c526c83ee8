# SPDX-License-Identifier: GPL-2.0-or-later
"""A named guest that runs until it is stopped.

Each VM has a directory in the cache, which its supervisor keeps locked. If the VM ends by itself,
the directory stays, without the disk images, so that the next command can report the cause.
"""

import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from nqlab.base.errors import GuestError, InputError, NqlabError, PowerCutError
from nqlab.base.locks import is_locked, locked, wait_unlocked
from nqlab.base.paths import cache
from nqlab.base.progress import activity
from nqlab.live.session import Session, chunk_source
from nqlab.run.execute import Completed
from nqlab.scenario.load import shipped
from nqlab.vm.boot import exit_status
from nqlab.vm.libvirt.client import ask_to_stop, check_ending, connect_socket, qmp
from nqlab.vm.libvirt.files import SESSIONS

DEFAULT_NAME, DEFAULT_SCENARIO = "default", "hol"


def scenario_file(name: str | None) -> str | Path:
    """Return the scenario to load: `name`, or else the shipped default."""
    return name or shipped("scenario")[DEFAULT_SCENARIO]


PREFIX, RECORD = "vm-", "vm.json"


class Record(BaseModel):
    """How a VM was started. It is written to RECORD once the guest's agent answers."""

    scenario: str
    named: bool = True
    """Whether the user chose the scenario."""
    settings: list[str]
    folder: Path
    """The working directory in which `scenario` and `settings` were given."""
    stack: str
    drives: int
    modifies: bool
    """Whether the VM writes to an image that the user supplied."""
    connect: str | None


def drive_path(drive: int) -> str:
    """Return a drive's QOM path."""
    return f"/machine/peripheral/nvme{drive}"


def all_vms() -> Path:
    """Return the directory that holds the directories of all long-lived VMs."""
    return cache() / "live"


@contextmanager
def registry() -> Iterator[None]:
    """Take the lock that must be held to create or remove a VM's directory."""
    with locked(all_vms(), announce=False):
        yield


@dataclass(frozen=True)
class Vm:
    """A handle on a long-lived VM, which need not exist."""

    name: str = DEFAULT_NAME

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]{0,31}", self.name, re.ASCII):
            raise InputError(
                f"a VM's name is up to 32 of A-Z, a-z, 0-9, _ and -; got {self.name!r}"
            )

    @classmethod
    def all(cls) -> list[Self]:
        """Return all VMs, after removing any directory left by a start that was killed."""
        with registry():
            vms = [cls(f.name.removeprefix(PREFIX)) for f in sorted(all_vms().glob(f"{PREFIX}*"))]
            for vm in vms:
                if not is_locked(vm.folder) and not (vm.folder / RECORD).exists():
                    shutil.rmtree(vm.folder, ignore_errors=True)
        return [vm for vm in vms if vm.folder.exists()]

    @property
    def folder(self) -> Path:
        return all_vms() / f"{PREFIX}{self.name}"

    @property
    def domain(self) -> str:
        return f"nqlab-{self.name}"

    @property
    def option(self) -> str:
        """Return the --name option that selects this VM, or "" for the default VM."""
        return "" if self.name == DEFAULT_NAME else f" --name {self.name}"

    @property
    def state(self) -> str:
        if not is_locked(self.folder):
            return "ended"
        return "running" if (self.folder / RECORD).exists() else "starting"

    @property
    def record(self) -> Record:
        return Record.model_validate_json((self.folder / RECORD).read_bytes())

    def summary(self) -> dict[str, str | None]:
        """Return the VM's row for `nqlab vm list`."""
        state = self.state
        summary = dict.fromkeys(("name", "state", "cause", "scenario", "stack", "connect"))
        with suppress(FileNotFoundError):
            summary |= self.record.model_dump(include=set(summary))
        cause = self.cause_of_end() if state == "ended" else None
        return summary | {"name": self.name, "state": state, "cause": cause}

    def check_exists(self) -> None:
        if self not in (vms := self.all()):
            others = ", ".join(vm.name for vm in vms)
            raise InputError(
                f"there is no VM called {self.name}; start it with: nqlab vm start{self.option}"
                + (f"\nOr give --name, and one of: {others}" if others else "")
            )

    def check_running(self) -> None:
        self.check_exists()
        if (state := self.state) == "starting":
            raise InputError(f"VM {self.name} is still starting")
        if state == "ended":
            raise self.ended()

    def cause_of_end(self) -> str:
        """Wait for the supervisor to exit, and return why the VM ended."""
        wait_unlocked(self.folder)
        try:
            check_ending(self.folder)
            return f"its agent exited with status {exit_status(self.folder)}"
        except PowerCutError:
            return "the power was cut"
        except FileNotFoundError:
            return "it was stopped"
        except (NqlabError, OSError) as error:
            return str(error)

    def ended(self) -> GuestError:
        """Return the error to raise for a VM that has ended."""
        return GuestError(f"VM {self.name} has ended: {self.cause_of_end()}")

    @contextmanager
    def _translate_eof(self) -> Iterator[None]:
        """Turn an EOFError in the block into an error that says why the VM ended."""
        try:
            yield
        except EOFError:
            raise self.ended() from None

    def qmp(self, command: str, **arguments: object) -> Any:
        with self._translate_eof():
            return qmp(self.folder, command, arguments)

    @contextmanager
    def session(self, script: str, window: os.terminal_size | None = None) -> Iterator[Session]:
        """Start a /bin/sh script in the guest, and yield its Session."""
        with self._translate_eof(), connect_socket(self.folder, SESSIONS) as connection:
            yield Session(connection, script, window)

    def run(self, script: str, stdin: bytes = b"") -> Completed:
        """Run a /bin/sh script in the guest, and return its exit status and output."""
        streams = io.BytesIO(), io.BytesIO()
        with self.session(script) as session:
            status = session.relay(*streams, chunk_source(stdin))
        return Completed(status, *(s.getvalue().decode(errors="replace") for s in streams))

    def stop(self, force: bool = False) -> None:
        """Stop the VM if it is running, and remove its files.

        `force` skips syncing the user's images, so unwritten data is lost.
        """
        self.check_exists()
        if self.state == "starting":
            raise InputError(f"VM {self.name} is still starting; interrupt that command")
        if self.state == "running" and self.record.modifies and not force:
            with activity("Syncing, which --force skips"), suppress(GuestError):
                self.run("sync; for n in /dev/nvme*n*; do nvme flush $n; done")
        ask_to_stop(self.folder)
        wait_unlocked(self.folder)
        with registry(), suppress(FileNotFoundError):
            if not is_locked(self.folder):
                shutil.rmtree(self.folder)
