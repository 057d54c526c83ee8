# SPDX-License-Identifier: GPL-2.0-or-later
"""The build machinery, on a toy component whose build concatenates its source."""

import compileall
import re
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from nqlab.base.errors import BuildError, InputError
from nqlab.build import debian, ensure, recipe, series, sources
from nqlab.build.store import KEPT_BUILDS, work_folder

PIN = recipe.Pin(package="toy", series="6.12", version="6.12.107", sha256="0")
PATCH = "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-a\n+patched\n"


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy-1").mkdir()
    for name in "ab":
        (tmp_path / "toy-1" / f"{name}.c").write_text(f"{name}\n")
    with tarfile.open(tmp_path / "toy.tar", "w") as archive:
        archive.add(tmp_path / "toy-1", "toy-1")

    folder = tmp_path / "toy"
    for name in "overlay", "patches":
        (folder / name).mkdir(parents=True)
    pin = "".join(f'{key} = "{value}"\n' for key, value in PIN)
    (folder / "recipe.toml").write_text(f"[source]\n{pin}")
    (folder / "build.sh").write_text('echo >>"$WORK/runs"; cat "$SRC"/*.c >"$OUT/all"')
    monkeypatch.setitem(recipe.FOLDERS, "toy", str(folder))
    monkeypatch.setenv("NQLAB_TOY_TARBALL", str(tmp_path / "toy.tar"))
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "cache"))
    return folder


def built(variant="lab"):
    return (ensure("toy", variant).folder / "all").read_text().split()


def work():
    return work_folder(recipe.load_recipe("toy"))


def test_the_tree_follows_patches_and_overlay(toy):
    (toy / "patches/1.patch").write_text(PATCH)
    (toy / "overlay/c.c").write_text("ours\n")
    assert built() == ["patched", "b", "ours"]

    untouched = (work() / "src/a.c").stat().st_mtime_ns
    (toy / "overlay/c.c").write_text("edited\n")
    assert built() == ["patched", "b", "edited"]
    assert (work() / "src/a.c").stat().st_mtime_ns == untouched

    (toy / "patches/1.patch").unlink()
    (toy / "overlay/c.c").unlink()
    assert built() == ["a", "b"]


@pytest.fixture
def speed(toy, monkeypatch):
    """An optional series for x86-64 hosts, whose first patch builds on the main series."""
    with (toy / "recipe.toml").open("a") as file:
        file.write('[variants]\nlab.optional_series.speed = ["x86_64"]\nplain = {}\n')
        file.write('upstream.only_patches = ["2*"]')
    for name, text in {
        "patches/1.patch": PATCH,
        "speed/patches/1.patch": PATCH.replace("-a\n+patched", "-patched\n+faster"),
        "speed/overlay/c.c": "helper\n",
    }.items():
        (toy / name).parent.mkdir(parents=True, exist_ok=True)
        (toy / name).write_text(text)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    return toy / "speed"


def test_variants_share_a_tree_and_keep_their_own_patches(toy, speed):
    (toy / "patches/2.patch").write_text(PATCH.replace("a.c", "b.c").replace("-a\n", "-b\n"))
    (toy / "overlay/d.c").write_text("ours\n")
    assert built("plain") == ["patched", "patched", "ours"]
    assert built() == ["faster", "patched", "helper", "ours"]
    assert built("upstream") == ["a", "patched"]


def test_an_optional_series_is_left_out_on_other_hosts(speed, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert built() == ["patched", "b"]


def test_an_optional_series_with_a_reject_is_dropped_whole(speed, capsys):
    built()
    (speed / "patches/2.patch").write_text(PATCH)
    assert built() == ["patched", "b"]
    assert f"Building without {speed}" in capsys.readouterr().err


def test_the_speed_series_can_be_turned_off(toy, speed, monkeypatch):
    monkeypatch.setitem(recipe.FOLDERS, "qemu", str(toy))
    monkeypatch.setenv("NQLAB_SPEED_SERIES", "off")
    assert (ensure("qemu").folder / "all").read_text().split() == ["patched", "b"]
    monkeypatch.setenv("NQLAB_SPEED_SERIES", "no")
    with pytest.raises(InputError, match="must be on or off"):
        ensure("qemu")


def test_editing_an_optional_series(toy, speed, tmp_path):
    tree, loaded = tmp_path / "edit", recipe.load_recipe("toy")
    header = "From: nqlab <nqlab@localhost>\nSubject: Patch a\n\n"
    (toy / "patches/1.patch").write_text(header + PATCH)
    (speed / "patches/1.patch").unlink()
    series.open_series(loaded, tree, "speed")
    (tree / "b.c").write_text("faster\n")
    subprocess.run(["git", *series.IDENTITY, "commit", "-qam", "Speed b"], cwd=tree, check=True)
    assert series.save_series(loaded, tree, "speed") == [speed / "patches/0001-Speed-b.patch"]
    assert built() == ["patched", "faster", "helper"]
    assert built("plain") == ["patched", "b"]


def test_two_at_once_build_once(toy):
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(ensure, ["toy"] * 4))) == 1
    assert (work() / "runs").read_text() == "\n"


