# SPDX-License-Identifier: GPL-2.0-or-later
"""The text of a job file, made safe for fio to parse on the host.

Includes and variables are expanded here, because fio would take $ncpus from the host. Every line
that is left is one section header or one option, to fio as well.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.scenario.fio_program import builtin_engine
from nqlab.scenario.table import KeyProblem
from nqlab.scenario.tenant import SPDK_ENGINE, check_fio_option
from nqlab.scenario.text import read_text

MAX_INCLUDES = 16


@dataclass
class Section:
    title: str
    location: str
    """FILE:LINE of the header."""
    lines: list[str] = field(default_factory=list)

    @property
    def is_global(self) -> bool:
        return self.title.startswith("global")  # as in fio, [global-2] is one too


def _lines(file: Path, included: list[Path]) -> Iterator[tuple[str, str]]:
    """Yield ("FILE:LINE", text) for each non-blank line, without comments, following includes."""
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        location, line = f"{file}:{number}", re.sub("[;#].*", "", line).strip()
        if include := re.fullmatch(r"include\s+([^\0]+)", line):
            included.append(
                Path(include[1]) if Path(include[1]).exists() else file.parent / include[1]
            )
            if len(included) > MAX_INCLUDES:
                raise InputError(f"{location}: more than the limit of {MAX_INCLUDES} includes")
            yield from _lines(included[-1], included)
        elif line:
            yield location, line


def _expand(location: str, line: str, cpus: int) -> str:
    """Substitute environment variables, $ncpus and $pagesize in `line`."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{location}: the environment has no variable {match[1]}")
        return os.environ[match[1]]

    line = re.sub(r"\$\{(\w+)\}", variable, line)
    expanded = line.replace("$ncpus", str(cpus)).replace("$pagesize", "4096")
    if expanded != line and re.search(r"=.*[-+*/]", line):
        raise InputError(f"{location}: {line}: fio needs bc for arithmetic, and the guest has none")
    return expanded


def _option(location: str, line: str, fio: Path) -> str:
    """Return an option's line for fio, or raise InputError if fio must not parse it here."""
    key, equals, value = (part.strip() for part in line.partition("="))
    if key == "description":
        return ""
    try:
        check_fio_option(key, value)
    except KeyProblem as problem:
        raise InputError(f"{location}: {key[:80]}: {problem}") from None
    if key == "ioengine":
        # SPDK's engine is often given as the path of its library.
        is_spdk = value == SPDK_ENGINE or value.endswith("/spdk_nvme")
        value = SPDK_ENGINE if is_spdk else builtin_engine(fio, f"{location}: ioengine", value)
    if key in ("buffer_pattern", "verify_pattern") and "'" in re.sub('"[^"]*"', "", value):
        raise InputError(f"{location}: {key}: names a file of the host; write the pattern out")
    if line.partition("=")[2][:1].isspace():
        say(f"{location}: the space after {key}= is ignored; plain fio may misread the value")
    return key + equals + value


def read_sections(file: Path, cpus: int, fio: Path) -> list[Section]:
    """Return the sections of a job file. `cpus` replaces $ncpus."""
    sections: list[Section] = []
    for location, line in _lines(file, []):
        line = _expand(location, line, cpus) if line[0] != "[" else line
        if header := re.fullmatch(r"\[(.+)\]", line):
            sections.append(Section(header[1].strip(), location))
        elif not sections:
            raise InputError(f"{location}: must come after a section, such as [global]")
        else:
            sections[-1].lines.append(_option(location, line, fio))
    return sections
