# SPDX-License-Identifier: GPL-2.0-or-later
"""A temporary directory for one VM's files.

It is in the cache because /tmp may be a tmpfs, and namespace images grow by
gigabytes. If nqlab is killed, the next nqlab process removes the directory.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nqlab.base.locks import is_locked, locked
from nqlab.base.paths import cache


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a locked temporary directory, after removing those that no process has locked."""
    parent = cache() / "vms"
    with ExitStack() as stack:
        with locked(parent, announce=False):
            for other in parent.glob("vm-*"):
                if not is_locked(other):
                    shutil.rmtree(other, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(prefix="vm-", dir=parent))
            stack.enter_context(locked(folder))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
