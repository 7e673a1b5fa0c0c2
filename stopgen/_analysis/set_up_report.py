"""The statistics of one set-up, for a paper."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Annotated

import numpy as np

from stopgen._analysis.result import Result
from stopgen._analysis.tables import Cell, Table, bound_headings, figure
from stopgen._criteria.criterion import safe_cap
from stopgen._criteria.policy import Decision, no_cap
from stopgen._measures import main_measure
from stopgen._measures.effort import EffortReport, cost_warning, effort_report, evaluation_cost
from stopgen._measures.facts import RunFacts, criterion_for
from stopgen._measures.measure import Caveat, Findings, Topic
from stopgen._measures.metric import metric_limits, metric_values
from stopgen._measures.results import (
    DIGITS,
    RANGES,
    Results,
    best_run_in_words,
    fitness_in_words,
    loss_in_words,
)
from stopgen._measures.search import found_in_words
from stopgen._measures.support import NEGLIGIBLE, Support, support_of
from stopgen._runs.record import Outcome, best_solution
from stopgen._runs.run_set import RunSet
from stopgen._runs.solution import BestSolution
from stopgen._statistics.effort import Cost, Effort
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import Fit
from stopgen._statistics.goodness import ChiSquare, aic_by_family, chi_square
from stopgen._statistics.life_table import LifeTable
from stopgen._statistics.types import Error, Floats, Interval
from stopgen._statistics.weighted import (
    QUARTILES,
    Distribution,
    describe,
    describe_between,
    figure_or_range,
    success_weights,
)
from stopgen._summary.summarise import with_wait
from stopgen._summary.summary import has_no_rate
from stopgen._text import plural, sentence
from stopgen._units import LOG_OF_UNIT, Position, Unit, in_public_unit

_TEST_LEVEL = 0.05
_CLEAR_AIC_GAP = 2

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


@dataclass(frozen=True)
class Goodness:
    """`aic` is lowest first. `chi_square` is None with fewer than four bins of successes."""

    chi_square: ChiSquare | None
    aic: Mapping[str, float]
    verdict: str


@dataclass(frozen=True, kw_only=True)
class Report(Result, Findings):
    """What `report` finds. A figure that the runs cannot tell is None.

    Attributes:
        name, horizon, runs, successes: Of the runs that were read.
        unit: What the horizon, the caps, μ and every field named for generations count.
        epsilon, error, confidence: The terms of the cap and of the intervals.
        success_rate, success_rate_interval: The measured P(H), allowing for caps and stops.
        reach, success_rate_at_reach, success_rate_at_reach_interval: How far enough runs went,
            and the share solved by then.
        success_rate_if_crashes_fail: Given when crashed and lost runs exceed ε of all runs.
        withheld, raced, parts: As in `Summary`. With `withheld` there are no fits and no effort.
        cap, cap_reason: The standalone cap, or the horizon if none is safe.
        mu, sigma, asymptotic_success_rate: Those of `censored_fit`. The last is raised to the
            measured rate where the fit is below it.
        mu_interval, sigma_interval, asymptotic_success_rate_interval: Their limits.
        asymptote_note: What else to know about the asymptotic success rate, if anything.
        identified: False if the runs are too short to tell the asymptotic success rate.
        censored_fit, moments_fit: The lognormal model with intervals, fitted in two ways. The
            second is None where runs that ended early would bias it.
        generations_to_success, evaluations_to_success: Quartiles and moments, over solved runs.
        goodness_of_fit: Whether the lognormal fits, and which family fits best.
        effort: Koza's effort and the expected running time.
        metrics: For each, its distribution over `all_runs` and over `solved_runs`.
        results: Without a target, the final fitness, in place of the figures of successes.
        search: As in `Summary`.
        best_solution: The best run's `solution`, with its `run` and its `fitness`.
        warnings: What to know before quoting these figures.
    """

    horizon: Position
    unit: Unit
    epsilon: float
    error: Error
    confidence: float
    runs: int
    successes: int
    cap: Position
    cap_reason: str
    censored_fit: Parameters | None = None
    moments_fit: Parameters | None = None
    generations_to_success: Distribution | None = None
    evaluations_to_success: Distribution | None = None
    goodness_of_fit: Goodness | None = None
    effort: EffortReport | None = None
    metrics: Mapping[str, MetricReport]
    best_solution: BestSolution | None = None
    warnings: tuple[str, ...]

    def _title(self) -> str:
        return f"{self.name}: {subject_of(self)}"

    def _tables(self) -> Iterator[Table]:
        return tables_of(self)


def report_on(
    runs: RunSet, epsilon: float | None, confidence: float | None, z: float, per_step: int | None
) -> Report:
    """The report, as users get it: in their unit."""
    criterion = criterion_for(runs, epsilon=epsilon, confidence=confidence)
    facts, finished = RunFacts(runs, criterion), runs.columns.finished()
    decision, caveats = decided(facts, partial(safe_cap, criterion)), caveats_of(facts)
    metrics = {
        name: MetricReport(distribution, None)
        for name, values in metric_values(runs).items()
        if (distribution := describe_between(metric_limits(runs, name, values)[:, finished]))
    }
    result = Report(
        **vars(main_measure(runs.has_target).findings(facts)),
        horizon=runs.horizon,
        unit=runs.unit,
        epsilon=criterion.epsilon,
        error=criterion.error,
        confidence=criterion.confidence,
        runs=len(runs),
        successes=runs.estimates.successes,
        cap=decision.cap,
        cap_reason=decision.reason,
        metrics=metrics,
        best_solution=best_solution(runs.best()) if "solution" in runs.columns.optional else None,
        warnings=tuple(
            text for text, topic in caveats if topic is not Topic.BIAS or facts.is_raced
        ),
    )
    if facts.drift or facts.bias:
        metrics.clear()
    elif result.results is not None:
        metrics.pop("best", None)  # the results are of that
    elif (support := support_of(facts)).is_sound:
        result = _with_solved_runs(result, runs, support, z, evaluation_cost(runs, per_step))
    gaps = _gaps_in(result.metrics, int(finished.sum()))
    return in_public_unit(replace(result, warnings=(*result.warnings, *gaps)), runs.unit)


def _with_solved_runs(
    result: Report, runs: RunSet, support: Support, z: float, cost: Cost | None
) -> Report:
    """With the fits, and what the successes cost and measured."""
    estimates, columns, confidence = runs.estimates, runs.columns, result.confidence
    fit = estimates.fit_or_none(confidence=confidence)
    is_solved = columns.ended_as(Outcome.SOLVED) & (columns.position <= result.reach)
    solved, values = columns.take(is_solved), metric_values(runs)
    weights = success_weights(estimates.table, solved.position)
    is_flat = runs.unit is Unit.GENERATIONS and columns.costs("evaluations").is_flat()
    evaluations = None if is_flat else describe(solved.evaluations(), weights)
    if evaluations is None and cost is not None:
        evaluations = describe(cost.through(solved.position), weights)

    warnings, is_censored = [*cost_warning(runs, cost)], _censoring_matters(result, estimates.table)
    moments = estimates.fit_or_none("moments", confidence)
    if moments and (is_censored or result.success_rate is None):
        moments = None
        warnings.append(
            "Runs that ended short of the horizon would bias the moments fit, so it is left out: "
            "use the censored fit."
        )
    lost = round(estimates.table.events.sum() - estimates.table.successes)
    if lost > 0 and is_censored and result.metrics:
        warnings.append(
            "Both stops and caps hid successes, so the metrics of solved runs are left out: "
            "make runs with observe=True."
        )

    def of_solved(values: Floats) -> Distribution | None:
        """The successes that stops cut off might have had any value."""
        if lost <= 0:
            return describe(values, weights)
        return None if is_censored else describe_between(np.array([values, values]), lost)

    return replace(
        result,
        censored_fit=_parameters(result if fit else None),
        moments_fit=_parameters(moments),
        generations_to_success=describe(runs.unit.shown(solved.position.astype(float)), weights),
        evaluations_to_success=evaluations,
        goodness_of_fit=_goodness(estimates.table, fit) if fit else None,
        effort=support.borne_out(effort_report(runs, fit, cost, z, confidence)),
        metrics={
            name: replace(metric, solved_runs=of_solved(values[name][is_solved]))
            for name, metric in result.metrics.items()
        },
        warnings=(*result.warnings, *warnings),
    )


def _censoring_matters(result: Report, table: LifeTable) -> bool:
    """Whether the rate is clearly above what it would be if runs that ended early had failed."""
    low, high = result.success_rate_at_reach_interval
    hidden = table.probability(result.reach) - table.events.sum() / max(table.runs, 1)
    return bool(hidden > NEGLIGIBLE * (high - low) / 2)


def _parameters(fit: Fit | Findings | None) -> Parameters | None:
    names = (each.name for each in fields(Parameters))
    return Parameters(*(getattr(fit, name) for name in names)) if fit else None


def _goodness(table: LifeTable, fit: Fit) -> Goodness:
    test, aic = chi_square(table, fit), aic_by_family(table)
    if table.at_level is not None:
        verdict = "Runs were stopped by their fitness, so χ² cannot test the lognormal, and AIC "
        return Goodness(None, aic, verdict + "is too rough to choose a family by.")
    if test is None:
        verdict = "There are too few successes to test the lognormal"
    else:
        verdict = f"The lognormal is {'rejected' if test.p_value < _TEST_LEVEL else 'not rejected'}"
        p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
        verdict += f" (χ² = {test.statistic:.1f}, df = {test.degrees_of_freedom}, {p_value})"
    best, *others = aic
    if aic["lognormal"] - aic[best] > _CLEAR_AIC_GAP:
        verdict += f". By AIC, the {best} fits better."
    elif all(aic[other] - aic[best] > _CLEAR_AIC_GAP for other in others):
        verdict += ". By AIC, it is the best of these families."
    else:
        verdict += ". By AIC, no other family is clearly better."
    return Goodness(test, aic, verdict)


def _gaps_in(metrics: Mapping[str, MetricReport], finished: int) -> Iterator[str]:
    for name, metric in metrics.items():
        if metric.all_runs and (missing := finished - metric.all_runs.count):
            among = plural(finished, "finished run")
            yield f"{name} leaves out {missing:,} of {among}, which lack it."


def caveats_of(facts: RunFacts, of_the_model: bool = True) -> list[Caveat]:
    """How the runs ended, which a summary says in its rows, and then the summary's warnings."""
    measure = main_measure(facts.has_target)
    caveats = [] if facts.has_no_rate else measure.notes(facts.runs)
    if facts.pilot_runs:
        caveats += Topic.RUNS.warnings(f"These include {plural(facts.pilot_runs, 'pilot run')}.")
    return caveats + measure.warnings(facts, of_the_model)


