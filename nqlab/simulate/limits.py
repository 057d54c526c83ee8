# SPDX-License-Identifier: GPL-2.0-or-later
"""Refuse the keys of a scenario that need a guest. options.py does so for fio's options."""

from collections.abc import Iterator

from nqlab.base.errors import InputError
from nqlab.scenario import Scenario
from nqlab.scenario.cgroup import STOCK_STACKS
from nqlab.scenario.expect import is_cpu_time, split_key
from nqlab.scenario.fallback import kernel_parameters, require_stack

QUEUE_PARAMETERS = "nvme.poll_queues", "nvme.write_queues"
GUEST_FIGURES = "guest_instructions", "layer_instructions"


def needs_guest(origin: str, key: str, what: str, advice: str = "") -> InputError:
    """Return the error for `key`, whose value `what` cannot be simulated."""
    ways = f"{advice}, or use" if advice else "use"
    return InputError(f"{origin}: {key}: {what} needs a guest; {ways} 'nqlab run'")


def _kernel(scenario: Scenario) -> Iterator[tuple[str, ...]]:
    machine, io = scenario.machine, scenario.io
    if scenario.stack not in STOCK_STACKS:
        yield "stack", str(scenario.stack), f"set stack to {' or '.join(STOCK_STACKS)}"
    for name, tenant in scenario.tenants.items():
        if tenant.io and tenant.io.model_fields_set:
            yield f"tenants.{name}.io.{min(tenant.io.model_fields_set)}", "a cgroup control"
        if tenant.memory:
            yield f"tenants.{name}.memory", "a cgroup control"
    if scenario.memory.pagecache_limit:
        yield "memory.pagecache_limit", "a cgroup control"
    if io.cost:
        yield "io.cost", "a cgroup control"
    if io.scheduler not in (None, "none"):
        yield "io.scheduler", f"the scheduler {io.scheduler}", 'set it to "none"'
    if machine.kernel not in ("lab", "full", "plain"):
        yield "machine.kernel", f"the {machine.kernel} kernel"
    if machine.kernel_config:
        yield "machine.kernel_config", machine.kernel_config[0]
    for parameter, _ in kernel_parameters(scenario):
        if parameter not in QUEUE_PARAMETERS:
            yield "machine.kernel_args", parameter
    for key in "count_layers", "trace_formats":
        if getattr(machine, key):
            yield f"machine.{key}", "looking into the kernel"


def _drives(scenario: Scenario) -> Iterator[tuple[str, ...]]:
    for drive, device in enumerate(scenario.each_drive()):
        if device.remember:
            yield f"{scenario.drive_key(drive)}.remember", "a drive that remembers"
        for name in device.properties:
            yield f"{scenario.drive_key(drive)}.properties.{name}", "a property of QEMU's"


def _workload(scenario: Scenario) -> Iterator[tuple[str, ...]]:
    for name, tenant in scenario.tenants.items():
        if tenant.command and tenant.count:
            yield f"tenants.{name}.command", "a command"
        if tenant.has_spdk_engine:
            yield f"tenants.{name}.fio.ioengine", "SPDK"
    for number, namespace in enumerate(scenario.namespaces):
        if namespace.filesystem:
            yield f"namespaces.{number}.filesystem", f"the file system {namespace.filesystem}"
        if namespace.file:
            yield f"namespaces.{number}.file", "an image"
        for name in namespace.properties:
            yield f"namespaces.{number}.properties.{name}", "a property of QEMU's"
    for key, value in scenario.guest:
        if value:
            yield f"guest.{key}", "this key"
    for number, fault in enumerate(scenario.faults):
        yield f"faults.{number}", f"the fault {fault.kind}"
    for key in scenario.expect:
        if split_key(key)[0] in GUEST_FIGURES:
            yield f'expect."{key}"', "a count of instructions"
        if is_cpu_time(key):
            yield f'expect."{key}"', "CPU time"


def require_no_guest(scenario: Scenario) -> None:
    """Raise InputError, which names the key, if the scenario cannot be run without a guest."""
    for problem in (*_kernel(scenario), *_drives(scenario), *_workload(scenario)):
        raise needs_guest(scenario.origin, *problem)
    require_stack(scenario)
