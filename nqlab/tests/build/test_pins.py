# SPDX-License-Identifier: GPL-2.0-or-later
"""Where pinned tarballs and locked packages come from, with the real apt and a local server."""

import re
import shutil

import pytest
from typer.testing import CliRunner

from nqlab.base.errors import BuildError
from nqlab.base.paths import cache
from nqlab.build import debian, ensure, mirrors, recipe, store
from nqlab.cli import app
from nqlab.tests.build.debian_server import (
    MIRROR,
    SECURITY,
    SERVED_AT,
    SNAPSHOT,
    SNAPSHOT_A_DAY_LATER,
    SNAPSHOT_OF_SECURITY,
    serving,
    sha256,
    tarball,
)

PIN = f"""
[source]
package = "toy"
series = "1.2"
version = "1.2.9"
oldest = "1.2.5"
sha256 = "{sha256(tarball("1.2.9"))}"
served_at = "{SERVED_AT}"
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    with serving(tmp_path / "served") as server:
        (tmp_path / "apt.conf").write_text('Acquire::http::Proxy::127.0.0.1 "DIRECT";')
        monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
        monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "a caché"))
        monkeypatch.setenv("NQLAB_MIRROR", f"{server.address}/debian/")
        monkeypatch.setenv("NQLAB_SNAPSHOT", f"{server.address}/snapshot")
        monkeypatch.delenv("NQLAB_SECURITY_MIRROR", raising=False)
        monkeypatch.setattr(debian, "SOURCE_OPTIONS", "[arch=amd64 trusted=yes]")
        store._say_once.cache_clear()
        yield server


@pytest.fixture
def toy(tmp_path, monkeypatch, server):
    """The only component. Its build is the version of its source."""
    (folder := tmp_path / "toy").mkdir()
    (folder / "recipe.toml").write_text(PIN)
    (folder / "build.sh").write_text('cp "$SRC/a.c" "$OUT/all"')
    for table in recipe.FOLDERS, recipe.ADDONS:
        for name in list(table):
            monkeypatch.delitem(table, name)
    monkeypatch.setitem(recipe.FOLDERS, "toy", str(folder))
    return folder


@pytest.fixture
def packaged(toy, server):
    """The same with packages for a source, locked. Its build is their names and versions."""
    server.add_package("app", "1+a", depends="lib")
    server.add_package("lib", "1")
    (toy / "recipe.toml").write_text('packages = ["app"]\nwith_dependencies = true')
    (toy / "build.sh").write_text('cat "$PACKAGES"/* >"$OUT/all"')
    assert "locked anew" in nqlab("lock")
    shutil.rmtree(cache())
    return toy


def nqlab(*arguments):
    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 0, done.output
    return done.output


def built(**options):
    return (ensure("toy", **options).folder / "all").read_text()


def versions(**options):
    return dict(re.findall(r"Package: (.*)\nVersion: (.*)", built(**options)))


def cached_contents():
    return {file.read_bytes() for file in recipe.files_under(cache())}


@pytest.mark.parametrize(
    "pool", [MIRROR, SECURITY, SNAPSHOT, SNAPSHOT_OF_SECURITY, SNAPSHOT_A_DAY_LATER]
)
def test_the_pin_is_preferred_to_a_newer_version_wherever_it_is(toy, server, pool, capsys):
    server.add_source("1.2.9", pool)
    server.add_source("1.2.10")
    assert built() == "1.2.9"
    assert server.requests[-1] == f"/{pool}/t/toy/toy_1.2.9.orig.tar.xz"
    assert "in place of" not in capsys.readouterr().err


def test_a_cached_pin_needs_no_network(toy, server):
    server.add_source("1.2.9")
    built()
    server.requests.clear()
    for folder in "builds", "work":
        shutil.rmtree(cache() / folder)
    assert built() == "1.2.9"
    assert server.requests == []


def test_a_damaged_copy_in_the_cache_is_replaced(toy, server):
    server.add_source("1.2.9")
    built()
    (copy,) = cache().glob("downloads/*/*.xz")
    copy.write_bytes(tarball("1.2.6"))
    for folder in "builds", "work":
        shutil.rmtree(cache() / folder)
    assert built() == "1.2.9"


def test_a_wrong_hash_is_never_cached(toy, server):
    server.add_source("1.2.9", content=tarball("tampered"))
    with pytest.raises(BuildError, match=f"has sha256 {sha256(tarball('tampered'))}"):
        built()
    assert tarball("tampered") not in cached_contents()

    server.add_source("1.2.9", SNAPSHOT)
    assert built() == "1.2.9"
    assert tarball("tampered") not in cached_contents()


def test_a_pin_that_is_nowhere_gives_way_to_the_newest_served(toy, server, capsys):
    for version in "1.2.8", "1.3.0":
        server.add_source(version)
    server.add_source("1.2.10", SECURITY)
    server.add_source("1.2.11").unlink()
    assert built() == "1.2.10"
    assert ensure("toy").source == "toy_1.2.10.orig.tar.xz"
    assert "toy 1.2.10 in place of 1.2.9" in capsys.readouterr().err


def test_a_substitute_lasts_until_a_build_command_finds_the_pin(toy, server):
    server.add_source("1.2.10")
    built()
    server.add_source("1.2.9", SNAPSHOT)
    server.requests.clear()
    assert built() == "1.2.10"
    assert server.requests == []
    nqlab("build")
    assert built() == "1.2.9"


def test_a_version_too_old_for_the_patches_is_not_built(toy, server):
    server.add_source("1.2.4")
    with pytest.raises(BuildError, match=r"serves no toy 1\.2\.x.*NQLAB_TOY_TARBALL"):
        built()


def test_a_mirror_need_not_have_a_security_suite(toy, server):
    shutil.rmtree(server.folder / "debian-security")
    server.add_source("1.2.10")
    assert built() == "1.2.10"


def test_the_security_suite_can_be_elsewhere(toy, server, monkeypatch):
    server.add_source("1.2.9", "updates/pool/updates/main")
    monkeypatch.setenv("NQLAB_SECURITY_MIRROR", f"{server.address}/updates")
    assert built() == "1.2.9"


def test_a_mirror_can_be_a_folder(toy, server, monkeypatch):
    file = server.add_source("1.2.9")
    monkeypatch.setenv("NQLAB_MIRROR", f"file:{server.folder}/debian")
    assert built() == "1.2.9"
    file.unlink()
    assert tarball("1.2.9") in cached_contents()


def test_a_host_whose_apt_has_no_debian_source_gets_debians_own_mirror(tmp_path, monkeypatch):
    (tmp_path / "apt.conf").write_text('Dir::Etc::SourceList "-";\nDir::Etc::SourceParts "-";')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    for variable in "NQLAB_MIRROR", "NQLAB_SECURITY_MIRROR":
        monkeypatch.delenv(variable, raising=False)
    assert re.fullmatch(r"https?://[\w.]+\.debian\.org/debian", mirrors.mirror())
    assert mirrors.security_mirror() == f"{mirrors.mirror()}-security"

    monkeypatch.setattr(mirrors, "TEMPLATES", tmp_path)
    with pytest.raises(BuildError, match=r"python-apt-common.*NQLAB_MIRROR"):
        mirrors.mirror()
    for name in "Debian.info", "debian.info":
        (tmp_path / name).write_text(f"BaseURI: https://example.org/{name}/debian/\n")
        assert mirrors.mirror() == f"https://example.org/{name}/debian"
        (tmp_path / name).unlink()


def test_locked_packages_outlast_updates_until_the_lock_is_refreshed(packaged, server):
    assert "unchanged" in nqlab("lock")
    server.add_package("lib", "2")
    assert versions() == {"app": "1+a", "lib": "1"}
    assert "locked anew" in nqlab("lock")
    assert versions() == {"app": "1+a", "lib": "2"}


def test_a_locked_package_comes_from_the_snapshot_archive(packaged, server):
    time = re.sub("[-:]", "", recipe.load_recipe("toy").lock.served_at)
    old = server.folder / MIRROR / (path := "l/lib/lib_1_amd64.deb")
    server.put(f"snapshot/archive/debian/{time}/pool/main", path, old.read_bytes())
    old.unlink()
    server.add_package("lib", "2")
    assert versions() == {"app": "1+a", "lib": "1"}


def test_a_locked_package_that_is_nowhere_gives_way_to_the_present_one(packaged, server, capsys):
    (server.folder / MIRROR / "l/lib/lib_1_amd64.deb").unlink()
    server.add_package("lib", "2")
    assert versions() == {"app": "1+a", "lib": "2"}
    assert "other Debian packages than the locked ones" in capsys.readouterr().err


def test_a_users_package_is_locked_if_the_recipe_lists_it(packaged, server):
    for name in "extra", "other":
        server.add_package(name, "1")
    with (packaged / "recipe.toml").open("a") as file:
        file.write('\nextras = ["extra"]')
    with pytest.raises(BuildError, match="run 'nqlab lock'"):
        built()

    nqlab("lock")
    for name in "extra", "other":
        server.add_package(name, "2")
    assert versions(packages=["extra"])["extra"] == "1"
    assert versions(packages=["other"])["other"] == "2"


@pytest.mark.parametrize("name", recipe.FOLDERS | recipe.ADDONS)
def test_the_shipped_locks_are_of_the_shipped_recipes(name):
    shipped = recipe.load_recipe(name)
    assert shipped.lock.names == shipped.package_names
    assert not shipped.source or shipped.source.served_at
