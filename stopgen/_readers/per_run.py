"""Runs from a table with one row a run."""

from dataclasses import replace

import numpy as np

from stopgen._checks import MAX_GENERATION
from stopgen._readers import names, spelling, values
from stopgen._readers.batch import FAILED, UNKNOWN_CAP, Batch, outcomes
from stopgen._readers.roles import Roles
from stopgen._readers.table import Table, listed, shown
from stopgen._runs.columns import CODE, Column, Columns
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Bools, Floats
from stopgen._units import Unit, milliseconds

_CODES = {outcome.value: code for outcome, code in CODE.items()}
_SUMMARY_WORDS = frozenset({"total", "sum", "mean", "average", "avg", "median", "std", "sd"})


def runs_from_rows(table: Table, roles: Roles) -> Batch:
    """Take each row as a run. An export is trusted, and leaves nothing to guess."""
    name, options = roles.generation_column, table.options
    if not table.is_export:
        _refuse_summary_rows(table, roles)
    written, solved = _ends(table, roles)
    if not table.is_export:
        _check_generations(table, name, written, solved)
    first = 0 if table.is_export else options.first_generation or 0
    generation = values.counted_from_zero(table, name, written, first)
    outcome = _outcomes(table, roles, solved)
    cap, horizon = (_limit(table, roles, limit, written) - first for limit in ("cap", "horizon"))
    cap = np.where(np.isnan(cap), horizon, cap)
    unit, position = Unit.GENERATIONS, generation
    if not table.is_export:  # a failure without a generation ran as far as it was allowed to
        last = _last_generations(table, roles, solved, np.isnan(generation)) - first
        position = generation = np.where(solved | np.isnan(last), generation, last)
        ran_out = np.isin(outcome, [FAILED, CODE[Outcome.HORIZON], CODE[Outcome.CAPPED]])
        if np.isnan(generation).any() and (unit := options.unit or unit) is not Unit.GENERATIONS:
            name, position = _amounts(table, roles, unit, solved)
            cap = horizon = np.full(len(table), np.nan)
        given = options.horizon_in(unit)
        allowed = cap if given is None else np.nan_to_num(cap, nan=given)
        position = np.where(np.isnan(position) & ran_out, allowed, position)
        problem = "so the table does not say how long this failed run went on"
        advice = "give its end with --horizon, or name the --last-generation-column"
        table.refuse(name, np.isnan(position) & ran_out, f"{problem}: {advice}")
    optional: dict[str, Column] = {role: column for role, (_, column) in roles.costs.items()}
    if roles.ids is not None:
        optional["id"] = roles.ids
    if unit is not Unit.GENERATIONS:
        optional["reported_generation"] = generation
    if roles.fitness is not None:
        optional["best"] = roles.fitness.values
    columns = Columns(
        outcome,
        np.nan_to_num(position, nan=-1).astype(np.int64),
        np.nan_to_num(cap, nan=UNKNOWN_CAP).astype(np.int64),
        optional,
        values.metrics(table, roles.used),
    )
    reach = horizon if table.is_export else np.fmax(position, np.fmax(cap, horizon))
    reach = np.nan_to_num(reach).astype(np.int64)
    return replace(Batch.of(table, slice(None), columns, reach, roles.groups), unit=unit)


def _amounts(table: Table, roles: Roles, unit: Unit, solved: Bools) -> tuple[str, Floats]:
    """The column that places the runs in this unit, for a table that lacks some generations."""
    if (role := str(unit.public)) not in roles.costs:
        raise table.error(
            f"which column holds the {role}? Give --{role}-column one of {listed(table.columns)}"
        )
    name, amounts = roles.costs[role]
    # Some tables write 0 evaluations where none were recorded.
    amounts = milliseconds(amounts) if role == "seconds" else np.where(amounts, amounts, np.nan)
    table.refuse(name, solved & np.isnan(amounts), "but the run is solved: fill it in")
    return name, values.check_counts(table, name, amounts)


def _ends(table: Table, roles: Roles) -> tuple[Floats, Bools]:
    """Each run's generation as written, or NaN, and whether it was solved."""
    name, options, written = roles.generation_column, table.options, roles.generation
    marked = np.isnan(written) | (written == -1) | (written == np.inf)
    if options.failure_value is not None:
        marked |= written == options.failure_value
    solved = _implied_success(table, roles, marked) if roles.solved is None else roles.solved
    generation = np.where(marked & ~solved, np.nan, written)
    values.check_counts(table, name, generation, "generation")
    if roles.has_generations and len(unknown := np.flatnonzero(solved & np.isnan(generation))):
        problem = f"the run is solved, but {table.cell(name, unknown[0])}"
        advice = "fill it in, or choose another column with --generation-column"
        raise table.error(f"{problem}: {advice}", unknown[0])
    at_zero = ~solved & (generation == 0)
    is_placeholder = at_zero.any() and (at_zero == ~solved).all() and generation.max() > 0
    if is_placeholder and options.gave_up is None and not names.matching(table.columns, "outcome"):
        raise table.error(
            f"every failure has {shown(name)} 0. If that stands for never, say --failure-value=0; "
            "if they ended there, say --gave-up or --no-gave-up",
            int(at_zero.argmax()),
        )
    if roles.by_target and roles.solved_column is None:
        what = shown(name) if roles.has_generations else "Its cost"
        table.note(f"{what} is taken as where a run first met the target.")
    elif roles.by_target and roles.solved_column is not None:
        table.refuse(
            roles.solved_column,
            values.flags(table, roles.solved_column) != solved,
            "but the target says otherwise, and one row a run cannot tell when another target was "
            "met: leave out --target",
        )
    return generation, solved


