# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 8: the student adds a command to the device, and writes its driver."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from types import MappingProxyType

from nqlab.base.copies import Copy
from nqlab.base.errors import GuestError, HostError
from nqlab.base.scratch import scratch_folder
from nqlab.course import count_trials
from nqlab.course.count_trials import BLOCK_SIZES, RELATIONS, Trial, command_us
from nqlab.course.handout import Handout, Values, render, require_files
from nqlab.course.lab import Mark
from nqlab.course.own_device import OwnDevice, build_with
from nqlab.course.quantities import MICROSECONDS, NUMBER
from nqlab.course.sheet import SHEET_FILE, Choice, Figure, read_sheet, sheet_text, unanswered
from nqlab.run.execute import execute
from nqlab.scenario import load_scenario
from nqlab.scenario.text import read_text
from nqlab.vm.launch import Launch

DEVICE_FILE, DRIVER = "count.c", "driver"
DRIVER_FILE, KBUILD_FILE = f"{DRIVER}/nvme-count.c", f"{DRIVER}/Kbuild"
FUNCTIONS_FILE = "count.sh"
DEVICE_POINTS, DRIVER_POINTS = ("result", "time", "refusals", "log"), ("driver", "errors")

# The script prints this after each trial.
END = "-- end of trial --"
LONGEST_QUOTE = 300

# The ways in which a handler's mistake ends QEMU. Any other HostError is not the student's.
_CRASH = re.compile(r"QEMU (was killed by SIG(ABRT|BUS|FPE|ILL|SEGV|TRAP)|failed \()")


def _block_on_link_us(values: Values) -> float:
    return BLOCK_SIZES[1] / values["link_mb"]


def _break_even(values: Values) -> float:
    return command_us(values, 0) / (_block_on_link_us(values) - values["block_ns"] / 1000)


QUESTIONS = (
    Choice(
        "direction",
        "Step 1. Which way do the low two bits of your opcode say that data goes?",
        (),
        lambda _: "nowhere",
        ("in", "out", "both", "nowhere"),
        "Write the opcode's last digit in binary.",
    ),
    Figure(
        "command_time",
        "Step 1. How long is Count in the drive, for the most blocks that it takes?",
        (),
        lambda values: command_us(values, values["most_blocks"]),
        MICROSECONDS,
        "Every admin command takes some time besides its firmware's.",
        tolerance=0.01,
    ),
    Figure(
        "link_time",
        "Step 1. How long would that many blocks of namespace 1 take to cross the link?",
        (),
        lambda values: values["most_blocks"] * _block_on_link_us(values),
        MICROSECONDS,
        "count.toml has the block size and the link's speed. An MB is 1,000,000 bytes.",
    ),
    Figure(
        "break_even",
        "Step 1. For how many blocks of namespace 1 are those two times equal? Do not round.",
        (),
        _break_even,
        NUMBER,
        "Each block saves its time on the link, less its time in the firmware.",
    ),
)


@dataclass(frozen=True)
class _Outcome:
    """The output of each trial that ended, and why the guest got no further, if it did not."""

    outputs: list[str]
    failure: str


def _brief(text: str) -> str:
    return " ".join(text.split())[:LONGEST_QUOTE]


def _marks(points: Sequence[str], trials: Sequence[Trial], outcome: _Outcome) -> list[Mark]:
    """Give each point if all its trials were right, and else name the first that was not."""
    faults: dict[str, str] = {}
    for trial, output in zip(trials, outcome.outputs, strict=False):
        if not trial.accepts(output):
            fault = f"'{trial.command}' should give {trial.expected}, but printed: {_brief(output)}"
            faults.setdefault(trial.point, fault)
    if rest := trials[len(outcome.outputs) :]:
        when = f"In '{rest[0].command}'" if outcome.outputs else "Before any trial had ended"
        faults = {trial.point: f"{when}: {_brief(outcome.failure)}" for trial in rest} | faults
    return [Mark(p, p not in faults, faults.get(p, "Every trial passed.")) for p in points]


def _to_do(points: Sequence[str], name: str) -> list[Mark]:
    return [Mark(p, False, f"{name} is as it was handed out.", attempted=False) for p in points]


def launch_for(folder: Path) -> Launch:
    """Build the device in a student's `folder`, and return the Launch that starts VMs on it."""
    require_files(folder, [DEVICE_FILE])
    return OwnDevice(qemu=build_with(folder / DEVICE_FILE))


