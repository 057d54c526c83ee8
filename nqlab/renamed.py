# SPDX-License-Identifier: GPL-2.0-or-later
"""Keep released module paths and names importable after they have been moved or renamed.

An old path gives the same module object as the new one, so classes, pickles and mocks agree.
"""

import pkgutil
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_loader
from types import ModuleType
from typing import Any

# Old name: new name, both without "nqlab.". A new name is MODULE, MODULE:NAME, or "".
RENAMED = {
    # Packages that no longer exist.
    "policy": "",
    "virt": "",
    "workload": "",
    # Modules.
    "bench": "studies.bench",
    "breakdown": "run.breakdown",
    "calibrate": "studies.calibrate",
    "collect": "run.collect",
    "copies": "base.copies",
    "course.typed": "course.quantities",
    "demo": "studies.demo",
    "differences": "analysis.differences",
    "doctor": "cli.doctor",
    "errors": "base.errors",
    "execute": "run.execute",
    "figures": "analysis.figures",
    "fio": "guest.fio",
    "layers": "vm.layers",
    "leftovers": "run.output_dir",
    "live.frames": "vm.libvirt.frames",
    "live.switchboard": "vm.libvirt.session_mux",
    "locks": "base.locks",
    "measure": "run.measure",
    "observations": "run.samples",
    "parallel": "run.parallel",
    "paths": "base.paths",
    "perfetto": "report.perfetto",
    "policy.diagnosis": "guest.policy_diagnosis",
    "policy.module": "guest.policy_module",
    "policy.scorecard": "studies.scorecard",
    "policy.skeleton": "studies.policy_skeleton",
    "progress": "base.progress",
    "publish": "base.publish",
    "recall": "run.result_cache",
    "report.sheets": "report.csv_files",
    "scenario.units": "base.units",
    "series": "run.time_series",
    "sweep.wording": "sweep.formatting",
    "tables": "report.tables",
    "text": "base.text",
    "timeline": "result.timeline",
    "verdict": "analysis.verdict",
    "virt.backend": "vm.libvirt.backend",
    "virt.client": "vm.libvirt.client",
    "virt.domain": "vm.libvirt.domain",
    "virt.driver": "vm.libvirt.driver",
    "virt.files": "vm.libvirt.files",
    "virt.keeper": "vm.libvirt.supervisor",
    "virt.probes": "vm.libvirt.capabilities",
    "virt.reaper": "vm.libvirt.reaper",
    "vm.job": "guest.job",
    "vm.rehearsal": "vm.dry_run",
    "vm.scratch": "base.scratch",
    "workload.cgroups": "guest.cgroups",
    "workload.cost_model": "guest.cost_model",
    "workload.plan": "guest.plan",
    "workload.setup": "guest.setup",
    # Functions, classes and constants.
    "build.imported.STAND_IN": "build.imported:WRAPPER_SUFFIX",
    "build.imported.add_stand_in": "build.imported:add_wrapper",
    "build.imported.holds": "build.imported:is_imported",
    "build.imported.shelf": "build.imported:bundles_folder",
    "build.recipe.digest_of": "base.hashing:digest_of",
    "build.recipe.files_under": "base.hashing:files_under",
    "build.recipe.is_executable": "base.hashing:is_executable",
    "build.recipe.sha256_of": "base.hashing:sha256_of",
    "build.steps.staged": "base.publish:staged",
    "cli.guests.run": "cli.scenarios:run",
    "cli.guests.schema": "cli.scenarios:schema",
    "course.folder.usual_folder": "course.folder:default_folder",
    "live.inject.BLOCKER": "live.inject:DEFAULT_TENANT",
    "live.inject.ask": "live.inject:run_tenants_script",
    "live.session.pieces": "live.session:chunk_source",
    "live.switchboard.Switchboard": "vm.libvirt.session_mux:SessionMux",
    "live.terminal.Left": "live.terminal:EscapePressed",
    "measure.unmeasured": "run.measure:empty_result",
    "observations.Conducted": "run.samples:TenantSamples",
    "observations.Meter": "run.samples:MeterSamples",
    "observations.drive_in": "run.samples:drive_counters",
    "parallel.side_by_side": "run.parallel:run_in_parallel",
    "perfetto.MOST_COMMANDS": "report.perfetto:MAX_COMMANDS",
    "perfetto.USUAL_COMMANDS": "report.perfetto:DEFAULT_COMMANDS",
    "recall.results_of": "run.result_cache:cached_results",
    "report.REPORT_FILE": "report.files:REPORT_FILE",
    "report.derived_files": "report.files:derived_files",
    "report.series.LEAST_RATES": "report.rates:LEAST_RATES",
    "report.series.REQUESTS_PER_RATE": "report.rates:REQUESTS_PER_RATE",
    "result.Model": "result.model:Model",
    "run.FAILED": "run.runner:FAILED",
    "run.OPTIONAL_FILES": "run.runner:OPTIONAL_FILES",
    "run.cause_of": "run.runner:cause_of",
    "run.prepare_run": "run.runner:prepare_run",
    "run.run_prepared": "run.runner:run_prepared",
    "run.run_scenario": "run.runner:run_scenario",
    "run.run_scenarios": "run.runner:run_scenarios",
    "run.run_tenants": "run.runner:run_tenants",
    "run.tenants_job": "run.runner:tenants_job",
    "scenario.cgroup.settle_io": "scenario.cgroup:resolve_io",
    "sweep.cluster.Parcel": "sweep.cluster:PackedRun",
    "sweep.outputs.Analysis": "sweep.outputs:SweepResult",
    "sweep.summary.blaming": "sweep.summary:errors_at_key",
    "sweep.task.BYSTANDERS": "run.identity:UNHASHED_PACKAGES",
    "sweep.task.PACKAGE": "run.identity:PACKAGE",
    "sweep.task.ScenarioPickler": "run.identity:ScenarioPickler",
    "sweep.task.build_identity": "run.identity:build_identity",
    "sweep.task.harness_digest": "run.identity:harness_digest",
    "sweep.task.point_key": "run.identity:run_key",
    "tables.likeness": "report.tables:differences_text",
    "virt.client.dial": "vm.libvirt.client:connect_socket",
    "virt.client.keeper": "vm.libvirt.client:supervised_domain",
    "virt.files.KEEPER_LOG": "vm.libvirt.files:SUPERVISOR_LOG",
    "virt.keeper.Keeper": "vm.libvirt.supervisor:Supervisor",
    "virt.probes.lend": "vm.libvirt.capabilities:copy_to_vm",
    "virt.probes.take_back": "vm.libvirt.capabilities:copy_to_cache",
    "virt.reaper.fork_keeper": "vm.libvirt.reaper:fork_supervisor",
    "vm.boot.judge": "vm.boot:exit_status",
    "vm.console.trouble": "vm.console:kernel_error",
    "vm.machine.FILES": "guest.ports:FILES",
    "vm.machine.PORTS": "guest.ports:PORTS",
    "vm.machine.REPORT": "guest.ports:REPORT",
    "vm.machine.SAMPLES": "guest.ports:SAMPLES",
    "vm.machine.STDERR": "guest.ports:STDERR",
    "vm.machine.STDOUT": "guest.ports:STDOUT",
    "vm.machine.port": "guest.ports:port",
    "vm.rehearsal.rehearse": "vm.dry_run:dry_run_command",
    "workload.plan.cast": "guest.plan:active_tenants",
    "workload.setup.furnished": "guest.setup:with_guest_setup",
}

