"""Runs from a table with one row a run."""

import numpy as np

from stopgen._checks import MAX_GENERATION
from stopgen._readers import names
from stopgen._readers.cells import word_in
from stopgen._readers.roles import KnownColumns, metrics_of
from stopgen._readers.source_runs import FAILED, UNKNOWN_CAP, SourceRuns, outcomes
from stopgen._readers.table import RawTable, correct_it, listed, shown
from stopgen._runs.columns import CODE, Column, Columns
from stopgen._runs.record import Outcome
from stopgen._statistics.types import Bools, Floats
from stopgen._units import Unit, milliseconds

_CODES = {outcome.value: code for outcome, code in CODE.items()}


def runs_from_rows(table: RawTable, known: KnownColumns) -> SourceRuns:
    """Take each row as a run. An export is trusted, and leaves nothing to guess."""
    name, options = known.generation_column, table.options
    for option in "failure_value", "last_generation_column":
        options.use(option, known.has_generations and not table.is_export)
    written, solved = _ends(table, known)
    if not table.is_export:
        _check_generations(table, name, written, solved)
    first = 0 if table.is_export else options.first_generation or 0
    options.use("first_generation", known.has_generations and first == options.first_generation)
    generation = table.counted_from_zero(name, written, first)
    outcome = _outcomes(table, known, solved)
    cap, horizon = (_limit(table, known, limit, written) - first for limit in ("cap", "horizon"))
    cap = np.where(np.isnan(cap), horizon, cap)
    unit, position = Unit.GENERATIONS, generation
    if not table.is_export:  # a failure without a generation ran as far as it was allowed to
        last = _last_generations(table, known, solved, np.isnan(generation)) - first
        position = generation = np.where(solved | np.isnan(last), generation, last)
        ran_out = np.isin(outcome, [FAILED, CODE[Outcome.HORIZON], CODE[Outcome.CAPPED]])
        if np.isnan(generation).any() and (unit := options.unit or unit) is not Unit.GENERATIONS:
            name, position = _amounts(table, known, unit, solved)
            cap = horizon = np.full(len(table), np.nan)
        given = options.horizon_in(unit)
        allowed = cap if given is None else np.nan_to_num(cap, nan=given)
        position = np.where(np.isnan(position) & ran_out, allowed, position)
        problem = "so the table does not say how long this failed run went on"
        advice = "give its end with --horizon, or name the --last-generation-column"
        table.refuse(name, np.isnan(position) & ran_out, f"{problem}: {advice}")
    optional: dict[str, Column] = {role: column for role, (_, column) in known.costs.items()}
    if known.ids is not None:
        optional["id"] = known.ids
    if unit is not Unit.GENERATIONS:
        optional["generation"] = generation
    if known.fitness is not None:
        optional["best"] = known.fitness.values
    ends, caps = np.nan_to_num(position, nan=-1), np.nan_to_num(cap, nan=UNKNOWN_CAP)
    metrics = metrics_of(table, known.used)
    columns = Columns(outcome, ends.astype(np.int64), caps.astype(np.int64), optional, metrics)
    reach = horizon if table.is_export else np.fmax(position, np.fmax(cap, horizon))
    reach = np.nan_to_num(reach).astype(np.int64)
    return SourceRuns(table.origin, columns, reach, table.lines, known.groups, unit=unit)


def _amounts(table: RawTable, known: KnownColumns, unit: Unit, solved: Bools) -> tuple[str, Floats]:
    """The column that places the runs in this unit, for a table that lacks some generations."""
    if (role := str(unit.public)) not in known.costs:
        advice = f"Give --{role}-column one of {listed(table.columns)}"
        raise table.error(f"which column holds the {role}? {advice}")
    name, amounts = known.costs[role]
    # Some tables write 0 evaluations where none were recorded.
    amounts = milliseconds(amounts) if role == "seconds" else np.where(amounts, amounts, np.nan)
    table.refuse(name, solved & np.isnan(amounts), "but the run is solved: fill it in")
    return name, table.check_counts(name, amounts)


def _ends(table: RawTable, known: KnownColumns) -> tuple[Floats, Bools]:
    """Each run's generation as written, or NaN, and whether it was solved."""
    name, options, written = known.generation_column, table.options, known.generation
    marked = np.isnan(written) | (written == -1) | (written == np.inf)
    if options.failure_value is not None:
        marked |= written == options.failure_value
    solved = _implied_success(table, known, marked) if known.solved is None else known.solved
    generation = np.where(marked & ~solved, np.nan, written)
    table.check_counts(name, generation, "generation")
    if known.has_generations and len(unknown := np.flatnonzero(solved & np.isnan(generation))):
        problem = f"the run is solved, but {table.cell(name, unknown[0])}"
        raise table.error(f"{problem}: {correct_it('generation')}", unknown[0])
    at_zero = ~solved & (generation == 0)
    is_placeholder = at_zero.any() and (at_zero == ~solved).all() and generation.max() > 0
    if is_placeholder and options.gave_up is None and not names.matching(table.columns, "outcome"):
        problem = "as in every failure. If that means never, say --failure-value=0"
        table.refuse(name, at_zero, f"{problem}; if it is their end, --gave-up or --no-gave-up")
    if known.by_target and known.solved_column is None:
        what = shown(name) if known.has_generations else "Its cost"
        table.note(f"{what} is taken as where a run first met the target.")
    elif known.by_target and known.solved_column is not None:
        options.use("solved_column")
        differs = table.flags(known.solved_column) != solved
        why = "but the target says otherwise, and one row cannot tell when another target was met"
        table.refuse(known.solved_column, differs, f"{why}: leave out --target")
    return generation, solved


