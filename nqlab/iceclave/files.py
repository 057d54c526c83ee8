# SPDX-License-Identifier: GPL-2.0-or-later
"""A program's files in the user's directories, and in the guest."""

from pathlib import Path, PurePosixPath

from nqlab.base.copies import Copy
from nqlab.base.destination import LooseFiles
from nqlab.base.errors import InputError
from nqlab.iceclave.compiler import NATIVE, SDK, WASM, compile_program, require_source_name

# The guest's command looks here for a program's name, before it looks among the shipped ones.
GUEST_FOLDER = PurePosixPath("/usr/local/lib/iceclave")


def write_skeleton(file: Path) -> None:
    """Copy the template to `file`, which must not exist yet."""
    require_source_name(file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as new:
            new.write((SDK / "skeleton.c").read_bytes())
    except OSError as error:
        raise InputError(f"cannot make {file}: {error.strerror}") from None


def write_compiled(source: Path, out: Path) -> list[Path]:
    """Compile `source` into the directory `out`, and return the paths of the two files."""
    built = compile_program(source)
    names = [f"{source.stem}{suffix}" for suffix in (WASM, NATIVE)]
    LooseFiles().check(str(out / name) for name in names)
    LooseFiles().write({str(out / name): (built / name).read_bytes() for name in names})
    return [out / name for name in names]


def guest_copies(program: Path) -> list[Copy]:
    """Return what installs a C file in the guest, or a module with any native code beside it."""
    if program.suffix != WASM:
        files = sorted(compile_program(program).iterdir())
    elif program.is_file():
        files = [file for file in (program, program.with_suffix(NATIVE)) if file.is_file()]
    else:
        raise InputError(f"{program} is not a file")
    return [Copy(file, GUEST_FOLDER / file.name) for file in files]
