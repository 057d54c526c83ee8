# SPDX-License-Identifier: GPL-2.0-or-later
"""Compile a C file to WebAssembly for the drive, and to native code for the guest's CPU."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from nqlab.base.errors import BuildError, InputError
from nqlab.base.hashing import digest_of
from nqlab.base.locks import locked
from nqlab.base.paths import PROJECT, cache
from nqlab.base.progress import say
from nqlab.base.publish import staged
from nqlab.build import host
from nqlab.build.recipe import ADDONS, load_recipe

SDK = PROJECT / ADDONS["iceclave"] / "sdk"

# The package of each program that compile.sh runs.
TOOLS = {"clang": "clang", "wasm-ld": "lld", "ld.lld": "lld"}

# The stem of compile.sh's outputs, and the suffixes of the two.
STEM, WASM, NATIVE = "program", ".wasm", ".so"

MAX_MESSAGE_LINES = 40


def require_source_name(source: Path) -> None:
    if source.suffix != ".c":
        raise InputError(f"{source}: a program is a C file, whose name ends in .c")


def _require_tools() -> None:
    if missing := sorted({package for tool, package in TOOLS.items() if not shutil.which(tool)}):
        raise BuildError(f"cannot compile a program for the drive: {host.advice(missing)}")


def _explain(source: Path, messages: str) -> str:
    """Return the error for a failed compilation: its cause, and then the compiler's messages."""
    offered = f"A program has no libc, and can call only what {SDK / 'ice.h'} declares."
    pattern = r"(?:undefined (?:hidden )?symbol: |error: .*declar\w+ .*function ')(\w+)"
    missing = list(dict.fromkeys(re.findall(pattern, messages)))
    if "ice_main" in missing or "signature mismatch: ice_main" in messages:
        return f"{source} must define int ice_main(int argc, char **argv)"
    cause = f"{source} does not compile."
    if missing:
        cause = f"{source} uses {', '.join(missing)}, which the drive does not offer. {offered}"
    elif re.search(r"file not found\n.*#\s*include\s*<", messages):
        cause += f" {offered}"
    if "undefined" in messages and missing:  # the linker's messages name only temporary files
        return cause
    return "\n".join([cause, *messages.splitlines()[:MAX_MESSAGE_LINES]])


def _run_script(source: Path, *stem: Path) -> subprocess.CompletedProcess[bytes]:
    # clang would take a leading - as an option and a leading @ as a file of options.
    name = f"./{source}" if str(source).startswith(("-", "@")) else source
    done = subprocess.run(
        ["sh", SDK / "compile.sh", name, *stem],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
    )
    if done.returncode:
        raise InputError(_explain(source, done.stderr.decode(errors="replace")))
    return done


def compile_program(source: Path) -> Path:
    """Return a directory of the cache that has just NAME.wasm and NAME.so for NAME.c."""
    require_source_name(source)
    if not source.is_file():
        raise InputError(f"{source} is not a file")
    _require_tools()
    version = subprocess.run(["clang", "--version"], capture_output=True).stdout
    inputs = version, os.fsencode(source.name), _run_script(source).stdout
    key = digest_of([load_recipe("iceclave").digest(), *map(repr, inputs)])
    folder = cache() / "iceclave" / key[:16]
    with locked(folder.parent):
        if not folder.exists():
            with staged(folder) as partial, tempfile.TemporaryDirectory() as scratch:
                stem = Path(scratch, STEM)
                if warnings := _run_script(source, stem).stderr:
                    say(warnings.decode(errors="replace").rstrip())
                for suffix in WASM, NATIVE:
                    shutil.copyfile(stem.with_suffix(suffix), partial / f"{source.stem}{suffix}")
    return folder
