# SPDX-License-Identifier: GPL-2.0-or-later
"""Experiments' files, and what is made of results. No VM runs here."""

import csv
import io
import re

import pytest

from nqlab.base.errors import InputError
from nqlab.base.paths import PROJECT
from nqlab.build import Artifact, Build
from nqlab.result import Breakdown, Latency, TenantResult
from nqlab.result.timeline import TenantSeries, Timeline
from nqlab.run.identity import run_key
from nqlab.run.measure import empty_result
from nqlab.scenario.load import shipped
from nqlab.sweep.cluster import pack, unpack
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.outputs import analyse, output_files
from nqlab.sweep.points import FULL, Form
from nqlab.sweep.readings import Reading
from nqlab.sweep.scoreboard import escaped, load_summaries, scoreboard
from nqlab.sweep.store import open_store
from nqlab.sweep.sweep import plan
from nqlab.sweep.task import Outcome

MATRIX = """
scenario = "hol"
[axes]
stack = ["vanilla", "daredevil"]
T = { key = "tenants.T.count", values = [4, 32] }
"""
CLAIM = """
[[claims]]
statement = "s"
published = "9×"
ours = "tenants.L.latency_us.mean[stack=vanilla, T=32] / tenants.L.latency_us.mean[T=4]"
unit = "×"
"""


def build(kernel="k"):
    return Build(*(Artifact(PROJECT, sha256, None) for sha256 in ("q", kernel, "i", "f")))


@pytest.fixture
def experiment(tmp_path):
    def load(text, name="mine"):
        file = tmp_path / "a, é" / f"{name}.toml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8-sig", newline="\r\n")
        return load_experiment(file)

    return load


