"""The final fitness of runs without a target, for `report` and `compare`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stopgen._analysis.common import pilot_warning
from stopgen._analysis.tables import Cell, Table, level
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._runs.finals import Finals
from stopgen._runs.run_set import RunSet
from stopgen._summary import result_words
from stopgen._summary.results import Results
from stopgen._summary.warnings import warnings_of
from stopgen._summary.without_target import assessment_of_runs
from stopgen._text import plural
from stopgen._units import Unit


def results_of(
    runs: RunSet, finals: Finals, criterion: StoppingCriterion
) -> tuple[Results, list[str]]:
    """What the runs found, and what anyone who quotes it should know."""
    assessment = assessment_of_runs(runs, criterion, finals)
    ends = np.minimum(runs.columns.last_generations(), runs.horizon)
    lengths = np.maximum(ends + (runs.unit is Unit.GENERATIONS), 0)
    results = assessment.results(runs.counts, int(lengths.sum()), Counter())
    warnings = [*warnings_of(runs, criterion, assessment), *pilot_warning(runs)]
    if unfinished := len(runs) - len(finals):
        warnings.append(
            f"The results leave out {plural(unfinished, 'unfinished run')}: in flight, "
            "interrupted, crashed or lost."
        )
    return results, warnings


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
