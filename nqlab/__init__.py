# SPDX-License-Identifier: GPL-2.0-or-later
"""A reproducible NVMe multi-tenancy lab. The names in api.py can be imported from here.

docs/python.md describes them, and docs/architecture.md describes the packages.
"""

import sys
from importlib import import_module, util
from typing import TYPE_CHECKING, Any

from nqlab.renamed import RenamedFinder

__version__ = "0.1.0"

sys.meta_path.insert(0, RenamedFinder())

if TYPE_CHECKING:
    from nqlab.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Import a submodule or api.py on first use, so that the command line starts quickly."""
        if util.find_spec(f"nqlab.{name}"):
            return import_module(f"nqlab.{name}")
        api = import_module("nqlab.api")
        if name not in ("__all__", *api.__all__):
            raise AttributeError(f"module 'nqlab' has no attribute {name!r}")
        return getattr(api, name)

    def __dir__() -> list[str]:
        return ["__version__", *__getattr__("__all__")]
