# SPDX-License-Identifier: GPL-2.0-or-later
"""Experiments: a matrix of scenarios, and the figures and claims drawn from their results.

experiment and points say what to run; task, cluster and store run it and keep
it; syntax, grid, readings and evaluate give expressions their values; summary,
page and scoreboard show them.
"""
