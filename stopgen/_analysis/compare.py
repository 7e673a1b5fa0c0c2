"""`compare`, and campaigns side by side, each against the first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, overload

import numpy as np

from stopgen import _checks
from stopgen._analysis import equal_terms
from stopgen._analysis.common import (
    cost_and_unit,
    cost_warning,
    criterion_for,
    data_warnings,
    evaluation_cost,
    missing_values_warning,
)
from stopgen._analysis.compare_results import bias_warnings, comparable, results_table
from stopgen._analysis.compare_study import Question, compare_study
from stopgen._analysis.design import Factors, crossed, read_design
from stopgen._analysis.final_fitness import results_of
from stopgen._analysis.final_values import metric_of
from stopgen._analysis.ranks import RankTest, against_baseline, against_sample
from stopgen._analysis.study_comparison import StudyComparison
from stopgen._analysis.tables import Cell, Result, Table, level
from stopgen._readers.read import ReadOptions, Source, read_run_set
from stopgen._readers.whole import SetUps
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._runs.shortening import at_their_ends
from stopgen._statistics.cost import Cost
from stopgen._statistics.effort import effort_interval, observed_effort
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.log_rank import log_rank
from stopgen._statistics.sooner import difference_interval
from stopgen._statistics.types import Floats, Interval
from stopgen._statistics.weighted import Distribution, describe
from stopgen._summary.results import Results
from stopgen._summary.without_target import finals_of
from stopgen._text import plural
from stopgen._units import Position, Unit, in_public_unit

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
    """What `compare` finds when it sets each campaign against the first.

    Attributes:
        cap: How far the runs are counted, in `unit`.
        confidence: Of the intervals.
        effort_unit: That of Koza's effort.
        metric, baseline: As given. "best" is the final fitness.
        campaigns: Each one's figures.
        contrasts: Each later one's difference from the first.
        warnings: What anyone who quotes the figures should know.
        unit: "generations", "evaluations" or "seconds".
    """

    cap: Position
    confidence: float
    effort_unit: str
    metric: str | None
    baseline: float | None
    campaigns: tuple[Side, ...]
    contrasts: tuple[Contrast, ...]
    warnings: tuple[str, ...]
    unit: Unit = Unit.GENERATIONS

    def _title(self) -> str:
        if self.campaigns[0].results:
            return f"Comparison of final results, by {self.unit.at(self.cap)}"
        return f"Comparison at a common cap of {self.unit.brief(self.cap)}"

    def _tables(self) -> Iterator[Table]:
        results = [(side.name, side.results) for side in self.campaigns if side.results]
        yield from [results_table(results)] if results else self._success_tables()
        if self.metric is not None:
            yield from self._metric_tables(is_final_fitness=bool(results) and self.metric == "best")

    def _success_tables(self) -> Iterator[Table]:
        limits, unknown = level(self.confidence), (None, None)
        sides, contrasts, first = self.campaigns, self.contrasts, self.campaigns[0].name
        yield Table(
            f"Success by {self.unit.at(self.cap)}",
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


@overload
def compare(
    *sources: Source,
    by: str | Sequence[str],
    within: Factors = None,
    control: object = None,
    alpha: float = 0.05,
    cap: float | None = None,
    metric: str | None = None,
    confidence: float = 0.9,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> StudyComparison: ...


@overload
def compare(
    *sources: Source,
    cap: float | None = None,
    metric: str | None = None,
    baseline: float | None = None,
    confidence: float = 0.9,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Comparison: ...


def compare(
    *sources: Source,
    by: Factors = None,
    within: Factors = None,
    control: object = None,
    alpha: float | None = None,
    cap: float | None = None,
    metric: str | None = None,
    baseline: float | None = None,
    confidence: float = 0.9,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Comparison | StudyComparison:
    """Compare the set-ups of a study by a factor, or each of several campaigns with the first.

    Args:
        sources: Anything that `read_runs` takes, or what it returns. Without `by`, each is one
            campaign. With it, a campaign's factors are its `config`, and a table's its columns.
        by: The factor whose levels are compared, or several whose combinations are.
        within: The factors whose levels are never compared, such as the problem. By default,
            any others in which campaigns differ.
        control: A level of `by` to test each other against. By default all pairs are tested.
        alpha: The level of those tests, after Holm's correction: 0.05 by default.
        cap: Count successes, and read the best fitness, up to here. By default, as far as all
            the set-ups that are compared went.
        metric: One of your metrics, "best" or "seconds", to compare by ranks. Without a target
            it is by default "best": the final fitness.
        baseline: A deterministic method's single value of that metric. Not with `by`.
        confidence, z, per_step: As for `report`.
        options: As for `read_runs`, and the same for every source. Without a `unit`, set-ups
            whose generations differ in cost are compared on equal evaluations.

    Returns:
        A `StudyComparison` if `by` is given, and otherwise a `Comparison`.

    >>> from stopgen import Campaign
    >>> campaigns = [Campaign(horizon=50, config={"size": size}) for size in (2, 7)]
    >>> for campaign, first in zip(campaigns, (30, 10)):
    ...     for generation in range(first, first + 10):
    ...         _ = campaign.start_run().report(generation, solved=True)
    >>> (pair,) = compare(campaigns, by="size").pairs
    >>> pair.level, pair.verdict, pair.against
    (7, 'sooner', 2)
    """
    confidence, z = _checks.probability("confidence", confidence), _checks.probability("z", z)
    if by is None and any(option is not None for option in (within, control, alpha)):
        raise ValueError(
            "--within, --control and --alpha need the factor to compare: give --by (by=)"
        )
    alpha = _checks.probability("alpha", 0.05 if alpha is None else alpha)
    question = Question(control, metric, alpha, confidence, z, per_step)
    if by is None and any(isinstance(source, SetUps) for source in sources):
        raise ValueError("a study is compared by one of its factors: name it with by=")
    if by is None:
        if len(sources) < (2 if baseline is None else 1):
            raise ValueError(
                "compare needs two campaigns, or one and a baseline. For the set-ups of a store, "
                "a table or a list, name the factor to compare with --by (by=)"
            )
        unit, options = equal_terms.unit_apart(options)
        campaigns = _named_apart([read_run_set(source, **options) for source in sources])
        terms = equal_terms.terms_for([campaigns], unit, cap)
        return _compare_with_first(campaigns, terms, question, baseline)
    if baseline is not None:
        raise ValueError("a baseline is for campaigns of one problem: leave out that, or --by")
    source = sources[0] if len(sources) == 1 else sources
    return compare_study(*read_design(source, by, within, options, cap, metric), question)


def _compare_with_first(
    own: list[RunSet], terms: equal_terms.Terms, question: Question, baseline: float | None
) -> Comparison:
    has_target = all(runs.has_target for runs in own)
    metric = "best" if question.metric is None and not has_target else question.metric
    if baseline is not None and (
        metric is None or math.isnan(_checks.number("baseline", baseline))
    ):
        raise ValueError(
            "a baseline is a number, and needs the metric (--metric) that it is a value of"
        )
    if metric is not None and not has_target:
        result = _compare_results(own, terms, metric, baseline, question.confidence)
    else:
        result = _compare_successes(own, terms, question, baseline)
    warnings = (*equal_terms.target_warning(own), *crossed(own), *terms.warnings, *result.warnings)
    return in_public_unit(replace(result, unit=terms.unit, warnings=warnings), terms.unit)


def _compare_successes(
    own: list[RunSet], terms: equal_terms.Terms, question: Question, baseline: float | None
) -> Comparison:
    metric, confidence, z = question.metric, question.confidence, question.z
    campaigns = [terms.counted(runs) for runs in own]
    cap = equal_terms.common_cap(campaigns, terms.cap)
    costs = [evaluation_cost(runs, question.per_step) for runs in campaigns]
    tables = [runs.counts.successes(cap) for runs in campaigns]
    samples = [None if metric is None else _sample(runs, metric) for runs in own]

    sides = []
    for runs, table, cost, sample in zip(campaigns, tables, costs, samples, strict=True):
        cost, effort_unit = cost_and_unit(runs, cost if all(costs) else None)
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
        effort_unit=effort_unit,
        metric=metric,
        baseline=None if baseline is None else float(baseline),
        campaigns=tuple(sides),
        contrasts=tuple(_contrast(other, first) for other in others),
        warnings=tuple(_warnings(campaigns, own, costs, metric)),
    )


def _compare_results(
    campaigns: list[RunSet],
    terms: equal_terms.Terms,
    metric: str,
    baseline: float | None,
    confidence: float,
) -> Comparison:
    campaigns, horizons, warnings = comparable(campaigns, terms, metric)
    sides, samples, results = [], [], []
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
        cap=max(horizons),
        confidence=confidence,
        effort_unit=str(terms.unit.public),
        metric=metric,
        baseline=None if baseline is None else float(baseline),
        campaigns=tuple(sides),
        contrasts=tuple(
            Contrast(side.name, math.nan, _NO_RATE, None, None, None, None, test)
            for side, test in zip(sides[1:], tests, strict=True)
        ),
        warnings=(
            *warnings,
            *bias_warnings(campaigns, results, metric, horizons, terms.unit),
            *_many_tests(campaigns),
        ),
    )


_NO_RATE = Interval(math.nan, math.nan)
_Compared = tuple[Side, LifeTable, Floats | None]


def _contrast(other: _Compared, first: _Compared) -> Contrast:
    (a, a_table, a_sample), (b, b_table, b_sample) = other, first
    z, p_value = log_rank(a_table, b_table) or (None, None)
    ratio = ratio_interval = None
    if a.effort and a.effort_interval and b.effort and b.effort_interval:
        logs = np.log([[a.effort, *a.effort_interval], [b.effort, *b.effort_interval]])
        ratio, ratio_interval = (
            a.effort / b.effort,
            Interval(*map(math.exp, difference_interval(*logs))),
        )
    rates = (np.array([side.success_rate, *side.success_rate_interval]) for side in (a, b))
    return Contrast(
        a.name,
        a.success_rate - b.success_rate,
        difference_interval(*rates),
        z,
        p_value,
        ratio,
        ratio_interval,
        None if a_sample is None or b_sample is None else against_sample(a_sample, b_sample),
    )


def _named_apart(campaigns: list[RunSet]) -> list[RunSet]:
    names = [runs.name for runs in campaigns]
    return [
        replace(runs, name=f"{runs.name} ({number})") if names.count(runs.name) > 1 else runs
        for number, runs in enumerate(campaigns, 1)
    ]


def _sample(runs: RunSet, metric: str) -> Floats:
    values = metric_of(runs, metric)
    return values[runs.columns.finished() & ~np.isnan(values)]


def _warnings(
    campaigns: list[RunSet], whole: list[RunSet], costs: list[Cost | None], metric: str | None
) -> Iterator[str]:
    for runs, uncut, cost in zip(campaigns, whole, costs, strict=True):
        own = [*data_warnings(runs, criterion_for(runs).epsilon), *cost_warning(runs, cost)]
        own += [] if metric is None else _left_out_of(metric, uncut)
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
    """If a run that no success ended had a lower cap than another had, or than one needed."""
    ends = (at_their_ends(runs.columns) for runs in campaigns)
    unsolved = (columns.take(~columns.ended_as(Outcome.SOLVED)) for columns in ends)
    caps = np.concatenate([np.fmin(columns.cap, columns.numbers("budget")) for columns in unsolved])
    longest = max(
        caps.max(initial=0), *(runs.columns.last_generations().max() for runs in campaigns)
    )
    unit = campaigns[0].unit
    which = "runs" if any(runs.columns.ran_on().any() for runs in campaigns) else "unsolved runs"
    if len(caps) and caps.min() < longest * equal_terms.slack(unit):
        yield (
            f"Some {which} had a cap of {unit.brief(int(caps.min()))}, and other runs could "
            f"go on to {unit.brief(int(longest))}. {metric} was measured where each stopped, so "
            "comparing it is unfair: use one frozen cap for all."
        )
