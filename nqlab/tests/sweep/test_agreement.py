# SPDX-License-Identifier: GPL-2.0-or-later
"""A claim's direction and size, and its verdict under a second set of seeds. No VM runs here."""

import itertools
import random
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nqlab import InputError, run_sweep
from nqlab.cli import app
from nqlab.run.collect import Collected
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.grid import Grid
from nqlab.sweep.replicated import ReplicatedEvaluator
from nqlab.sweep.rules import FIRM_SEEDS, decide_rule
from nqlab.sweep.scoreboard import load_summaries, scoreboard
from nqlab.tests import made_up

MATRIX = """
scenario = "hol"
[axes]
stack = ["vanilla", "daredevil"]
[values]
mean = "tenants.L.latency_us.mean"
"""


@pytest.fixture(autouse=True)
def means(guests, tmp_path, monkeypatch):
    """L's mean is 8 µs plus the seed, or ten times that under vanilla."""

    def collect(scenario, machine, output):
        mean = (8.0 + scenario.seed) * (10 if scenario.stack == "vanilla" else 1)
        result = made_up.result(L=made_up.tenant(500, mean=mean))
        result.scenario = scenario.model_dump(mode="json")
        return Collected(result)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nqlab.run.runner.collect", collect)
    monkeypatch.setattr("nqlab.sweep.runner.run_key", lambda s, _: f"{s.stack} {s.seed}")


def claim(keys="", rule="ours > 1", ours="mean[stack=daredevil]", published="much"):
    head = f'[[claims]]\nstatement = "So."\npublished = "{published}"\n'
    return f'{head}ours = "{ours}"\nrule = "{rule}"\n{keys}\n'


def sized(size, **options):
    return claim(f'direction = "ours > 1"\nsize = {size}', **options)


def write(*claims):
    Path("mine.toml").write_text(MATRIX + "".join(claims))


def judged(*claims, seeds=None):
    write(*claims)
    run_sweep("mine.toml", "out", seeds=seeds)
    return load_summaries(Path("out"))[0]


def nqlab(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def test_the_size_holds_within_a_quarter_either_way():
    """Ours is 9, and 90 under vanilla."""
    both, only = "direction and size", "direction only"
    wanted = {
        sized(12): both,
        sized(12.1): only,
        sized(7.2): both,
        sized(7.1): only,
        sized([2, 7.2]): both,
        sized([12.1, 20]): only,
        sized("[-inf, 100]"): both,
        sized("[13, inf]"): only,
        sized('"20 / 2"'): both,
        sized(10, ours="mean"): only,
        sized('"by(stack, vanilla=100, daredevil=10)"', ours="mean"): both,
        claim('direction = "ours < 0"\nsize = -10', ours="-mean[stack=daredevil]"): both,
        claim('direction = "ours > 10"\nsize = 9'): "not the direction",
        claim('direction = "ours > 1"', rule="ours > 100"): "direction; no size given",
        sized(9, ours="tenants.L.latency_us.p99.9"): "not measured",
        claim(): "",
    }
    claims = judged(*wanted).claims
    assert [each.agreement for each in claims] == list(wanted.values())
    assert [each.size.wanted for each in claims[5:7]] == ["12.1 to 20", "at most 100"]
    assert [each.holds for each in claims[12:14]] == [True, False]


def test_the_whole_interval_must_have_the_size():
    """Ours is 11 ± 1.96, or 9.04 to 12.96."""
    claims = judged(
        sized(11), sized(10), sized(7), claim('direction = "ours > 10"'), seeds=5
    ).claims
    assert [each.agreement for each in claims] == [
        *("direction and size", "direction; size undecided"),
        *("direction only", "direction undecided"),
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (claim("size = 3"), "needs a direction"),
        (sized(3, published=""), "needs published"),
        *((sized(size), "a range such as") for size in ("true", "nan", [1, 2, 3], [[1]])),
        *((sized(size), "lower end first") for size in ([4, 2], "inf", "[-inf, inf]")),
        (sized('"33×"'), r"claims\.0\.size: cannot read"),
        (sized('"2 > 1"'), "must both be numbers"),
        (claim('direction = "ours"\nsize = 1', "ours", "mean > 1"), "must both be numbers"),
        (claim('direction = "ours"'), r"claims\.0\.direction: a rule must be a comparison"),
    ],
)
def test_a_mistake_is_refused_beforehand(guests, text, problem):
    with pytest.raises(InputError, match=problem):
        judged(text)
    assert not guests.booted