def decided(facts: RunFacts, decide: Callable[[Estimates], Decision]) -> Decision:
    """The decision on the runs before any in flight. The reason names one that holds it up."""
    if facts.bias:
        return no_cap(facts.runs.horizon, None, "no cap", facts.bias)
    runs, evidence = facts.runs, facts.evidence
    row = len(runs) if facts.drift else runs.columns.rows_before_any_in_flight()
    awaited = next((record.id for record in runs.columns.take(slice(row, None)).records()), None)
    return with_wait(decide(evidence), awaited, evidence.successes, runs.estimates.successes)


def subject_of(result: Report) -> str:
    runs, horizon = plural(result.runs, "run"), result.unit.brief(result.horizon)
    if result.search and not result.successes:
        return f"a search of {runs}, horizon {horizon}"
    solved = "no target" if result.results else f"{result.successes:,} solved"
    return f"{runs}, {solved}, horizon {horizon}"


def tables_of(result: Report) -> Iterator[Table]:
    """A table for each kind of figure that the report has."""
    confidence, unit = result.confidence, result.unit
    if search := result.search:
        row = search.best_run, search.best, search.found_at, search.matched
        header, note = ["Run", "Best", unit.heading, "Matched"], found_in_words(search, unit)
        yield Table(
            "Best result", header, [row], f"{fitness_in_words(search.best)} {note}.", DIGITS
        )
    if result.results:
        yield from _result_tables(result.results, confidence, unit)
    elif not (result.raced or has_no_rate(result)):
        yield _success_table(result)
    if best := result.best_solution:
        yield Table(
            "Best solution", ["Run", "Fitness"], [[best.run, best.fitness]], str(best), DIGITS
        )
    solved = {
        unit.heading: result.generations_to_success,
        "Evaluations": result.evaluations_to_success,
        "Koza's I": result.effort.over_successes if result.effort else None,
        **{f"{name} (metric)": metric.solved_runs for name, metric in result.metrics.items()},
    }
    finished = {name: metric.all_runs for name, metric in result.metrics.items()}
    yield from _distribution_table(f"Runs solved by {unit.at(result.reach)}", solved)
    yield from _distribution_table("Metrics of all finished runs", finished)
    if result.goodness_of_fit:
        yield from _goodness_tables(result.goodness_of_fit)
    if result.effort:
        yield from _effort_tables(result.effort, confidence, unit)


