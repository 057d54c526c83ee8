# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a Machine as a libvirt domain.

    nqlab ── reaper ─┬─ supervisor: holds the connection to libvirt, and serves the VM's sockets
                     └─ QEMU, unless the user's own libvirt daemon starts it

Only the supervisor imports libvirt. It is a separate process because libvirt's embedded driver
allows one root directory for the life of a process, and because libvirt detaches QEMU, so
a parent-death signal cannot end QEMU when nqlab dies.
"""
