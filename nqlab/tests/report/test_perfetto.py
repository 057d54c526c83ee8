# SPDX-License-Identifier: GPL-2.0-or-later
import json

from nqlab.report.perfetto import trace_json


def test_a_traced_command_ends_when_it_was_posted():
    events = json.loads(trace_json(["", "9000 3 17 read 1 512 4096 1000 500 0 0 2500 0 0\n"]))
    name, *slices = events["traceEvents"]
    assert name["args"] == {"name": "nvme1 SQ 3"}
    assert [(e["ph"], e["name"], e["ts"]) for e in slices] == [
        *(("b", "read 4KiB", 5), ("b", "queue", 5), ("e", "queue", 6), ("b", "fetch", 6)),
        *(("e", "fetch", 6.5), ("b", "flash", 6.5), ("e", "flash", 9), ("e", "read 4KiB", 9)),
    ]
