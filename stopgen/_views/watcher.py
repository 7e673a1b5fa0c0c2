"""Follows the campaigns of a store that may be missing, empty or down. It never writes."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from stopgen._errors import StoreError
from stopgen._persistence.journal import Follower, campaign_names
from stopgen._persistence.ledger import Snapshot
from stopgen._runs.record import Outcome, RunRecord
from stopgen._stores import Location, is_server, is_store, open_store, resolve
from stopgen._stores.base import StoreReplacedError
from stopgen._summary.summarise import summarise
from stopgen._summary.summary import Summary
from stopgen._text import natural_order
from stopgen._views.figures import Figures, figures_of
from stopgen._views.fitness_charts import MOST_TRACES, Trace, traces_of
from stopgen._views.roster import PAGE_SIZE, Roster, last_heard, live_roster
from stopgen._views.series import shown_campaign


@dataclass(frozen=True)
class CampaignView:
    """A campaign as last seen.

    Attributes:
        names: Every campaign of its store.
        notice: Why there is no `summary`, or why it is old.
        updated: The Unix time at which the store last answered.
        last_heard: That of the latest word from any run.
    """

    name: str | None
    names: tuple[str, ...]
    notice: str | None
    summary: Summary | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    updated: float | None = None
    last_heard: float | None = None
    roster: Roster = field(default_factory=dict)
    figures: Figures | None = None
    _drawn: tuple[RunRecord, ...] = ()

    @property
    def traces(self) -> list[Trace]:
        """The curves of the latest runs, and of those in flight."""
        return traces_of(self._drawn, self.figures.runs.facts.unit) if self.figures else []


class _LastRead(NamedTuple):
    follower: Follower
    snapshot: Snapshot
    summary: Summary
    figures: Figures
    updated: float


class Watcher:
    def __init__(self, location: Location) -> None:
        self._location = resolve(location)
        self.title = open_store(self._location, "").location
        if not is_server(self._location):
            self.title = Path(self._location).name
            if Path(self._location).is_file() and not is_store(self._location):
                raise StoreError(f"{self.title} is not a store: for a table, use `stopgen report`")
        self._followers: dict[str, Follower] = {}
        self._last_read: dict[str, _LastRead] = {}
        self._names: tuple[str, ...] = ()

    def names(self) -> tuple[str, ...]:
        """The store's campaigns, or while it is down those that it had."""
        self._list_campaigns(None)
        return self._names

    def look(
        self,
        name: str | None = None,
        pages: Mapping[Outcome, int] | None = None,
        page_size: int = PAGE_SIZE,
    ) -> CampaignView:
        """The named campaign, or else the store's first, with these pages of its lists of runs."""
        trouble = self._list_campaigns(name)
        return self._view(name or next(iter(self._names), None), trouble, pages or {}, page_size)

    def survey(self, page_size: int = PAGE_SIZE) -> list[CampaignView]:
        """Every campaign in natural order. If there is none, one view says why."""
        trouble = self._list_campaigns(None)
        names = sorted(self._names, key=natural_order)
        return [self._view(name, trouble, {}, page_size) for name in (*names,) or (None,)]

    def _list_campaigns(self, wanted: str | None) -> str | None:
        """Returns what keeps the wanted one from being read, if anything does."""
        try:
            self._names = tuple(campaign_names(self._location))
        except StoreError as error:
            return str(error)
        if self._names and wanted in (None, *self._names):
            return None
        missing = "no campaign" if wanted is None else f"no campaign {wanted!r}"
        others = f", only {', '.join(map(repr, self._names))}" if self._names else ""
        return f"{self.title} holds {missing} yet{others}"

    def _view(
        self, name: str | None, trouble: str | None, pages: Mapping[Outcome, int], page_size: int
    ) -> CampaignView:
        try:
            if name is not None and trouble is None:
                self._refresh(name)
        except StoreError as error:
            trouble = str(error)
        if name is None or name not in self._last_read:
            return CampaignView(name, self._names, f"Waiting: {trouble}")
        follower, snapshot, summary, figures, updated = self._last_read[name]
        # Silence is judged by when the store was read, or an outage would make every run silent.
        roster = live_roster(follower, summary, updated, pages, page_size)
        flying = follower.latest(Outcome.RUNNING, MOST_TRACES)
        entries = *follower.last_started(MOST_TRACES), *flying
        drawn = tuple({entry.record.id: entry.record for entry in entries}.values())
        if trouble or _time_left_has_run_out(snapshot, summary, roster, updated):
            summary = replace(summary, seconds_left=None)
        return CampaignView(
            name,
            self._names,
            trouble and f"These figures may be out of date: {trouble}",
            summary,
            snapshot.set_up.get("config") or {},
            updated,
            max((*snapshot.recent_ends, *map(last_heard, drawn)), default=None),
            roster,
            figures,
            drawn,
        )

    def _refresh(self, name: str) -> None:
        if name not in self._followers:
            self._followers[name] = Follower(self._location, name)
        follower = self._followers[name]
        try:
            snapshot = follower.snapshot()
        except StoreReplacedError:
            del self._followers[name]
            return self._refresh(name)
        last = self._last_read.get(name)
        if last is not None and last.snapshot is snapshot:
            summary, figures = last.summary, last.figures
        else:
            figures = figures_of(shown_campaign(summary := summarise(snapshot), snapshot))
        self._last_read[name] = _LastRead(follower, snapshot, summary, figures, time.time())


def _time_left_has_run_out(
    snapshot: Snapshot, summary: Summary, roster: Roster, now: float
) -> bool:
    """Whether the estimate has passed since a run last started or ended, or no run is at work."""
    if summary.seconds_left is None:
        return False
    made = max((*snapshot.recent_ends, *(record.started for record in snapshot.in_flight)))
    flying = roster[Outcome.RUNNING]
    return now > made + summary.seconds_left or flying.silent == flying.total
