"""Which column holds the fitness, which way is better, and which rows meet the target."""

from dataclasses import dataclass

import numpy as np

from stopgen._readers import names, values
from stopgen._readers.cells import Floats, Mask
from stopgen._readers.options import Direction, Options, option
from stopgen._readers.table import Table, listed, shown


@dataclass(frozen=True)
class Fitness:
    """`met` is None without a target, and `direction` may be."""

    column: str
    values: Floats
    direction: Direction | None
    met: Mask | None = None
    threshold: float = 0.0


def meets(fitness: Floats, target: float, tolerance: float, direction: Direction) -> Mask:
    return fitness <= target + tolerance if direction == "min" else fitness >= target - tolerance


def fitness_of(table: Table, options: Options) -> Fitness | None:
    name, target = _column(table, options), options.target
    if target is None and name is not None and name == table.fitness:
        target = table.ideal
    if name is None and target is not None:
        raise table.error(
            None,
            f"which column should meet the target? Give {option('fitness_column')} one of "
            f"{listed(table.columns, 30)}",
        )
    is_needed = target is not None or options.fitness_column is not None
    if name is None or not (is_needed or values.holds_numbers(table, name)):
        return None
    fitness, implied = values.numbers(table, name, "fitness", options), names.direction_of(name)
    if name == table.fitness and options.direction not in (None, implied):
        raise table.error(
            None,
            f"the direction of {shown(name)} is {implied}: leave out {option('direction')}, or "
            f"give {option('fitness_column')} one of {listed(table.columns)}",
        )
    direction = options.direction or implied
    if target is None:
        return Fitness(name, fitness, direction)
    if direction is None:
        raise table.error(
            None,
            f"is a lower or a higher {shown(name)} better? Say {option('direction', 'min')} or "
            f"{option('direction', 'max')}",
        )
    if np.isnan(fitness).all():
        raise table.error(0, f"{shown(name)} has no values: choose with {option('fitness_column')}")
    if (unknown := np.isnan(fitness)).any():
        table.note(unknown, f"A row without {shown(name)} counts as missing the target.")
    threshold = target + (options.tolerance if direction == "min" else -options.tolerance)
    met = meets(fitness, target, options.tolerance, direction)
    return Fitness(name, fitness, direction, met, threshold)


def hidden_by_rounding(fitness: Fitness) -> Mask:
    """The rows that could lie on either side of the target, given six significant digits."""
    size = np.abs(fitness.values)
    rounded = np.isfinite(size) & (size > 0)
    known = size[np.isfinite(size)]
    if (known == np.floor(known)).all() and (known != 1).any():
        rounded &= size >= 1e6  # a column of counts, which print exactly
    half_step = 0.5 * 10 ** (np.floor(np.log10(np.where(rounded, size, 1))) - 5)
    return np.asarray(rounded & (np.abs(fitness.values - fitness.threshold) <= half_step))


def _column(table: Table, options: Options) -> str | None:
    if (wanted := options.fitness_column) is not None:
        if (
            not names.matching(table.columns, wanted)
            and len(found := _statistic(table, wanted)) == 1
        ):
            return found[0]
        return names.named(table, wanted, "fitness_column")
    if table.fitness is not None:
        return table.fitness
    if options.target is None:
        found = names.candidates(table.columns, "fitness")
        return found[0] if len(found) == 1 and names.direction_of(found[0]) is None else None
    if name := names.column_for(table, "fitness", options):
        return name
    directions = [options.direction] if options.direction else ["min", "max"]
    found = [name for direction in directions for name in _statistic(table, direction)]
    if len(found) > 1 and options.direction is None:
        raise table.error(
            None,
            f"is a lower or a higher fitness better? Say {option('direction', 'min')} or "
            f"{option('direction', 'max')}, or give {option('fitness_column')} one of "
            f"{listed(found)}",
        )
    return found[0] if len(found) == 1 else None


def _statistic(table: Table, statistic: str) -> list[str]:
    """The columns that hold this statistic of the fitness, and not of the size, say."""
    word = names.key(statistic)
    forms = {word, *(f for of in ("fitness", "fit", "f") for f in (of + word, word + of))}
    return [name for name in table.columns if names.stem(name) in forms]
