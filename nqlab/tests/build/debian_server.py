# SPDX-License-Identifier: GPL-2.0-or-later
"""A local stand-in for a Debian mirror, its security suite and the snapshot archive."""

import hashlib
import io
import subprocess
import tarfile
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SERVED_AT = "2026-03-04T05:06:07Z"

MIRROR = "debian/pool/main"
SECURITY = "debian-security/pool/updates/main"
SNAPSHOT = "snapshot/archive/debian/20260304T050607Z/pool/main"
SNAPSHOT_OF_SECURITY = "snapshot/archive/debian-security/20260304T050607Z/pool/updates/main"
SNAPSHOT_A_DAY_LATER = "snapshot/archive/debian/20260305T050607Z/pool/main"

SUITES = {MIRROR: "debian/dists/trixie", SECURITY: "debian-security/dists/trixie-security"}
INDEXES = "main/source/Sources", "main/binary-amd64/Packages"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tarball(version):
    """Return a source tarball whose one file, a.c, holds the version."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:xz") as archive:
        member = tarfile.TarInfo(f"toy-{version}/a.c")
        member.size = len(version)
        archive.addfile(member, io.BytesIO(version.encode()))
    return content.getvalue()


def _deb(name, control):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        (root / "DEBIAN").mkdir(parents=True)
        (root / "DEBIAN").chmod(0o755)
        (root / "DEBIAN/control").write_text(f"{control}Maintainer: none\nDescription: none\n")
        (root / name).write_text(control)
        subprocess.run(["dpkg-deb", "--build", root], check=True, capture_output=True)
        return root.with_suffix(".deb").read_bytes()


class DebianServer:
    def __init__(self, folder):
        self.folder, self.requests, self.address = folder, [], ""
        for suite in SUITES.values():
            self._list(suite)

    def put(self, pool, path, content):
        file = self.folder / pool / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file

    def _list(self, suite, index=None, entry=""):
        release = f"Codename: {Path(suite).name}\nDate: Thu, 01 Jan 2026 00:00:00 UTC\nSHA256:\n"
        for name in INDEXES:
            file = self.folder / suite / name
            listed = file.read_bytes() if file.exists() else b""
            if name == index:
                listed += f"{entry}\n".encode()
            self.put(suite, name, listed)
            release += f" {sha256(listed)} {len(listed)} {name}\n"
        self.put(suite, "Release", release.encode())

    def add_source(self, version, pool=MIRROR, content=None):
        """Serve a version of the source package "toy", and list it if the pool has an index."""
        name, content = f"toy_{version}.orig.tar.xz", content or tarball(version)
        if pool in SUITES:
            entry = f"Package: toy\nBinary: toy\nVersion: {version}-1\n"
            entry += f"Directory: {pool.partition('/')[2]}/t/toy\n"
            entry += f"Checksums-Sha256:\n {sha256(content)} {len(content)} {name}\n"
            self._list(SUITES[pool], INDEXES[0], entry)
        return self.put(pool, f"t/toy/{name}", content)

    def add_package(self, name, version, depends=""):
        """Serve a package whose one file, /NAME, holds its control fields."""
        control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\n"
        control += f"Depends: {depends}\n" if depends else ""
        path, content = f"{name[0]}/{name}/{name}_{version}_amd64.deb", _deb(name, control)
        entry = f"Filename: pool/main/{path}\nSize: {len(content)}\nSHA256: {sha256(content)}\n"
        self._list(SUITES[MIRROR], INDEXES[1], control + entry)
        return self.put(MIRROR, path, content)


@contextmanager
def serving(folder):
    debian = DebianServer(folder)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            del self.headers["If-Modified-Since"]  # a test changes files within one second
            debian.requests.append(self.path)
            super().do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        debian.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield debian
        finally:
            server.shutdown()