def _success_table(r: Report) -> Table:
    rows: list[list[Cell]] = [["Success rate, P(H)", r.success_rate, *r.success_rate_interval]]
    rows += (
        [f"Runs {p.first_run:,} to {p.last_run:,}", p.success_rate, *p.success_rate_interval]
        for p in r.parts
    )
    if r.reach < r.horizon:
        at_reach = r.success_rate_at_reach, *r.success_rate_at_reach_interval
        rows.append([f"Solved by {r.unit.at(r.reach)}", *at_reach])
    is_capped = r.cap < r.horizon
    rows.append(["Standalone cap" + " (none: the horizon)" * (not is_capped), r.cap, "", ""])
    rows += _fit_rows("censored fit", r.censored_fit) + _fit_rows("moments fit", r.moments_fit)
    note = f"Cap: {r.cap_reason}." if is_capped else sentence(r.cap_reason)
    note += f"{_ABOUT_SR[r.identified]} {r.asymptote_note}".rstrip()
    return Table("Success", ["", "Estimate", *bound_headings(r.confidence)], rows, note)


def _fit_rows(name: str, fit: Parameters | None) -> list[list[Cell]]:
    if fit is None:
        return []
    return [
        [f"μ, {name}", fit.mu, *fit.mu_interval],
        [f"σ, {name}", fit.sigma, *fit.sigma_interval],
        [f"SR, {name}", fit.asymptotic_success_rate, *fit.asymptotic_success_rate_interval],
    ]


