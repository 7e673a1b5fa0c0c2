"""What a comparison by final fitness needs: runs cut alike, and warnings where it is biased."""

from collections.abc import Iterator, Sequence

import numpy as np

from stopgen._analysis import equal_terms
from stopgen._analysis.final_values import even_pace_warning, position_at
from stopgen._analysis.tables import Cell, Table
from stopgen._runs.run_set import RunSet, with_horizon
from stopgen._summary import result_words
from stopgen._summary.results import Results
from stopgen._text import plural
from stopgen._units import Unit


def comparable(
    campaigns: Sequence[RunSet], terms: equal_terms.Terms, metric: str
) -> tuple[list[RunSet], list[int], list[str]]:
    """The runs as they stood at the cap, their horizons in the unit of `terms`, and warnings.

    Where the unit is a new one, the fitness is read at the shortest horizon even without a cap.
    """
    equal_terms.check_alike(campaigns)
    equal_terms.check_one_direction(campaigns)
    counted = [terms.counted(runs) for runs in campaigns]
    is_recounted = any(runs.unit is not terms.unit for runs in campaigns)
    has_cap = terms.cap is not None or terms.generations is not None
    if not has_cap and not (is_recounted and _can_be_cut(campaigns, metric)):
        return list(campaigns), [runs.horizon for runs in counted], []
    end = equal_terms.common_end(counted, terms.cap)
    cut = []
    for runs in campaigns:
        own = max(int(np.median(position_at(runs, terms.unit, end))), 0)
        cut.append(with_horizon(runs, own) if own < runs.horizon else runs)
    is_estimated = is_recounted and any(a is not b for a, b in zip(cut, campaigns, strict=True))
    return cut, [end], [even_pace_warning(terms.unit)] * is_estimated


def _can_be_cut(campaigns: Sequence[RunSet], metric: str) -> bool:
    """Only the fitness is known before a run's end, and only from its curve."""
    return metric == "best" and all(any(runs.columns.curves()) for runs in campaigns)


def results_table(named: Sequence[tuple[str, Results]]) -> Table:
    rows: list[list[Cell]] = [
        [name, d.count, r.stopped, r.best, d.lower_quartile, d.median, d.upper_quartile]
        for name, r in named
        if (d := r.final_fitness)
    ]
    header = ["", "Runs", "Stopped", "Best", "Q1", "Median", "Q3"]
    note = f"{result_words.BETTER[named[0][1].direction].capitalize()}."
    return Table("Final fitness", header, rows, note, result_words.DIGITS)


def bias_warnings(
    campaigns: Sequence[RunSet],
    results: Sequence[Results],
    metric: str,
    horizons: Sequence[int],
    unit: Unit,
) -> Iterator[str]:
    """Ranks use every run, so whatever cuts one side's runs shorter counts against that side."""
    what = "the final fitness" if metric == "best" else metric
    least, most = min(horizons), max(horizons)
    if least < most * equal_terms.slack(unit):
        advice = f" To compare them at one point, give --cap {unit.shown(least)}."
        yield (
            f"The horizons differ, from {unit.brief(least)} to {unit.brief(most)}, which favours "
            f"the longer runs.{advice * _can_be_cut(campaigns, metric)}"
        )
    for runs, own in zip(campaigns, results, strict=True):
        if not own.stopped:
            continue
        stopped = f"{runs.name}: {what} was measured early in {plural(own.stopped, 'stopped run')}"
        if metric == "best" and own.top == 1 and own.share_lost is not None:
            yield (
                f"{stopped}. An estimated {own.share_lost:.1%} of its runs fell short by more than "
                f"{own.tolerance:g}, so do not trust a difference that this could explain."
            )
        else:
            advice = "top=1 or observe=True" if metric == "best" else "observe=True"
            yield f"{stopped}, which biases the ranks and tests. For fair ones, run with {advice}."
