# SPDX-License-Identifier: GPL-2.0-or-later
"""A machine as a libvirt domain.

    nqlab ── reaper ─┬─ keeper: holds the connection to libvirt, and serves the VM's sockets
                     └─ QEMU, unless the libvirt is the user's own daemon

Only the keeper imports libvirt. Its embedded driver takes one root for the life of a
process, and QEMU is no child that could be told to die with us.
"""
