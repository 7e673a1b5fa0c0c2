"""Joins the runs of all sources into one set, and settles the horizon."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import names
from stopgen._readers.batch import FAILED, UNKNOWN_CAP, Batch
from stopgen._readers.layout import codes
from stopgen._readers.options import Options, with_keywords
from stopgen._readers.table import Note, listed, shown
from stopgen._runs.columns import CODE, Columns
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet, with_horizon
from stopgen._runs.set_up import SetUp, conflict

_EARLY_FAILURE = (
    "A failed run that ended before the horizon ({}) counts as cut short, so that it might still "
    "have succeeded. If a rule of your own stopped it, as on stagnation, that overstates the "
    "success rate: say --gave-up. --no-gave-up confirms the present reading."
)
_EARLY_END = (
    "A run that ended before the horizon ({}) counts as cut short, so that it might still have "
    "improved. If it had converged, or a rule of your own stopped it, say --gave-up to take its "
    "result as final. --no-gave-up confirms the present reading."
)


def assemble(
    name: str, batches: Sequence[Batch], notes: Sequence[Note], options: Options
) -> RunSet:
    set_up, has_target = _common_set_up(batches), _share_a_target(batches)
    notes = [*notes, *(note for batch in batches for note in batch.origin.notes), *_copies(batches)]
    if len(campaigns := [batch.origin.name for batch in batches if batch.criterion]) > 1:
        text = "Separate campaigns are pooled here, which is right only if they share one set-up."
        notes.append(Note(", ".join(campaigns[:4]), text))
    horizon = options.horizon_in(batches[0].unit)
    if horizon is None:
        stated = (batch.criterion.horizon for batch in batches if batch.criterion)
        horizon = max([*(int(batch.reach.max(initial=0)) for batch in batches), *stated])
    parts = [_settled(batch, horizon, options, notes) for batch in batches]
    columns = parts[0] if len(parts) == 1 else _joined(parts, batches)
    if any(batch.lines is not None for batch in batches):  # not again for runs already read
        notes += _pooled_set_ups(batches[0].origin.name if len(batches) == 1 else name, columns)
    populations = {batch.population for batch in batches}
    criteria = [batch.criterion for batch in batches]
    shared = batches[0].levels.items()
    tolerances = (options.tolerance, *(batch.tolerance for batch in batches))
    runs = RunSet(
        name,
        horizon,
        columns,
        _warnings(notes),
        options.population or (populations.pop() if len(populations) == 1 else None),
        criteria[0] if criteria.count(criteria[0]) == len(criteria) else None,
        set_up,
        has_target,
        None if has_target else next((each for each in tolerances if each is not None), None),
        unit=batches[0].unit,
        levels={k: v for k, v in shared if all(b.levels.get(k) == v for b in batches)},
    )
    return runs if options.horizon is None else with_horizon(runs, horizon)


def _settled(batch: Batch, horizon: int, options: Options, notes: list[Note]) -> Columns:
    """The columns with an outcome for each failure, and a cap and any curve for each run."""
    old = batch.columns
    if batch.logged_curves:
        old = old.with_fields({"curve": batch.logged_curves.column(horizon)})
    failed, unknown = old.outcome == FAILED, old.cap == UNKNOWN_CAP
    cap = np.where(unknown, horizon, old.cap)
    early = failed & (old.generation < np.minimum(cap, horizon))
    outcome = old.outcome.copy()
    outcome[failed] = CODE[Outcome.CAPPED]
    outcome[failed & (old.generation >= horizon)] = CODE[Outcome.HORIZON]
    if options.gave_up:
        outcome[early] = CODE[Outcome.GAVE_UP]
    elif options.gave_up is None and early.any():
        text = _EARLY_FAILURE if batch.has_target else _EARLY_END
        line = None if batch.lines is None else batch.lines[early.argmax()]
        notes.append(Note(batch.origin.place(line), text.format(batch.unit.brief(horizon))))
    was_capped = (outcome == CODE[Outcome.CAPPED]) & (unknown | early) & (old.generation >= 0)
    return replace(old, outcome=outcome, cap=np.where(was_capped, old.generation, cap))


def _joined(parts: Sequence[Columns], batches: Sequence[Batch]) -> Columns:
    """The runs of all parts. Where their own ids do not tell them apart, the source's name does."""
    columns, is_named = Columns.joined(parts), all("id" in part.optional for part in parts)
    if is_named and codes(columns.optional["id"]).max(initial=-1) + 1 == len(columns.outcome):
        return columns
    ids = [full_id for batch in batches for full_id in _full_ids(batch)]
    return columns.with_fields({"id": np.array(ids, dtype=object)})


def _full_ids(batch: Batch) -> list[str]:
    ids = batch.columns.optional.get("id")
    if ids is None and len(batch) == 1:
        return [batch.label]
    own = [None] * len(batch) if ids is None else ids.tolist()
    return [f"{batch.label}:{row if i is None else i}" for row, i in enumerate(own, 1)]


def _common_set_up(batches: Sequence[Batch]) -> SetUp:
    """What the sources declare of their set-up. Refuses to pool those that differ."""
    if len(logs := {batch.scenario: batch.origin for batch in batches if batch.scenario}) > 1:
        raise list(logs.values())[1].error(
            f"the logs are of different set-ups ({listed(logs, 4)}): name one .json file, or tell "
            "them apart with --group-by=algorithm,function,dimension",
            1,
        )
    common: SetUp = {}
    for batch in batches:
        if difference := conflict(common, batch.set_up):
            raise InputError(
                f"{batch.origin.name} is of another set-up than the sources before it "
                f"({difference}), so they cannot be pooled: read each by itself, or use `compare`"
            )
        common = {**common, **batch.set_up}
    return common


def _share_a_target(batches: Sequence[Batch]) -> bool:
    """Whether the sources have a target. Refuses to pool those that have with those that don't."""
    kinds = {batch.has_target: batch.origin.name for batch in batches}
    if len(kinds) > 1:
        advice = "give them all a --target, or go by their final fitness with --goal=best"
        raise InputError(
            f"{kinds[True]} has successes and {kinds[False]} has no target: {with_keywords(advice)}"
        )
    return False not in kinds


def _copies(batches: Sequence[Batch]) -> Iterable[Note]:
    seen: dict[int, str] = {}
    for batch in batches if len(batches) > 1 else ():
        ends, name = batch.columns.generation, batch.origin.name
        if (content := hash(ends.tobytes())) in seen and len(np.unique(ends)) > 3:
            yield Note(name, f"Its runs seem to be those of {seen[content]} again.")
        seen[content] = name


def _pooled_set_ups(place: str, columns: Columns) -> Iterable[Note]:
    for metric, column in columns.metrics.items():
        if column.dtype == object and names.tells_set_up(metric) and len({*column, None}) > 2:
            advice = "To keep them apart, use --group-by."
            yield Note(place, f"Runs that differ in {shown(metric)} are pooled. {advice}")


def _warnings(notes: Iterable[Note]) -> tuple[str, ...]:
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for note in notes:
        places[with_keywords(note.text)][note.place] = None
    warnings = []
    for text, (place, *others) in places.items():
        more = f" (and {len(others):,} more)" if others else ""
        warnings.append(f"{place}{more}: {text}" if place else text)
    return tuple(warnings)