class AddCommand(Handout):
    number = 8
    title = "Add a command to the drive and its driver"
    page = "8-command.md"
    scenario = "count.toml"
    # The opcodes are those that transfer no data. A block is always quicker in the firmware than
    # on the link, and one more than the most blocks still fits in namespace 1.
    parameters = MappingProxyType(
        {
            "opcode": range(0xC4, 0x100, 4),
            "log": range(0xD1, 0xF0),
            "relation": range(len(RELATIONS)),
            "most_blocks": range(64, 201, 4),
            "setup_us": range(20, 201, 5),
            "block_ns": range(500, 3001, 50),
            "link_mb": range(200, 601, 10),
        }
    )

    def _render(self, names: Sequence[str], values: Values, **more: object) -> dict[str, str]:
        relation, operator, _ = RELATIONS[values["relation"]]
        variables = {**values, "relation": relation, "operator": operator, **more}
        return {name: render(Path(name).name, variables) for name in names}

    def _sheet(self, answers: Mapping[str, str]) -> dict[str, str]:
        return {SHEET_FILE: sheet_text(f"Lab {self.number}: {self.title}", QUESTIONS, answers)}

    def files(self, seed: int) -> dict[str, str]:
        names = self.scenario, DEVICE_FILE, DRIVER_FILE, KBUILD_FILE, FUNCTIONS_FILE, "try.sh"
        return self._render(names, self.values(seed)) | self._sheet({})

    def _try(
        self, seed: int, trials: Sequence[Trial], modules: list[str], launch: Launch
    ) -> _Outcome:
        """Run `trials` in one guest, as it was handed out and with known data on its drive."""
        handed_out, output, failure = self.files(seed), io.BytesIO(), "the guest's script ended"
        script, copies = [handed_out[FUNCTIONS_FILE]], []
        with scratch_folder() as scratch:
            for nsid, data in count_trials.contents(seed).items():
                (scratch / str(nsid)).write_bytes(data)
                copies.append(Copy(scratch / str(nsid), PurePosixPath(f"/root/{nsid}")))
                script.append(f"dd if={nsid} of=/dev/nvme0n{nsid} bs=1M oflag=direct status=none")
            script += [f"{trial.command} 2>&1; echo '{END}'" for trial in trials]
            (scratch / self.scenario).write_text(handed_out[self.scenario], encoding="utf-8")
            setting = f"guest.modules={json.dumps(modules, ensure_ascii=False)}"
            scenario = load_scenario(scratch / self.scenario, [setting])
            command = ["bash", "-c", "\n".join(script)]
            try:
                execute(scenario, command, output, io.BytesIO(), copies, launch=launch)
            except GuestError as error:
                if isinstance(error, HostError) and not _CRASH.match(error.cause):
                    raise
                failure = error.cause
        return _Outcome(output.getvalue().decode(errors="replace").split(END)[:-1], failure)

    def _mark_code(self, seed: int, folder: Path) -> list[Mark]:
        """Try the driver and the device in a guest each, so that a bad driver spares the device."""
        values, handed_out = self.values(seed), self.files(seed)
        if read_text(folder / DEVICE_FILE) == handed_out[DEVICE_FILE]:
            return _to_do([*DEVICE_POINTS, *DRIVER_POINTS], DEVICE_FILE)
        launch, driver = launch_for(folder), _to_do(DRIVER_POINTS, DRIVER_FILE)
        # The driver is first, so that an error in compiling it comes before any VM.
        if read_text(folder / DRIVER_FILE) != handed_out[DRIVER_FILE]:
            trials = list(count_trials.driver_trials(values, seed))
            outcome = self._try(seed, trials, [str(folder / DRIVER)], launch)
            driver = _marks(DRIVER_POINTS, trials, outcome)
        trials = list(count_trials.device_trials(values, seed))
        return _marks(DEVICE_POINTS, trials, self._try(seed, trials, [], launch)) + driver

    def check(self, seed: int, folder: Path, jobs: int | None = None) -> list[Mark]:
        require_files(folder, [SHEET_FILE, DEVICE_FILE, DRIVER_FILE, KBUILD_FILE])
        answers, values = read_sheet(folder / SHEET_FILE, QUESTIONS), self.values(seed)
        marks = [
            q.mark(answers[q.name], values) if q.name in answers else unanswered(q)
            for q in QUESTIONS
        ]
        return marks + self._mark_code(seed, folder)

    def key(self, seed: int) -> dict[str, str]:
        values = self.values(seed)
        sheet = self._sheet({question.name: question.answer(values) for question in QUESTIONS})
        return sheet | self._render([DEVICE_FILE, DRIVER_FILE], values, solved=True)
