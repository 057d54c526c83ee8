# SPDX-License-Identifier: GPL-2.0-or-later
"""The files in a VM's folder through which nqlab, the keeper and the reaper meet."""

from dataclasses import dataclass

LIBVIRT_ROOT = "libvirt"
DOMAIN = "domain.xml"
SUPERVISOR_LOG = "libvirt.log"

# The keeper's sockets: for QMP, a line of JSON each way, and for sessions with the agent.
MONITOR, SESSIONS = "monitor.sock", "sessions.sock"

# QEMU's end of the agent's port is the FIFOs AGENT.in and AGENT.out.
AGENT = "agent"

# QEMU's exit code as subprocess would give it, which libvirt does not learn.
EXIT_CODE = "exit-code"

# Written last: an Ending.
ENDING = "ending.json"

# The keeper's line once the domain runs. Ours, that it is to outlive us or to end now.
STARTED, DETACH, STOP = b"started\n", b"detach\n", b"stop\n"


@dataclass
class Ending:
    failure: str | None = None
    """None if QEMU shut down."""
    exit_code: int = 0
    """QEMU's, if it died and was ours to wait for."""
    shutdown: str | None = None
    """The reason in QMP's SHUTDOWN event."""
    output: str = ""
    """QEMU's own, unless it is in the log of the user's libvirt."""
