# SPDX-License-Identifier: GPL-2.0-or-later
"""replicates.json: a scenario's figures under several seeds, each with a confidence interval."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from nqlab.result.model import BuildIdentity, Result, read_model

REPLICATES_FILE = "replicates.json"

CONFIDENCE = 0.95
MAX_SEEDS = 1000


class Estimate(BaseModel):
    """One figure over all the replicates."""

    model_config = ConfigDict(allow_inf_nan=False)

    mean: float | None
    """None if a replicate lacks the figure."""
    low: float | None
    high: float | None
    """The ends of the mean's confidence interval. None without a mean, or with one seed."""
    values: list[float | None]
    """The figure of each replicate, in the order of the seeds."""
    missing: str = Field("", exclude_if=lambda missing: not missing)
    """Why there is no mean."""

    @property
    def known(self) -> list[float]:
        """The values of the replicates that have the figure."""
        return [value for value in self.values if value is not None]

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)


class Replicates(BaseModel):
    format: Literal[1] = 1
    modelled: Literal[True] = True
    confidence: float = CONFIDENCE
    seeds: list[int] = Field(min_length=1)
    scenario: dict[str, Any]
    """The first replicate's. The others differ only in their seed."""
    build: BuildIdentity
    guest: bool
    power_cut: bool
    """Whether a power cut ended every replicate."""
    tenants: list[str]
    figures: dict[str, Estimate]
    """By dotted key, such as tenants.L.iops."""

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        for key, estimate in self.figures.items():
            has_all = len(estimate.known) == len(self.seeds)
            if len(estimate.values) != len(self.seeds) or has_all == (estimate.mean is None):
                raise ValueError(f"the values of {key} do not match the seeds")
        return self

    @property
    def outline(self) -> Result:
        """A result without figures, for code that reads only the scenario and the build."""
        return Result(
            scenario=self.scenario, build=self.build, guest=self.guest, power_cut=self.power_cut
        )

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def replicate_folder(seed: int) -> str:
    """Return the name of the directory that holds the replicate with this seed."""
    return f"seed-{seed}"


def is_replicated(path: Path) -> bool:
    """Return whether `path` is a directory of replicates, or their replicates.json."""
    return (path / REPLICATES_FILE).is_file() if path.is_dir() else path.name == REPLICATES_FILE


def load_replicates(path: str | Path) -> Replicates:
    """Load the summary of replicates, given their directory or its replicates.json."""
    path = Path(path)
    return read_model(Replicates, path / REPLICATES_FILE if path.is_dir() else path)
