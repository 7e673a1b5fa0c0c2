"""What a comparison by final fitness needs: runs cut alike, and warnings where it is biased."""

from collections.abc import Iterator, Sequence

from stopgen._analysis.tables import Cell, Table
from stopgen._runs.run_set import RunSet, with_horizon
from stopgen._summary import result_words
from stopgen._summary.results import Results
from stopgen._text import plural


def comparable(campaigns: Sequence[RunSet], cap: int | None) -> list[RunSet]:
    """The runs as they stood at the cap. Refuses those whose fitness cannot be set side by side."""
    if len({runs.has_target for runs in campaigns}) > 1:
        with_one = next(runs.name for runs in campaigns if runs.has_target)
        raise ValueError(
            f"{with_one} has a target, and not all the others do: to go by the final fitness of "
            'all, give --goal best (goal="best")'
        )
    if len({runs.direction for runs in campaigns} - {None}) > 1:
        raise ValueError("a lower fitness is better in some of these, and a higher one in others")
    if cap is None:
        return list(campaigns)
    if cap > (shortest := min(campaigns, key=lambda runs: runs.horizon)).horizon:
        raise ValueError(f"the cap can be at most {shortest.horizon}, where {shortest.name} ends")
    return [with_horizon(runs, cap) if cap < runs.horizon else runs for runs in campaigns]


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
    campaigns: Sequence[RunSet], results: Sequence[Results], metric: str
) -> Iterator[str]:
    """Ranks use every run, so whatever cuts one side's runs shorter counts against that side."""
    what = "the final fitness" if metric == "best" else metric
    horizons = sorted({runs.horizon for runs in campaigns})
    if len(horizons) > 1:
        yield (
            f"The horizons differ, from {horizons[0]} to {horizons[-1]}, which favours the longer "
            f"runs. To compare them at one generation, give --cap {horizons[0]}."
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
