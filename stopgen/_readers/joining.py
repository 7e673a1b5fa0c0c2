"""Joins the runs of all sources into one set, with one unit and one horizon."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from stopgen._curves.curve import Curve
from stopgen._curves.path import Path
from stopgen._errors import InputError
from stopgen._fingerprints.words import Fingerprint, changes
from stopgen._readers.campaigns import from_run_set
from stopgen._readers.factors import set_up_columns
from stopgen._readers.logs import cut_log
from stopgen._readers.options import Options, with_keywords
from stopgen._readers.source_runs import FAILED, UNKNOWN_CAP, SourceRuns, group_numbers
from stopgen._readers.table import Note, listed, shown
from stopgen._runs.columns import CODE, OUTCOMES, Columns
from stopgen._runs.copies import Copies, Trace, copies_in_words
from stopgen._runs.drift import FEWEST_IN_A_SOURCE
from stopgen._runs.recasting import recount, with_horizon
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._runs.set_up import SetUp, conflict
from stopgen._units import Unit

_RUNS_AT_A_LIMIT = 3


def joined(name: str, sources: Sequence[SourceRuns], options: Options) -> RunSet:
    """One set of runs, by default in the unit that all the sources have."""
    kinds = {source.unit: source.origin.name for source in sources}
    if len(kinds) > 1:
        if options.unit is None:
            found = " and ".join(f"{each} counts {unit.public}" for unit, each in kinds.items())
            raise InputError(f"{found}: {with_keywords('choose one for all with --unit')}")
        parts = (joined(name, [s for s in sources if s.unit is u], options) for u in kinds)
        plain = replace(options, group_by=None)
        return assemble(name, [from_run_set(part, plain) for part in parts], options)
    if options.unit in (None, *kinds):
        return assemble(name, sources, options)
    unit = Unit.named(options.unit)
    own = assemble(name, sources, replace(options, horizon=None))
    runs = recount(own, unit, options.horizon_in(unit))
    cut = (cut_log(source, unit, runs.horizon, own.population) for source in sources)
    if len(logs := [each for each in cut if each is not None]) < len(sources):
        return runs
    at_a_limit = own.columns.ended_as(Outcome.HORIZON).sum() >= _RUNS_AT_A_LIMIT
    is_counted = any(each.log and each.log.is_counted for each in logs)  # rows have no limit
    if options.gave_up is None and at_a_limit and not is_counted:
        # A failure that had all its generations met a limit, even short of this unit's horizon.
        caps = np.split(runs.columns.cap, np.cumsum([*map(len, logs[:-1])], dtype=int))
        for log, cap in zip(logs, caps, strict=True):
            cap, is_failure = np.maximum(cap, log.columns.position), log.columns.outcome == FAILED
            log.columns = replace(log.columns, cap=np.where(is_failure, cap, UNKNOWN_CAP))
    whole = assemble(name, logs, replace(options, horizon=unit.shown(runs.horizon)))
    on_horizon = runs.warnings[len(own.warnings) :] if options.horizon is None else ()
    return replace(whole, warnings=whole.warnings + on_horizon)


def assemble(name: str, sources: Sequence[SourceRuns], options: Options) -> RunSet:
    """One set from sources that have one unit."""
    set_up, has_target = _common_set_up(sources), sources[0].has_target
    notes = [note for each in sources for note in each.origin.notes]
    horizon = options.horizon_in(sources[0].unit)
    if horizon is None:
        stated = (source.criterion.horizon for source in sources if source.criterion)
        horizon = max([*(int(source.reach.max(initial=0)) for source in sources), *stated])
    parts = [_settled(source, horizon, options) for source in sources]
    columns = parts[0] if len(parts) == 1 else _pooled(Columns.joined(parts), sources)
    if copies := _copies_among(sources, columns, horizon):
        notes.append(("", copies_in_words(len(copies))))
        columns = columns.take(np.delete(np.arange(len(columns.outcome)), copies))
    if any(source.lines is not None for source in sources):  # not again for runs already read
        text = "Runs that differ in {} are pooled. To keep them apart, use --group-by."
        place = sources[0].origin.name if len(sources) == 1 else name
        notes += ((place, text.format(shown(each))) for each in set_up_columns(columns))
    populations = {source.population for source in sources}
    criteria = [source.criterion for source in sources]
    levels = sources[0].levels.items()
    tolerances = (options.tolerance, *(source.tolerance for source in sources))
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
        unit=sources[0].unit,
        levels={k: v for k, v in levels if all(s.levels.get(k) == v for s in sources)},
        fingerprint=sources[0].fingerprint,
    )
    return runs if options.horizon is None else with_horizon(runs, horizon)


def _settled(source: SourceRuns, horizon: int, options: Options) -> Columns:
    """The columns with an outcome for each failure, and a cap and any curve for each run."""
    old = source.columns
    if source.logged_curves:
        old = old.with_fields({"curve": source.logged_curves.column(horizon)})
    failed, unknown = old.outcome == FAILED, old.cap == UNKNOWN_CAP
    cap = np.where(unknown, horizon, old.cap)
    early = failed & (old.position < np.minimum(cap, horizon))
    outcome = old.outcome.copy()
    outcome[failed] = CODE[Outcome.CAPPED]
    outcome[failed & (old.position >= horizon)] = CODE[Outcome.HORIZON]
    # A failure counts as it was run. Censoring would credit it with the successes of luckier runs.
    if options.gave_up is not False:
        outcome[early] = CODE[Outcome.GAVE_UP]
    was_capped = (outcome == CODE[Outcome.CAPPED]) & (unknown | early) & (old.position >= 0)
    return replace(old, outcome=outcome, cap=np.where(was_capped, old.position, cap))


def _pooled(columns: Columns, sources: Sequence[SourceRuns]) -> Columns:
    """The runs with their sources' numbers, and with their names too where two share an id."""
    # Files of few runs count as one source with the others in their folder.
    keys = [
        number if len(each) >= FEWEST_IN_A_SOURCE else each.origin.labels.get("folder")
        for number, each in enumerate(sources)
    ]
    fields = {"source": group_numbers(np.array(keys, dtype=object)).repeat([*map(len, sources)])}
    is_named = all("id" in source.columns.optional for source in sources)
    if not is_named or len(set(columns.optional["id"].tolist())) < len(columns.outcome):
        fields["id"] = np.array([each for source in sources for each in _full_ids(source)], object)
    return columns.with_fields(fields)


