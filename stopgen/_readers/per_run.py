"""Runs from a table with one row a run."""

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import names, spelling, values
from stopgen._readers.batch import FAILED, UNKNOWN_CAP, Batch, outcomes
from stopgen._readers.cells import Floats, Mask
from stopgen._readers.options import Options, option
from stopgen._readers.roles import Roles
from stopgen._readers.table import Table, shown
from stopgen._runs.columns import CODE, Column, Columns
from stopgen._runs.record import Outcome

_CODES = {outcome.value: code for outcome, code in CODE.items()}
_SUMMARY_WORDS = frozenset({"total", "sum", "mean", "average", "avg", "median", "std", "sd"})


def runs_from_rows(table: Table, roles: Roles, options: Options) -> Batch:
    is_export, used = names.is_export(table), set(roles.used)
    if not is_export:
        _refuse_summary_rows(table, roles)
    written, solved = _ends(table, roles, options)
    first = 0 if is_export else _first_generation(table, roles, written, options)
    generation = written - first
    outcome = _outcomes(table, solved, used)
    cap, horizon = (
        _limit(table, name, written, used, options) - first for name in ("cap", "horizon")
    )
    blank = np.isnan(generation)
    ran_out = np.isin(outcome, [FAILED, CODE[Outcome.HORIZON], CODE[Outcome.CAPPED]])
    if not is_export and (blank & ran_out).any():
        allowed = np.where(np.isnan(cap), horizon, cap)
        allowed[np.isnan(allowed)] = np.nan if options.horizon is None else options.horizon
        generation = np.where(blank & ran_out, allowed, generation)
        if (unknown := np.isnan(generation) & ran_out).any():
            raise table.error(
                unknown,
                f"{table.cell(roles.generation_column, unknown)}, so the table does not say how "
                f"long this failed run went on: give its last generation with {option('horizon')}",
            )
    optional = _optional(table, roles, used, options)
    population = _population(table, used, options) if is_export else None
    cap = np.where(np.isnan(cap), horizon, cap)
    columns = Columns(
        outcome,
        np.nan_to_num(generation, nan=-1).astype(np.int64),
        np.nan_to_num(cap, nan=UNKNOWN_CAP).astype(np.int64),
        optional,
        values.metrics(table, used, options),
    )
    furthest = np.fmax(generation, np.fmax(cap, horizon))
    reach = np.nan_to_num(horizon if is_export else furthest).astype(np.int64)
    return Batch(
        table.origin, columns, reach, table.lines, table.unit, roles.groups, population=population
    )


def _ends(table: Table, roles: Roles, options: Options) -> tuple[Floats, Mask]:
    """Each run's generation as written, or NaN, and whether it was solved."""
    name, generation = roles.generation_column, roles.generation.copy()
    marked = np.isnan(generation) | (generation == -1) | (generation == np.inf)
    if options.failure_value is not None:
        marked |= generation == options.failure_value
    solved = (
        _implied_success(table, roles, marked, options) if roles.solved is None else roles.solved
    )
    generation[marked & ~solved] = np.nan
    values.check_counts(table, name, "generation", generation)
    if (unknown := solved & np.isnan(generation)).any():
        raise table.error(
            unknown,
            f"the run is solved, but {table.cell(name, unknown)}: fill it in, or choose another "
            f"column with {option('generation_column')}",
        )
    at_zero = ~solved & (generation == 0)
    is_placeholder = at_zero.any() and (at_zero == ~solved).all() and generation.max() > 0
    if is_placeholder and options.gave_up is None and not names.matching(table.columns, "outcome"):
        raise table.error(
            at_zero,
            f"every failure has {shown(name)} 0. If that stands for never, say "
            f"{option('failure_value', 0)}; if they ended there, say {option('gave_up', True)} or "
            f"{option('gave_up', False)}",
        )
    if roles.by_target:
        _check_target(table, roles, solved)
    if not names.is_export(table):
        _check_generations(table, name, generation, solved, options)
    return generation, solved


def _check_generations(
    table: Table, name: str, generation: Floats, solved: Mask, options: Options
) -> None:
    """That the column is no budget, and that the failures' value is no stand-in for never."""
    successes, failures = generation[solved], generation[~solved]
    if (
        options.generation_column is None
        and len(successes) > 1
        and generation[0] > 0
        and (generation == generation[0]).all()
    ):
        problem = f"{shown(name)} is the same for every run, as a budget would be"
        advice = f"name the column of the generation of success with {option('generation_column')}"
        if len(failures):
            raise table.error(None, f"{problem}: {advice}")
        table.note(None, f"{problem}. If it is one, {advice}.")
    for nines in 999, 9_999, 99_999, 999_999:
        is_apart = len(successes) and len(failures) and successes.max() < nines / 5
        if is_apart and (failures == nines).all():
            table.note(
                ~solved,
                f"Every failure is taken to have run to generation {nines}. If that stands for "
                f"never, say {option('failure_value', nines)} and give the {option('horizon')}.",
            )