def _distribution_table(title: str, rows: Mapping[str, Distribution | None]) -> Iterator[Table]:
    known = {name: d for name, d in rows.items() if d is not None}
    figures = QUARTILES | {"Mean": "mean", "Variance": "variance"}
    cells: list[list[Cell]] = [
        [name, d.count, *(figure_or_range(d, each) for each in figures.values())]
        for name, d in known.items()
    ]
    if cells:
        note = RANGES * any(d.ranges for d in known.values())
        yield Table(title, ["", "Runs", *figures], cells, note)


def _goodness_tables(goodness: Goodness) -> Iterator[Table]:
    least = min(goodness.aic.values())
    rows = [(family, aic, round(aic - least, 1)) for family, aic in goodness.aic.items()]
    yield Table("Goodness of fit", ["", "AIC", "ΔAIC"], rows, goodness.verdict)
    if test := goodness.chi_square:
        row = "lognormal", test.statistic, test.bins, test.degrees_of_freedom, test.p_value
        yield Table("Pearson's test", ["", "χ²", "Bins", "df", "p"], [row])


def _effort_tables(report: EffortReport, confidence: float, unit: Unit) -> Iterator[Table]:
    def row(
        label: str, effort: Effort | None, interval: tuple[Cell, Cell] = ("", "")
    ) -> list[Cell]:
        if effort is None:
            return [label, None, "", "", None, None, None]
        return [label, effort.effort, *interval, effort.generation, effort.probability, effort.runs]

    first, step = figure(report.cost.first), figure(report.cost.step)
    sizes = f"S = {step}" if first == step else f"{first} individuals at first, then S = {step}"
    ert: list[list[Cell]] = [
        [f"Expected running time (ERT), in {report.unit}", report.expected_running_time],
        ["Success effort, in generations", report.success_effort],
    ]
    by_generation = unit is Unit.GENERATIONS
    yield Table(
        f"Koza's effort for z = {report.z:g}, in {report.unit}",
        ["", "E", *bound_headings(confidence), unit.heading, "P", "R"],
        [
            row("Observed", report.observed, report.interval),
            row("Observed, ceiling", report.observed_with_ceiling),
            row("Modelled", report.modelled),
            row("Modelled, ceiling", report.modelled_with_ceiling),
        ],
        f"{sizes}. " * by_generation
        + "E is a minimum over noisy values, so it is biased low."
        + (" For evaluations, give --population." if report.unit == "generations" else ""),
    )
    yield Table(
        f"Cost of a success, restarting failed runs after {unit.at(report.restart_at)}",
        ["", "Mean"],
        ert if by_generation else ert[:1],
    )


