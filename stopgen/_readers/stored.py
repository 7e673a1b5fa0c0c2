"""The runs of a campaign, live or in its store."""

from collections.abc import Sequence
from pathlib import Path

from stopgen._campaign.campaign import Campaign
from stopgen._campaign.record import RunRecord
from stopgen._campaign.viewer import Viewer, chosen_name
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._readers.runs import Columns, Runs
from stopgen._stores import is_server, resolve

_DEFAULT = "default"


def read_campaign(campaign: Campaign) -> Runs:
    name = campaign.name if campaign.name != _DEFAULT else _store_name(campaign._location)
    return _runs(name, campaign.records(), campaign.criterion)


def read_store(location: str, name: str | None) -> Runs:
    location = resolve(location)
    viewer = Viewer(location, chosen_name(location, name))
    try:
        viewer.refresh()
        label = viewer.name if viewer.name != _DEFAULT else _store_name(location)
        return _runs(label, viewer.records(), viewer.settings.criterion)
    finally:
        viewer.close()


def _runs(name: str, records: Sequence[RunRecord], criterion: StoppingCriterion) -> Runs:
    return Runs(name, criterion.horizon, Columns.of(records), _criterion=criterion)


def _store_name(location: str | None) -> str:
    # No part of a URL is used, as a password may stand almost anywhere in one.
    return "campaign" if location is None or is_server(location) else Path(location).stem
