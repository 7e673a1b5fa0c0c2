"""The ways in: from any source to a set of runs, or to one set for each group or set-up."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from stopgen._readers.names import matching
from stopgen._readers.options import Options, ReadOptions
from stopgen._readers.sources import Reading, Source
from stopgen._readers.table import distinct
from stopgen._runs.run_set import Runs, RunSet, run_set_of
from stopgen._text import natural_order

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ReadOptions", "Source", "read_groups", "read_run_set", "read_runs", "read_set_ups"]


class SetUps:
    """Marks a source that yields one set-up at a time, in the order in which to show them."""


class ReadSetUps(list[Runs], SetUps):
    """Set-ups that have been read."""


def read_runs(source: Source, **options: "Unpack[ReadOptions]") -> Runs:
    """Read the runs of one set-up.

    Where a source leaves the meaning open, `InputError` names the line and the option that settles
    it, and so it does if an option applies to no source. What was assumed is in `warnings`.

    Args:
        source: A campaign or its store; a file, folder or glob of tables (CSV, TSV, JSON Lines,
            xlsx) or of logs (DEAP, pymoo, gplearn, pycma, ECJ, IOHprofiler, COCO); a DataFrame; a
            DEAP Logbook; `Runs`; or a list of these, which together make one set.
        name: The campaign, in a store that holds several.
        horizon: The last generation, counted from 0. Failures without a generation ran this far,
            and longer runs are cut here. By default, the furthest any run went or was allowed.
        unit: "generations", "evaluations" or "seconds": what the runs and `horizon` are counted in.
        population: Individuals a generation, for evaluations or generations that were not logged.
        target: The fitness that counts as success. A campaign is judged again by its curves.
        tolerance: How far short of the target still counts. Without a target, how far short
            of its final fitness a run may be stopped at no loss.
        direction: "min" or "max": whether a lower or a higher fitness is better. With this and
            no target, a source that tells of no successes is read for its final fitness.
        goal: "best" reads any source for its final fitness, even one that has successes.
        gave_up: False censors the failures that end before the horizon, as after a time limit.
        first_generation: 0 or 1: the source's number for the initial population.
        failure_value: A generation, such as 9999, that stands for "never solved".
        rows: "runs", or "generations" for any log: what one row of a table is.
        cumulative: Whether a log's evaluations and seconds are totals so far.
        run_column, generation_column, solved_column, fitness_column: That column's name.
        evaluations_column, seconds_column: Likewise.
        last_generation_column: Says how far a failed run went, beside a generation of success.
        ignore_column: A column to leave out, or a list of them.
        pattern: A regular expression that reads any log, or a list of them in the order of a
            generation's lines. Its groups are `best`, one or more of `generation`, `evaluations`
            and `seconds`, and perhaps `median`, `solved` and `run`; any other becomes a metric.
        sheet: The sheet of a workbook.
        decimal: "." or ",": the decimal mark, for numbers such as 1,234.
        encoding: That of text files, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns:
        The runs, with their name, horizon, unit and warnings.

    >>> from stopgen import Campaign
    >>> campaign = Campaign(horizon=50, name="ant")
    >>> campaign.start_run().report(12, solved=True)
    True
    >>> read_runs(campaign)
    <Runs 'ant': 1 run, 1 solved, horizon 50>
    """
    if isinstance(source, Runs) and Options.checked(options) == Options():
        return source
    return read_run_set(source, **options).for_users()


def read_run_set(source: Source, **options: "Unpack[ReadOptions]") -> RunSet:
    """As `read_runs`, for stopgen's own use."""
    return read_each([source], options)[0]


def read_each(
    sources: Sequence[Source], options: ReadOptions, metrics: Collection[str] = ()
) -> list[RunSet]:
    """One set for each source. An option need only apply to one of them."""
    checked = replace(Options.checked(options), metrics=metrics)
    is_plain = checked == Options()
    found = [s if is_plain and isinstance(s, Runs) else Reading(s, checked) for s in sources]
    return [run_set_of(each) if isinstance(each, Runs) else each.run_set() for each in found]


def read_groups(source: Source, group_by: str, **options: "Unpack[ReadOptions]") -> list[Runs]:
    """Read one set of runs for each value of a column, in the order of first appearance.

    Args:
        source, options: As for `read_runs`. Without `horizon`, each group has its own.
        group_by: A column; a campaign's metric or a key of its config; "file" or "folder"; for
            IOHprofiler's and COCO's logs, "algorithm", "function" or "dimension"; or several of
            these with commas between.

    Returns:
        The runs of each group, named after its values.
    """
    if not isinstance(group_by, str):
        raise TypeError(f"group_by must be the name of a column, got {group_by!r}")
    reading = Reading(source, Options.checked(options, group_by))
    return [runs.for_users() for runs in reading.run_sets(apart=False)]


def read_set_ups(
    source: Source,
    factors: Sequence[str] = (),
    metrics: Collection[str] = (),
    /,
    **options: "Unpack[ReadOptions]",
) -> list[RunSet]:
    """One set, with its `factors`, for each campaign and each combination of levels in a table.

    A store gives all its campaigns, unless `name` chooses one.
    """
    checked = replace(Options.checked(options, tuple(factors)), metrics=metrics)
    reading = Reading(source, checked, whole_stores=True)
    return [_without_metrics(runs, factors) for runs in reading.run_sets(apart=True)]


def _without_metrics(runs: RunSet, factors: Sequence[str]) -> RunSet:
    columns = (factor for factor in factors if factor not in runs.set_up.get("config", {}))
    taken = {name for factor in columns for name in matching(runs.columns.metrics, factor)}
    metrics = {name: column for name, column in runs.columns.metrics.items() if name not in taken}
    return replace(runs, columns=replace(runs.columns, metrics=metrics))


def read_whole(source: Source, **options: "Unpack[ReadOptions]") -> Runs | ReadSetUps:
    """As `read_runs`, but a study, a store of several campaigns or its export gives them all."""
    if isinstance(source, Runs):
        return read_runs(source, **options)
    reading = Reading(source, Options.checked(options), whole_stores=True)
    set_ups = ReadSetUps(runs.for_users() for runs in set_ups_of(source, reading))
    return set_ups or reading.run_set().for_users()


def set_ups_of(source: Source, reading: Reading) -> list[RunSet]:
    """Each with a name of its own, or none if the source is just a set of runs."""
    if not (isinstance(source, SetUps) or reading.found_set_ups):
        return []
    found = reading.run_sets(apart=True)
    if not isinstance(source, SetUps):  # a store keeps no order
        found.sort(key=lambda runs: natural_order(runs.name))
    names = distinct(runs.name for runs in found)
    return [replace(runs, name=name) for runs, name in zip(found, names, strict=True)]