def _last_generations(table: Table, roles: Roles, solved: Bools, unknown: Bools) -> Floats:
    """How far the failed runs went, as a second column says. NaN where none does."""
    if (wanted := table.options.last_generation_column) is not None:
        roles.used.add(name := names.named(table, wanted, "--last-generation-column"))
        last = values.numbers(table, name, "last-generation", whole=True)
        last = values.check_counts(table, name, np.where(last == -1, np.nan, last))
        is_early = solved & (last < roles.generation)
        table.refuse(name, is_early, "which is before the run's success: correct it")
        return last
    last = np.full(len(table), np.nan)
    for name in [name for name in table.columns if name not in roles.used and unknown.any()]:
        is_end, found = names.tells_of_end(name), roles.generation[solved]
        decimal = values.decimal_mark(table, name, whole=True) if is_end else "."
        column, _ = table.columns[name].numbers(decimal)
        is_count = unknown & (column == np.floor(column.clip(0, MAX_GENERATION)))
        if is_end and is_count.any() and not (column[solved] < found).any():
            last = np.fmin(last, np.where(is_count, column, np.nan))
            if (column[is_count] != table.horizon).any():
                table.note(
                    f"{shown(name)} is taken as the last generation of a failed run. If it is not, "
                    "leave it out with --ignore-column."
                )
        elif is_count.any() and len(np.unique(found)) > 1 and (column[solved] == found).all():
            table.note(
                f"If {shown(name)} is where each run ended, say so with --last-generation-column."
            )
    return last


def _check_generations(table: Table, name: str, generation: Floats, solved: Bools) -> None:
    """Check that the column is no budget, holds no stand-in for never, and has a known start."""
    successes, failures, options = generation[solved], generation[~solved], table.options
    is_constant = len(successes) > 1 and generation[0] > 0 and (generation == generation[0]).all()
    if is_constant and options.generation_column is None:
        problem = f"{shown(name)} is the same for every run, as a budget would be"
        advice = "name the column of the generation of success with --generation-column"
        if len(failures):
            raise table.error(f"{problem}: {advice}")
        table.note(f"{problem}. If it is one, {advice}.")
    for nines in 999, 9_999, 99_999, 999_999:
        if len(successes) and successes.max() < nines / 5 and (failures == nines).all():
            text = f"Every failure is taken to have run to generation {nines}."
            advice = (
                f"If that stands for never, say --failure-value={nines} and give the --horizon."
            )
            table.note(f"{text} {advice}", np.flatnonzero(~solved))
    if options.first_generation is None and names.key(name) == "ngen" and 0 not in generation:
        advice = (
            f"give the number of the initial population in {shown(name)} with --first-generation"
        )
        raise table.error(f"pymoo's n_gen counts from 1 and DEAP's ngen from 0: {advice}")


def _implied_success(table: Table, roles: Roles, marked: Bools) -> Bools:
    """With no column for it, a run is solved if it has a generation."""
    name, is_told = roles.generation_column, table.options.failure_value is not None
    if not roles.has_generations:
        raise table.error("nothing says which runs were solved: give --solved-column or --target")
    if roles.ids is None and table.blank_line is not None and not marked.any():
        problem = "an empty row could be a failed run or just a gap"
        raise table.origin.error(f"{problem}: write NA in it, or remove it", table.blank_line)
    if not marked.any() and not is_told:
        last = roles.generation == roles.generation.max()
        advice = (
            "name the column that says so with --solved-column, give a --target, or give the "
            "generation that stands for a failure with --failure-value, which is -1 if there is "
            "none"
        )
        if not names.tells_of_success(name) or last.sum() > max(2, len(table) / 10):
            if not names.tells_of_success(name):
                advice += ". For runs without a target, give --direction"
            raise table.error(f"nothing says which runs were solved: {advice}")
        table.note(f"Every run has a {shown(name)}, so all count as solved. If not, {advice}.")
    elif not names.tells_of_success(name) and not is_told:
        advice = "If a column says otherwise, name it with --solved-column."
        table.note(f"Each run that has a {shown(name)} counts as solved. {advice}")
    return ~marked


def _outcomes(table: Table, roles: Roles, solved: Bools) -> Column:
    """How each run ended: as a column of stopgen's own words says, or else solved or failed."""
    for name in names.matching(table.columns, "outcome")[:1]:
        stated = table.columns[name].mapped(
            lambda v: _CODES.get(spelling.word(v), FAILED), np.uint8
        )
        known = stated != FAILED
        if known.all() or (known.any() and name in roles.used):
            differs = known & ((stated == CODE[Outcome.SOLVED]) != solved)
            table.refuse(name, differs, "but another column says otherwise: correct one")
            roles.used.add(name)
            return np.where(known, stated, outcomes(solved))
    return outcomes(solved)


def _limit(table: Table, roles: Roles, wanted: str, generation: Floats) -> Floats:
    """A column of caps or horizons. A user's column that runs went past is something else."""
    for name in names.matching(table.columns, wanted)[:1]:
        if table.is_export or not table.columns[name].numbers()[1].any():
            limit = values.numbers(table, name, whole=True)
            if table.is_export or not (generation > limit).any():
                roles.used.add(name)
                return values.check_counts(table, name, limit)
    return np.full(len(table), np.nan)


def _refuse_summary_rows(table: Table, roles: Roles) -> None:
    if roles.ids is not None and roles.ids.dtype == object:
        for row in range(len(table))[-10:]:
            if names.key(roles.ids[row] or "") in _SUMMARY_WORDS:
                raise table.error(f"{shown(roles.ids[row])} is not a run: remove the row", row)