def test_the_board_starts_with_the_counts():
    claims = sized(9), sized(90), sized(90, rule="ours > 45"), claim(), claim(published="")
    page = scoreboard([judged(*claims)])
    top = page.partition("##")[0]
    assert "claims: 4.** Verdicts: 3 reproduced (75%), 1 not reproduced (25%)." in top
    assert "| direction and size | 1 | 1 | 0 |\n| direction only | 2 | 1 | 1 |\n| not stated" in top
    assert "under 5 seeds: 4." in top
    assert "; direction: `ours > 1`; size: `90` | reproduced | direction only |" in page
    assert "Drive: `pm1735-datasheet`. [Host](host.md): `server`." in page
    assert "reproduced (direction only)" in Path("out/report.html").read_text()
    assert "rovisional" not in scoreboard([judged(*claims, seeds=5)])


def test_a_second_set_of_seeds_shows_what_flips(guests):
    """Ours is 10 ± 2.48 in the first set, and 1,010 ± 2.48 in the second."""
    steady, unsettled = claim(rule="ours > 1"), claim(rule="ours > 9")
    write(steady, unsettled, claim(rule="ours < 100"))
    nqlab("sweep mine.toml --seeds 3")
    nqlab("sweep mine.toml --seeds 3 --seed-set 2")
    assert {scenario.seed for scenario in guests.booted} == {1, 2, 3, 1001, 1002, 1003}
    assert load_summaries(Path("results/set-2"))[0].whole

    done = nqlab("scoreboard results --against results/set-2")
    heads = [line.partition(":")[0] for line in done.stdout.splitlines() if line[0] == "["]
    assert (done.exit_code, heads) == (1, ["[flips] mine, claim 3", "[changes] mine, claim 2"])
    assert not Path("docs").exists()

    write(unsettled, steady)
    nqlab("sweep mine.toml --seeds 3")
    done = nqlab("scoreboard results --against results/set-2 --out board.md")
    assert done.exit_code == 0 and "only one run has: 1, in mine" in done.stdout
    assert "Verdicts that flip: 0 of 2. Other changes: 1." in Path("board.md").read_text()
    assert "by the same command: mine" in nqlab("scoreboard results --against results").stdout

    judged(claim(rule="ours > 2"))
    done = nqlab("scoreboard results --against out")
    assert done.exit_code == 2 and "no claim in common" in done.stderr
    assert nqlab(f"sweep mine.toml --seed-set {10**16}").exit_code == 2


def chance_of_a_flip(rule, samples):
    """Return the chance that two of `samples`, each a set of seeds, get opposite verdicts."""
    verdicts = Counter()
    for sample in samples:
        replicates = [Evaluator(lambda _, x=x: Grid.single(x), {}, {}) for x in sample]
        verdicts[decide_rule(ReplicatedEvaluator(replicates)(rule)).met] += 1
    return 2 * verdicts[True] * verdicts[False] / verdicts.total() ** 2


@pytest.mark.parametrize(
    ("rule", "most"), [("x == 1", 0.002), ("x > 0.5", 0.002), ("x >= 1", 0.012)]
)
def test_the_toss_of_a_coin_seldom_flips(rule, most):
    """These are the manual's figures."""
    assert chance_of_a_flip(rule, itertools.product((0, 1), repeat=FIRM_SEEDS)) < most


def test_an_exact_tie_seldom_flips():
    draw = random.Random(1)
    samples = ([draw.gauss() for _ in range(FIRM_SEEDS)] for _ in range(400))
    assert 0 < chance_of_a_flip("x > 0", samples) < 0.003
