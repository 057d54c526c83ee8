# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that runs until it is stopped, and is known by its name.

It has a folder in the cache, which its keeper holds locked. If it ends by itself the
folder stays, without its disks, so that the next command can say why.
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
    """What to load: the user's choice, or else the shipped default."""
    return name or shipped("scenario")[DEFAULT_SCENARIO]


PREFIX, RECORD = "vm-", "vm.json"


class Record(BaseModel):
    """Written once the guest answers."""

    scenario: str
    named: bool = True
    """Whether the user chose the scenario."""
    settings: list[str]
    folder: Path
    """In which those two were given."""
    stack: str
    drives: int
    modifies: bool
    """Whether it writes to an image of the user's."""
    connect: str | None


def drive_path(drive: int) -> str:
    """In QEMU's tree of objects."""
    return f"/machine/peripheral/nvme{drive}"


def all_vms() -> Path:
    return cache() / "live"


@contextmanager
def registry() -> Iterator[None]:
    """Hold this to make or remove a VM's folder."""
    with locked(all_vms(), announce=False):
        yield


@dataclass(frozen=True)
class Vm:
    name: str = DEFAULT_NAME

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]{0,31}", self.name, re.ASCII):
            raise InputError(
                f"a VM's name is up to 32 of A-Z, a-z, 0-9, _ and -; got {self.name!r}"
            )

    @classmethod
    def all(cls) -> list[Self]:
        """Also removes what a start that was killed has left."""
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
        """What a command needs to mean this VM."""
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
                + f"\nOr give --name, and one of: {others}" * bool(others)
            )

    def check_running(self) -> None:
        self.check_exists()
        if (state := self.state) == "starting":
            raise InputError(f"VM {self.name} is still starting")
        if state == "ended":
            raise self.ended()

    def cause_of_end(self) -> str:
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
        return GuestError(f"VM {self.name} has ended: {self.cause_of_end()}")

    @contextmanager
    def _noticing_end(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            raise self.ended() from None

    def qmp(self, command: str, **arguments: object) -> Any:
        with self._noticing_end():
            return qmp(self.folder, command, arguments)

    @contextmanager
    def session(self, script: str, window: os.terminal_size | None = None) -> Iterator[Session]:
        with self._noticing_end(), connect_socket(self.folder, SESSIONS) as connection:
            yield Session(connection, script, window)

    def run(self, script: str, stdin: bytes = b"") -> Completed:
        """Run a script for /bin/sh in the guest."""
        streams = io.BytesIO(), io.BytesIO()
        with self.session(script) as session:
            status = session.relay(*streams, chunk_source(stdin))
        return Completed(status, *(s.getvalue().decode(errors="replace") for s in streams))

    def stop(self, force: bool = False) -> None:
        """End it, if it has not ended, and remove its files. `force` loses unwritten data."""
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
