"""The statistics of a set of runs, for a paper."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, overload

import numpy as np
from numpy.typing import NDArray

from stopgen import _checks
from stopgen._analysis.common import (
    cap_note,
    cost_warning,
    criterion_for,
    data_warnings,
    decided,
    evaluation_cost,
    missing_values_warning,
    reach_of,
    runs_in_words,
)
from stopgen._analysis.effort import EffortReport, effort_report, effort_tables
from stopgen._analysis.final_fitness import result_tables, results_of
from stopgen._analysis.goodness import Goodness, goodness_of, goodness_tables
from stopgen._analysis.study_report import StudyReport, study_report
from stopgen._analysis.tables import Cell, Result, Table, level
from stopgen._campaign.campaign import Campaign
from stopgen._criteria.criterion import StoppingCriterion, safe_cap
from stopgen._readers.read import ReadOptions, Source
from stopgen._readers.whole import read_whole
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import Runs, RunSet, run_set_of
from stopgen._statistics.fit import Fit
from stopgen._statistics.stops import Stops
from stopgen._statistics.types import Error, Floats, Interval
from stopgen._statistics.weighted import Distribution, describe, success_weights
from stopgen._summary.asymptote import asymptote_of
from stopgen._summary.doubts import rate_if_crashes_fail
from stopgen._summary.facts import facts_of_runs
from stopgen._summary.results import Results
from stopgen._summary.without_target import NO_SUCCESSES, finals_of
from stopgen._text import plural
from stopgen._units import LOG_OF_UNIT, Position, Unit, in_public_unit

if TYPE_CHECKING:
    from typing_extensions import Unpack


_ABOUT_SR = {
    None: "",
    True: " The censored fit's SR is an extrapolation.",
    False: " The censored fit's SR is an extrapolation, and these runs do not identify it.",
}


@dataclass(frozen=True)
class Parameters:
    """μ, σ and SR by one fit."""

    mu: Annotated[float, LOG_OF_UNIT]
    mu_interval: Annotated[Interval, LOG_OF_UNIT]
    sigma: float
    sigma_interval: Interval
    asymptotic_success_rate: float
    asymptotic_success_rate_interval: Interval


@dataclass(frozen=True)
class MetricReport:
    all_runs: Distribution | None
    solved_runs: Distribution | None


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    """What `report` finds. A figure that the runs cannot tell is None.

    Attributes:
        name, horizon, runs, successes: Of the runs that were read.
        unit: What the horizon, the caps, μ and every field named for generations count.
        epsilon, error, confidence: The terms of the cap and of the intervals.
        success_rate, success_rate_interval: The measured P(H), allowing for caps and stops.
        reach, success_rate_at_reach, success_rate_at_reach_interval: How far enough runs went,
            and the share solved by then.
        success_rate_if_crashes_fail: Given when crashed and lost runs exceed ε of all runs.
        cap, cap_reason: The standalone cap, or the horizon if none is safe.
        mu, sigma, asymptotic_success_rate: Those of `censored_fit`. The last is raised to the
            measured rate where the fit is below it.
        asymptote_note: What else to know about that figure, if anything.
        identified: False if the runs are too short to tell the asymptotic success rate.
        censored_fit, moments_fit: The lognormal model with intervals, fitted in two ways.
        generations_to_success, evaluations_to_success: Quartiles and moments, over solved runs.
        goodness_of_fit: Whether the lognormal fits, and which family fits best.
        effort: Koza's effort and the expected running time.
        metrics: For each, its distribution over `all_runs` and over `solved_runs`.
        results: Without a target, the final fitness, in place of the figures of successes.
        warnings: What to know before quoting these figures.
    """

    name: str
    horizon: Position
    epsilon: float
    error: Error
    confidence: float
    runs: int
    successes: int
    success_rate: float | None
    success_rate_interval: Interval
    reach: Position
    success_rate_at_reach: float | None
    success_rate_at_reach_interval: Interval
    success_rate_if_crashes_fail: float | None
    cap: Position
    cap_reason: str
    mu: Annotated[float | None, LOG_OF_UNIT]
    sigma: float | None
    asymptotic_success_rate: float | None
    identified: bool | None
    censored_fit: Parameters | None
    moments_fit: Parameters | None
    generations_to_success: Distribution | None
    evaluations_to_success: Distribution | None
    goodness_of_fit: Goodness | None
    effort: EffortReport | None
    metrics: Mapping[str, MetricReport]
    warnings: tuple[str, ...]
    results: Results | None = None
    unit: Unit = Unit.GENERATIONS
    asymptote_note: str = ""

    def _title(self) -> str:
        return f"{self.name}: {subject_of(self)}"

    def _tables(self) -> Iterator[Table]:
        return tables_of(self)


def subject_of(result: Report) -> str:
    if result.results is None:
        return runs_in_words(result.runs, result.successes, result.horizon, result.unit)
    return f"{plural(result.runs, 'run')}, no target, horizon {result.unit.brief(result.horizon)}"


def tables_of(result: Report) -> Iterator[Table]:
    if result.results is None:
        yield from _tables_of_successes(result)
    else:
        yield from result_tables(result.results, result.confidence, result.unit)
        yield from _metrics_table(result)


def _metrics_table(result: Report) -> Iterator[Table]:
    metrics = {name: metric.all_runs for name, metric in result.metrics.items()}
    return _distribution_table("Metrics of all finished runs", metrics)


def _tables_of_successes(result: Report) -> Iterator[Table]:
    at_reach: list[Cell] = [
        f"Solved by {result.unit.at(result.reach)}",
        result.success_rate_at_reach,
        *result.success_rate_at_reach_interval,
    ]
    yield Table(
        "Success",
        ["", "Estimate", *level(result.confidence)],
        [
            ["Success rate, P(H)", result.success_rate, *result.success_rate_interval],
            *[at_reach] * (result.reach < result.horizon),
            [
                "Standalone cap" + " (none: the horizon)" * (result.cap >= result.horizon),
                result.cap,
                "",
                "",
            ],
            *_fit_rows("censored fit", result.censored_fit),
            *_fit_rows("moments fit", result.moments_fit),
        ],
        cap_note(result.cap_reason)
        + f"{_ABOUT_SR[result.identified]} {result.asymptote_note}".rstrip(),
    )
    yield from _distribution_table(
        f"Runs solved by {result.unit.at(result.reach)}",
        {
            result.unit.heading: result.generations_to_success,
            "Evaluations": result.evaluations_to_success,
            "Koza's I": result.effort.over_successes if result.effort else None,
            **{f"{name} (metric)": metric.solved_runs for name, metric in result.metrics.items()},
        },
    )
    yield from _metrics_table(result)
    if result.goodness_of_fit:
        yield from goodness_tables(result.goodness_of_fit)
    if result.effort:
        yield from effort_tables(result.effort, result.confidence, result.unit)


@overload
def report(
    source: Runs | Campaign,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Report: ...
@overload
def report(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Report | StudyReport: ...
def report(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Report | StudyReport:
    """Success rate, fits, effort and metrics of a set of runs, allowing for caps and stops.

    For runs without a target it gives their final fitness instead, as `results`.

    Args:
        source: Anything that `read_runs` takes, or what it returns.
        epsilon, confidence: By default the campaign's own, or else 0.05 and 0.9.
        z: The probability of one success that Koza's effort is for.
        per_step: Individuals in each later generation or steady-state step, if not `population`.
        options: As for `read_runs`. Without `population`, costs follow the evaluations recorded.

    Returns:
        A `Report`, which prints as tables. A `Study`, a store of several campaigns or an export of
        one gives a `StudyReport`, with a row for each set-up.
    """
    found, z = read_whole(source, **options), _checks.probability("z", z)
    if not isinstance(found, Runs):
        each = partial(report, epsilon=epsilon, confidence=confidence, z=z, per_step=per_step)
        return study_report(found, each)
    runs = run_set_of(found)
    criterion = criterion_for(runs, epsilon=epsilon, confidence=confidence)
    if runs.has_target:
        return in_public_unit(_report_of_successes(runs, criterion, z, per_step), runs.unit)
    return in_public_unit(_report_of_results(runs, criterion), runs.unit)


def _report_of_successes(
    runs: RunSet, criterion: StoppingCriterion, z: float, per_step: int | None
) -> Report:
    estimates, columns, confidence = runs.estimates, runs.columns, criterion.confidence
    cost, reach = evaluation_cost(runs, per_step), reach_of(runs)
    fit = estimates.fit_or_none(confidence=confidence)
    decision, censored, note = decided(runs, partial(safe_cap, criterion)), _parameters(fit), ""
    if fit and censored:
        rate, interval, note = asymptote_of(estimates, fit, runs.unit)
        censored = replace(
            censored, asymptotic_success_rate=rate, asymptotic_success_rate_interval=interval
        )

    is_solved = columns.ended_as(Outcome.SOLVED) & (columns.generation <= reach)
    solved = columns.take(is_solved)
    weights = success_weights(estimates.table, solved.generation)
    evaluations = describe(solved.evaluations(), weights)
    if evaluations is None and cost is not None:
        evaluations = describe(cost.through(solved.generation), weights)
    metrics = _metrics(runs, is_solved, weights)
    return Report(
        name=runs.name,
        horizon=runs.horizon,
        epsilon=criterion.epsilon,
        error=criterion.error,
        confidence=confidence,
        runs=len(runs),
        successes=estimates.successes,
        success_rate=estimates.success_rate,
        success_rate_interval=estimates.success_rate_interval(confidence),
        reach=reach,
        success_rate_at_reach=estimates.probability(reach),
        success_rate_at_reach_interval=estimates.probability_interval(reach, confidence),
        success_rate_if_crashes_fail=rate_if_crashes_fail(facts_of_runs(runs, criterion)),
        cap=decision.cap,
        cap_reason=decision.reason,
        mu=fit.mu if fit else None,
        sigma=fit.sigma if fit else None,
        asymptotic_success_rate=censored.asymptotic_success_rate if censored else None,
        asymptote_note=note,
        identified=fit.identified if fit else None,
        censored_fit=censored,
        moments_fit=_parameters(estimates.fit_or_none("moments", confidence)),
        generations_to_success=describe(runs.unit.shown(solved.generation.astype(float)), weights),
        evaluations_to_success=evaluations,
        goodness_of_fit=goodness_of(estimates.table, fit) if fit else None,
        effort=effort_report(runs, fit, cost, z, confidence),
        metrics=metrics,
        unit=runs.unit,
        warnings=(
            *data_warnings(runs, criterion.epsilon),
            *cost_warning(runs, cost),
            *_gaps_in(metrics, int(columns.finished().sum())),
            *_censoring_warning(runs, bool(metrics)),
        ),
    )


def _report_of_results(runs: RunSet, criterion: StoppingCriterion) -> Report:
    results, warnings = results_of(runs, finals_of(runs), criterion)
    ended, decision = runs.columns.finished(), safe_cap(criterion, runs.estimates)
    metrics = {
        name: MetricReport(distribution, None)
        for name, values in metric_values(runs).items()
        if name != "best" and (distribution := describe(values[ended]))
    }
    if results.stopped and metrics.keys() - {"seconds"}:
        warnings.append(f"Metrics were measured early in {plural(results.stopped, 'stopped run')}.")
    return Report(
        name=runs.name,
        horizon=runs.horizon,
        epsilon=criterion.epsilon,
        error=criterion.error,
        confidence=criterion.confidence,
        runs=len(runs),
        successes=runs.estimates.successes,
        reach=reach_of(runs),
        cap=decision.cap,
        cap_reason=decision.reason,
        censored_fit=None,
        moments_fit=None,
        generations_to_success=None,
        evaluations_to_success=None,
        goodness_of_fit=None,
        effort=None,
        metrics=metrics,
        warnings=(*warnings, *_gaps_in(metrics, int(ended.sum()))),
        results=results,
        unit=runs.unit,
        **NO_SUCCESSES,
    )


def metric_values(runs: RunSet) -> dict[str, Floats]:
    """The numeric metrics, with the best fitness and the time among them."""
    columns = runs.columns
    values = {
        "best": columns.numbers("best"),
        "seconds": columns.numbers("seconds"),
        **columns.metrics,
    }
    is_cut_off = columns.broke_off_after_success()
    return {
        name: np.where(is_cut_off, np.nan, column)
        for name, column in values.items()
        if column.dtype != object
    }


def _metrics(runs: RunSet, solved: NDArray[np.bool_], weights: Floats) -> dict[str, MetricReport]:
    ended = runs.columns.finished()
    reports = {
        name: MetricReport(describe(values[ended]), describe(values[solved], weights))
        for name, values in metric_values(runs).items()
    }
    return {name: metric for name, metric in reports.items() if metric.all_runs}


def _gaps_in(metrics: Mapping[str, MetricReport], finished: int) -> Iterator[str]:
    for name, metric in metrics.items():
        if metric.all_runs:
            yield from missing_values_warning(name, finished - metric.all_runs.count, finished)


def _censoring_warning(runs: RunSet, has_metrics: bool) -> Iterator[str]:
    table = replace(runs.counts, stops=Stops()).successes(runs.horizon)
    if has_metrics and (stopped := runs.counts.stops.stopped.total()):
        yield (
            "The metrics of all finished runs cannot allow for stops: they were measured early in "
            f"{plural(stopped, 'run')}. Those of solved runs allow for them only by their length."
        )
    if early := round(table.censored[table.generations < runs.horizon].sum()):
        biased = (
            "the moments fit and the metrics of all finished runs"
            if has_metrics
            else "the moments fit"
        )
        yield (
            f"{plural(early, 'run')} stopped short of the horizon. The figures allow for that, "
            f"except {biased}."
        )


def _parameters(fit: Fit | None) -> Parameters | None:
    if fit is None:
        return None
    return Parameters(
        fit.mu,
        fit.mu_interval,
        fit.sigma,
        fit.sigma_interval,
        fit.asymptotic_success_rate,
        fit.asymptotic_success_rate_interval,
    )


def _fit_rows(name: str, fit: Parameters | None) -> list[list[Cell]]:
    if fit is None:
        return []
    return [
        [f"μ, {name}", fit.mu, *fit.mu_interval],
        [f"σ, {name}", fit.sigma, *fit.sigma_interval],
        [f"SR, {name}", fit.asymptotic_success_rate, *fit.asymptotic_success_rate_interval],
    ]


def _distribution_table(title: str, rows: Mapping[str, Distribution | None]) -> Iterator[Table]:
    cells: list[list[Cell]] = [
        [name, d.count, d.lower_quartile, d.median, d.upper_quartile, d.mean, d.variance]
        for name, d in rows.items()
        if d is not None
    ]
    if cells:
        yield Table(title, ["", "Runs", "Q1", "Median", "Q3", "Mean", "Variance"], cells)
