"""Finds the columns of a table that look like factors of a study, and not like results."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import names
from stopgen._readers.source_runs import group_numbers
from stopgen._readers.table import shown
from stopgen._runs.columns import Column, Columns, is_missing
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Ints
from stopgen._text import printable

_LEAST_RUNS_A_LEVEL = 3


def factor_columns(set_ups: Sequence[RunSet], metrics: Collection[str]) -> list[str]:
    """The columns by which these sets pool several set-ups, or hide that their problems differ."""
    tables = [runs for runs in set_ups if runs.criterion is None and len(runs)]
    columns = [runs.columns.metrics for runs in set_ups if len(runs)]
    others = (name for runs in tables[:1] for name in runs.columns.metrics if name not in metrics)
    shared = (name for name in others if all(name in each for each in columns))
    return [name for name in shared if _is_factor(name, tables)]


def of_one_set_up(runs: RunSet) -> RunSet:
    """The same runs, unless a table says that they are of several, and so share no figure."""
    if runs.criterion is None and (name := next(set_up_columns(runs.columns), None)) is not None:
        raise InputError(
            f"the runs of {printable(runs.name)} differ in {shown(name)}: keep them apart with "
            "--group-by (read_groups), or pool them with --ignore-column (ignore_column=)"
        )
    return runs


def set_up_columns(columns: Columns) -> Iterator[str]:
    """The columns of text that name several algorithms, problems or the like."""
    for name, column in columns.metrics.items():
        if column.dtype == object and names.tells(name, "set-up") and len({*column, None}) > 2:
            yield name


def _is_factor(name: str, tables: Sequence[RunSet]) -> bool:
    columns = [runs.columns.metrics[name] for runs in tables]
    if any(is_missing(column).any() for column in columns):
        return False
    if names.tells(name, "problem") and len({x for each in columns for x in each.tolist()}) > 1:
        return any(len(set(each.tolist())) < len(each) for each in columns)
    pairs = zip(tables, columns, strict=True)
    pooling = [_pools(name, runs, column) for runs, column in pairs if (column != column[0]).any()]
    return bool(pooling) and all(pooling)


def _pools(name: str, runs: RunSet, column: Column) -> bool:
    """Whether a column that varies has a few levels, which were chosen before the runs began."""
    levels = group_numbers(column)
    counts = np.bincount(levels)
    if names.tells(name, "set-up", "setting"):
        return bool(counts.mean() >= 2)
    is_of_the_run = names.tells(name, "circumstance") or names.candidates([name], "run")
    if is_of_the_run or names.may_be_fitness(name) or counts.min() < _LEAST_RUNS_A_LEVEL:
        return False
    solved = runs.columns.ended_as(Outcome.SOLVED)
    if 0 < solved.sum() < len(solved) and not set(levels[solved]) & set(levels[~solved]):
        return False  # it only says how each run ended
    is_recorded = "reason" in runs.columns.optional  # so its text may well be a campaign's metric
    return (column.dtype == object and not is_recorded) or _is_planned(levels)


def _is_planned(levels: Ints) -> bool:
    """Whether they come as loops would write them: one after another, or over and over."""
    starts = np.flatnonzero(np.diff(levels, prepend=-1))
    stretches, count = levels[starts], levels.max() + 1
    if len(starts) == count:
        return True
    lengths = np.diff(starts, append=len(levels))
    in_turn = (stretches == np.arange(len(starts)) % count).all() and len(starts) % count == 0
    return bool(in_turn and (lengths == lengths[0]).all())