def _implied_success(table: Table, roles: Roles, marked: Mask, options: Options) -> Mask:
    """With no column for it, a run is solved if it has a generation."""
    name = roles.generation_column
    if roles.ids is None and table.blank_line is not None and not marked.any():
        raise InputError(
            f"{table.origin}, {table.unit} {table.blank_line}: an empty row could be a failed run "
            "or just a gap: write NA in it, or remove it"
        )
    if not marked.any() and options.failure_value is None:
        last = roles.generation == roles.generation.max()
        advice = (
            f"name the column that says so with {option('solved_column')}, give a "
            f"{option('target')}, or give the generation that stands for a failure with "
            f"{option('failure_value')}, which is -1 if there is none"
        )
        if not names.tells_of_success(name) or last.sum() > max(2, len(table) / 10):
            raise table.error(None, f"nothing says which runs were solved: {advice}")
        table.note(
            None, f"Every run has a {shown(name)}, so all count as solved. If not, {advice}."
        )
    elif not names.tells_of_success(name) and options.failure_value is None:
        table.note(
            None,
            f"Each run that has a {shown(name)} counts as solved. If a column says otherwise, "
            f"name it with {option('solved_column')}.",
        )
    return ~marked


def _check_target(table: Table, roles: Roles, solved: Mask) -> None:
    if roles.solved_column is None:
        table.note(
            None, f"{shown(roles.generation_column)} is taken as where a run first met the target."
        )
    elif (differs := values.flags(table, roles.solved_column) != solved).any():
        raise table.error(
            differs,
            f"{table.cell(roles.solved_column, differs)}, but the target says otherwise, and one "
            f"row a run cannot tell when another target was met: leave out {option('target')}",
        )


def _first_generation(table: Table, roles: Roles, generation: Floats, options: Options) -> int:
    name, at_zero = roles.generation_column, generation == 0
    if options.first_generation == 1 and at_zero.any():
        raise table.error(
            at_zero,
            f"{shown(name)} is 0, so it does not count from 1: leave out "
            f"{option('first_generation')}",
        )
    if options.first_generation is None and names.key(name) == "ngen" and not at_zero.any():
        raise table.error(
            None,
            f"pymoo's n_gen counts from 1 and DEAP's ngen from 0: give the number of the initial "
            f"population in {shown(name)} with {option('first_generation')}",
        )
    return options.first_generation or 0


def _outcomes(table: Table, solved: Mask, used: set[str | None]) -> Column:
    for name in names.matching(table.columns, "outcome")[:1]:
        stated = table.columns[name].mapped(
            lambda v: _CODES.get(spelling.word(v), FAILED), np.uint8
        )
        if (stated == FAILED).all() or (name not in used and (stated == FAILED).any()):
            continue
        if (differs := (stated != FAILED) & ((stated == CODE[Outcome.SOLVED]) != solved)).any():
            raise table.error(
                differs,
                f"{table.cell(name, differs)}, but another column says otherwise: correct one",
            )
        used.add(name)
        return np.where(stated == FAILED, outcomes(solved), stated)
    return outcomes(solved)


def _limit(
    table: Table, wanted: str, generation: Floats, used: set[str | None], options: Options
) -> Floats:
    """A column of caps or horizons. A user's column that runs went past is something else."""
    for name in names.matching(table.columns, wanted)[:1]:
        if names.is_export(table) or not table.columns[name].numbers(".")[1].any():
            limit = values.numbers(table, name, "", options, whole=True)
            if names.is_export(table) or not (generation > limit).any():
                values.check_counts(table, name, "", limit)
                used.add(name)
                return limit
    return np.full(len(table), np.nan)


def _optional(
    table: Table, roles: Roles, used: set[str | None], options: Options
) -> dict[str, Column]:
    optional: dict[str, Column] = {role: column for role, (_, column) in roles.costs.items()}
    if roles.ids is not None:
        optional["id"] = roles.ids
    if roles.fitness is not None:
        optional["best"] = roles.fitness.values
    if names.is_export(table):
        for name in table.columns.keys() & {"reason", "note"}:
            optional[name] = values.labels(table, name)
        for name in table.columns.keys() & {"budget", "proposed_cap"}:
            optional[name] = values.numbers(table, name, "", options, whole=True)
            values.check_counts(table, name, "", optional[name])
        if "audit" in table.columns:
            optional["audit"] = values.flags(table, "audit", blank_is_no=True).astype(np.float64)
        used.update(names.EXPORT_FIELDS)
    return optional


def _population(table: Table, used: set[str | None], options: Options) -> int | None:
    if "population" not in table.columns:
        return None
    sizes = values.numbers(table, "population", "", options, whole=True)
    values.check_counts(table, "population", "", sizes)
    if not (sizes == sizes[0]).all() or sizes[0] == 0:
        return None
    used.add("population")
    return int(sizes[0])


def _refuse_summary_rows(table: Table, roles: Roles) -> None:
    if roles.ids is not None and roles.ids.dtype == object:
        for row in range(max(len(table) - 10, 0), len(table)):
            if names.key(roles.ids[row] or "") in _SUMMARY_WORDS:
                raise table.error(row, f"{shown(roles.ids[row])} is not a run: remove the row")
