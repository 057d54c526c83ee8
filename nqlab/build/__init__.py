# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds of the emulator, the kernel and the guest image, cached by their inputs."""

from nqlab.build.store import Artifact, Build, ensure, ensure_all

__all__ = ["Artifact", "Build", "ensure", "ensure_all"]
