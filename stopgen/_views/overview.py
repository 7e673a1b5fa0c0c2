"""A store's campaigns side by side, a row each, and the columns that sort them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from stopgen._analysis.set_up_report import Report
from stopgen._curves.curve import Direction
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Interval
from stopgen._summary.summary import Summary
from stopgen._text import natural_order, shortened
from stopgen._views.sorting import Column
from stopgen._views.study import StudyView
from stopgen._views.view import CampaignView


@dataclass(frozen=True)
class OverviewRow:
    """How one campaign stands.

    Attributes:
        factors: The entries of its `config` in which the store's campaigns differ.
        runs, running, done, planned_runs: Its `Progress`. `silent` runs are among the running.
        outcomes, success_rate, raced, share_saved, warnings: As in its `Summary`.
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
    runs: int
    running: int
    done: int
    planned_runs: int | None
    outcomes: Mapping[Outcome, int] = field(default_factory=dict)
    silent: int = 0
    has_target: bool | None = None
    raced: bool = False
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
    def saving(self) -> str:
        share = self.share_saved
        return "–" if share is None else f"{share:.0%}{' if applied' * self.observe}"

    def troubles(self) -> dict[str, int]:
        """How many runs are silent, lost and crashed, where there are any."""
        broken = {str(o): self.outcomes.get(o, 0) for o in (Outcome.LOST, Outcome.CRASHED)}
        return {kind: runs for kind, runs in {"silent": self.silent, **broken}.items() if runs}


def overview_rows(study: StudyView) -> list[OverviewRow]:
    configs = [dict(flattened(view.config)) for view in study.views]
    keys = dict.fromkeys(key for config in configs for key in config)
    factors = [key for key in keys if len({repr(config.get(key)) for config in configs}) > 1]
    return [
        OverviewRow(
            view.name,
            {key: config.get(key) for key in factors},
            view.notice,
            *progress,
            **(_figures(view, of) if (of := view.report or view.summary) else {}),
        )
        for view, progress, config in zip(study.views, study.parts, configs, strict=True)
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


def _figures(view: CampaignView, of: Summary | Report) -> dict[str, Any]:
    results, s = of.results, view.summary
    final, found = results.final_fitness if results else None, results or of.search
    return {
        "outcomes": view.outcomes,
        "silent": view.roster[Outcome.RUNNING].silent,
        "has_target": results is None and not (of.search and not of.successes),
        "raced": of.raced,
        "success_rate": of.success_rate,
        "success_rate_interval": None if of.success_rate is None else of.success_rate_interval,
        "best": found.best if found else None,
        "median": final.median if final else None,
        "median_range": final.ranges.get("median") if final else None,
        "direction": found.direction if found else None,
        "cost_per_success": s.restart_gain.cost_per_success if s and s.restart_gain else None,
        "unit": of.unit,
        "share_saved": s.share_saved if s and not s.raced else None,
        "observe": bool(s and s.observe),
        "warnings": (s or of).warnings,
    }


def columns_of(rows: Sequence[OverviewRow]) -> list[Column]:
    factors = rows[0].factors if rows else ()
    columns = [
        Column("name", "Campaign", lambda row: natural_order(row.name)),
        *(Column(f"factor.{key}", key, partial(_factor, key)) for key in factors),
        Column("progress", "Runs", lambda row: row.done, True, True),
    ]
    if any(row.has_target and not row.raced for row in rows):
        columns += [Column("success_rate", "Success rate", lambda r: r.success_rate, True, True)]
    if any(row.cost_per_success for row in rows):
        columns += [Column("cost", "Per success", lambda row: row.cost_per_success, False)]
    if any(row.has_target is False for row in rows):
        is_max = all(row.direction != "min" for row in rows)
        columns += [
            Column("best", "Best", lambda row: row.best, False, is_max),
            Column("median", "Median", _sure_median, False, is_max),
        ]
    return [
        *columns,
        Column("saved", "Saved", lambda row: row.share_saved, False, True),
        Column("warnings", "Warnings", _trouble, True, True),
    ]


def _factor(key: str, row: OverviewRow) -> list[str | float] | None:
    return None if (level := row.factors[key]) is None else natural_order(level)


def _trouble(row: OverviewRow) -> tuple[int, int]:
    return sum(row.troubles().values()), len(row.warnings)
