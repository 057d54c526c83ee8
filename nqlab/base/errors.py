# SPDX-License-Identifier: GPL-2.0-or-later
"""Failures that are reported to the user as a message and an exit status."""

from pathlib import Path


class NqlabError(Exception):
    """The base of nqlab's errors. `status` is the exit status of the command."""

    status = 3


class InputError(NqlabError):
    """A scenario, option or file is wrong. No VM has started."""

    status = 2


class BuildError(NqlabError):
    """The emulator, kernel or image could not be built."""


class GuestError(NqlabError):
    """The guest crashed, warned or hung, a job in it failed, or the emulator died."""

    def __init__(self, *args: object, logs: Path | None = None) -> None:
        super().__init__(*args)
        self.cause = super().__str__()
        """The message, without the path of the logs."""
        self.logs = logs

    def __str__(self) -> str:
        return f"{self.cause}\nThe logs are in {self.logs}" if self.logs else self.cause


class HostError(GuestError):
    """A failure on the host: the emulator or libvirt failed or was killed, or a disk filled up."""


class PolicyError(GuestError):
    """A guest failed under the policy that was being scored."""


class FioError(GuestError):
    """fio ended with an error, as it does when data fails verification."""


class CommandError(GuestError):
    """A tenant's command ended with a status other than 0."""

    def __init__(self, *args: object, tenant: str = "") -> None:
        super().__init__(*args)
        self.tenant = tenant


class PowerCutError(NqlabError):
    """The scenario's power cut happened before the job ended. This is not a failure."""
