# SPDX-License-Identifier: GPL-2.0-or-later
"""Import a library when it is first used, which may be while a VM is running anyway."""

from importlib import import_module
from typing import Any


class LateModule:
    """Stands in for a module. Unlike importlib's LazyLoader, it may be shared by threads."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)
