# SPDX-License-Identifier: GPL-2.0-or-later
"""Scenarios: what machine to make, and what to run on it."""

from nqlab.scenario.device import Device
from nqlab.scenario.load import load_scenario
from nqlab.scenario.model import STACKS, Scenario
from nqlab.scenario.namespace import Namespace
from nqlab.scenario.tenant import Tenant

__all__ = ["STACKS", "Device", "Namespace", "Scenario", "Tenant", "load_scenario"]
