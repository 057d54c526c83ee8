# SPDX-License-Identifier: GPL-2.0-or-later
"""Failures that are reported to the user as a message and an exit status."""


class NqlabError(Exception):
    status = 3


class InputError(NqlabError):
    """A scenario, option or file is wrong. No VM has started."""

    status = 2


class BuildError(NqlabError):
    """The emulator, kernel or image could not be built."""


class GuestError(NqlabError):
    """The guest crashed, warned or hung, a job in it failed, or the emulator died."""


class PowerCutError(NqlabError):
    """The scenario's power cut came before the job had ended. That is no failure."""
