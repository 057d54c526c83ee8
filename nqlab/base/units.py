# SPDX-License-Identifier: GPL-2.0-or-later
"""Times, sizes and bandwidths with units, stored as integer ns, bytes and bytes per second."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

KIB, MIB, GIB, TIB = 1 << 10, 1 << 20, 1 << 30, 1 << 40
US, MS, SECOND = 10**3, 10**6, 10**9
HOUR = 3600 * SECOND
MB = 10**6

_DECIMAL = {"TB": 10**12, "GB": 10**9, "MB": MB, "kB": 1000}
_BINARY = {"TiB": TIB, "GiB": GIB, "MiB": MIB, "KiB": KIB}


@dataclass(frozen=True, eq=False)
class Unit:
    """The suffixes of one kind of quantity, each with its factor to the base unit."""

    example: str
    written: dict[str, int]
    """The suffixes that format() uses, in order of preference."""
    also_read: dict[str, int]
    """Further suffixes that parse() accepts."""

    def parse(self, value: object) -> int:
        # NFKC turns the micro sign into a Greek mu, and a no-break space into a plain space.
        text = unicodedata.normalize("NFKC", str(value)).strip()
        match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) *(\S*)", text)
        factors = {k.lower(): v for k, v in (self.written | self.also_read).items()}
        if text == "0":
            return 0
        if not match or match[2].lower() not in factors:
            raise ValueError(f"must be a number and a unit, such as {self.example}; got {value!r}")
        amount = Fraction(match[1]) * factors[match[2].lower()]
        if amount.denominator != 1:
            raise ValueError(f"must be a whole number of {list(self.written)[-1]}; got {value!r}")
        return int(amount)

    def format(self, amount: int) -> str:
        """Format `amount` exactly, with the suffix that gives the smallest integer."""
        exact = [(amount // f, s) for s, f in self.written.items() if amount % f == 0]
        number, suffix = min(exact, key=lambda pair: pair[0])
        return f"{number}{suffix}" if amount else "0"


TIME = Unit(
    '"150us", "100ms" or "1s"',
    {"h": HOUR, "min": 60 * SECOND, "s": SECOND, "ms": MS, "us": US, "ns": 1},
    {"μs": US},
)
SIZE = Unit(
    '"4KiB" or "64GiB"',
    _BINARY | _DECIMAL | {"B": 1},
    {suffix[0]: factor for suffix, factor in _BINARY.items()} | {"": 1},
)
BANDWIDTH = Unit(
    '"800MB/s"',
    {f"{suffix}/s": factor for suffix, factor in (_DECIMAL | {"B": 1}).items()},
    {f"{suffix}/s": factor for suffix, factor in _BINARY.items()},
)


@dataclass(frozen=True)
class Quantity:
    """A pydantic annotation for an int field that has a unit and a range."""

    unit: Unit
    least: int
    most: int
    multiple_of: int = 1

    def validate(self, value: object) -> int:
        amount, show = self.unit.parse(value), self.unit.format
        if not self.least <= amount <= self.most:
            raise ValueError(
                f"must be between {show(self.least)} and {show(self.most)}; got {value!r}"
            )
        if amount % self.multiple_of:
            raise ValueError(f"must be a multiple of {show(self.multiple_of)}; got {value!r}")
        return amount

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            self.validate,
            json_schema_input_schema=handler.generate_schema(str | int),
            serialization=core_schema.plain_serializer_function_ser_schema(self.unit.format),
        )

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        """Add the range as x- keywords, since `minimum` and `maximum` apply only to numbers."""
        limits = {"x-least": self.least, "x-most": self.most}
        if self.multiple_of > 1:
            limits["x-step"] = self.multiple_of
        return handler(schema) | {key: self.unit.format(value) for key, value in limits.items()}
