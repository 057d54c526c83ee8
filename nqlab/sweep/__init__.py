# SPDX-License-Identifier: GPL-2.0-or-later
"""Experiments: a matrix of scenarios, and the figures and claims drawn from their results.

A point is one scenario of the matrix. The modules, by stage:

- sweep: the entry point, which drives the stages below.
- experiment, points: load an experiment file and expand it into points.
- runner, task, cluster, store: run the points, locally or on Dask, and store their results.
- syntax, evaluate, grid, kinds, readings: parse, check and evaluate expressions over the results.
- rules: judge a claim, and the direction and size of its effect.
- summary, charts, formatting, outputs: produce summary.json, points.csv and report.html.
- scoreboard: merge the summaries of several sweeps into one Markdown page.
- flips: compare the verdicts of two runs of the same sweeps.
"""
