"""Follows the campaigns of a store that may be missing, empty or down. It never writes."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stopgen._errors import StoreError
from stopgen._persistence.journal import Follower, campaign_names
from stopgen._persistence.ledger import Snapshot
from stopgen._runs.record import Outcome
from stopgen._stores import Location, is_server, is_store, open_store, resolve
from stopgen._stores.base import StoreReplacedError
from stopgen._summary.summarise import summarise
from stopgen._summary.summary import Summary, summary_aim
from stopgen._text import natural_order
from stopgen._views.figures import Figures, figures_of
from stopgen._views.fitness_charts import MOST_TRACES
from stopgen._views.roster import PAGE_SIZE, Roster, last_heard, live_roster
from stopgen._views.run_index import Query, RunIndex
from stopgen._views.series import shown_campaign
from stopgen._views.view import CampaignView, best_run_of


class _LastRead(NamedTuple):
    follower: Follower
    run_index: RunIndex
    snapshot: Snapshot
    summary: Summary
    figures: Figures
    updated: float


class Watcher:
    def __init__(self, location: Location) -> None:
        self.location = resolve(location)
        self.title = open_store(self.location, "").location
        if not is_server(self.location):
            self.title = Path(self.location).name
            if Path(self.location).is_file() and not is_store(self.location):
                raise StoreError(f"{self.title} is not a store: for a table, use `stopgen report`")
        self._followers: dict[str, tuple[Follower, RunIndex]] = {}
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

    def with_runs(
        self, view: CampaignView, query: Query, page: int = 1, chosen: str = ""
    ) -> CampaignView:
        """The view just made, with the latest curves, a page of its table, and the chosen run."""
        if view.name not in self._last_read:
            return view
        follower, run_index, snapshot, summary, *_ = self._last_read[view.name]
        latest = [entry for _, entry in islice(follower.own_runs(), MOST_TRACES)][::-1]
        entries = *latest, *follower.latest(Outcome.RUNNING, MOST_TRACES)
        choices = [entry for _, entry in follower.own_runs([chosen])]
        with suppress(StoreError):  # which the view's notice tells of
            choices = [*map(follower.with_curve, choices)]
        return replace(
            view,
            table=run_index.page(query, page, summary.runs, snapshot.settings.unit),
            drawn=[*{entry.record.id: entry.record for entry in entries}.values()],
            choices=[entry.record for entry in choices],
        )

    def survey(self, page_size: int = PAGE_SIZE) -> list[CampaignView]:
        """Every campaign in natural order. If there is none, one view says why."""
        trouble = self._list_campaigns(None)
        names = sorted(self._names, key=natural_order)
        return [self._view(name, trouble, {}, page_size) for name in (*names,) or (None,)]

    def _list_campaigns(self, wanted: str | None) -> str | None:
        """Returns what keeps the wanted one from being read, if anything does."""
        try:
            self._names = tuple(campaign_names(self.location))
        except StoreError as error:
            return str(error)
        if self._names and wanted in (None, *self._names):
            return None
        missing = "no campaign" if wanted is None else f"no campaign {wanted!r}"
        others = ", ".join(map(repr, sorted(self._names, key=natural_order)))
        return f"{self.title} holds {missing} yet{others and ', only '}{others}"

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
        follower, _, snapshot, summary, figures, updated = self._last_read[name]
        # Silence is judged by when the store was read, or an outage would make every run silent.
        roster = live_roster(follower, summary, updated, pages, page_size)
        flying = (entry.record for entry in follower.latest(Outcome.RUNNING, MOST_TRACES))
        if trouble or _time_left_has_run_out(snapshot, summary, roster, updated):
            summary = replace(summary, seconds_left=None)
        return CampaignView(
            name,
            self._names,
            trouble and f"These figures may be out of date: {trouble}",
            summary,
            figures=figures,
            aim=summary_aim(summary),
            set_up=snapshot.set_up,
            snapshot=snapshot,
            updated=updated,
            last_heard=max((*snapshot.recent_ends, *map(last_heard, flying)), default=None),
            roster=roster,
            best_run=best_run_of(summary, snapshot.best),
        )

    def _refresh(self, name: str) -> None:
        if name not in self._followers:
            self._followers[name] = (new := Follower(self.location, name)), RunIndex(new)
        follower, run_index = self._followers[name]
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
        now = time.time()
        self._last_read[name] = _LastRead(follower, run_index, snapshot, summary, figures, now)


def _time_left_has_run_out(
    snapshot: Snapshot, summary: Summary, roster: Roster, now: float
) -> bool:
    """Whether the estimate has passed since a run last started or ended, or no run is at work."""
    if summary.seconds_left is None:
        return False
    made = max((*snapshot.recent_ends, *(record.started for record in snapshot.in_flight)))
    flying = roster[Outcome.RUNNING]
    return now > made + summary.seconds_left or flying.silent == flying.total
