"""The runs of a campaign, live or in its store."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stopgen._campaign.campaign import Campaign
from stopgen._campaign.ledger import Ledger
from stopgen._campaign.record import RunRecord
from stopgen._campaign.viewer import Viewer, chosen_name
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._errors import InputError
from stopgen._readers import names
from stopgen._readers.batch import Batch
from stopgen._readers.options import Options, option
from stopgen._readers.roles import group_columns, joined_labels
from stopgen._readers.runs import Column, Columns, Runs
from stopgen._readers.spelling import label
from stopgen._readers.table import Note, listed, shown
from stopgen._readers.values import is_missing
from stopgen._stores import is_server, resolve

_DEFAULT = "default"


def read_campaign(campaign: Campaign) -> Runs:
    name = campaign.name if campaign.name != _DEFAULT else _store_name(campaign._location)
    return _runs(name, campaign.records(), campaign.criterion, campaign._journal.ledger)


def read_store(location: str, name: str | None) -> Runs:
    location = resolve(location)
    viewer = Viewer(location, chosen_name(location, name))
    try:
        viewer.refresh()
        label = viewer.name if viewer.name != _DEFAULT else _store_name(location)
        return _runs(label, viewer.records(), viewer.settings.criterion, viewer.journal.ledger)
    finally:
        viewer.close()


def _runs(
    name: str, records: Sequence[RunRecord], criterion: StoppingCriterion, ledger: Ledger
) -> Runs:
    columns = Columns.of(records)
    return Runs(name, criterion.horizon, columns, _criterion=criterion, _set_up=ledger.set_up())


def _store_name(location: str | None) -> str:
    # No part of a URL is used, as a password may stand almost anywhere in one.
    return "campaign" if location is None or is_server(location) else Path(location).stem


def batch_of(runs: Runs, options: Options) -> Batch:
    """Runs that are already read, made ready to join others."""
    origin = shown(runs.name)
    notes = [Note("", warning) for warning in runs.warnings]
    if options.target is not None:
        text = f"Its successes are already recorded, so {option('target')} does not apply."
        notes.append(Note(origin, text))
    return Batch(
        origin,
        runs._columns,
        np.full(len(runs), runs.horizon),
        groups=None if options.group_by is None else _groups(runs, options.group_by),
        notes=notes,
        label=runs.name,
        set_up=runs._set_up,
        population=runs._population,
        criterion=runs._criterion,
    )


def _groups(runs: Runs, group_by: str) -> Column:
    metrics, parts = runs._columns.metrics, []
    for wanted in group_columns(metrics, group_by):
        found = names.matching(metrics, wanted)
        if len(found) != 1 or is_missing(metrics[found[0]]).any():
            complete = [name for name, column in metrics.items() if not is_missing(column).any()]
            raise InputError(
                f"{shown(runs.name)}: {option('group_by')} needs a metric that every run has, and "
                f"{shown(wanted)} is none: there is {listed(complete) or 'no such metric'}"
            )
        parts.append(np.array([label(v) or "" for v in metrics[found[0]].tolist()], dtype=object))
    return joined_labels(parts)
