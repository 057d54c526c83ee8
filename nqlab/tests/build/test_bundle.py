# SPDX-License-Identifier: GPL-2.0-or-later
"""Bundles of four toy components, whose QEMU is cat."""

import gzip
import io
import json
import subprocess
import tarfile

import pytest

from nqlab.base.errors import BuildError, InputError
from nqlab.build import ensure, ensure_all, host, recipe
from nqlab.build.bundle import export_bundle, import_bundle
from nqlab.build.store import KEPT_BUILDS
from nqlab.cli.doctor import diagnose

SCRIPTS = {
    "qemu": 'cp /bin/cat "$OUT/qemu-system-x86_64"; mkdir "$OUT/firmware"; : >"$OUT/firmware/bios"',
    "kernel": 'cat "$RECIPE/overlay/a.c" >"$OUT/vmlinux"; echo "$VARIANT" >"$OUT/config"',
    "fio": 'date +%N >"$OUT/fio"',  # no two machines build the same
    "image": 'cp "$FIO/fio" "$OUT/root.img"',
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Moves to a machine with that compiler, and a cache of its own."""
    for name, script in SCRIPTS.items():
        (tmp_path / name / "overlay").mkdir(parents=True)
        (tmp_path / name / "overlay/a.c").write_text("first")
        (tmp_path / name / "build.sh").write_text(script)
        (tmp_path / name / "recipe.toml").write_text('needs = ["fio"]' * (name == "image"))
        monkeypatch.setitem(recipe.FOLDERS, name, str(tmp_path / name))
    monkeypatch.setattr(host, "missing_packages", lambda *_: [])

    def move(compiler):
        monkeypatch.setattr(host, "compiler", lambda: compiler)
        monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / f"caché of {compiler}"))
        return tmp_path / f"caché of {compiler}"

    return move


@pytest.fixture
def exported(machine, tmp_path):
    machine("gcc 12")
    build = ensure_all()
    export_bundle([build, ensure_all("debug")], tmp_path / "lab, 1.tgz")
    return tmp_path / "lab, 1.tgz", hashes(build)


def hashes(build):
    return [getattr(build, name).sha256 for name in SCRIPTS]


@pytest.mark.parametrize("compiler", [None, "gcc 14", "gcc 12"])
def test_any_machine_gets_the_same_build_and_passes_it_on(machine, exported, tmp_path, compiler):
    file, original = exported
    machine(compiler)
    import_bundle(file, recipe.sha256_of(file).upper())
    assert hashes(ensure_all()) == original
    assert (ensure_all("debug").kernel.folder / "config").read_text() == "debug\n"
    assert diagnose().can_run
    assert diagnose().builds["fio"] == f"imported, {original[2][:12]}"

    export_bundle([ensure_all(), ensure_all("debug")], tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == file.read_bytes()


def test_an_addon_and_a_plugin_reach_a_machine_that_cannot_build(machine, tmp_path, monkeypatch):
    for name, table in ("spdk", recipe.ADDONS), ("wasmtime", recipe.PLUGINS):
        (tmp_path / name).mkdir()
        (tmp_path / name / "recipe.toml").write_text('needs = ["fio"]' * (name == "spdk"))
        (tmp_path / name / "build.sh").write_text('mkdir "$OUT/root"; date +%N >"$OUT/root/a"')
        monkeypatch.setitem(table, name, str(tmp_path / name))

    def built():
        return [*hashes(ensure_all("lab", ["spdk"])), ensure("wasmtime").sha256]

    machine("gcc 12")
    export_bundle([ensure_all("lab", ["spdk"])], tmp_path / "bundle", ["wasmtime"])
    original = built()
    machine(None)
    import_bundle(tmp_path / "bundle")
    assert built() == original


def test_qemu_maps_no_library_of_the_hosts(machine, exported):
    cache = machine(None)
    import_bundle(exported[0])
    qemu = ensure("qemu").folder
    maps = subprocess.check_output([qemu / "qemu-system-x86_64", "/proc/self/maps"], env={})
    code = [line.split(None, 5)[5] for line in maps.decode().splitlines() if "r-xp" in line]
    files = [name for name in code if name.startswith("/")]
    assert len(files) >= 3
    assert all(name.startswith(str(cache)) for name in files)
    assert (qemu / "firmware/bios").exists()


def test_an_edit_rebuilds_and_evicts_no_import(machine, exported, tmp_path):
    machine("gcc 14")
    import_bundle(exported[0])
    imported = ensure("kernel")
    for edit in range(KEPT_BUILDS + 1):
        (tmp_path / "kernel/overlay/a.c").write_text(str(edit))
        assert (ensure("kernel").folder / "vmlinux").read_text() == str(edit)
    (tmp_path / "kernel/overlay/a.c").write_text("first")
    assert ensure("kernel") == imported


def test_the_last_import_is_used(machine, exported, tmp_path):
    file, original = exported
    machine("gcc 14")
    other = hashes(ensure_all())
    assert other != original
    export_bundle([ensure_all()], tmp_path / "other")
    for bundle, expected in (file, original), (tmp_path / "other", other), (file, original):
        import_bundle(bundle)
        assert hashes(ensure_all()) == expected


def repacked(change):
    """A sound tar.gz, with its files changed."""

    def damage(data):
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            files = {member.name: archive.extractfile(member).read() for member in archive}
        manifest = json.loads(files["manifest.json"])
        change(files, manifest, next(name for name in files if name.endswith("vmlinux")))
        files["manifest.json"] = json.dumps(manifest).encode()
        with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
            for name, content in files.items():
                (member := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return gzip.compress(out.getvalue(), 1)

    return damage


def escaping(files, manifest, vmlinux):
    for table in files, manifest["files"]:
        table["libraries/../../outside"] = table[vmlinux]


DAMAGE = {
    "half": (lambda data: data[: len(data) // 2], "is truncated"),
    "last byte": (lambda data: data[:-1], "is truncated"),
    "empty": (lambda data: b"", "not an nqlab bundle"),
    "text": (lambda data: b"stack = 'vanilla'\n", "not an nqlab bundle"),
    "bit": (lambda data: data[:90000] + bytes([data[90000] ^ 1]) + data[90001:], "damaged"),
    "file": (repacked(lambda f, m, name: f.update({name: b"frist"})), "vmlinux does not match"),
    "hash": (repacked(lambda f, m, n: m["files"][n].update(sha256="0")), "kernel do not match"),
    "missing": (repacked(lambda f, m, name: f.pop(name)), "vmlinux is missing"),
    "extra": (repacked(lambda f, m, name: f.update(x=b"")), "'x' is not in its manifest"),
    "format": (repacked(lambda f, m, name: m.update(format=2)), "cannot read its manifest"),
    "escaping": (repacked(escaping), "cannot read its manifest"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_refused_and_writes_nothing(machine, exported, kind):
    file, (damage, message) = exported[0], DAMAGE[kind]
    file.write_bytes(damage(file.read_bytes()))
    cache = machine(None)
    with pytest.raises(InputError, match=message):
        import_bundle(file)
    assert not cache.exists()


def test_another_hash_and_other_sources_are_refused(machine, exported, tmp_path):
    cache = machine(None)
    with pytest.raises(InputError, match=r"has sha256 \w{64}, not 00"):
        import_bundle(exported[0], "00")
    (tmp_path / "kernel/overlay/a.c").write_text("second")
    with pytest.raises(InputError, match=r"other sources than this nqlab's, for kernel\."):
        import_bundle(exported[0])
    assert not cache.exists()


def test_a_failed_export_keeps_the_earlier_file(exported, tmp_path):
    file, before = exported[0], exported[0].read_bytes()
    (ensure("kernel").folder / "vmlinux").write_text("edited in the cache")
    listing = set(tmp_path.iterdir())
    with pytest.raises(BuildError, match="kernel has changed since it was built"):
        export_bundle([ensure_all()], file)
    assert file.read_bytes() == before
    assert set(tmp_path.iterdir()) == listing


def test_a_bundle_replaces_a_bundle_from_anywhere_but_no_other_archive(exported, tmp_path):
    copy, other = tmp_path / "copy.tgz", tmp_path / "other.tgz"
    copy.write_bytes(exported[0].read_bytes())
    export_bundle([ensure_all()], copy)
    with tarfile.open(other, "w:gz") as archive:
        archive.add(copy, "manifest.json")
    with pytest.raises(InputError, match="was not written by nqlab"):
        export_bundle([ensure_all()], other)


def test_without_a_build_or_a_compiler_nothing_can_run(machine):
    cache = machine(None)
    diagnosis = diagnose()
    assert not diagnosis.can_run
    assert diagnosis.lacks["building"] == ["gcc is not on PATH."]
    assert set(diagnosis.builds.values()) == {"not built", "built on first use"}
    with pytest.raises(BuildError, match=r"(?s)gcc is not on PATH.*bundle import"):
        ensure_all()
    assert not cache.exists()


def test_a_host_of_another_architecture_takes_all_but_qemu(machine, exported, monkeypatch):
    file, original = exported
    machine("gcc 14")
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    import_bundle(file)
    assert hashes(ensure_all())[1:] == original[1:]
    assert [state.split(",")[0] for state in diagnose().builds.values()][:4] == [
        "built",
        *["imported"] * 3,
    ]