def _result_tables(results: Results, confidence: float, unit: Unit) -> Iterator[Table]:
    rows: list[list[Cell]] = [["Best", results.best]]
    if d := results.final_fitness:
        worst = "minimum" if results.direction == "max" else "maximum"
        figures = QUARTILES | {"Worst": worst, "Mean": "mean", "Variance": "variance"}
        rows += [[heading, figure_or_range(d, name)] for heading, name in figures.items()]
        rows += [["Runs", d.count]]
    run = best_run_in_words(results.best_run, results.direction)
    note = "" if results.best is None else f"The best is {run}."
    note += f" {RANGES}" * bool(d and d.ranges)
    yield Table("Final fitness", ["", "Value"], rows, note, DIGITS)
    if results.stopped or (results.is_observed and results.generations_saved):
        yield _stops_table(results, confidence, unit)


def _stops_table(r: Results, confidence: float, unit: Unit) -> Table:
    rows: list[list[Cell]] = [
        [f"{unit.title()} saved", r.generations_saved and round(r.generations_saved), "", ""],
        ["Share of the compute saved", r.share_saved, "", ""],
        ["Share lost, of the runs that matter", r.share_lost, *(r.share_lost_interval or ("", ""))],
        ["Tolerance", r.tolerance, "", ""],
    ]
    if not r.is_observed:
        rows.insert(0, ["Runs stopped", r.stopped, "", ""])
    notes = ["The saving is an estimate."] * (not r.saving_is_exact)
    if r.share_lost is None:
        notes.append(f"The loss is {loss_in_words(r)}.")
    else:
        notes.append(f"The runs that matter are the best {100 * r.top:g}%, with any ties.")
        if r.plateau is not None:
            plateau = fitness_in_words(r.plateau)
            notes.append(f"Most end on {plateau}, and the share lost is of those that beat it.")
        notes += ["The loss is an estimate."] * (not r.is_observed)
    if r.tolerance is not None and r.tolerance_is_automatic:
        notes.append("The tolerance was chosen automatically.")
    title = "What stops would have done" if r.is_observed else "Stops"
    return Table(title, ["", "Value", *bound_headings(confidence)], rows, " ".join(notes))
