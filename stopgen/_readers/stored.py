"""The runs of a campaign, live or in its store."""

from pathlib import Path

import numpy as np

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._persistence.follower import Follower, chosen_name
from stopgen._persistence.snapshot import Snapshot
from stopgen._readers import names
from stopgen._readers.batch import Batch
from stopgen._readers.options import Options
from stopgen._readers.roles import group_columns, joined_labels
from stopgen._readers.spelling import label
from stopgen._readers.table import Note, Origin, listed, shown
from stopgen._runs.columns import Column, Columns, is_missing
from stopgen._runs.run_set import RunSet
from stopgen._stores import is_server, resolve

_DEFAULT = "default"


def read_campaign(campaign: Campaign) -> RunSet:
    coordinator = coordinator_of(campaign)
    return _runs(coordinator.snapshot(thorough=True, with_records=True), coordinator.location)


def read_store(location: str, name: str | None) -> RunSet:
    location = resolve(location)
    follower = Follower(location, chosen_name(location, name))
    return _runs(follower.snapshot(with_records=True), location)


def _runs(snapshot: Snapshot, location: str | None) -> RunSet:
    name = snapshot.name if snapshot.name != _DEFAULT else _store_name(location)
    criterion, columns = snapshot.settings.criterion, Columns.of(snapshot.records)
    return RunSet(
        name,
        criterion.horizon,
        columns,
        criterion=criterion,
        set_up=snapshot.set_up,
        has_target=snapshot.settings.goal.has_target,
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
        groups=None if options.group_by is None else _groups(origin, runs, options.group_by),
        is_recorded=True,
        has_target=runs.has_target,
        tolerance=runs.tolerance,
        label=runs.name,
        set_up=runs.set_up,
        population=runs.population,
        criterion=runs.criterion,
    )


def _groups(origin: Origin, runs: RunSet, group_by: str) -> Column:
    metrics, parts = runs.columns.metrics, []
    for wanted in group_columns(metrics, group_by):
        found = names.matching(metrics, wanted)
        if len(found) != 1 or is_missing(metrics[found[0]]).any():
            complete = [name for name, column in metrics.items() if not is_missing(column).any()]
            raise origin.error(
                f"--group-by needs a metric that every run has, and {shown(wanted)} is none: there "
                f"is {listed(complete) or 'no such metric'}"
            )
        parts.append(np.array([label(v) or "" for v in metrics[found[0]].tolist()], dtype=object))
    return joined_labels(parts)
