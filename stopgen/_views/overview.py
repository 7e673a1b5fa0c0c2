"""A store's campaigns side by side, a row each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stopgen._curves.curve import Direction
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Interval
from stopgen._summary.summary import Summary
from stopgen._views.watcher import CampaignView


@dataclass(frozen=True)
class Standing:
    """How one campaign stands.

    Attributes:
        factors: The entries of its `config` in which the store's campaigns differ.
        runs, outcomes, planned_runs, success_rate, share_saved, warnings: As in its `Summary`.
        running, silent: Its runs in flight, and those of them that have gone silent.
        best, median, direction: Without a target, its best and its median final fitness, and
            which way is better.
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
    direction: Direction | None = None
    cost_per_success: float | None = None
    unit: str | None = None
    share_saved: float | None = None
    observe: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def ended(self) -> int:
        return self.runs - self.outcomes.get(Outcome.RUNNING, 0)

    def troubles(self) -> dict[str, int]:
        """How many runs are silent, lost and crashed, where there are any."""
        broken = {str(o): self.outcomes.get(o, 0) for o in (Outcome.LOST, Outcome.CRASHED)}
        return {kind: runs for kind, runs in {"silent": self.silent, **broken}.items() if runs}


def standings(views: Sequence[CampaignView]) -> list[Standing]:
    configs = [dict(flattened(view.config)) for view in views]
    keys = dict.fromkeys(key for config in configs for key in config)
    factors = [key for key in keys if len({repr(config.get(key)) for config in configs}) > 1]
    return [
        Standing(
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


def _figures(view: CampaignView, s: Summary) -> dict[str, Any]:
    flying, results = view.roster[Outcome.RUNNING], s.results
    return {
        "runs": s.runs,
        "planned_runs": s.planned_runs,
        "outcomes": s.outcomes,
        "running": flying.total,
        "silent": flying.silent,
        "has_target": results is None,
        "success_rate": s.success_rate,
        "success_rate_interval": None if s.success_rate is None else s.success_rate_interval,
        "best": results.best if results else None,
        "median": results.final_fitness.median if results and results.final_fitness else None,
        "direction": results.direction if results else None,
        "cost_per_success": s.restart_gain.cost_per_success if s.restart_gain else None,
        "unit": s.criterion.unit,
        "share_saved": s.share_saved,
        "observe": s.observe,
        "warnings": s.warnings,
    }
