# SPDX-License-Identifier: GPL-2.0-or-later
"""The files in a VM's directory through which nqlab, the supervisor and the reaper communicate."""

from dataclasses import dataclass

LIBVIRT_ROOT = "libvirt"
DOMAIN = "domain.xml"
SUPERVISOR_LOG = "libvirt.log"

# The supervisor's sockets: one for QMP (a line of JSON each way), one for sessions with the agent.
MONITOR, SESSIONS = "monitor.sock", "sessions.sock"

# QEMU's end of the agent's port is the FIFOs AGENT.in and AGENT.out.
AGENT = "agent"

# The reaper writes QEMU's exit code here (negative for a signal), since libvirt does not get it.
EXIT_CODE = "exit-code"

# An Ending as JSON. The supervisor writes it just before it exits.
ENDING = "ending.json"

# The supervisor sends STARTED once the domain runs. nqlab sends DETACH to leave the VM running,
# or STOP to end it.
STARTED, DETACH, STOP = b"started\n", b"detach\n", b"stop\n"


@dataclass
class Ending:
    """How a domain ended."""

    failure: str | None = None
    """The error message, or None if QEMU shut down normally."""
    exit_code: int = 0
    """QEMU's exit code, if it died under the embedded driver."""
    shutdown: str | None = None
    """The reason in QMP's SHUTDOWN event."""
    output: str = ""
    """QEMU's output. Empty under the user's libvirt daemon, which keeps it in its own log."""
