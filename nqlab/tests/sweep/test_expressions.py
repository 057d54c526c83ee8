# SPDX-License-Identifier: GPL-2.0-or-later
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.formatting import fill
from nqlab.sweep.grid import Grid
from nqlab.sweep.syntax import ExpressionError

AXES = {"stack": ["old", "new-one"], "T": [4, 8, 32]}
PLACES = [(stack, count) for stack in AXES["stack"] for count in AXES["T"]]
FIGURES = {
    "l.p99.9": dict(zip(PLACES, [40, 80, 320, 10, 40, 20], strict=True)),
    "l.rate": dict(zip(PLACES, [1, 3, 2, 5, 4, 6], strict=True)),
    "l.failed": dict(zip(PLACES, [1, None, 1, 2, 2, 2], strict=True)),
    "l.sparse": {("old", 4): 8, ("old", 8): 9, ("new-one", 8): 3},
}


def read(key):
    if key not in FIGURES:
        raise ExpressionError(f"no {key}")
    return Grid(("stack", "T"), FIGURES[key])


@pytest.fixture
def evaluate():
    values = {
        "tail": "l.p99.9",
        "gain": "tail[stack=old] / tail[stack=new-one]",
        "a": "b",
        "b": "a",
    }
    return Evaluator(read, AXES, values)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - 8 / 4 / 2", 6),
        ("-(1 + 2) * 2", -6),
        ("1 < 2 < 3 and not 1 < 3 < 2", True),
        ("1 > 2 or 2 >= 2", True),
        ("tail[stack=old, T=32]", 320),
        ("tail[stack='new-one'][T=8]", 40),
        ("max(gain)", 16),
        ("min(gain[T!=8])", 4),
        ("mean(gain[T=4|8])", 3),
        ("sum(gain[T>4])", 18),
        ("argmin(gain, T)", 8),
        ("first(gain > 3)", 4),
        ("max(min(tail, stack))", 40),
        ("max(tail[stack=old] / T)", 10),
        ("count(l.sparse[stack=old] / l.sparse[stack=new-one])", 1),
        ("jain(by(who, A=1, B=3))", 0.8),
        ("weighted_jain(by(who, A=1, B=3), by(who, B=6, A=2), who)", 1),
        ("near(105, 100, 0.1) and not near(89, 100, 0.1)", True),
        ("if(max(gain) > 20, 'yes', 'partly')", "partly"),
        ("max(l.failed)", None),
        ("max(l.failed[stack=new-one])", 2),
        ("1 / 0", None),
    ],
)
def test_value(evaluate, text, value):
    assert evaluate(text).cells == {(): value}


def test_by_keeps_a_place_that_lacks_one_of_its_values(evaluate):
    both = evaluate("by(what, rate=l.rate, sparse=l.sparse)").cells
    assert len(both) == 2 * len(PLACES)
    assert (both["old", 32, "rate"], both["old", 32, "sparse"]) == (2, None)
    assert (both["old", 8, "rate"], both["old", 8, "sparse"]) == (3, 9)


def test_by_makes_up_no_place(evaluate):
    """A value with fewer axes is repeated only where another has a cell, if any has."""
    cells = evaluate("by(what, sparse=l.sparse, one=1, count=T)").cells
    assert {at[:2] for at in cells} == {*FIGURES["l.sparse"], ("old", 32), ("new-one", 32)}
    assert [cells["old", 32, what] for what in ("sparse", "one", "count")] == [None, 1, 32]


def test_pareto_front_is_found_within_each_group(evaluate):
    front = evaluate("pareto(-tail, l.rate, T)").cells
    assert [front[place] for place in PLACES] == [True, True, False, True, False, True]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("gian", "did you mean gain?"),
        ("tail[stak=old]", "did you mean stack?"),
        ("tail[stack=odl]", "did you mean old?"),
        ("gain[stack=old]", "no axis stack"),
        ("tail[old]", "AXIS=VALUE"),
        ("maxx(tail)", "did you mean max?"),
        ("max(tail, 3)", "expected an axis name"),
        ("near(1, 2)", "takes 3"),
        ("argmax(tail)", "exactly one axis"),
        ("(1 + 2", "closing bracket"),
        ("1 2", "an operator"),
        ("a", "defined in terms of itself"),
        ("stack * 2", "expected a number, got text"),
        ("__import__('os')", "no function __import__"),
        ("(" * 300 + "1" + ")" * 300, "more than 200 parts"),
    ],
)
def test_mistake_is_named(evaluate, text, problem):
    with pytest.raises(ExpressionError, match=problem.replace("?", r"\?")):
        evaluate(text)


WORDS = "tail T stack max by if pareto first abs ( ( ) ) , + / < and not A= 0 'x' [T=4] [T>x] [] -"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join) | st.text(max_size=12))
def test_any_text_is_a_value_or_a_clear_error(text):
    try:
        value = Evaluator(read, AXES, {"tail": "l.p99.9"})(text)
    except ExpressionError:
        return
    assert all(len(place) == len(value.axes) for place in value.cells)


def test_sentences_get_their_numbers_from_expressions(evaluate):
    text = "{max(tail) * 10:µs} is\n {1 / 8:%}, {gain[T>4]:×}, {max(l.failed)}"
    assert fill(text, evaluate) == "3.20 ms is 12.5%, T=8: 2×; T=32: 16×, -"
