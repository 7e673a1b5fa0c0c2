"""The final fitness of runs without a target, for `report` and `compare`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stopgen._analysis.common import pilot_warning
from stopgen._analysis.tables import Cell, Table, level
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.evidence import RECENT_RUNS, Evidence
from stopgen._criteria.goals import goal_for
from stopgen._runs.evidence import learn_from
from stopgen._runs.finals import Finals
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet, with_horizon
from stopgen._summary import result_words
from stopgen._summary.results import Assessment, Results
from stopgen._text import plural
from stopgen._units import Unit


def finals_of(runs: RunSet) -> Finals:
    if (runs.columns.last_generations() > runs.horizon).any():  # pilot runs may have gone further
        runs = with_horizon(runs, runs.horizon)
    return Finals.of(runs.columns.records(), runs.direction)


def results_of(
    runs: RunSet, finals: Finals, criterion: StoppingCriterion
) -> tuple[Results, list[str]]:
    """What the runs found, and what anyone who quotes it should know."""
    columns = runs.columns
    was_cut = columns.ended_as(Outcome.STOPPED, Outcome.CAPPED).any()
    observed = bool(not was_cut and (columns.numbers("proposed_cap") >= 0).any())
    tolerance = _tolerance(runs, criterion, observed)
    assessment = Assessment(finals, runs.direction, criterion, tolerance, observed)
    lengths = np.minimum(columns.last_generations(), runs.horizon) + 1
    results = assessment.results(runs.counts, int(lengths.sum()), Counter())
    warnings = [*runs.warnings, *assessment.warnings(), *pilot_warning(runs)]
    if unfinished := len(runs) - len(finals):
        warnings.append(
            f"The results leave out {plural(unfinished, 'unfinished run')}: in flight, "
            "interrupted, crashed or lost."
        )
    return results, warnings


def _tolerance(runs: RunSet, criterion: StoppingCriterion, observed: bool) -> float | None:
    """The campaign's own. None for other runs, and where stops were made for another one."""
    if runs.criterion is None or not (observed or criterion.tolerance == runs.criterion.tolerance):
        return None
    evidence, ended = Evidence(), runs.columns.rows_before_any_in_flight()
    with_curve = np.flatnonzero([curve is not None for curve in runs.columns.curves()[:ended]])
    for record in runs.columns.take(with_curve[-RECENT_RUNS:]).records():
        learn_from(evidence, record, as_proposed=observed)
    return goal_for(criterion).standing(evidence).tolerance


def result_tables(results: Results, confidence: float, unit: Unit) -> Iterator[Table]:
    rows: list[list[Cell]] = [["Best", results.best]]
    if d := results.final_fitness:
        worst = d.minimum if results.direction == "max" else d.maximum
        rows += [["Q1", d.lower_quartile], ["Median", d.median], ["Q3", d.upper_quartile]]
        rows += [["Worst", worst], ["Mean", d.mean], ["Variance", d.variance], ["Runs", d.count]]
    note = "" if results.best is None else f"The best is {result_words.best_run_in_words(results)}."
    yield Table("Final fitness", ["", "Value"], rows, note, result_words.DIGITS)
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
        notes.append(f"The loss is {result_words.loss_in_words(r)}.")
    else:
        notes.append(f"The runs that matter are the best {100 * r.top:g}%, with any ties.")
        notes += ["The loss is an estimate."] * (not r.is_observed)
    if r.tolerance is not None and r.tolerance_is_automatic:
        notes.append("The tolerance was chosen automatically.")
    title = "What stops would have done" if r.is_observed else "Stops"
    return Table(title, ["", "Value", *level(confidence)], rows, " ".join(notes))
