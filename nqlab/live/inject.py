# SPDX-License-Identifier: GPL-2.0-or-later
"""Change a running guest: start and stop tenants, set their ionice class, and inject faults."""

import io
import json
import re
import shlex
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, get_args

from nqlab.base.errors import GuestError, InputError
from nqlab.base.progress import activity
from nqlab.build import ensure
from nqlab.guest import fio
from nqlab.guest.job import JOB_FOLDER
from nqlab.guest.plan import tenant_files
from nqlab.guest.zones import zone_options
from nqlab.live.vm import DEFAULT_SCENARIO, Vm, drive_path, scenario_file
from nqlab.scenario import Scenario, load_scenario
from nqlab.scenario.faults import Fault
from nqlab.scenario.load import read_toml, shipped
from nqlab.scenario.spdk import Function, functions_of, spdk_functions, spdk_tenants
from nqlab.scenario.table import suggest
from nqlab.scenario.tenant import Ionice
from nqlab.vm.controller import fault_properties
from nqlab.vm.monitor import CLOCK

DEFAULT_TENANT = "T"  # the bulk tenant of the default scenario
KINDS = [get_args(f.model_fields["kind"].annotation)[0] for f in get_args(get_args(Fault)[0])]

SCRIPT = Path(__file__).with_name("tenants.sh")
FOLDERS = JOB_FOLDER / "live"


def run_tenants_script(vm: Vm, *words: str, stdin: bytes = b"") -> str:
    """Run tenants.sh in the guest with the arguments `words`, and return its output."""
    done = vm.run(shlex.join(["exec", "sh", str(JOB_FOLDER / SCRIPT.name), *words]), stdin)
    if done.status:
        error = InputError if done.status == InputError.status else GuestError
        raise error(done.stderr.strip() or f"{SCRIPT.name} failed ({done.status})")
    return done.stdout


def _as_settings(key: str, value: Any) -> Iterator[str]:
    """Yield the --set arguments that give `key` the value `value`, which may be a nested table."""
    yield f"{key}={json.dumps({} if isinstance(value, dict) else value)}"
    for inner in value if isinstance(value, dict) else ():
        yield from _as_settings(f"{key}.{inner}", value[inner])


def _scenario(vm: Vm, settings: Sequence[str]) -> Scenario:
    """Reload the VM's scenario from its file, and apply `settings` after the VM's own.

    Relative paths are taken from the directory in which the VM was started.
    """
    record = vm.record
    with chdir(record.folder if record.folder.exists() else "/"):
        file = scenario_file(record.scenario if record.named else None)
        return load_scenario(file, [*record.settings, *settings])


def _with_tenants(vm: Vm, names: Sequence[str], settings: Sequence[str]) -> Scenario:
    """Return the VM's scenario with `settings`, and check that the tenants `names` can start.

    A tenant that the scenario lacks is taken from the default scenario.
    """
    for setting in settings:
        if not setting.strip().startswith("tenants."):
            raise InputError(
                f"--set {setting}: in a running VM only tenants can be set, "
                "as in --set tenants.T.count=8"
            )
    own, default = _scenario(vm, ()).tenants, read_toml(shipped("scenario")[DEFAULT_SCENARIO])
    borrowed = {n: t for n, t in default["tenants"].items() if n in names and n not in own}
    added = [line for n, t in borrowed.items() for line in _as_settings(f"tenants.{n}", t)]
    scenario = _scenario(vm, [*added, *settings])
    for name in names:
        if name not in scenario.tenants:
            known = scenario.tenants | default["tenants"]
            raise InputError(
                f"{scenario.origin}: there is no tenant {name}; {suggest(name, known)}"
            )
        if not scenario.tenants[name].count:
            raise InputError(f"tenant {name} has no threads; add --set tenants.{name}.count=1")
        # `io` has the tenant's cgroup settings.
        io, at_boot = scenario.tenants[name].io, own[name].io if name in own else None
        if io and io.model_fields_set and io != at_boot:
            raise InputError(f"tenants.{name}.io is set at boot; give it to nqlab vm start")
        if scenario.tenants[name].memory != (own[name].memory if name in own else None):
            raise InputError(f"tenants.{name}.memory is set at boot; give it to nqlab vm start")
    return scenario


def _single_tenant(scenario: Scenario, name: str) -> Scenario:
    """Return `scenario` with only the tenant `name`, set to end when that tenant does.

    That would make a fio tenant do its work once, so one that should loop is marked time_based.
    """
    tenant = scenario.tenants[name]
    if not (scenario.awaits(name) or tenant.command or tenant.iolog):
        tenant = tenant.model_copy(update={"fio": {"time_based": 1} | tenant.fio})
    return scenario.model_copy(update={"tenants": {name: tenant}, "until": "done"})


