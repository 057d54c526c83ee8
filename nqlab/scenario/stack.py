# SPDX-License-Identifier: GPL-2.0-or-later
"""The `stack` key: a stack built into the kernel, or a user's routing policy in a C file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PlainSerializer, PlainValidator

from nqlab.base.errors import InputError
from nqlab.scenario.text import read_text

Stack = Literal[
    "vanilla",
    "split-rw",
    "dare-base",
    "dare-sched",
    "daredevil",
    "static-split",
    "blk-switch",
    "d2fq",
    "dare-pack",
]
STACKS: tuple[Stack, ...] = get_args(Stack)


def names_policy(given: Any) -> bool:
    """Return whether a value of `stack` is the path of a policy's C file."""
    return isinstance(given, str) and given.endswith(".c")


@dataclass(frozen=True)
class Policy:
    """A user's routing policy: the name and source text of its C file."""

    name: str
    """The file's name, without its directory."""
    text: str

    def __str__(self) -> str:
        return self.name

    @classmethod
    def read(cls, file: Path) -> "Policy":
        if not file.name.isprintable():
            raise InputError(f"{file.name!r}: a policy's name must be printable")
        return cls(file.name, read_text(file))

    def identity(self) -> str:
        """Return NAME@HASH, which identifies this version of the policy in a result."""
        return f"{self.name}@{hashlib.sha256(self.text.encode()).hexdigest()[:12]}"


def _parse(given: Any) -> Stack | Policy:
    if isinstance(given, Policy):
        return given
    if names_policy(given):
        try:
            return Policy.read(Path(given))
        except InputError as error:
            raise ValueError(str(error)) from None
    for stack in STACKS:
        if given == stack:
            return stack
    raise ValueError(f"must be {', '.join(map(repr, STACKS))} or a file NAME.c; got {given!r}")


AnyStack = Annotated[
    Stack | Policy,
    PlainValidator(_parse, json_schema_input_type=Stack | Annotated[str, Field(pattern=r"\.c$")]),
    PlainSerializer(lambda stack: stack.identity() if isinstance(stack, Policy) else stack),
]