# Names that a released module imported and no longer does: the module, the one that it imported
# them from, and the names. All three are as they were in the release.
REEXPORTED = [
    ("breakdown", "nqlab.observations", "Conducted Meter drive_in"),
    ("build.sources", "nqlab.build.steps", "staged"),
    ("build.sources", "nqlab.locks", "locked"),
    ("build.sources", "nqlab.paths", "cache"),
    ("cli.guests", "nqlab.cli.common", "SCENARIO_HELP Connect"),
    ("cli.guests", "nqlab.cli.results", "BaselineFolder Report Tolerance conclude read_baseline"),
    ("cli.guests", "nqlab.errors", "InputError"),
    ("cli.guests", "nqlab.paths", "IN_CHECKOUT"),
    ("cli.guests", "nqlab.perfetto", "MOST_COMMANDS TRACE_FILE USUAL_COMMANDS"),
    ("cli.guests", "nqlab.progress", "say"),
    ("cli.guests", "nqlab.publish", "publish"),
    ("cli.guests", "nqlab.run", "run_scenario tenants_job"),
    ("cli.guests", "nqlab.scenario.reference", "generated_files"),
    ("cli.guests", "nqlab.scenario.schema", "json_schema"),
    ("cli.guests", "nqlab.vm.launch", "Backend"),
    ("cli.guests", "nqlab.vm.rehearsal", "rehearse"),
    ("cli.lab", "nqlab.progress", "say"),
    ("cli.results", "nqlab.publish", "publish"),
    ("cli.results", "nqlab.result", "load_result"),
    ("cli.sweep", "nqlab.publish", "publish"),
    ("collect", "nqlab", "series"),
    ("collect", "nqlab.errors", "GuestError"),
    ("collect", "nqlab.observations", "Conducted Meter"),
    ("collect", "nqlab.base.units", "TIME"),
    ("collect", "nqlab.workload.plan", "cast"),
    ("course.sheet", "nqlab.result", "Result"),
    ("course.worksheet", "nqlab.recall", "results_of"),
    ("execute", "nqlab.publish", "publish"),
    ("execute", "nqlab.workload.setup", "furnished"),
    ("fio", "nqlab.scenario", "Namespace Tenant"),
    ("fio", "nqlab.scenario.table", "suggest"),
    ("fio", "nqlab.scenario.tenant", "fio_size"),
    ("leftovers", "nqlab.build.recipe", "sha256_of"),
    ("leftovers", "nqlab.collect", "Files"),
    ("leftovers", "nqlab.publish", "publish"),
    ("live.start", "nqlab.virt.client", "dial keeper"),
    ("live.start", "nqlab.vm.boot", "judge"),
    ("live.start", "nqlab.workload.setup", "furnished"),
    ("live.top", "nqlab.live.inject", "ask"),
    ("live.vm", "nqlab.live.session", "pieces"),
    ("live.vm", "nqlab.virt.client", "dial"),
    ("live.vm", "nqlab.vm.boot", "judge"),
    ("measure", "nqlab.layers", "LAYERS"),
    ("measure", "nqlab.observations", "Conducted Meter drive_in"),
    ("policy.diagnosis", "nqlab.policy.module", "tool"),
    ("policy.scorecard", "nqlab.recall", "results_of"),
    ("recall", "nqlab.sweep.task", "point_key"),
    ("recall", "nqlab.run", "run_scenarios"),
    ("report", "nqlab.report.junit", "JUNIT_FILE junit_xml"),
    ("report", "nqlab.result", "Result"),
    ("report", "nqlab.timeline", "Timeline"),
    ("report", "nqlab.verdict", "VERDICT_FILE Verdict"),
    ("report.run_page", "nqlab.analysis.figures", "figure_text"),
    ("result", "nqlab.errors", "InputError"),
    ("run", "nqlab", "fio leftovers"),
    ("run", "nqlab.build", "Artifact Build ensure"),
    ("run", "nqlab.collect", "COPIED LOGS Collected copies_out end_of_output guest_files logs"),
    ("run", "nqlab.errors", "CommandError FioError GuestError InputError PowerCutError"),
    ("run", "nqlab.measure", "unmeasured"),
    ("run", "nqlab.parallel", "cores side_by_side"),
    ("run", "nqlab.progress", "activity say"),
    ("run", "nqlab.report", "derived_files"),
    ("run", "nqlab.result", "RESULT_FILE Result"),
    ("run", "nqlab.scenario", "Scenario"),
    ("run", "nqlab.scenario.units", "SECOND"),
    ("run", "nqlab.verdict", "Baseline judge"),
    ("run", "nqlab.vm.boot", "boot prepare"),
    ("run", "nqlab.vm.console", "last_lines"),
    ("run", "nqlab.vm.job", "JOB_FOLDER Job"),
    ("run", "nqlab.vm.launch", "DIRECT Launch"),
    ("run", "nqlab.vm.machine", "SAMPLES STDERR STDOUT Machine port"),
    ("run", "nqlab.vm.process", "Watcher"),
    ("run", "nqlab.vm.scratch", "scratch_folder"),
    ("run", "nqlab.workload.plan", "JOB_FILE OUTPUT PLAN_FILE cast tenant_files"),
    ("run", "nqlab.workload.setup", "furnished"),
    ("scenario.expect", "nqlab.layers", "LAYERS"),
    ("scenario.jobfile", "nqlab.scenario.iolog", "Iolog"),
    ("scenario.jobfile", "nqlab.scenario.tenant", "MEASURING_OPTIONS fio_size with_defaults"),
    ("scenario.jobfile", "nqlab.scenario.text", "read_text"),
    ("scenario.jobfile", "nqlab.scenario.units", "GIB"),
    ("scenario.model", "nqlab.base.units", "GIB MIB"),
    ("scenario.model", "nqlab.scenario.cgroup", "settle_io"),
    ("series", "nqlab.measure", "fio_groups"),
    ("series", "nqlab.observations", "Conducted Meter drive_in"),
    ("sweep.outputs", "nqlab.sweep.summary", "blaming"),
    ("sweep.runner", "nqlab.parallel", "side_by_side"),
    ("sweep.runner", "nqlab.sweep.task", "point_key"),
    ("sweep.summary", "nqlab.sweep.kinds", "Kind"),
    ("sweep.sweep", "nqlab.publish", "publish"),
    ("sweep.sweep", "nqlab.sweep.outputs", "Analysis"),
    ("sweep.task", "nqlab.build.recipe", "digest_of files_under sha256_of"),
    ("sweep.task", "nqlab.measure", "unmeasured"),
    ("virt.backend", "nqlab.virt.client", "keeper"),
    ("virt.client", "nqlab.virt", "probes"),
    ("virt.client", "nqlab.virt.files", "KEEPER_LOG"),
    ("virt.keeper", "nqlab.live.switchboard", "Switchboard"),
    ("virt.keeper", "nqlab.virt.reaper", "fork_keeper"),
    ("vm.boot", "nqlab.scenario.units", "MIB"),
    ("vm.launch", "nqlab.base.hashing", "sha256_of"),
    ("vm.launch", "nqlab.build", "Artifact"),
    ("workload.setup", "nqlab.scenario", "Namespace"),
]

