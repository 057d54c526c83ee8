# SPDX-License-Identifier: GPL-2.0-or-later
"""The serial ports that carry a guest's output. Each is written to a file in the VM's directory."""

# In the order that the guest's init expects.
PORTS = STDOUT, STDERR, REPORT, SAMPLES, FILES = "stdout", "stderr", "report", "samples", "files"


def port(name: str) -> str:
    """Return the device path of a port in the guest."""
    return f"/dev/vport0p{PORTS.index(name) + 1}"
