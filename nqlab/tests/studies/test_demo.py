# SPDX-License-Identifier: GPL-2.0-or-later
"""What the demo prints, given made-up results."""

from nqlab.studies.demo import demo
from nqlab.tests import made_up


def test_the_tables_and_the_lead_over_the_best_rival(tmp_path, monkeypatch, capsys):
    def result(scenario):
        mean = {"vanilla": 8000, "static-split": 400, "dare-pack": 200}.get(scenario.stack, 1000)
        bulk = 950 if scenario.stack == "dare-pack" else 1000
        return made_up.result(
            L=made_up.tenant(4_000_000 // mean, mean=mean), T=made_up.tenant(bulk)
        )

    monkeypatch.setattr("nqlab.studies.demo.run_scenarios", lambda s: list(map(result, s.values())))
    demo(tmp_path)
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.count("(stock Linux) 8.00 ms ~16.00 ms 1.0× 100%") == 2
    assert printed.count("T held back 200.0 µs 400.0 µs 40.0× 95%") == 2
    assert "rivals, static-split, dare-pack's speed-up is 2.00×" in printed
