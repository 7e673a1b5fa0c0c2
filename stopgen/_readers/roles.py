"""The columns of a table that have a meaning, read as what they are."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stopgen._readers import names, values
from stopgen._readers.cells import Floats, Mask
from stopgen._readers.options import Options, option
from stopgen._readers.success import Fitness, fitness_of
from stopgen._readers.table import Table, listed
from stopgen._runs.columns import Column


@dataclass(frozen=True)
class Roles:
    generation_column: str
    generation: Floats
    run_column: str | None
    ids: Column | None
    solved_column: str | None
    solved: Mask | None
    fitness: Fitness | None
    costs: dict[str, tuple[str, Floats]]
    groups: Column | None

    @property
    def by_target(self) -> bool:
        return self.fitness is not None and self.fitness.met is not None

    @property
    def used(self) -> set[str | None]:
        fitness = self.fitness.column if self.fitness else None
        costs = (name for name, _ in self.costs.values())
        return {self.generation_column, self.run_column, self.solved_column, fitness, *costs}


def roles_of(table: Table, places: Mapping[str, str], options: Options) -> Roles:
    """`places` holds the names of the file and its folder, which can be grouped by too."""
    name = names.column_for(table, "generation", options)
    if name is None:
        raise table.error(
            None,
            f"no column is named as a generation: give {option('generation_column')} one of "
            f"{listed(table.columns, 30)}",
        )
    generation = values.numbers(table, name, "generation", options, whole=True)
    run_column = names.column_for(table, "run", options)
    ids = (
        None
        if run_column is None
        else _filled_down(values.identifiers(table, run_column), generation)
    )
    fitness = fitness_of(table, options)
    solved_column = _solved_column(table, options)
    solved = None if fitness is None else fitness.met
    if solved is None and solved_column is not None:
        solved = values.flags(table, solved_column)
    groups = None if options.group_by is None else _groups(table, options.group_by, places)
    costs = values.costs(table, options)
    return Roles(name, generation, run_column, ids, solved_column, solved, fitness, costs, groups)


def group_columns(available: Mapping[str, object], group_by: str) -> list[str]:
    """One name, or several with commas between them."""
    is_one = bool(names.matching(available, group_by))
    return [group_by] if is_one else [part.strip() for part in group_by.split(",")]


def joined_labels(parts: list[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    return np.array([", ".join(row) for row in zip(*parts, strict=True)], dtype=object)


def _filled_down(ids: Column, generation: Floats) -> Column:
    """A log may name each run in its first row only, as merged cells do."""
    if ids.dtype != object or (blank := values.is_missing(ids))[0] or not blank.any():
        return ids
    steps = np.diff(generation)[blank[1:]]
    if (generation[~blank] == generation[0]).all() and (steps > 0).all() and generation[0] <= 1:
        return ids[np.maximum.accumulate(np.where(blank, 0, np.arange(len(ids))))]
    return ids


def _solved_column(table: Table, options: Options) -> str | None:
    name = names.column_for(table, "solved", options)
    is_vague = options.solved_column is None and names.stem(name or "") in ("status", "result")
    if is_vague and options.target is not None:
        return None
    return name


def _groups(table: Table, group_by: str, places: Mapping[str, str]) -> Column:
    parts: list[Column] = []
    for wanted in group_columns(table.columns, group_by):
        if wanted in places and not names.matching(table.columns, wanted):
            parts.append(np.full(len(table), places[wanted], dtype=object))
            continue
        name = names.named(table, wanted, "group_by")
        parts.append(values.labels(table, name))
        if (blank := values.is_missing(parts[-1])).any():
            raise table.error(
                blank,
                f"{table.cell(name, blank)}, so the row is in no group: fill it in, or choose "
                f"another column with {option('group_by')}",
            )
    return joined_labels(parts)