def made_up(folder, point):
    """L's latency is 100 µs for each T-tenant under vanilla, and 200 µs under any other stack."""
    scenario = point.scenario
    mean = 100 * scenario.tenants["T"].count if scenario.stack == "vanilla" else 200
    result = empty_result(scenario, build())
    for name, rate in ("L", 1e6), ("T", 3e6):
        latency = Latency(mean=mean, p50=mean, p99=2 * mean, p99_9=None, max=3 * mean)
        result.tenants[name] = TenantResult(
            ios=9, errors=0, iops=9, bytes_per_s=rate, latency_us=latency
        )
    kind = {"operation": "read", "size": 4096, "tenants": ["L"], "host_us": 5}
    result.breakdown = [
        Breakdown(**kind, commands=commands, stage_us={"queue": queue})
        for commands, queue in ((1, 10), (3, 30))
    ]
    series = TenantSeries(ios=[1, 8], bytes=[0, 0], mean_us=[None, 7], max_us=[1, 2], histogram=[])
    timeline = Timeline(
        edges_ns=[0, 10**6, 3 * 10**6], warmup_ns=0, tenants={"L": series}, queues=[]
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(result.to_json())
    (folder / "timeline.json").write_text(timeline.model_dump_json())
    return Reading(folder)


def analysed(experiment, form=FULL, failed=()):
    points, folder = plan(experiment, form), experiment.file.with_suffix("")
    readings = {p.name: made_up(folder / p.folder, p) for p in points if p.name not in failed}
    return analyse(experiment, form, points, readings, dict.fromkeys(failed, "it crashed"))


@pytest.mark.parametrize("name", shipped("experiment"))
def test_shipped_experiment_is_valid(name):
    experiment = load_experiment(name)
    assert 0 < len(plan(experiment, Form(quick=True))) <= len(plan(experiment))
    assert experiment.claims or experiment.tables


def test_the_scoreboard_has_every_shipped_claim():
    page = (PROJECT / "docs" / "scoreboard.md").read_text()
    lacking = [
        f"{name}: {claim.statement}"
        for name in shipped("experiment")
        for claim in load_experiment(name).claims
        if f"| {' | '.join(map(escaped, (claim.statement, claim.source, claim.published)))} |"
        not in page
    ]
    assert not lacking, "run these sweeps, then nqlab scoreboard"


def test_the_manual_has_valid_examples(experiment):
    manual = (PROJECT / "docs" / "experiment-files.md").read_text()
    first, matrix, table = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[:3]
    assert len(plan(experiment(first + table))) == 4
    assert len(plan(experiment(matrix))) == 11


def test_keys_are_applied_in_order(experiment):
    loaded = experiment("""
        scenario = "hol"
        only = [{ load = "read" }, { T = 4 }]
        skip = [{ load = "read", T = 8 }]
        set = { seed = 2, "namespaces.size" = "1GiB", tenants.X.count = 3 }
        axes.T = { key = ["tenants.T.count", "machine.cpus"], values = [4, 8, 16] }
        axes.load.variants = { write = {}, read = { seed = 3, tenants.T.fio.rw = "read" } }
        adjust = [{ where = { T = 16 }, set = { seed = 4 } }]
        quick = { axes = { T = [2] }, set = { seed = 5 } }
    """)
    points = plan(loaded)
    assert [(p.name, p.scenario.seed) for p in points] == [
        ("T=4,load=write", 2),
        ("T=4,load=read", 3),
        ("T=16,load=read", 4),
    ]
    last = points[-1].scenario
    assert (last.machine.cpus, last.tenants["X"].count, last.namespaces[0].size) == (16, 3, 2**30)
    assert (last.tenants["T"].fio["rw"], last.tenants["T"].fio["bs"]) == ("read", "128k")
    (quick,) = plan(loaded, Form(quick=True, settings=["warmup=0"]))
    assert (quick.name, quick.scenario.seed, quick.scenario.warmup) == ("T=2,load=read", 5, 0)
    assert len(plan(loaded, Form(only=["T=4"]))) == 2


@pytest.mark.parametrize(
    ("text", "form", "problem"),
    [
        ("claim = []" + MATRIX, FULL, "claim: there is no such key; did you mean claims"),
        (MATRIX + "seed = [1, 1]", FULL, "axes.seed: .* all different"),
        (MATRIX + "seed = [1, -1]", FULL, "point stack=vanilla,T=4,seed=-1: seed: must be"),
        (MATRIX.replace("tenants.T", "tenants.t"), FULL, "there is no tenant t"),
        ("skip = [{ T = 5 }]" + MATRIX, FULL, "skip: the axis T has no value 5"),
        (MATRIX + f"seed = {list(range(501))}", FULL, "2,004 points; the limit is 2,000"),
        (MATRIX + "".join(f"a{n} = {list(range(99))}\n" for n in range(9)), FULL, "the limits"),
        (
            "set.namespaces = [{ file = 'disk', size = '1GiB', modify = true }]" + MATRIX,
            FULL,
            "point stack=vanilla,T=4: namespaces: modify would let one point",
        ),
        (MATRIX, Form(quick=True), r"no \[quick\]"),
        (MATRIX, Form(settings=["stack=vanilla"]), "the axis stack sets this"),
        (MATRIX, Form(only=["stack=vanila"]), "did you mean vanilla"),
        (MATRIX + CLAIM + "rule = 'our > 1'", FULL, "claims.0: unknown name our"),
        (MATRIX + "[values]\nx = 'tenants.L.latency.mean'", FULL, "values.x: .*latency_us.mean"),
        (MATRIX + "[values]\nx = 'stages.M.queue'", FULL, "there is no tenant M"),
        (MATRIX + "[values]\nx = 'scenario.duration * 2'", FULL, "values.x: .*got text: '1s'"),
        (MATRIX + "[values]\nx = 'tenants.L.ios / scenario.duration'", FULL, "got text"),
        (MATRIX + "[values]\nx = 'tenants.*.ios / scenario.duration'", FULL, "got text"),
        (MATRIX + "[values]\nx = 'mean(scenario.machine.memory)'", FULL, "got text"),
        (MATRIX + "[values]\nx = 'tenants.L.ios > stack'", FULL, "got text"),
        (MATRIX + "[[figures]]\ntitle = ''\nx = 'T'\ny = '1'", FULL, "y has no such axis"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mistake_is_refused_beforehand(experiment, text, form, problem):
    with pytest.raises(InputError, match=problem):
        plan(experiment(text), form)


def with_rule(rule):
    values = "[values]\nlatency = 'tenants.L.latency_us.mean'\nbest = 'argmin(latency, stack)'"
    return f"{MATRIX}{values}{CLAIM}rule = {rule!r}"


@pytest.mark.parametrize(
    "rule",
    [
        *("ours", "ours - 2", "max(latency)", "count(ours > 2)", "sum(ours > 2)", "best"),
        *("if(ours > 2, 1, 0)", "if(ours > 2, 'yes', 'no')", "first(latency > 2, T)"),
        *("tenants.*.latency_us.p99.9", "queues.*.bytes", "stages.L.queue", "fio.jobs.0.error"),
        *("by(what, a=ours, b=latency[T=4, stack=vanilla])", "build.kernel", "abs(ours > 2)"),
    ],
)
def test_a_rule_that_is_no_comparison_is_refused_beforehand(experiment, rule):
    with pytest.raises(InputError, match=r"claims\.0: a rule must be a comparison"):
        plan(experiment(with_rule(rule)))


@pytest.mark.parametrize(
    "rule",
    [
        *("best * 2 > 1", "best > 1", "abs(best) > 1", "mean(best) > 1", "near(best[T=4], 1, 1)"),
        *("if(ours > 2, 'yes', 'no') + 1 > 1", "build.kernel / 2 > 1", "ours > '2'"),
        *("build.image < 1", "pareto(best, T, T)", "jain(best) > 0.9"),
    ],
)
def test_arithmetic_on_text_is_refused_beforehand(experiment, rule):
    with pytest.raises(InputError, match=r"claims\.0: expected a number, got text"):
        plan(experiment(with_rule(rule)))


@pytest.mark.parametrize(
    "rule",
    [
        *(
            "modelled",
            "not power_cut",
            "max(ours > 2)",
            "all(ours)",
            "median(ours[stack!=vanilla] > 2)",
        ),
        *("if(ours > 2, ours > 3, 'never')", "if(ours > 2, 1, 'never') * 2 > 1", "ours * '2' > 1"),
        *("best[T=4] == 'daredevil'", "argmax(latency, T) * 2 > 1"),
        *("by(what, a=ours > 2, b=ours > 3)", "scenario.device.write_cache", "count(best) == 2"),
        "sum(ours > 2) == 2",
    ],
)
def test_a_rule_that_can_be_judged_is(experiment, rule):
    assert analysed(experiment(with_rule(rule))).summary.claims[0].holds is True


def test_verdicts(experiment):
    rules = "rule = 'ours >= 8'", "rule = 'ours > 8'"
    loaded = experiment(
        MATRIX + "".join(f"{CLAIM}{r}\nfinding = 'is {{min(ours)}}'" for r in rules)
    )
    met, missed = analysed(loaded).summary.claims
    assert (met.ours, met.verdict, met.finding) == ("vanilla: 8×; daredevil: 16×", "reproduced", "")
    assert (missed.verdict, missed.finding) == ("not reproduced", "is 8")
    for partial in (
        analysed(loaded, failed=["stack=vanilla,T=4"]),
        analysed(loaded, Form(only=["T=4"])),
    ):
        assert partial.summary.claims[0].verdict == "not measured"


def test_a_tenant_may_be_in_only_some_points(experiment):
    variants = "kind.variants = { plain = {}, more = { tenants.X.count = 1 } }"
    loaded = experiment(f"{MATRIX}{variants}\n[values]\nx = 'tenants.X.iops'")
    assert [record["x"] for record in analysed(loaded, Form(only=["kind=plain"])).records] == [
        None
    ] * 4


def test_text_is_harmless_where_it_meets_no_figure(experiment):
    variants = "X.variants = { never = {}, 2 = { tenants.X.count = 2 } }"
    values = "a = 'tenants.X.ios / X'\nb = 'tenants.*.ios[X=2|2] / X'\nc = 'stack < \"e\"'"
    assert len(plan(experiment(f"{MATRIX}{variants}\n[values]\n{values}"))) == 8


def test_stars_stages_and_time(experiment):
    values = "jain(tenants.*.bytes_per_s, tenants)", "sum(stages.L.*, stages)"
    values += "max(timeline.L.iops, time)", "argmin(timeline.L.mean_us, time)"
    text = MATRIX + "[values]\n" + "".join(f"v{n} = '{v}'\n" for n, v in enumerate(values))
    record = analysed(experiment(text)).records[0]
    assert [record[f"v{n}"] for n in range(4)] == [0.8, 30, 4000, 3]


def test_charts(experiment):
    loaded = experiment(f"""{MATRIX}
        [[figures]]
        title = "line"
        x = "T"
        y = "tenants.L.latency_us.mean"
        [[figures]]
        title = "front"
        kind = "scatter"
        x = "tenants.T.bytes_per_s * T"
        x_unit = "B/s"
        y = "tenants.L.latency_us.mean"
        panels = "stack"
        front = "pareto(T, -tenants.L.latency_us.mean, T)"
    """)
    line, vanilla, daredevil = (chart.figure["data"] for chart in analysed(loaded).charts)
    assert [(trace["name"], trace["x"], trace["y"]) for trace in line] == [
        ("vanilla", [4, 32], [400, 3200]),
        ("daredevil", [4, 32], [200, 200]),
    ]
    assert (vanilla[1]["x"], daredevil[1]["x"]) == ([12, 96], [96])


def test_a_series_keeps_its_colour_in_every_figure(experiment):
    figure = "[[figures]]\ntitle = ''\nx = 'T'\ny = 'tenants.L.iops{}'\n"
    loaded = experiment(MATRIX + figure.format("") + figure.format("[stack!=vanilla]"))
    both, one = (chart.figure["data"] for chart in analysed(loaded).charts)
    assert both[0]["marker"] != both[1]["marker"] == one[0]["marker"]


def test_users_text_stays_text(experiment):
    name = "=<b>&|$(x),../é"
    loaded = experiment(f"title = '{name}'{MATRIX}kind.variants.'{name}' = {{}}")
    analysis = analysed(loaded)
    files = output_files(loaded, analysis)
    assert "<b>" not in files["report.html"] + scoreboard([analysis.summary])
    assert next(csv.DictReader(io.StringIO(files["points.csv"])))["kind"] == f"'{name}"
    assert all(re.fullmatch(r"[\w.=,-]+", point.folder) for point in analysis.summary.points)


def test_scoreboard_prefers_the_full_form_and_merges_tables(experiment, tmp_path):
    table = """
        [[tables]]
        title = "Table"
        rows = "stack"
        [[tables.columns]]
        title = "NAME"
        value = "tenants.L.latency_us.mean[T=32]"
        unit = "µs"
        verdict = "value < 1000"
        published.vanilla = "yes"
    """
    forms = ("one", FULL), ("one", Form(only=["stack=daredevil"])), ("two", FULL)
    for number, (name, form) in enumerate(forms):
        loaded = experiment(f"{MATRIX}{CLAIM}rule = 'ours > 9'{table}".replace("NAME", name), name)
        (tmp_path / str(number)).mkdir()
        summary = analysed(loaded, form).summary.model_dump_json()
        (tmp_path / str(number) / "summary.json").write_text(summary)
    page = scoreboard(load_summaries(tmp_path))
    assert "| vanilla | no, 3.20 ms (published: yes) | no, 3.20 ms (published: yes) |" in page
    assert "| 9× | vanilla: 8×; daredevil: 16× | `ours > 9` | **not reproduced** |" in page
    assert "    nqlab sweep one.toml\n" in page
    assert "--only" not in page


@pytest.fixture
def with_image(experiment, tmp_path):
    loaded = experiment("set.namespaces.file = 'disk.img'\naxes.seed = [1, 2]")
    loaded.file.with_name("disk.img").write_bytes(b"a" * 2**20)
    return [point.scenario for point in plan(loaded)]


def test_key_follows_scenario_build_and_input_files(with_image):
    first, second = with_image
    keys = [run_key(first, build()), run_key(second, build()), run_key(first, build("new"))]
    assert run_key(first, build()) == keys[0]
    first.namespaces[0].path.write_bytes(b"b" * 2**21)
    assert len({*keys, run_key(first, build())}) == 4


def test_input_files_travel_with_a_point(with_image, tmp_path):
    parcel = pack(with_image[0], build())
    key = run_key(with_image[0], build())
    with_image[0].namespaces[0].path.unlink()
    theirs = unpack(parcel, tmp_path / "worker")
    assert theirs.namespaces[0].path.read_bytes() == b"a" * 2**20
    assert run_key(theirs, build()) == key


def test_a_link_in_a_copied_directory_travels_as_a_link(experiment, tmp_path):
    loaded = experiment("set.guest.copy_in = ['tree:/tree']\naxes.seed = [1]")
    (tree := loaded.file.with_name("tree")).mkdir()
    (tree / "file").write_text("content")
    (tree / "link").symlink_to("file")
    (tree / "dangling").symlink_to("/nowhere")
    ours = plan(loaded)[0].scenario
    theirs = unpack(pack(ours, build()), tmp_path / "worker")
    assert theirs.guest.copy_in[0].identity() == ours.guest.copy_in[0].identity()


def test_only_an_intact_point_with_the_same_key_is_kept(tmp_path):
    with open_store(tmp_path / "a", "one") as store:
        store.keep("p", "key", Outcome({"result.json": b"1"}))
        store.keep("p", "newer", Outcome({"console.log": b"oops"}, "it crashed"))
        assert (store.has("p", "key"), store.has("p", "newer")) == (True, False)
    with open_store(tmp_path / "b", "one") as afresh, open_store(tmp_path / "c", "two") as other:
        assert (afresh.has("p", "key"), other.has("q", "key")) == (False, True)
        (other.folder("q") / "result.json").write_bytes(b"2")
        (store.folder("p") / "result.json").unlink()
        assert not other.has("q", "key")
