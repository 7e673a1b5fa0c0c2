"""Which column holds the fitness, which way is better, and which rows meet the target."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stopgen._curves.curve import Direction
from stopgen._readers import names, values
from stopgen._readers.table import Table, listed, shown
from stopgen._runs.judging import meets
from stopgen._statistics.types import Bools, Floats

SAY_DIRECTION = "Say --direction=min or --direction=max"


class Fitness(NamedTuple):
    """A table's fitness, row by row. With a target, `met` marks the rows that reach `threshold`."""

    column: str
    values: Floats
    direction: Direction | None
    met: Bools | None = None
    threshold: float = 0.0

    def hidden_by_rounding(self, digits: int) -> Bools:
        """The rows that could lie on either side of the target, at so many significant digits."""
        size = np.abs(self.values)
        known, rounded = size[np.isfinite(size)], np.isfinite(size) & (size > 0)
        if (known == np.floor(known)).all() and (known != 1).any():
            rounded &= size >= 10**digits  # a column of counts, which print exactly
        half_step = 0.5 * 10 ** (np.floor(np.log10(np.where(rounded, size, 1))) + 1 - digits)
        return np.asarray(rounded & (np.abs(self.values - self.threshold) <= half_step))


def has_ideal(table: Table) -> bool:
    """Whether the format itself says which fitness is a success."""
    return table.ideal is not None and _column(table, is_needed=True) == table.fitness


def fitness_of(table: Table, has_target: bool) -> Fitness | None:
    options, target = table.options, table.options.target
    name = _column(table, is_needed=target is not None or not has_target)
    choose = f"--fitness-column one of {listed(table.columns)}"
    if target is None and name == table.fitness:
        target = table.ideal
    if name is None and target is not None:
        raise table.error(f"which column should meet the target? Give {choose}")
    if name is None and not has_target:
        raise table.error(f"which column holds the fitness? Give {choose}")
    is_needed = target is not None or not has_target or options.fitness_column is not None
    if name is None or not (is_needed or values.holds_numbers(table, name)):
        return None
    fitness = values.numbers(table, name, "fitness")
    implied = (name == table.fitness and table.direction) or names.direction_of(name)
    if name == table.fitness and implied and options.direction not in (None, implied):
        advice = f"leave out --direction, or give {choose}"
        raise table.error(f"the direction of {shown(name)} is {implied}: {advice}")
    direction = options.direction or implied
    if target is None and has_target:
        return Fitness(name, fitness, direction)
    if direction is None:
        raise table.error(f"is a lower or a higher {shown(name)} better? {SAY_DIRECTION}")
    if len(unknown := np.flatnonzero(np.isnan(fitness))) == len(table):
        raise table.error(f"{shown(name)} has no values: choose with --fitness-column", 0)
    if target is None:
        return Fitness(name, fitness, direction)
    if has_target:
        table.note(f"A row without {shown(name)} counts as missing the target.", unknown)
    threshold = target + (options.slack if direction == "min" else -options.slack)
    return Fitness(name, fitness, direction, meets(fitness, threshold, 0, direction), threshold)


def _column(table: Table, is_needed: bool) -> str | None:
    options = table.options
    if (wanted := options.fitness_column) is not None:
        found = names.matching(table.columns, wanted) or names.statistic(table.columns, wanted)
        return found[0] if len(found) == 1 else names.named(table, wanted, "--fitness-column")
    if table.fitness is not None:
        return table.fitness
    if not is_needed:
        found = names.candidates(table.columns, "fitness")
        return found[0] if len(found) == 1 and names.direction_of(found[0]) is None else None
    if name := names.column_for(table, "fitness"):
        return name
    found = names.extremes(table.columns, options.direction)
    if len(found) > 1 and options.direction is None:
        advice = f"{SAY_DIRECTION}, or give --fitness-column one of {listed(found)}"
        raise table.error(f"is a lower or a higher fitness better? {advice}")
    return found[0] if len(found) == 1 else None


def fitness_among(metrics: Mapping[str, Floats], direction: Direction | None) -> Fitness | None:
    """The one metric that is plainly a fitness, such as "error", where no target asks for it."""
    found = names.candidates(metrics, "fitness") or names.extremes(metrics, direction)
    if len(found) != 1:
        return None
    return Fitness(found[0], metrics[found[0]], direction or names.direction_of(found[0]))
