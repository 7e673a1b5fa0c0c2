"""From any source to a set of runs."""

import csv
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stopgen._campaign.campaign import Campaign
from stopgen._campaign.record import Outcome
from stopgen._readers.runs import CODE, Columns, Runs, with_horizon
from stopgen._readers.stored import read_campaign, read_store
from stopgen._stores import is_store

Source = Runs | Campaign | str | os.PathLike[str] | Sequence[Any]


def read_runs(
    source: Source,
    *,
    name: str | None = None,
    horizon: int | None = None,
    population: int | None = None,
) -> Runs:
    """The runs in a campaign, a store or a table."""
    if isinstance(source, Runs):
        runs = source
    elif isinstance(source, Campaign):
        runs = read_campaign(source)
    elif not isinstance(source, str | os.PathLike):
        (only,) = source
        runs = read_runs(only, name=name)
    elif is_store(os.fspath(source)):
        runs = read_store(os.fspath(source), name)
    else:
        runs = _read_csv(Path(source))
    runs = runs if horizon is None else with_horizon(runs, horizon)
    return runs if population is None else replace(runs, _population=population)


def read_groups(source: Source, group_by: str, **options: Any) -> list[Runs]:
    """One set of runs for each value of a column."""
    raise NotImplementedError


def _read_csv(path: Path) -> Runs:
    rows = list(csv.DictReader(path.read_text().splitlines()))
    table = {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}
    generation = table["generation"].astype(np.int64)
    horizon = int(generation.max())
    outcome = np.where(table["solved"] == 1, CODE[Outcome.SOLVED], CODE[Outcome.CAPPED])
    names = {"evaluations": "evaluations", "cpu_seconds": "seconds"}
    optional = {field: table[name] for name, field in names.items() if name in table}
    columns = Columns(outcome.astype(np.uint8), generation, np.full(len(rows), horizon), optional)
    return with_horizon(Runs(path.stem, horizon, columns), horizon)
