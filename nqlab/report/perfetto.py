# SPDX-License-Identifier: GPL-2.0-or-later
"""The drives' traces in the JSON that Perfetto opens.

Each SQ is shown as a process, and each command as a slice with its stages nested in it.
"""

import json
from collections.abc import Iterator, Sequence

from nqlab.base.units import SIZE, US
from nqlab.result import STAGES
from nqlab.scenario.device import MAX_QUEUES

TRACE_FILE = "trace.json"

# Limits on the commands traced. Each command takes about a kilobyte of JSON.
DEFAULT_COMMANDS, MAX_COMMANDS = 10_000, 200_000

Event = dict[str, object]


def _command_events(number: int, process: int, line: str) -> Iterator[Event]:
    posted, _, cid, operation, *numbers = line.split()
    nsid, offset, size, *stages = map(int, numbers)
    time = int(posted) - sum(stages)

    def event(phase: str, name: str) -> Event:
        ts = time / US
        return {"ph": phase, "name": name, "ts": ts, "pid": process, "id": number, "cat": "io"}

    name = f"{operation} {SIZE.format(size)}" if size else operation
    yield event("b", name) | {"args": {"cid": int(cid), "nsid": nsid, "offset": offset}}
    for stage, ns in zip(STAGES, stages, strict=True):
        if ns:
            yield event("b", stage)
            time += ns
            yield event("e", stage)
    yield event("e", name)


def _events(traces: Sequence[str]) -> Iterator[Event]:
    named = set()
    lines = ((drive, line) for drive, trace in enumerate(traces) for line in trace.splitlines())
    for number, (drive, line) in enumerate(lines, start=1):
        sq = int(line.split()[1])
        process = drive * MAX_QUEUES + sq
        if process not in named:
            named.add(process)
            name = {"name": f"nvme{drive} SQ {sq}"}
            yield {"ph": "M", "name": "process_name", "pid": process, "args": name}
        yield from _command_events(number, process, line)


def trace_json(traces: Sequence[str]) -> str:
    """Convert the drives' text traces to JSON. Times count from the start of the warm-up."""
    events = ",\n".join(json.dumps(event, separators=(",", ":")) for event in _events(traces))
    return f'{{"displayTimeUnit":"ns","traceEvents":[\n{events}\n]}}\n'
