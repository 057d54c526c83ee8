# SPDX-License-Identifier: GPL-2.0-or-later
"""The jobs of a job file, as fio understands them.

`fio --showcmd` prints each section's options under their main names, in the order in which it
applied them. A job is the [global] sections above it and then its own, applied in that order.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nqlab.base.errors import InputError
from nqlab.scenario import fio_program
from nqlab.scenario.fio_syntax import SIZE_WITH_UNIT, parse_number, split_names
from nqlab.scenario.jobfile.sections import Section

Options = dict[str, Any]
Applied = list[tuple[str, str]]
"""A section's options and their values, in order. An option may be there more than once."""

# fio does not quote what it prints. No value can contain this character, so it can stand for a
# section's start, and for the space in a value's " --".
MARK = "\x01"

# The options whose units follow kb_base.
SIZE_OPTIONS = (
    *("bs", "ba", "bsrange", "bssplit", "cmdprio_bssplit", "size", "io_size", "filesize"),
    *("offset", "offset_increment", "offset_align", "number_ios", "rw", "random_distribution"),
    *("rate", "rate_min", "rate_iops", "rate_iops_min", "zonesize", "zonerange", "zoneskip"),
    *("verify_interval", "verify_offset", "verify_backlog", "buffer_compress_chunk", "lockmem"),
)
LOG_OPTIONS = "write_bw_log", "write_hist_log", "write_iops_log", "write_lat_log"


@dataclass
class Job:
    title: str = ""
    location: str = ""
    options: Options = field(default_factory=dict)
    """Each option's last value, in the order of those, without `filename`."""
    files: list[str] = field(default_factory=list)
    """The paths of every `filename`, each below the `directory` that was set at the time."""

    @property
    def name(self) -> str:
        return str(self.options.get("name", self.title))

    @property
    def safe_title(self) -> str:
        """The title without what fio would interpret in an option's value."""
        return re.sub(r"[$\0-\x1f]", "_", self.title)[:255]

    @property
    def engine(self) -> str:
        return str(self.options.get("ioengine", "psync"))

    def number(self, key: str, default: int = 0) -> int:
        """Return an option as a number, or `default` if it is not set or is not one number."""
        with suppress(KeyError, ValueError):
            return parse_number(self.options[key], self.options.get("kb_base"))
        return default

    def refusal(self, option: str, reason: str) -> InputError:
        return InputError(f"{self.location}: [{self.title}]: {option}: {reason}")

    def apply(self, section: Applied, fio: Path) -> None:
        """Apply one more section's options on top of the inherited ones."""
        given = dict(section)
        if "kb_base" in given:
            self._fix_units()
        if given.get("ioengine", self.engine) != self.engine:
            self._leave_engine(given["ioengine"], fio)
        for key, value in section:
            if key == "filename":
                self._add_files(split_names(value))
                continue
            earlier = str(self.options.pop(key, ""))
            if key in SIZE_OPTIONS and earlier.endswith("%") and not value.endswith("%"):
                raise self.refusal(key, f"fio would apply both {earlier} and {value}; set only one")
            self.options[key] = int(value) if re.fullmatch(r"0|[1-9][0-9]{0,18}", value) else value

    def _fix_units(self) -> None:
        """Write inherited sizes in bytes, since a new kb_base does not apply to them."""
        base = self.options.get("kb_base")
        for key in SIZE_OPTIONS:
            if isinstance(value := self.options.get(key), str):
                self.options[key] = SIZE_WITH_UNIT.sub(
                    lambda m: f"{parse_number(m[0], base)}", value
                )

    def _leave_engine(self, new: str, fio: Path) -> None:
        """Drop the inherited engine's options, unless the `new` engine shares them all."""
        if (own := fio_program.engine_options(fio, self.engine)) != fio_program.engine_options(
            fio, new
        ):
            self.options = {key: value for key, value in self.options.items() if key not in own}

    def _add_files(self, names: list[str]) -> None:
        """Add files, and count them in nrfiles, which a later section may lower."""
        self.options["nrfiles"] = (self.number("nrfiles") if self.files else 0) + len(names)
        folders = split_names(self.options.get("directory", ""))
        self.files += [f"{folders[0]}/{name}" if folders else name for name in names]


def _text(section: Section) -> str:
    """Return a section as fio is given it. A job with a marked title starts each."""
    lines = [f"[{MARK}job]", "[global]" if section.is_global else "", *section.lines]
    return "".join(line.replace(" --", f"{MARK}--") + "\n" for line in lines)


def _printed_options(printed: str) -> Iterator[tuple[str, str]]:
    """Yield the options that fio printed for a section, after any lines of warnings."""
    for word in f" {printed.rstrip().rpartition(chr(10))[2]}".split(" --")[1:]:
        key, equals, value = word.replace(MARK, " ").partition("=")
        yield key, value if equals or key in LOG_OPTIONS else "1"


def parse_jobs(sections: list[Section], fio: Path) -> list[Job]:
    """Let fio parse the sections, and return the jobs. Raise InputError with fio's complaint."""
    parsed = fio_program.show_options(fio, "".join(map(_text, sections)))
    outputs = parsed.output.split(f"--name={MARK}job ")[1:]
    if not parsed.accepted:
        section = sections[max(len(outputs) - 1, 0)]
        complaint = re.sub(r"fio: job .* dropped", "", parsed.output.rpartition(f"={MARK}job ")[2])
        raise InputError(f"{section.location}: [{section.title}]: fio says:\n{complaint.strip()}")

    jobs, common, common_count = [], Job(), 0
    for section, printed in zip(sections, outputs, strict=True):
        applied = list(_printed_options(printed))
        if section.is_global:  # fio prints the earlier [global] sections again
            job, applied, common_count = common, applied[common_count:], len(applied)
        else:
            jobs.append(job := deepcopy(common))
        job.title, job.location = section.title, section.location
        job.apply(applied, fio)
        common.options.pop("name", None)  # a section's title overrides an inherited name
    return jobs
