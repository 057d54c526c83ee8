# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the project's files and the cache are."""

import os
from pathlib import Path

import platformdirs

PROJECT = Path(__file__).resolve().parent.parent
CONFIGS = PROJECT / "configs"


def cache() -> Path:
    return Path(os.environ.get("NQLAB_CACHE") or platformdirs.user_cache_path("nqlab")).resolve()
