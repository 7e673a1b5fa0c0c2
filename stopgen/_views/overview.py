"""A store's campaigns side by side, a row each, and the columns that sort them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from stopgen._curves.curve import Direction
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Interval
from stopgen._summary.summary import Summary
from stopgen._text import natural_order, shortened
from stopgen._views.watcher import CampaignView


@dataclass(frozen=True)
class OverviewRow:
    """How one campaign stands.

    Attributes:
        factors: The entries of its `config` in which the store's campaigns differ.
        runs, outcomes, planned_runs, success_rate, share_saved, warnings: As in its `Summary`.
        running, silent: Its runs in flight, and those of them that have gone silent.
        best, median, direction: Without a target, its best and its median final fitness, and
            which way is better.
        median_range: In place of a median that runs which were cut short could move.
        cost_per_success, unit: For restarts, what a success has cost, and in what.
        observe: Whether it only observes, so that nothing was really saved.
        notice: Why it has no figures, or why they are old.
    """

    name: str
    factors: Mapping[str, Any]
    notice: str | None
    runs: int = 0
    planned_runs: int | None = None
    outcomes: Mapping[Outcome, int] = field(default_factory=dict)
    running: int = 0
    silent: int = 0
    has_target: bool | None = None
    success_rate: float | None = None
    success_rate_interval: Interval | None = None
    best: float | None = None
    median: float | None = None
    median_range: Interval | None = None
    direction: Direction | None = None
    cost_per_success: float | None = None
    unit: str | None = None
    share_saved: float | None = None
    observe: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def ended(self) -> int:
        return self.runs - self.outcomes.get(Outcome.RUNNING, 0)

    @property
    def saving(self) -> str:
        share = self.share_saved
        return "–" if share is None else f"{share:.0%}{' if applied' * self.observe}"

    def troubles(self) -> dict[str, int]:
        """How many runs are silent, lost and crashed, where there are any."""
        broken = {str(o): self.outcomes.get(o, 0) for o in (Outcome.LOST, Outcome.CRASHED)}
        return {kind: runs for kind, runs in {"silent": self.silent, **broken}.items() if runs}


@dataclass(frozen=True)
class OverviewColumn:
    """A column of the overview, and the `value` by which it sorts the campaigns.

    A first click puts the best first, so the column `starts_descending` if higher is better.
    If it `is_words`, it is aligned to the left.
    """

    key: str
    title: str
    value: Callable[[OverviewRow], Any]
    is_words: bool = True
    starts_descending: bool = False


def overview_rows(views: Sequence[CampaignView]) -> list[OverviewRow]:
    configs = [dict(flattened(view.config)) for view in views]
    keys = dict.fromkeys(key for config in configs for key in config)
    factors = [key for key in keys if len({repr(config.get(key)) for config in configs}) > 1]
    return [
        OverviewRow(
            view.name,
            {key: config.get(key) for key in factors},
            view.notice,
            **(_figures(view, view.summary) if view.summary else {}),
        )
        for view, config in zip(views, configs, strict=True)
        if view.name is not None
    ]


def flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The entries of nested dicts, under names such as "mutation.rate"."""
    for key, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def setting_in_words(value: object) -> str:
    """An entry of a campaign's `config`."""
    if value is None:
        return "–"
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _sure_median(row: OverviewRow) -> float | None:
    """A range sorts by its worse end, which is the median as measured."""
    if row.median_range is None:
        return row.median
    return row.median_range.low if row.direction == "max" else row.median_range.high


def _figures(view: CampaignView, s: Summary) -> dict[str, Any]:
    flying, results = view.roster[Outcome.RUNNING], s.results
    final, found = results.final_fitness if results else None, results or s.search
    return {
        "runs": s.runs,
        "planned_runs": s.planned_runs,
        "outcomes": s.outcomes,
        "running": flying.total,
        "silent": flying.silent,
        "has_target": results is None and not (s.search and not s.successes),
        "success_rate": s.success_rate,
        "success_rate_interval": None if s.success_rate is None else s.success_rate_interval,
        "best": found.best if found else None,
        "median": final.median if final else None,
        "median_range": final.ranges.get("median") if final else None,
        "direction": found.direction if found else None,
        "cost_per_success": s.restart_gain.cost_per_success if s.restart_gain else None,
        "unit": s.criterion.unit,
        "share_saved": s.share_saved,
        "observe": s.observe,
        "warnings": s.warnings,
    }


def columns_of(rows: Sequence[OverviewRow]) -> list[OverviewColumn]:
    factors = rows[0].factors if rows else ()
    columns = [
        OverviewColumn("name", "Campaign", lambda row: natural_order(row.name)),
        *(OverviewColumn(f"factor.{key}", key, partial(_factor, key)) for key in factors),
        OverviewColumn("progress", "Runs", lambda row: row.ended, True, True),
    ]
    if any(row.has_target for row in rows):
        columns += [
            OverviewColumn("success_rate", "Success rate", lambda row: row.success_rate, True, True)
        ]
    if any(row.cost_per_success for row in rows):
        columns += [OverviewColumn("cost", "Per success", lambda row: row.cost_per_success, False)]
    if any(row.has_target is False for row in rows):
        is_max = all(row.direction != "min" for row in rows)
        columns += [
            OverviewColumn("best", "Best", lambda row: row.best, False, is_max),
            OverviewColumn("median", "Median", _sure_median, False, is_max),
        ]
    return [
        *columns,
        OverviewColumn("saved", "Saved", lambda row: row.share_saved, False, True),
        OverviewColumn("warnings", "Warnings", _trouble, True, True),
    ]


def sorted_by(
    column: OverviewColumn, rows: Sequence[OverviewRow], descending: bool
) -> list[OverviewRow]:
    """Campaigns without a value come last, either way."""
    known = [row for row in rows if column.value(row) is not None]
    unknown = [row for row in rows if column.value(row) is None]
    return sorted(known, key=column.value, reverse=descending) + unknown


def _factor(key: str, row: OverviewRow) -> list[str | float] | None:
    return None if (level := row.factors[key]) is None else natural_order(level)


def _trouble(row: OverviewRow) -> tuple[int, int]:
    return sum(row.troubles().values()), len(row.warnings)
