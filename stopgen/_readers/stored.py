"""The runs of a campaign, live or in its store."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._persistence.follower import Follower, campaign_names, chosen_name
from stopgen._persistence.snapshot import Snapshot
from stopgen._readers import names
from stopgen._readers.batch import Batch
from stopgen._readers.options import Options
from stopgen._readers.roles import factor_names
from stopgen._readers.spelling import label
from stopgen._readers.table import Note, Origin, listed, plain, shown
from stopgen._runs.columns import Column, Columns, is_missing
from stopgen._runs.run_set import RunSet
from stopgen._stores import is_server, resolve
from stopgen._summary.health import store_warnings


def read_campaign(campaign: Campaign) -> RunSet:
    coordinator = coordinator_of(campaign)
    snapshot = coordinator.snapshot(thorough=True, with_records=True)
    if snapshot.outage is None:
        coordinator.close()  # a study has more campaigns than a server has connections
    return _runs(snapshot, coordinator.location)


def read_store(location: str, name: str | None, every: bool = False) -> Iterator[RunSet]:
    """The campaign that is named, or else the only one, or with `every` all of them."""
    location = resolve(location)
    chosen = campaign_names(location) if every and name is None else []
    for each in chosen or [chosen_name(location, name)]:
        yield _runs(Follower(location, each).snapshot(with_records=True), location)


def _runs(snapshot: Snapshot, location: str | None) -> RunSet:
    name = snapshot.name if snapshot.name != "default" else _store_name(location)
    criterion, columns = snapshot.settings.criterion, Columns.of(snapshot.records)
    return RunSet(
        name,
        criterion.horizon,
        columns,
        warnings=tuple(store_warnings(snapshot)),
        criterion=criterion,
        set_up=snapshot.set_up,
        has_target=snapshot.settings.goal.has_target,
        unit=snapshot.settings.unit,
    )


def _store_name(location: str | None) -> str:
    # No part of a URL is used, as a password may stand almost anywhere in one.
    return "campaign" if location is None or is_server(location) else Path(location).stem


def batch_of(runs: RunSet, options: Options) -> Batch:
    """Runs that are already read, made ready to join others."""
    notes = [Note("", warning) for warning in runs.warnings]
    origin = Origin(shown(runs.name), options, notes=notes)
    return Batch(
        origin,
        runs.columns,
        np.full(len(runs), runs.horizon),
        groups=dict(_groups(origin, runs)),
        levels=runs.levels or {},
        is_recorded=True,
        has_target=runs.has_target,
        tolerance=runs.tolerance,
        name=runs.name,
        label=runs.name,
        set_up=runs.set_up,
        population=runs.population,
        criterion=runs.criterion,
        unit=runs.unit,
    )


def _groups(origin: Origin, runs: RunSet) -> Iterator[tuple[str, Column]]:
    """Each run's level of each factor: a metric, or a key of the config."""
    metrics, factors = runs.columns.metrics, runs.factors
    for wanted in factor_names([*metrics, *factors], origin.options):
        found = names.matching(metrics, wanted)
        if len(found) == 1 and not is_missing(metrics[found[0]]).any():
            yield wanted, np.array([label(v) or "" for v in metrics[found[0]].tolist()], object)
        elif wanted in factors:
            yield wanted, np.full(len(runs), label(plain(factors[wanted])) or "None", object)
        elif len(runs):
            complete = [name for name, column in metrics.items() if not is_missing(column).any()]
            raise origin.error(
                "a factor must be a key of the config, or a metric that every run has, and "
                f"{shown(wanted)} is none: there is {listed([*complete, *factors]) or 'neither'}"
            )