def _last_generations(table: RawTable, known: KnownColumns, solved: Bools, blank: Bools) -> Floats:
    """How far the failed runs went, as a second column says. NaN where none does."""
    if (wanted := table.options.columns.get("last_generation")) is not None:
        known.used.add(name := names.named(table, wanted, "--last-generation-column"))
        last = table.numbers(name, "last-generation", whole=True)
        last = table.check_counts(name, np.where(last == -1, np.nan, last))
        is_early = solved & (last < known.generation - 1)  # it may be the last that was completed
        table.refuse(name, is_early, "which is before the run's success: correct it")
        return last
    last = np.full(len(table), np.nan)
    for name in [name for name in table.columns if name not in known.used and blank.any()]:
        is_end, found = names.tells(name, "end"), known.generation[solved]
        column, _ = table.columns[name].numbers(table.decimal_mark(name, True) if is_end else ".")
        is_count = blank & (column == np.floor(column.clip(0, MAX_GENERATION)))
        if is_end and not (column[solved] < found - 1).any():
            last = np.fmin(last, np.where(is_count, column, np.nan))
            if (column[is_count] != table.horizon).any():
                text = f"{shown(name)} is taken as the last generation of a failed run."
                table.note(f"{text} If it is not, leave it out with --ignore-column.")
        elif is_count.any() and len(np.unique(found)) > 1 and (column[solved] == found).all():
            table.note(f"If {shown(name)} is where each run ended, say --last-generation-column.")
    return last


def _check_generations(table: RawTable, name: str, generation: Floats, solved: Bools) -> None:
    """Check that the column is no budget, holds no stand-in for never, and has a known start."""
    successes, failures, options = generation[solved], generation[~solved], table.options
    is_constant = len(successes) > 1 and generation[0] > 0 and (generation == generation[0]).all()
    if is_constant and "generation" not in options.columns:
        problem = f"{shown(name)} is the same for every run, as a budget would be"
        advice = "name the column of the generation of success with --generation-column"
        if len(failures):
            raise table.error(f"{problem}: {advice}")
        table.note(f"{problem}. If it is one, {advice}.")
    for nines in 999, 9_999, 99_999, 999_999:
        if len(successes) and successes.max() < nines / 5 and (failures == nines).all():
            text = f"Every failure is taken to have run to generation {nines}."
            advice = f"say --failure-value={nines} and give the --horizon"
            table.note(f"{text} If that stands for never, {advice}.", np.flatnonzero(~solved))
    if options.first_generation is None and names.key(name) == "ngen" and 0 not in generation:
        problem = "pymoo's n_gen counts from 1 and DEAP's ngen from 0"
        what = f"the number of the initial population in {shown(name)}"
        raise table.error(f"{problem}: give {what} with --first-generation")


def _implied_success(table: RawTable, known: KnownColumns, marked: Bools) -> Bools:
    """With no column for it, a run is solved if it has a generation."""
    name, is_told = known.generation_column, table.options.failure_value is not None
    if not known.has_generations:
        raise table.error("nothing says which runs were solved: give --solved-column or --target")
    if known.ids is None and (gap := table.origin.blank_line) and not marked.any():
        problem = "an empty row could be a failed run or just a gap"
        raise table.origin.error(f"{problem}: write NA in it, or remove it", gap)
    is_plain, last = names.tells(name, "success"), known.generation == known.generation.max()
    if not marked.any() and not is_told:
        advice = (
            "name the column that says so with --solved-column, give a --target, or give the "
            "generation that stands for a failure with --failure-value, which is -1 if there is "
            "none" + ". For runs without a target, give --direction" * (not is_plain)
        )
        if not is_plain or last.sum() > max(2, len(table) / 10):
            raise table.error(f"nothing says which runs were solved: {advice}")
        table.note(f"Every run has a {shown(name)}, so all count as solved. If not, {advice}.")
    elif not is_plain and not is_told:
        advice = "If a column says otherwise, name it with --solved-column."
        table.note(f"Each run that has a {shown(name)} counts as solved. {advice}")
    return ~marked


def _outcomes(table: RawTable, known: KnownColumns, solved: Bools) -> Column:
    """How each run ended: as a column of stopgen's own words says, or else solved or failed."""
    for name in names.matching(table.columns, "outcome")[:1]:
        stated = table.columns[name].mapped(lambda v: _CODES.get(word_in(v), FAILED), np.uint8)
        is_stated = stated != FAILED
        if is_stated.all() or (is_stated.any() and name in known.used):
            differs = is_stated & ((stated == CODE[Outcome.SOLVED]) != solved)
            table.refuse(name, differs, "but another column says otherwise: correct one")
            known.used.add(name)
            return np.where(is_stated, stated, outcomes(solved))
    return outcomes(solved)


def _limit(table: RawTable, known: KnownColumns, wanted: str, generation: Floats) -> Floats:
    """A column of caps or horizons. A user's column that runs went past is something else."""
    for name in names.matching(table.columns, wanted)[:1]:
        if table.is_export or not table.columns[name].numbers()[1].any():
            limit = table.numbers(name, whole=True)
            if table.is_export or not (generation > limit).any():
                known.used.add(name)
                return table.check_counts(name, limit)
    return np.full(len(table), np.nan)