# For each of today's modules, the attributes that it used to have and where they are now.
_LOST: dict[str, dict[str, str]] = {}
for _old, _new in RENAMED.items():
    _module, _, _name = _old.rpartition(".")
    _LOST.setdefault(f"nqlab.{RENAMED.get(_module) or _module}", {})[_name] = f"nqlab.{_new}"
for _module, _source, _names in REEXPORTED:
    _lost = _LOST.setdefault(f"nqlab.{RENAMED.get(_module) or _module}", {})
    _lost.update((_name, f"{_source}:{_name}") for _name in _names.split())


class _OldPathLoader(SourceFileLoader):
    """Imports the new module under the old path. `python -m OLD` runs the new module's file."""

    def exec_module(self, module: ModuleType) -> None:
        new = RENAMED[self.name.removeprefix("nqlab.")]
        sys.modules[self.name] = pkgutil.resolve_name(f"nqlab.{new}:")


class _OldNamesLoader(SourceFileLoader):
    """Loads a module as usual, and gives it a __getattr__ that finds its old names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        lost = _LOST[self.name]

        def find(name: str) -> Any:
            if name == "__all__":  # for `from MODULE import *`
                return [public for public in (*vars(module), *lost) if not public.startswith("_")]
            if name not in lost:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return pkgutil.resolve_name(lost[name])

        vars(module)["__getattr__"] = find


class RenamedFinder:
    """An entry for sys.meta_path. It answers only for the modules that RENAMED concerns."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Return a spec for a removed package, a moved module, or a module that has lost names."""
        new = RENAMED.get(name.removeprefix("nqlab.")) if name.startswith("nqlab.") else None
        if new == "":
            return ModuleSpec(name, None, is_package=True)
        if new and ":" not in new and (spec := find_spec(f"nqlab.{new}")):
            return spec_from_loader(name, _OldPathLoader(name, str(spec.origin)))
        if name in _LOST and (spec := PathFinder.find_spec(name, path)):
            return spec_from_loader(name, _OldNamesLoader(name, str(spec.origin)))
        return None