def _full_ids(source: SourceRuns) -> list[str]:
    ids = source.columns.optional.get("id")
    if ids is None and len(source) == 1:
        return [source.label]
    own = [None] * len(source) if ids is None else ids.tolist()
    return [f"{source.label}:{row if i is None else i}" for row, i in enumerate(own, 1)]


def _common_set_up(sources: Sequence[SourceRuns]) -> SetUp:
    """What the sources declare of their set-up. Refuses to pool those that differ."""
    origins = (source.origin for source in sources)
    if len(logs := {each.indexed_set_up: each for each in origins if each.indexed_set_up}) > 1:
        problem = f"the logs are of different set-ups ({listed(logs, 4)}): name one .json file"
        advice = "or tell them apart with --group-by=algorithm,function,dimension"
        raise list(logs.values())[1].error(f"{problem}, {advice}", 1)
    common: SetUp = {}
    made_of: Fingerprint = {}
    for source in sources:
        edits, made_of = changes(made_of, source.fingerprint), made_of | source.fingerprint
        if difference := conflict(common, source.set_up) or next(iter(edits.values()), ""):
            raise InputError(
                f"{source.origin.name} is of another set-up than the sources before it "
                f"({difference}), so they cannot be pooled: read each by itself, or use `compare`"
            )
        common = {**common, **source.set_up}
    if len(kinds := {source.has_target: source.origin.name for source in sources}) > 1:
        advice = with_keywords("give them all a --target, or go by final fitness with --goal=best")
        raise InputError(f"{kinds[True]} has successes and {kinds[False]} has no target: {advice}")
    return common


def _warnings(notes: Iterable[Note]) -> tuple[str, ...]:
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for place, text in notes:
        places[with_keywords(text)][place] = None
    warnings = []
    for text, (place, *others) in places.items():
        more = f" (and {len(others):,} more)" if others else ""
        warnings.append(f"{place}{more}: {text}" if place else text)
    return tuple(warnings)


def _copies_among(sources: Sequence[SourceRuns], columns: Columns, horizon: int) -> list[int]:
    """The rows that repeat another run. The columns hold the runs of each source in turn."""
    if len(sources) == 1 and "curve" not in columns.optional:
        return []
    curves = [curve for source in sources for curve in _curves(source)]
    is_timed, best = sources[0].unit is Unit.MILLISECONDS, columns.numbers("best")
    generations = columns.numbers("generation")
    ends = np.where(np.isnan(generations), columns.position, generations)

    @lru_cache(maxsize=16)
    def trace_at(row: int) -> Trace:
        path = None
        with suppress(ValueError):  # a stored curve may be damaged
            if (curve := curves[row]) is not None:
                path = Path.of(curve, horizon, is_timed)
        return Trace(path, OUTCOMES[columns.outcome[row]], float(ends[row]), float(best[row]))

    # A campaign has compared its own runs. Of others, only those that begin alike need a key.
    is_one_campaign = len(sources) == 1 and sources[0].is_recorded
    firsts = [None if is_one_campaign else _first_fitness(curve) for curve in curves]
    copies, sharing = Copies(trace_at), Counter(firsts)
    for row in np.flatnonzero(~columns.ended_as(Outcome.RUNNING)).tolist():
        if curves[row] is not None:
            is_shared = firsts[row] is not None and sharing[firsts[row]] > 1
            path = trace_at(row).path if is_shared else None
            copies.add(row, path.key if path else "")
    for start, stop in pairwise(accumulate(map(len, sources), initial=0)):
        if stop - start > 1:
            # Among many files, only those that begin alike are held against each other.
            copies.begin_source(start, columns.position[start : start + 2].tobytes())
            copies.follow(stop - 1)
    return sorted(copies.places)


def _curves(source: SourceRuns) -> list[Curve | None]:
    """A log's are taken as they stand, since thinning them would take longer than reading them."""
    if (log := source.logged_curves) is None:
        return source.columns.curves()
    median = np.full(len(log.best), np.nan) if log.median is None else log.median
    rows = (slice(start, stop) for start, stop, _ in log.spans.tolist())
    parts = ((log.position[each], log.best[each], median[each]) for each in rows)
    return [Curve(*part, log.direction) if len(part[0]) else None for part in parts]


def _first_fitness(curve: Curve | None) -> float | None:
    """None without a sound curve."""
    with suppress(ValueError):
        if curve is not None:
            return math.inf if math.isnan(first := float(curve.best[0])) else first
    return None
