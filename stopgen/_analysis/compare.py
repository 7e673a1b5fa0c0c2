"""Campaigns side by side, each against the first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from stopgen import _checks
from stopgen._analysis.common import (
    cost_warning,
    criterion_for,
    data_warnings,
    evaluation_cost,
    missing_values_warning,
    reach_of,
)
from stopgen._analysis.compare_results import bias_warnings, comparable, results_table
from stopgen._analysis.final_fitness import finals_of, results_of
from stopgen._analysis.ranks import RankTest, against_baseline, against_sample
from stopgen._analysis.report import metric_values
from stopgen._analysis.tables import Cell, Result, Table, level
from stopgen._readers.read import ReadOptions, Source, read_run_set
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.cost import Cost
from stopgen._statistics.effort import effort_interval, observed_effort
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.log_rank import log_rank
from stopgen._statistics.types import Floats, Interval
from stopgen._statistics.weighted import Distribution, describe
from stopgen._summary.results import Results
from stopgen._text import plural

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Side:
    """One campaign, up to the common cap. `metric` is over its whole runs.

    Without a target it has `results`, as in `Summary`, and its success rate is NaN.
    """

    name: str
    runs: int
    successes: int
    success_rate: float
    success_rate_interval: Interval
    effort: float | None
    effort_interval: Interval | None
    metric: Distribution | None
    against_baseline: RankTest | None
    results: Results | None = None


@dataclass(frozen=True)
class Contrast:
    """One campaign against the first. `log_rank_z` is above 0 if it succeeds sooner."""

    name: str
    success_difference: float
    success_difference_interval: Interval
    log_rank_z: float | None
    log_rank_p: float | None
    effort_ratio: float | None
    effort_ratio_interval: Interval | None
    metric: RankTest | None


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """What `compare` finds, with successes counted up to the common `cap`."""

    cap: int
    confidence: float
    effort_unit: str
    metric: str | None
    baseline: float | None
    campaigns: tuple[Side, ...]
    contrasts: tuple[Contrast, ...]
    warnings: tuple[str, ...]

    def _title(self) -> str:
        if self.campaigns[0].results:
            return f"Comparison of final results, by generation {self.cap}"
        return f"Comparison at a common cap of {self.cap}"

    def _tables(self) -> Iterator[Table]:
        results = [(side.name, side.results) for side in self.campaigns if side.results]
        yield from [results_table(results)] if results else self._success_tables()
        if self.metric is not None:
            yield from self._metric_tables(is_final_fitness=bool(results) and self.metric == "best")

    def _success_tables(self) -> Iterator[Table]:
        limits, unknown = level(self.confidence), (None, None)
        sides, contrasts, first = self.campaigns, self.contrasts, self.campaigns[0].name
        yield Table(
            f"Success by generation {self.cap}",
            ["", "Runs", "Solved", "Rate", *limits],
            [
                [s.name, s.runs, s.successes, s.success_rate, *s.success_rate_interval]
                for s in sides
            ],
        )
        yield Table(
            f"Koza's effort, in {self.effort_unit}",
            ["", "E", *limits],
            [[s.name, s.effort, *(s.effort_interval or unknown)] for s in sides],
        )
        if contrasts:
            yield Table(
                f"Success against {first}",
                ["", "Difference", *limits, "Log-rank z", "p"],
                [
                    [
                        c.name,
                        c.success_difference,
                        *c.success_difference_interval,
                        c.log_rank_z,
                        c.log_rank_p,
                    ]
                    for c in contrasts
                ],
                f"A z above 0 means that it succeeds sooner than {first}.",
            )
            yield Table(
                f"Effort over that of {first}",
                ["", "Ratio", *limits],
                [
                    [c.name, c.effort_ratio, *(c.effort_ratio_interval or unknown)]
                    for c in contrasts
                ],
            )

    def _metric_tables(self, is_final_fitness: bool) -> Iterator[Table]:
        sides, first = self.campaigns, self.campaigns[0].name
        quartiles: list[list[Cell]] = [
            [s.name, d.count, d.lower_quartile, d.median, d.upper_quartile]
            for s in sides
            if (d := s.metric)
        ]
        title = "Final fitness" if is_final_fitness else f"Metric {self.metric}"
        if not is_final_fitness:
            yield Table(title, ["", "Runs", "Q1", "Median", "Q3"], quartiles)
        for against, test, results in (
            (first, "Mann-Whitney", [(c.name, c.metric) for c in self.contrasts]),
            (
                f"the baseline {self.baseline}",
                "Wilcoxon",
                [(s.name, s.against_baseline) for s in sides],
            ),
        ):
            if rows := [(name, t.effect_size, t.statistic, t.p_value) for name, t in results if t]:
                note = "A is the chance that a run's value is the higher one, with ties as halves."
                yield Table(f"{title} against {against}", ["", "A", test, "p"], rows, note)


def compare(
    *sources: Source,
    cap: int | None = None,
    metric: str | None = None,
    baseline: float | None = None,
    confidence: float = 0.9,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Comparison:
    """Compare each set of runs with the first.

    Args:
        sources: One for each campaign: anything that `read_runs` takes, or what it returns.
        cap: Count successes up to here. By default, as far as all the campaigns went. Without
            a target, take each run's fitness here.
        metric: One of your metrics, "best" or "seconds", to compare by ranks. Without a target
            it is by default "best": the final fitness.
        baseline: A deterministic method's single value of that metric.
        confidence, z, per_step: As for `report`.
        options: As for `read_runs`, and the same for every source.
    """
    confidence, z = _checks.probability("confidence", confidence), _checks.probability("z", z)
    campaigns = _named_apart([read_run_set(source, **options) for source in sources])
    has_target = all(runs.has_target for runs in campaigns)
    metric = "best" if metric is None and not has_target else metric
    if baseline is not None and (
        metric is None or math.isnan(_checks.number("baseline", baseline))
    ):
        raise ValueError(
            "a baseline is a number, and needs the metric (--metric) that it is a value of"
        )
    if len(sources) < (2 if baseline is None else 1):
        raise ValueError("compare needs two campaigns, or one and a baseline")
    if metric is not None and not has_target:
        return _compare_results(campaigns, cap, metric, baseline, confidence)
    cap = _common_cap(campaigns, cap)
    costs = [evaluation_cost(runs, per_step) for runs in campaigns]
    tables = [runs.counts.successes(cap) for runs in campaigns]
    samples = [None if metric is None else _sample(runs, metric) for runs in campaigns]

    sides = []
    for runs, table, cost, sample in zip(campaigns, tables, costs, samples, strict=True):
        cost = cost if cost and all(costs) else Cost(1, 1)
        sides.append(
            Side(
                runs.name,
                len(runs),
                table.successes,
                float(table.probability(cap)),
                Interval(*map(float, table.band(cap, confidence))),
                observed_effort(table, cost, z).effort if table.successes else None,
                effort_interval(table, cost, z, confidence) if table.successes else None,
                None if sample is None else describe(sample),
                None if sample is None or baseline is None else against_baseline(sample, baseline),
            )
        )
    first, *others = zip(sides, tables, samples, strict=True)
    return Comparison(
        cap=cap,
        confidence=confidence,
        effort_unit="evaluations" if all(costs) else "generations",
        metric=metric,
        baseline=None if baseline is None else float(baseline),
        campaigns=tuple(sides),
        contrasts=tuple(_contrast(other, first) for other in others),
        warnings=tuple(_warnings(campaigns, costs, metric)),
    )


def _compare_results(
    campaigns: list[RunSet], cap: int | None, metric: str, baseline: float | None, confidence: float
) -> Comparison:
    campaigns = comparable(campaigns, None if cap is None else _checks.generation("cap", cap))
    sides, samples, results, warnings = [], [], [], []
    for runs in campaigns:
        finals = finals_of(runs)
        own, notes = results_of(runs, finals, criterion_for(runs, confidence=confidence))
        if own.final_fitness is None:
            raise ValueError(f"{runs.name} has no finished run with a fitness to compare")
        sample = finals["fitness"] if metric == "best" else _sample(runs, metric)
        if metric != "best":
            notes += missing_values_warning(metric, len(finals) - len(sample), len(finals))
        sample = sample[~np.isnan(sample)]
        test = None if baseline is None else against_baseline(sample, baseline)
        counts = runs.name, len(runs), runs.estimates.successes
        sides.append(Side(*counts, math.nan, _NO_RATE, None, None, describe(sample), test, own))
        samples.append(sample)
        results.append(own)
        warnings += [f"{runs.name}: {note}" for note in notes]
    tests = (against_sample(sample, samples[0]) for sample in samples[1:])
    return Comparison(
        cap=max(runs.horizon for runs in campaigns),
        confidence=confidence,
        effort_unit="generations",
        metric=metric,
        baseline=None if baseline is None else float(baseline),
        campaigns=tuple(sides),
        contrasts=tuple(
            Contrast(side.name, math.nan, _NO_RATE, None, None, None, None, test)
            for side, test in zip(sides[1:], tests, strict=True)
        ),
        warnings=(*warnings, *bias_warnings(campaigns, results, metric), *_many_tests(campaigns)),
    )


_NO_RATE = Interval(math.nan, math.nan)
_Compared = tuple[Side, LifeTable, Floats | None]


def _contrast(other: _Compared, first: _Compared) -> Contrast:
    (a, a_table, a_sample), (b, b_table, b_sample) = other, first
    z, p_value = log_rank(a_table, b_table) or (None, None)
    ratio = ratio_interval = None
    if a.effort and a.effort_interval and b.effort and b.effort_interval:
        logs = np.log([[a.effort, *a.effort_interval], [b.effort, *b.effort_interval]])
        ratio, ratio_interval = a.effort / b.effort, Interval(*map(math.exp, _difference(*logs)))
    rates = (np.array([side.success_rate, *side.success_rate_interval]) for side in (a, b))
    return Contrast(
        a.name,
        a.success_rate - b.success_rate,
        _difference(*rates),
        z,
        p_value,
        ratio,
        ratio_interval,
        None if a_sample is None or b_sample is None else against_sample(a_sample, b_sample),
    )


def _difference(a: Floats, b: Floats) -> Interval:
    """The interval of a − b, from each one's estimate and limits (Newcombe's square-and-add)."""
    centre = float(a[0] - b[0])
    below, above = math.hypot(a[0] - a[1], b[2] - b[0]), math.hypot(a[2] - a[0], b[0] - b[1])
    return Interval(centre - below, centre + above)


def _named_apart(campaigns: list[RunSet]) -> list[RunSet]:
    names = [runs.name for runs in campaigns]
    return [
        replace(runs, name=f"{runs.name} ({number})") if names.count(runs.name) > 1 else runs
        for number, runs in enumerate(campaigns, 1)
    ]


def _common_cap(campaigns: list[RunSet], cap: int | None) -> int:
    for runs in campaigns:
        if not runs.estimates.runs:
            raise ValueError(f"{runs.name} has no runs to compare")
    # Where every run was solved, a later cap would have changed nothing.
    bounded = [runs for runs in campaigns if runs.estimates.successes < runs.estimates.runs]
    shortest = min(bounded, key=reach_of, default=None)
    if cap is None:
        return max(map(reach_of, campaigns)) if shortest is None else reach_of(shortest)
    cap = _checks.generation("cap", cap)
    if shortest is not None and cap > reach_of(shortest):
        raise ValueError(f"the cap can be at most {reach_of(shortest)}, where {shortest.name} ends")
    return cap


def _sample(runs: RunSet, metric: str) -> Floats:
    ended = runs.columns.finished()
    samples: dict[str, Floats] = {
        name: values[ended & ~np.isnan(values)] for name, values in metric_values(runs).items()
    }
    if len(samples.get(metric, ())) == 0:
        known = ", ".join(repr(name) for name, values in samples.items() if len(values)) or "none"
        raise ValueError(f"{runs.name} has no numeric metric {metric!r}; it has {known}")
    return samples[metric]


def _warnings(
    campaigns: list[RunSet], costs: list[Cost | None], metric: str | None
) -> Iterator[str]:
    for runs, cost in zip(campaigns, costs, strict=True):
        epsilon = criterion_for(runs).epsilon if runs.counts.stops.sums else 0.05
        own = [*data_warnings(runs, epsilon), *cost_warning(runs, cost)]
        own += [] if metric is None else _left_out_of(metric, runs)
        yield from (f"{runs.name}: {text}" for text in own)
    if any(costs) and not all(costs):
        yield "Not all of these record evaluations, so effort is in generations of any size."
    yield from _many_tests(campaigns)
    if metric is not None:
        yield from _unfairness(metric, campaigns)


def _many_tests(campaigns: list[RunSet]) -> Iterator[str]:
    if len(campaigns) > 2:
        yield f"The p-values are not adjusted for making {len(campaigns) - 1} comparisons."


def _left_out_of(metric: str, runs: RunSet) -> Iterator[str]:
    finished = int(runs.columns.finished().sum())
    if finished < len(runs):
        yield f"{metric} leaves out {plural(len(runs) - finished, 'unfinished run')}."
    if stopped := runs.counts.stops.stopped.total():
        yield (
            f"{metric} was measured early in {plural(stopped, 'run')} that a rule stopped. Its "
            "quartiles and tests cannot allow for that: they compare the runs as they were stopped."
        )
    columns = runs.columns
    at_target = columns.ended_as(Outcome.SOLVED) & ~columns.ran_on()
    cut = int((at_target & (columns.generation < runs.horizon)).sum())
    if cut and metric != "seconds":
        yield (
            f"{metric} was cut off by the target in {plural(cut, 'run')}, which ended there. "
            "To compare whole runs, make them with Campaign(stop_at_success=False)."
        )
    yield from missing_values_warning(metric, finished - len(_sample(runs, metric)), finished)


def _unfairness(metric: str, campaigns: list[RunSet]) -> Iterator[str]:
    """If some unsolved run had a lower cap than another had, or than a solved run needed."""
    unsolved = (runs.columns.take(~runs.columns.ended_as(Outcome.SOLVED)) for runs in campaigns)
    caps = np.concatenate([np.fmin(columns.cap, columns.numbers("budget")) for columns in unsolved])
    longest = max(
        caps.max(initial=0), *(runs.columns.last_generations().max() for runs in campaigns)
    )
    if len(caps) and caps.min() < longest:
        yield (
            f"Some unsolved runs had a cap of {caps.min():.0f}, and other runs could go on to "
            f"{longest:.0f}. {metric} was measured where each stopped, so comparing it is unfair: "
            "use one frozen cap for all."
        )
