# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that read results."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab import tables
from nqlab.cli.common import reporting
from nqlab.result import load_result

app = typer.Typer()


@app.command()
def compare(folders: Annotated[list[Path], typer.Argument(metavar="RESULT_DIR...")]) -> None:
    """Show results side by side."""
    with reporting():
        tables.show_results({str(folder): load_result(folder) for folder in folders})