def _archive(files: Mapping[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in files.items():
            member, content = tarfile.TarInfo(name), text.encode(errors="surrogateescape")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _check_spdk(vm: Vm, scenario: Scenario, names: Sequence[str]) -> None:
    """Check that tenants keep to SPDK's drives, and that each drive has one process at a time."""
    owners = spdk_functions(scenario)
    if owners.keys() != spdk_functions(_scenario(vm, ())).keys():
        raise InputError("which drives are SPDK's is set at boot; give that to nqlab vm start")
    running = injected(vm) if owners else []
    users: dict[Function, str] = {}
    for name, tenant in spdk_tenants(scenario).items():
        for function in functions_of(scenario, tenant) if name in (*running, *names) else ():
            if (other := users.setdefault(function, name)) != name:
                raise InputError(
                    f"tenants {other} and {name} cannot both run on {function}: each injected "
                    "tenant is a process, and SPDK gives a controller to one"
                )


def start_tenants(
    vm: Vm, names: Sequence[str] = (DEFAULT_TENANT,), settings: Sequence[str] = ()
) -> None:
    """Start tenants, and wait until they run. Keys such as `start` and `stop` count from now."""
    scenario = _with_tenants(vm, names, settings)
    _check_spdk(vm, scenario, names)
    fio.check_options(scenario, ensure("fio").folder / "fio")
    zoned = zone_options(scenario, filled=False)  # of all tenants, so that they keep apart
    for name in names:
        tenant = scenario.tenants[name]
        files = tenant_files(_single_tenant(scenario, name), FOLDERS / name, live=True, zoned=zoned)
        files["ionice"] = ("timed" if tenant.ionice_changes else tenant.ionice) + "\n"
        with activity(f"Starting tenant {name}", quiet=True):
            run_tenants_script(vm, "start", name, stdin=_archive(files))


def injected(vm: Vm) -> list[str]:
    """Return the names of the tenants that were started and not stopped."""
    return [line.split()[0] for line in run_tenants_script(vm, "sample").splitlines()]


def _check_injected(vm: Vm, names: Sequence[str]) -> None:
    present = injected(vm)
    for name in names:
        if name not in present:
            advice = suggest(name, present) if present else "no tenant is running"
            raise InputError(f"tenant {name} is not running; {advice}")


def stop_tenants(vm: Vm, names: Sequence[str] = (DEFAULT_TENANT,)) -> None:
    """Stop tenants, and wait until their last requests have completed."""
    _check_injected(vm, names)
    for name in names:
        with activity(f"Stopping tenant {name}", quiet=True):
            run_tenants_script(vm, "stop", name)


def set_ionice(vm: Vm, names: Sequence[str], ionice: str) -> None:
    if ionice not in get_args(Ionice):
        raise InputError(f"--ionice {ionice}: {suggest(ionice, get_args(Ionice))}")
    _check_injected(vm, names)
    for name in names:
        run_tenants_script(vm, "ionice", name, ionice, str(fio.PRIORITY_CLASSES[ionice]))


def fire_fault(vm: Vm, kind: str, settings: Sequence[str] = ()) -> None:
    """Inject a fault. `settings` are KEY=VALUE for a [[faults]] table; `at` counts from now."""
    if kind not in KINDS:
        raise InputError(f"--fault {kind}: {suggest(kind, KINDS)}")
    if kind == "unplug" and not _scenario(vm, ()).machine.is_full:
        raise InputError("--fault unplug: needs a VM started with --set machine.kernel=full")
    table = [f'faults=[{{kind="{kind}"}}]', *(f"faults.0.{s.strip()}" for s in settings)]
    try:
        scenario = _scenario(vm, table)
    except InputError as error:
        raise InputError(re.sub(r"(?m)^.*?faults\.0\.", "--set ", str(error))) from None
    (fault,) = scenario.faults
    fields = fault_properties(fault)
    del fields["after-ns"]  # which counts from the start of a workload; at-ns is absolute
    if fault.at:
        fields["at-ns"] = vm.qmp("qom-get", **CLOCK)["ns"] + fault.at
    try:
        for path in filter(fault.strikes, range(scenario.drive(fault.drive).paths)):
            vm.qmp("qom-set", path=drive_path(fault.drive, path), property="faults", value=[fields])
    except GuestError:
        if kind != "power-cut":  # a power cut may end QEMU before it replies
            raise
