# SPDX-License-Identifier: GPL-2.0-or-later
"""Diagnosis of a user's policy from a failed guest's console, down to the source line."""

import re
from collections.abc import Iterator
from pathlib import Path

from nqlab.guest.policy_module import MODULE, SOURCE, tool

# A frame with a question mark is a guess from the stack's contents.
_FRAME = re.compile(r"(RIP: 0010:|\] +\? |\] +)([\w.]+)\+0x([0-9a-f]+)/0x[0-9a-f]+ \[policy\]")
_BLEX_ERROR = re.compile(r"blex: (route\(\) returned .*|the policy .*)")

_LOOPS = "is stuck: it loops for ever, or waits for a lock that is never released"
_WAITS = (
    "was the stack when the guest hung. Requests never complete if it sleeps, or if ->issue() "
    "keeps them and nothing gives them to blex_release()"
)
# Kernel messages and their diagnoses. The one that appears first on the console is the cause.
_SYMPTOMS = {
    "NULL pointer dereference": "crashed: it used a NULL pointer",
    "unable to handle page fault": "crashed: it used a wild pointer or index",
    "general protection fault": "crashed: it used a wild pointer or index",
    "divide error": "crashed: it divided by zero",
    "stack guard page was hit": "crashed: it overflowed the kernel's 16 KiB stack",
    "KASAN: ": "used memory that is not its own",
    "scheduling while atomic": "slept where it must not",
    "sleeping function called": "slept where it must not",
    "Voluntary context switch within RCU": "slept where it must not",
    "NMI received": _LOOPS,
    "INFO: task": _WAITS,
    "sysrq: Show Blocked": _WAITS,
    "kernel BUG at": "made the kernel stop at a BUG()",
    "WARNING:": "made the kernel warn",
}


def _addresses(console: str, folder: Path) -> Iterator[str]:
    """Yield the backtraces' addresses in the module's .text, reliable frames first."""
    symbols = re.findall(r"(\w+) [tT] (\S+)", tool("nm", MODULE, folder=folder).stdout)
    starts = {name: int(address, 16) for address, name in symbols}
    for kind, name, offset in sorted(_FRAME.findall(console), key=lambda frame: "?" in frame[0]):
        if name in starts and not name.endswith("_register") and name != "init_module":
            # A return address belongs to the instruction after the call.
            yield hex(starts[name] + int(offset, 16) - (0 if "RIP" in kind else 1))


def _source_line(console: str, source: Path, folder: Path) -> list[str]:
    """Describe the innermost line of the policy's source in the backtrace, if there is one."""
    if not (address := next(_addresses(console, folder), None)):
        return []
    frames = tool("addr2line", "-fip", "-j", ".text", "-e", MODULE, address, folder=folder).stdout
    if not (found := re.search(rf"(\S+) at (?:\./)+{re.escape(source.name)}:(\d+)", frames)):
        return []
    number = int(found[2])
    text = source.read_text(encoding="utf-8").split("\n")[number - 1 : number]
    return [f"  at {source.name}:{number}, in {found[1]}(): {''.join(text).strip()}"]


def diagnose(console: str, folder: Path) -> str | None:
    """Explain how the policy of the VM in `folder` failed, from the VM's console output.

    Return None if the VM had no policy, or if the console shows no known symptom.
    """
    if not (folder / MODULE).exists():
        return None
    (source,) = (folder / SOURCE).iterdir()
    if error := _BLEX_ERROR.search(console):
        return f"{source.name}: {error[1].strip()}"
    seen = sorted((console.index(s), cause) for s, cause in _SYMPTOMS.items() if s in console)
    if not seen:
        return None
    start, cause = seen[0]
    place = _source_line(console[start:], source, folder)
    if not place and cause is not _WAITS:
        place = [
            "  The kernel was outside the policy by then. To catch a stray write or a misused "
            "lock where it happens, add --set machine.kernel=debug."
        ]
    message = console[console.rfind("] ", 0, start) + 2 :].partition("\n")[0].strip()
    return "\n".join([f"{source.name} {cause}", *place, f"  The kernel said: {message}"])
