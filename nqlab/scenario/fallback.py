# SPDX-License-Identifier: GPL-2.0-or-later
"""Refuse to measure a stack that the guest's kernel would not use.

blex falls back to plain blk-mq if a drive's queues are not what its policy needs: see
blex_set_layout(). This module works out which queues the NVMe driver will get.
"""

import re
from collections.abc import Iterator

from nqlab.base.errors import InputError
from nqlab.scenario.cgroup import STOCK_STACKS
from nqlab.scenario.controllers import LEAST_CQS as LEAST_CQS
from nqlab.scenario.controllers import Controller
from nqlab.scenario.model import Scenario
from nqlab.scenario.stack import STACKS, Policy

NEEDS_CQS = f"{LEAST_CQS} CQs with interrupts"

# blex deals the SQs to the classes of weighted round-robin in turn.
CLASSES = 3

# The interrupt vectors that x86 Linux can give to devices on each CPU, and how many of them the
# guest's other devices take.
VECTORS_PER_CPU, OTHER_VECTORS = 202, 3

_C_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_SETS_WEIGHTS = re.compile(r"\.\s*sets_weights\s*=\s*(true|1)\b")


def kernel_parameters(scenario: Scenario) -> list[tuple[str, str]]:
    """Return the names and values in machine.kernel_args, as the kernel reads them."""
    words = re.findall(r'(?:"[^"]*"?|[^\s"])+', scenario.machine.kernel_args)
    parts = (word.replace('"', "").partition("=") for word in words)
    return [(name.replace("-", "_"), value) for name, _, value in parts]


def _values(scenario: Scenario, parameter: str) -> list[str]:
    return [value for name, value in kernel_parameters(scenario) if name == parameter]


def queue_count(scenario: Scenario, parameter: str) -> int | None:
    """Return the last value of a parameter that the driver accepts: at most one for each CPU."""
    numbers = (int(v) for v in _values(scenario, parameter) if re.fullmatch(r"\+?[0-9]+", v))
    return [None, *(number for number in numbers if number <= scenario.machine.cpus)][-1]


def _sets_weights(scenario: Scenario) -> bool:
    if isinstance(scenario.stack, Policy):
        return bool(_SETS_WEIGHTS.search(_C_COMMENT.sub(" ", scenario.stack.text)))
    return scenario.stack == "d2fq"


def _overrides(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Yield (key, problem) for each setting that selects another stack, or bypasses this one."""
    stack, is_stock = scenario.stack, scenario.stack in STOCK_STACKS
    own = "vanilla" if is_stock else "loadable" if isinstance(stack, Policy) else stack
    # The kernel itself warns of a name that it does not know.
    for chosen in _values(scenario, "blex.stack")[-1:]:
        if chosen != own and chosen in (*STACKS, "loadable"):
            yield "machine.kernel_args", f"blex.stack={chosen} would replace {stack}; set stack"
    if stack == "split-rw" and queue_count(scenario, "nvme.write_queues") == 0:
        yield "machine.kernel_args", "nvme.write_queues=0 would turn split-rw into vanilla"
    for name, tenant in scenario.tenants.items():
        scheduler = tenant.fio.get("ioscheduler", "none")
        if tenant.count and scheduler != "none" and not is_stock:
            yield f"tenants.{name}.fio.ioscheduler", f"{scheduler} would bypass the stack {stack}"


def _interrupting(scenario: Scenario, controller: Controller) -> int:
    """Return how many of a controller's CQs have interrupts."""
    cqs = controller.completion_queues
    return cqs - min(queue_count(scenario, "nvme.poll_queues") or 0, cqs - 1)


def _queue_shortages(scenario: Scenario, drive: int, own: Controller) -> Iterator[tuple[str, str]]:
    key, sqs, cqs = scenario.drive_key(drive), own.submission_queues, own.completion_queues
    interrupting, count = _interrupting(scenario, own), len(scenario.controllers(drive))
    has = "the drive has" if count == 1 else f"one of the drive's {count} controllers has"
    if cqs < LEAST_CQS:
        limit = "submission_queues" if sqs < LEAST_CQS else "completion_queues"
        yield f"{key}.{limit}", f"{NEEDS_CQS}, and {has} 1 CQ"
    if interrupting < LEAST_CQS:
        offered = f"{key}.completion_queues = {cqs}" if count == 1 else f"the {cqs} that {has}"
        taken = f"nvme.poll_queues takes {cqs - interrupting} of {offered}"
        yield "machine.kernel_args", f"{NEEDS_CQS}, and {taken}"
    if _sets_weights(scenario):
        if scenario.drive(drive).arbitration != "weighted-round-robin":
            yield f"{key}.arbitration", '"weighted-round-robin"'
        routed = (*range(interrupting), *range(cqs, sqs))
        if len({index % CLASSES for index in routed}) < CLASSES:
            yield f"{key}.submission_queues", "an SQ with interrupts in each of three classes"


def _shortages(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Yield (key, what the stack needs) for each way in which the queues fall short."""
    drives, cpus = scenario.each_drive(), scenario.machine.cpus
    every = [(drive, own) for drive in range(len(drives)) for own in scenario.controllers(drive)]
    for drive, controller in every:
        yield from _queue_shortages(scenario, drive, controller)
    if any("nomsi" in value.split(",") for value in _values(scenario, "pci")):
        yield "machine.kernel_args", f"{NEEDS_CQS}, and pci=nomsi leaves a drive one interrupt"
    if scenario.stack in STOCK_STACKS:
        return

    # Each controller in turn takes a vector for its admin queue, and as many as it can for its CQs.
    slots = sum(device.paths for device in drives) if scenario.machine.is_full else 0
    wanted = [_interrupting(scenario, controller) for _, controller in every]
    left = VECTORS_PER_CPU * cpus - OTHER_VECTORS - slots - sum(1 + cqs for cqs in wanted[:-1])
    if left < 1 + LEAST_CQS:
        kind = "drives" if len(every) == len(drives) else "controllers"
        each = f"{wanted[0]} each" if len(set(wanted)) == 1 else f"{sum(wanted)} in all"
        yield (
            "device.completion_queues",
            f"{NEEDS_CQS} on each drive, and {len(every)} {kind} with {each} are more "
            f"than the interrupt vectors of machine.cpus = {cpus}",
        )


def require_stack(scenario: Scenario) -> None:
    """Raise InputError if the tenants' requests would not go through the scenario's stack."""
    for key, problem in _overrides(scenario):
        raise InputError(f"{scenario.origin}: {key}: {problem}")
    for key, needs in _shortages(scenario) if scenario.stack != "vanilla" else ():
        raise InputError(
            f"{scenario.origin}: {key}: {scenario.stack} would fall back to vanilla (plain "
            f"blk-mq), since it needs {needs}"
        )
