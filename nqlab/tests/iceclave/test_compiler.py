# SPDX-License-Identifier: GPL-2.0-or-later
"""Compiling a user's program for the drive, with the real clang."""

import json
from pathlib import Path

import pytest

from nqlab.base.errors import BuildError, InputError
from nqlab.guest.job import Job
from nqlab.guest.setup import with_guest_setup
from nqlab.iceclave.compiler import compile_program
from nqlab.iceclave.files import write_compiled, write_skeleton
from nqlab.scenario import load_scenario

MAIN = "int ice_main(int argc, char **argv)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def source(text, name="p.c"):
    Path(name).write_text(text)
    return Path(name)


def with_programs(*names):
    return load_scenario(None, [f"guest.iceclave_programs={json.dumps(names)}"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{MAIN} {{ return x; }}", r"p\.c does not compile\.\np\.c:1:\d+: error"),
        ("#include <stdio.h>\n", "has no libc"),
        (f'{MAIN} {{ return puts(""); }}', "uses puts, which the drive does not offer"),
        (f"int getpid(void); {MAIN} {{ return getpid(); }}", "uses getpid, which"),
        (
            '__attribute__((import_module("iceclave"), import_name("erase"))) int erase(void);'
            f"{MAIN} {{ return erase(); }}",
            "uses erase, which",
        ),
        ("int main(void) { return 0; }", "must define int ice_main"),
        ("int ice_main(void) { return 0; }", "must define int ice_main"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        compile_program(source(text))


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BuildError, match=r"apt-get install .* clang lld"):
        compile_program(source(""))


def test_any_name_compiles_and_no_file_of_the_users_is_replaced():
    file = Path("-my $(prog).c")
    write_skeleton(file)
    wasm, native = write_compiled(file, Path("out dir"))
    assert (wasm.read_bytes()[:4], native.read_bytes()[:4]) == (b"\0asm", b"\x7fELF")
    wasm.write_text("mine")
    with pytest.raises(InputError, match="will not be replaced"):
        write_compiled(file, Path("out dir"))
    with pytest.raises(InputError, match="File exists"):
        write_skeleton(file)


def test_a_scenario_follows_the_programs_headers_and_not_its_place():
    def identity(folder, value):
        Path(folder).mkdir(exist_ok=True)
        source(f"#define VALUE {value}", f"{folder}/value.h")
        source(f'#include "value.h"\n{MAIN} {{ return VALUE; }}', f"{folder}/p.c")
        return with_programs(f"{folder}/p.c").guest.model_dump(mode="json")

    assert identity("here", 1) == identity("there", 1) != identity("here", 2)


def test_a_scenario_installs_its_programs_and_the_command():
    Path("sub").mkdir()
    for name in "a.wasm", "a.so", "b.wasm":
        source("", f"sub/{name}")
    source("guest.iceclave_programs = ['a.wasm', 'b.wasm']", "sub/s.toml")
    scenario = load_scenario("sub/s.toml", [])
    assert scenario.guest.packages == ["iceclave"]
    assert [str(copy.guest) for copy in with_guest_setup(Job(""), scenario).copies] == [
        f"/usr/local/lib/iceclave/{name}" for name in ("a.wasm", "a.so", "b.wasm")
    ]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["no.c"], r"no\.c is not a file"),
        (["no.wasm"], r"no\.wasm is not a file"),
        (["p.rs"], r"must be the path of a \.c or \.wasm file"),
        (["p.wasm", "./p.wasm"], "two programs are named p"),
    ],
)
def test_a_scenario_refuses(names, message):
    source("", "p.wasm")
    with pytest.raises(InputError, match=rf"guest\.iceclave_programs.*{message}"):
        with_programs(*names)
