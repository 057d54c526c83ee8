# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache's record of what is built in place of a pin or a lock that no archive serves.

A build's key comes from the files that were actually used. The record lets a command find that
build again without the network, and is removed as soon as the pinned files can be downloaded.
"""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from nqlab.base.paths import cache
from nqlab.base.publish import publish

Pinned = TypeVar("Pinned", bound=BaseModel)


def _file(pinned_id: str) -> Path:
    return cache() / "substitutes" / f"{pinned_id}.json"


def find(pinned_id: str, kind: type[Pinned]) -> Pinned | None:
    file = _file(pinned_id)
    return kind.model_validate_json(file.read_bytes()) if file.exists() else None


def record(pinned_id: str, substitute: BaseModel) -> None:
    publish({_file(pinned_id): substitute.model_dump_json()})


def forget(pinned_id: str) -> None:
    _file(pinned_id).unlink(missing_ok=True)
