# SPDX-License-Identifier: GPL-2.0-or-later
"""The parser for expressions. Python's grammar cannot express keys such as latency_us.p99.9."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_TOKENS = 200


class ExpressionError(ValueError):
    pass


@dataclass(frozen=True)
class Constant:
    value: float | str


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Call:
    """A function call, or an operator applied to its operands."""

    function: str
    arguments: tuple["Node", ...]
    named: tuple[tuple[str, "Node"], ...] = ()


@dataclass(frozen=True)
class Selection:
    """A filter on one axis, as in x[stack=vanilla] or x[T>4]."""

    of: "Node"
    axis: str
    operator: str
    labels: tuple[str, ...]


Node = Constant | Name | Call | Selection

TOKEN = re.compile(
    r"""\s*(?:
      (?P<named>(?:[\w.-]+|"[^"]*"|'[^']*')\s*=(?!=))
    | (?P<number>[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<selection>\[[^\[\]]*\])
    | (?P<sign>[<>=!]=|[-+*/<>(),]|(?:and|or|not)\b)
    | (?P<name>\w+(?:\.[\w*-]+)*)
    )""",
    re.VERBOSE,
)
CONDITION = re.compile(r"\s*(\w+)\s*(!=|<=|>=|==?|<|>)(.+)", re.DOTALL)

COMPARISONS = "<", "<=", ">", ">=", "==", "!="
# The binary operators, from the lowest precedence to the highest.
LEVELS = ("or",), ("and",), COMPARISONS, ("+", "-"), ("*", "/")


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    at, text = 0, text.strip()
    while at < len(text):
        if not (match := TOKEN.match(text, at)):
            raise ExpressionError(f"cannot read {text[at:].strip()[:30]!r}")
        assert match.lastgroup
        yield match.lastgroup, match[match.lastgroup]
        at = match.end()


def _unquoted(text: str) -> str:
    return text.strip().strip("\"'")


def _select(node: Node, conditions: str) -> Node:
    for condition in re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", conditions) or [""]:
        if not (match := CONDITION.fullmatch(condition)):
            raise ExpressionError(f"[{conditions}]: write [AXIS=VALUE], as in [stack=vanilla]")
        labels = tuple(map(_unquoted, match[3].split("|")))
        node = Selection(node, match[1], match[2].replace("==", "="), labels)
    return node


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [*_tokens(text), ("end", "the end")][::-1]
        if len(self.tokens) + text.count(",") > MAX_TOKENS:
            raise ExpressionError(f"has more than {MAX_TOKENS} parts; name some under [values]")

    def take(self, *kinds: str) -> str:
        """Consume and return the next token if its kind or sign is in `kinds`; else return ""."""
        kind, text = self.tokens[-1]
        return self.tokens.pop()[1] if (text if kind == "sign" else kind) in kinds else ""

    def need(self, kind: str, what: str) -> str:
        """Consume and return a token of `kind`, or raise an error that `what` was expected."""
        if not (text := self.take(kind)):
            raise ExpressionError(f"expected {what}, got {self.tokens[-1][1]}")
        return text

    def expression(self, level: int = 0) -> Node:
        if level == len(LEVELS):
            return self.operand()
        if LEVELS[level] is COMPARISONS and self.take("not"):
            return Call("not", (self.expression(level),))
        node, previous = self.expression(level + 1), None
        while sign := self.take(*LEVELS[level]):
            right = self.expression(level + 1)
            if previous and sign in COMPARISONS:  # a chained comparison, as in 1 < x < 2
                node = Call("and", (node, Call(sign, (previous, right))))
            else:
                node = Call(sign, (node, right))
            previous = right
        return node

    def operand(self) -> Node:
        node: Node
        if self.take("-"):
            return Call("-", (Constant(0), self.operand()))
        if number := self.take("number"):
            return Constant(float(number))
        if text := self.take("text"):
            return Constant(text[1:-1])
        if self.take("("):
            node = self.expression()
            self.need(")", "a closing bracket")
        else:
            name = self.need("name", "a number or a name")
            node = self.call(name) if self.take("(") else Name(name)
        while conditions := self.take("selection"):
            node = _select(node, conditions[1:-1])
        return node

    def call(self, function: str) -> Node:
        arguments, named = [], []
        while True:
            if label := self.take("named"):
                named.append((_unquoted(label[:-1]), self.expression()))
            else:
                arguments.append(self.expression())
            if not self.take(","):
                self.need(")", "a comma or a closing bracket")
                return Call(function, tuple(arguments), tuple(named))


def parse(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.need("end", "an operator")
    return node
