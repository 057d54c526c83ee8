# SPDX-License-Identifier: GPL-2.0-or-later
"""What the command refuses, before anything is built or booted."""

import pytest
from typer.testing import CliRunner

from nqlab.cli import app


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run hoi", 2, "did you mean hol?"),
        ("run hol --set machine.cpus=0", 2, "machine.cpus"),
        ("run hol --set tenants={}", 2, "nothing to run"),
        ("compare nowhere", 2, "nowhere: No such file"),
        ("build qmu", 2, "choose from qemu"),
        ("exec --set machine.cpus=0 -- true", 125, "machine.cpus"),
        ("exec --copy nowhere:/x -- true", 125, "nowhere does not exist"),
        ("exec --copy . -- true", 125, "HOST:GUEST"),
        ("exec --frobnicate -- true", 125, "--frobnicate"),
        ("exec", 125, "COMMAND"),
    ],
)
def test_refusals(arguments, status, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NQLAB_CACHE", "cache")
    result = CliRunner().invoke(app, arguments.split())
    assert result.exit_code == status
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []
