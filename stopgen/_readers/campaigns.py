"""The runs of a campaign, live or stored, and the same runs under another goal or target."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._criteria.criterion import goal_with
from stopgen._curves.curve import Direction
from stopgen._kit.target import Target
from stopgen._measures.facts import has_stale_risks, store_warnings
from stopgen._persistence.journal import Follower, campaign_names, chosen_name
from stopgen._persistence.ledger import Snapshot
from stopgen._readers import names
from stopgen._readers.cells import plain, text_in
from stopgen._readers.options import Options
from stopgen._readers.roles import SAY_DIRECTION, factor_names
from stopgen._readers.source_runs import SourceRuns
from stopgen._readers.table import Origin, listed, shown
from stopgen._runs import recasting
from stopgen._runs.columns import Column, Columns, is_missing
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet, direction_of
from stopgen._statistics.types import Bools
from stopgen._stores import is_server, resolve

_SHARED_FIELDS = RunSet.__dataclass_fields__.keys() & SourceRuns.__dataclass_fields__.keys()


def read_campaign(campaign: Campaign) -> RunSet:
    coordinator = coordinator_of(campaign)
    snapshot = coordinator.snapshot(thorough=True, with_records=True)
    if snapshot.outage is None:
        coordinator.close()  # a study has more campaigns than a server has connections
    return _runs(snapshot, coordinator.location)


def read_store(location: str, name: str | None, every: bool = False) -> Iterator[RunSet]:
    """The campaign that is named, or else the only one, or with `every` all of them."""
    location = resolve(location)
    chosen = campaign_names(location) if every and name is None else []
    for each in chosen or [chosen_name(location, name)]:
        yield _runs(Follower(location, each).snapshot(with_records=True), location)


def _runs(snapshot: Snapshot, location: str | None) -> RunSet:
    name, criterion = snapshot.name, snapshot.settings.criterion
    if name == "default":  # no part of a URL is used, as a password may stand almost anywhere in it
        name = "campaign" if location is None or is_server(location) else Path(location).stem
    goal, records, best = snapshot.settings.goal, snapshot.records, snapshot.best
    if best and goal.is_search:  # a worse attempt may have replaced its run
        records = tuple(best if r.id == best.id and r.best != best.best else r for r in records)
    columns = Columns.of(records)
    return RunSet(
        name,
        criterion.horizon,
        columns.without("stop_risk") if has_stale_risks(snapshot) else columns,
        warnings=tuple(store_warnings(snapshot)),
        criterion=criterion,
        set_up=snapshot.set_up,
        has_target=goal.has_target,
        unit=snapshot.settings.unit,
        fingerprint=snapshot.fingerprint,
    )


def from_run_set(runs: RunSet, options: Options) -> SourceRuns:
    """Runs that are already read, made ready to join others."""
    options.use("rows", options.rows == "runs")
    origin = Origin(shown(runs.name), options, notes=[("", text) for text in runs.warnings])
    shared = {name: getattr(runs, name) for name in _SHARED_FIELDS}
    shared |= {"label": runs.name, "levels": runs.levels or {}}
    reach, groups = np.full(len(runs), runs.horizon), dict(_groups(origin, runs))
    return SourceRuns(origin, reach=reach, groups=groups, is_recorded=True, **shared)


def _groups(origin: Origin, runs: RunSet) -> Iterator[tuple[str, Column]]:
    """Each run's level of each factor: a key of the config, or else a metric."""
    metrics, factors = runs.columns.metrics, runs.factors
    for wanted in factor_names([*metrics, *factors], origin.options):
        found = names.matching(metrics, wanted)
        if wanted in factors:
            yield wanted, np.full(len(runs), text_in(plain(factors[wanted])) or "None", object)
        elif len(found) == 1 and not is_missing(metrics[found[0]]).any():
            yield wanted, np.array([text_in(v) or "" for v in metrics[found[0]].tolist()], object)
        elif len(runs):
            complete = [name for name, column in metrics.items() if not is_missing(column).any()]
            raise origin.error(
                "a factor must be a key of the config, or a metric that every run has, and "
                f"{shown(wanted)} is none: there is {listed([*complete, *factors]) or 'neither'}"
            )


def apply_goal(sources: Sequence[SourceRuns], options: Options) -> None:
    """Apply the user's goal, direction and target to runs that were recorded under their own.

    Logs and plain tables were read by those options already.
    """
    for source in (source for source in sources if source.is_recorded):
        options.use("first_generation", options.first_generation == 0)
        had_target = source.has_target
        own = options.direction and direction_of(source.columns, source.set_up)
        if own not in (None, options.direction):
            raise source.origin.error(f"its direction is {own}: leave out --direction")
        if options.has_target(had_target) != had_target:
            _switch_goal(source)
        if not (had_target and source.has_target):
            _settle_final_fitness(source, options)
        elif options.direction and "curve" in source.columns.optional:
            source.columns = recasting.directed(source.columns, options.direction)
        if options.target is not None and not (source.columns.position < 0).all():
            _settle_target(source, options.target, options, had_target)


def _switch_goal(source: SourceRuns) -> None:
    """The risks that its rules stated are dropped, as they were of losing something else."""
    source.columns, source.has_target = source.columns.without("stop_risk"), not source.has_target
    if own := source.criterion:
        goal = goal_with(source.has_target)
        source.criterion = replace(own, goal=goal, method="curves", error="relative")
    if not source.has_target and source.columns.ran_on().any():
        source.columns = recasting.at_their_ends(source.columns)


def _settle_final_fitness(source: SourceRuns, options: Options) -> None:
    """Give the runs a direction, and each its best fitness: a record may hold only the last."""
    columns, own = source.columns, direction_of(source.columns, source.set_up)
    if (columns.position < 0).all():
        return
    if np.isnan(columns.numbers("best")).all() and not any(columns.curves()):
        problem = "without a target, runs are judged by their fitness, and these recorded none"
        raise source.origin.error(problem)
    if (direction := own or options.direction) is None:
        raise source.origin.error(f"is a lower or a higher fitness better? {SAY_DIRECTION}")
    source.set_up = {**source.set_up, "direction": direction}
    if "curve" in columns.optional:
        columns = recasting.directed(columns, direction)
        pairs = zip(columns.curves(), columns.numbers("best"), strict=True)
        bests = [curve.best[-1] if curve else best for curve, best in pairs]
        source.columns = columns.with_fields({"best": np.array(bests)})


def _settle_target(source: SourceRuns, target: float, options: Options, had_target: bool) -> None:
    """Judge the runs again, or say why not."""
    stated = {curve.direction for curve in source.columns.curves() if curve} | {options.direction}
    directions = [direction for direction in stated if direction]
    if len(lacking := recasting.lacking_curves(source.columns)):
        why = f"{_run(source, lacking[0])} has no fitness curve to say when it met that target"
        advice = "A run keeps its curve if it reports `best`"
    elif not directions:
        why, advice = "nothing says whether a lower or higher fitness is better", SAY_DIRECTION
    elif len(directions) > 1:
        raise source.origin.error("its curves are of both directions, so no target fits them")
    else:
        return _judge_again(source, target, directions[0], options)
    if not had_target:
        raise source.origin.error(f"{why}. {advice}")
    source.origin.note(
        "Its successes are already recorded, so --target does not apply. The figures are for the "
        f"target that it ran with, as {why}. {advice}."
    )


def _judge_again(source: SourceRuns, target: float, direction: Direction, options: Options) -> None:
    """Give the source the outcomes that its curves show."""
    old = recasting.directed(source.columns, direction)
    first, doubt = recasting.first_successes(old, target, options.slack, direction)
    recorded = np.where(old.ended_as(Outcome.SOLVED), old.position, recasting.NEVER)
    if old.ran_on().any() and (first != recorded).any():  # their curves serve a harder target too
        old = recasting.at_their_ends(old)
    source.columns, described = old, Target(target, options.slack).describe([direction == "max"])
    _refuse_harder(source, old.ended_as(Outcome.SOLVED) & (first == recasting.NEVER), options)
    if any(curve is None for curve in old.take(old.position >= 0).curves()):
        source.origin.note("A run that reported no fitness counts as missing the target.")
    if not recasting.changed_by(old, first).any():
        if source.set_up.get("target") != described:  # these runs fit either
            source.set_up = {key: value for key, value in source.set_up.items() if key != "target"}
        return

    source.columns, warnings = recasting.solved_at(old, first)
    source.set_up = {**source.set_up, "target": described}
    for text in warnings:
        source.origin.note(text)
    if doubt:
        sooner = f"up to {source.unit.span(doubt)} before the one that is shown"
        source.origin.note(f"The curves were thinned, so a success may have come {sooner}.")


def _refuse_harder(source: SourceRuns, missed: Bools, options: Options) -> None:
    """Nothing says how a run would have gone on, unless it had reached the horizon anyway."""
    given = options.horizon_in(source.unit)
    horizon = source.reach if given is None else given
    if len(rows := np.flatnonzero(missed & (source.columns.position < horizon))):
        curve, position = source.columns.curves()[rows[0]], source.columns.position[rows[0]]
        assert curve is not None  # a success without one is never judged again
        others = f" (and {len(rows) - 1:,} more fell short)" if len(rows) > 1 else ""
        raise source.origin.error(
            f"the target is harder than the runs' own, as {_run(source, rows[0])} was solved at "
            f"{source.unit.at(position)} with {curve.best[-1]:g}{others}. Nothing says how it "
            "would have gone on: give an easier --target",
        )


def _run(source: SourceRuns, row: int) -> str:
    ids = source.columns.optional.get("id")
    return f"run {shown(str(row + 1 if ids is None else ids[row]))}"