def test_failure_shows_the_log_and_publishes_nothing(toy, tmp_path):
    (toy / "build.sh").write_text('touch "$OUT/all"; seq 100; exit 1')
    with pytest.raises(BuildError, match=r"(?s)Building toy.*\n71\n.*100\n.*build\.log"):
        ensure("toy")
    assert list((tmp_path / "cache/builds/toy-lab").iterdir()) == []


def test_a_reject_stops_the_build(toy):
    (toy / "patches/1.patch").write_text(PATCH.replace("-a\n", "-z\n"))
    with pytest.raises(BuildError, match=r"1\.patch failed"):
        ensure("toy")


def test_the_overlay_replaces_nothing(toy):
    (toy / "overlay/a.c").write_text("")
    with pytest.raises(BuildError, match="would replace an upstream file"):
        ensure("toy")


def test_objects_of_a_killed_build_are_dropped(toy):
    built()
    (work() / "building").touch()
    (work() / "truncated.o").touch()
    (toy / "overlay/c.c").write_text("")
    built()
    assert not (work() / "truncated.o").exists()


def test_the_key_ignores_byte_code_and_the_umask(toy):
    (script := toy / "overlay/tool.py").write_text("")
    before = recipe.load_recipe("toy").digest()
    compileall.compile_dir(toy, quiet=1)
    script.chmod(0o600)
    assert recipe.load_recipe("toy").digest() == before
    script.chmod(0o700)
    assert recipe.load_recipe("toy").digest() != before


def test_added_packages_are_cached_by_their_list_and_evict_only_each_other(toy, monkeypatch):
    def unpack(_, wanted, into):
        (into / "root").write_text(" ".join(wanted.packages + wanted.added_packages))

    monkeypatch.setattr(debian, "unpack_packages", unpack)
    (toy / "recipe.toml").write_text('packages = ["bash"]')
    (toy / "build.sh").write_text('cp "$PACKAGES" "$OUT/all"')
    usual, added = ensure("toy"), ensure("toy", packages=["jq", "g++"])
    assert (added.folder / "all").read_text() == "bash g++ jq"
    assert ensure("toy", packages=["g++", "bash", "jq", "jq"]) == added
    assert ensure("toy", packages=["bash"]) == usual
    for number in range(KEPT_BUILDS):
        ensure("toy", packages=[f"lib{number}"])
    assert usual.folder.exists()
    assert not added.folder.exists()
    assert len(list(work().glob("*/root"))) == KEPT_BUILDS + 1


@pytest.mark.parametrize("name", ["", "-y", "Jq", "jq=1.7", "a b", "./x.deb", "jq\n", "?and(x)"])
def test_a_malformed_package_name_is_refused(name):
    with pytest.raises(InputError, match=re.escape(f"{name!r} is not the name of a Debian")):
        ensure("image", packages=["jq", name])


def test_editing_the_series(toy, tmp_path):
    tree, loaded = tmp_path / "edit", recipe.load_recipe("toy")
    (toy / "overlay/c.c").write_text("ours\n")
    series.open_series(loaded, tree)
    (tree / "b.c").write_text("mended\n")
    (tree / "c.c").write_text("through the link\n")
    with pytest.raises(InputError, match=r"left out[^$]*b\.c"):
        series.save_series(loaded, tree)

    subprocess.run(["git", *series.IDENTITY, "commit", "-qam", "Mend b"], cwd=tree, check=True)
    (patch,) = series.save_series(loaded, tree)
    assert built() == ["a", "mended", "through", "the", "link"]

    saved = patch.read_bytes()
    series.open_series(loaded, tmp_path / "again")
    series.save_series(loaded, tmp_path / "again")
    assert patch.read_bytes() == saved

    patch.write_bytes(saved + b"\n")
    with pytest.raises(InputError, match="have changed since"):
        series.save_series(loaded, tree)


class Mirror:
    """Lists more versions than it serves."""

    def __init__(self, *served):
        self.served = served

    def source_versions(self, _):
        return ["6.12.8-1", "6.12.107-1", "6.12.38-1", "6.12.117-1", "6.13.1-1"]

    def download_source(self, package, version, into):
        (into / f"{package}_{version}.orig.tar.xz").touch()
        if version not in self.served:
            raise BuildError("404")


def test_without_the_pin_the_newest_of_the_series_is_taken(tmp_path, capsys):
    sources.download(PIN, Mirror("6.12.8-1", "6.12.38-1", "6.13.1-1"), tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["toy_6.12.38-1.orig.tar.xz"]
    assert "building 6.12.38-1 instead" in capsys.readouterr().err


def test_the_pin_is_preferred_and_checked(tmp_path):
    with pytest.raises(BuildError, match=r"6\.12\.107-1 has sha256 e3b0"):
        sources.download(PIN, Mirror("6.12.107-1", "6.12.117-1"), tmp_path)
