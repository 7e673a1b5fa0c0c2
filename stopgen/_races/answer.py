"""The answer of a race: of one that a store holds, or of one that is replayed on finished runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from stopgen import _checks
from stopgen._analysis.design import (
    Factors,
    factor_names,
    in_words,
    label,
    level_of,
    read_apart,
    take_unit,
)
from stopgen._analysis.result import once_each
from stopgen._curves.curve import SIGN
from stopgen._errors import NotEnoughDataError
from stopgen._measures import Metrics, named_metrics
from stopgen._measures.measure import Pair, Verdict
from stopgen._races.boundary import looks
from stopgen._races.plan import RacePlan, declared_in, latest_plan, new_plan
from stopgen._races.race import Race, Rival
from stopgen._races.ranks import Results, lead_of, shares_beaten
from stopgen._races.result import RaceResult, RaceRow, some
from stopgen._races.rules import Claims, Standing, Test
from stopgen._races.yardstick import FINAL_FITNESS, TIME_TO_SUCCESS, of_seeds
from stopgen._readers.read import ReadOptions, Source
from stopgen._runs.breaks import BROKEN
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Floats
from stopgen._text import plural
from stopgen._units import in_public_unit

if TYPE_CHECKING:
    from typing_extensions import Unpack

_ORDER: dict[Standing, int] = {"leads": 0, "contends": 1, "behind": 2}


def stored_race(set_ups: Sequence[RunSet], plan: RacePlan) -> RaceResult:
    """Until a race has ended, each unbroken sequence of seeds counts. Its claims hold even so."""
    declared = {runs: own for runs in set_ups if (own := declared_in(runs.set_up))}
    declared = {runs: own for runs, own in declared.items() if own.plan == plan}
    race, counts = Race(plan, [*declared]), []
    if len(race.rivals) < 2:
        raise ValueError(f"{set_ups[0].name} was raced: compare it with the rest of its study")
    for runs, own, failed in zip(race.runs, declared.values(), race.failed, strict=True):
        failed.update(own.failed)
        unbroken = [*takewhile(bool, of_seeds(runs, plan.listed)[1])]
        counts.append(race.last_look(len(unbroken)) if own.counted is None else own.counted)
    race.count([min(counts[c] for c in rival.campaigns) for rival in race.rivals])
    others = [runs.name for runs in set_ups if runs not in declared]
    return _answer(race, [f"Not in this race: {'; '.join(others)}."] * bool(others))


def replay_race(
    source: Source,
    *,
    by: Factors = None,
    within: Factors = None,
    across: Factors = None,
    control: object = None,
    metric: Metrics = None,
    seeds: int | None = None,
    margin: float = 0.06,
    alpha: float = 0.05,
    seed: int = 0,
    **options: "Unpack[ReadOptions]",
) -> RaceResult:
    """Race a finished study or a table, to see what a race would have cost and chosen.

    Args:
        source, options: As for `compare`.
        by, within, across, control, metric, margin, alpha: As for `Study.race`.
        seeds: The most for a set-up. By default, as many as every set-up has runs.
        seed: Shuffles a table's rows, which may be sorted by their results. A store's runs go in
            the order of their seeds.

    Returns:
        A `RaceResult`, with the choice of the full study in `full_leaders`.
    """
    source = [*source] if isinstance(source, Iterator) else source
    named = factor_names("by", by) + factor_names("within", within) + factor_names("across", across)
    unit = take_unit(options)
    set_ups = read_apart(source, named, named_metrics(metric), options)
    if latest_plan(set_ups):
        raise ValueError("these runs come from a race, which left some unmade: use compare")
    rng = np.random.default_rng(seed)
    in_order = [_renumbered(runs, rng) for runs in set_ups]
    fewest = min(in_order, key=len)
    if len(fewest) < (1 if seeds is None else _checks.whole("seeds", seeds, minimum=1)):
        raise ValueError(f"{fewest.name} has only {plural(len(fewest), 'run')}")
    plan = new_plan(
        in_order,
        range(seeds or len(fewest)),
        by,
        within,
        across,
        control=control,
        metric=metric,
        margin=margin,
        alpha=alpha,
        unit=unit,
    )
    return replayed(Race(plan, in_order))


def replayed(race: Race) -> RaceResult:
    """Of a race whose every run has been made already."""
    race.refuse_runs_cut_short()
    while not race.is_decided:
        race.count(race.wanted)
    full = [race.results_of(rival, race.plan.most) for rival in race.rivals]
    leaders = []
    for block in race.blocks.values():
        shares = shares_beaten([full[place] for place in block]).mean(axis=0)
        leaders.append(race.rivals[block[shares.reshape(len(block), -1).mean(axis=1).argmax()]])
    counted = [rival.results for rival in race.rivals if rival.results]
    return replace(
        _answer(race, []),
        runs=sum(each.cost.size for each in counted),
        share_spent=sum(map(_spent, counted)) / (sum(map(_spent, full)) or 1),
        full_leaders=tuple(rival.factors for rival in leaders),
    )


def _renumbered(runs: RunSet, rng: np.random.Generator) -> RunSet:
    """The runs, crashes too, as seeds 0, 1, 2 and so on. A table may be sorted by its results."""
    rows = np.flatnonzero(runs.columns.finished() | runs.columns.ended_as(*BROKEN))
    ids = [*map(label, runs.columns.numbers("id")[rows].tolist())]
    if runs.criterion is None:
        rows = rng.permutation(rows)
    elif all(map(str.isdecimal, ids)):
        rows = rows[np.argsort([*map(float, ids)])]
    numbers = np.array([*map(str, range(len(rows)))], dtype=object)
    return replace(runs, columns=runs.columns.take(rows).with_fields({"id": numbers}))


def _answer(race: Race, warnings: Sequence[str]) -> RaceResult:
    plan, claims, unit = race.plan, race.claims(), race.terms.unit
    if not claims.standings:
        who = "no set-up of the race" if plan.control is None else "no control"
        raise NotEnoughDataError(f"{who} has results from most of its seeds")
    in_given_order = sorted(race.blocks.values(), key=lambda b: min(race.rivals[b[0]].campaigns))
    left_out = [rival for place, rival in enumerate(race.rivals) if place not in claims.standings]
    controls = (level_of(r.factors, plan.by) for r in race.rivals if label(r.level) == plan.control)
    made = [race.results_of(rival, plan.most).cost for rival in race.rivals]
    metric = None if race.measure == TIME_TO_SUCCESS else race.measure
    result = RaceResult(
        by=plan.by,
        within=plan.within,
        across=plan.across,
        control=next(controls, None),
        measure=race.measure,
        metrics=(metric,) if metric else (),
        metric=metric,
        metric_is_fitness=metric == FINAL_FITNESS,
        unit=unit,
        effort_unit=str(unit.public),
        seeds=plan.most,
        margin=plan.margin,
        alpha=plan.alpha,
        joint_alpha=plan.joint_alpha,
        confidence=1 - plan.joint_alpha,
        rows=tuple(row for block in in_given_order for row in _rows(race, block, claims)),
        pairs=tuple(_pair(race, test) for test in claims.tests),
        left_out=tuple(rival.factors for rival in left_out),
        is_finished=race.is_decided,
        runs=sum(int(np.isfinite(cost).sum()) for cost in made),
        full_runs=plan.most * len(race.runs),
        share_spent=_share_spent(made),
        warnings=(*warnings, *_warnings(race, left_out)),
        _has_control=plan.control is not None,
        _is_of_all=not left_out and len(race.runs) >= plan.campaigns,
        _direction=plan.direction,
    )
    return in_public_unit(result, unit)


def _rows(race: Race, block: list[int], claims: Claims) -> list[RaceRow]:
    """From the leader down."""
    results = {p: own for p in block if p in claims.standings and (own := race.rivals[p].results)}
    if not results:
        return []
    controls = (p for p in results if label(race.rivals[p].level) == race.plan.control)
    base = results[next(controls, min(results, key=lambda p: _ORDER[claims.standings[p]]))]
    ends = np.cumsum([each.seeds for each in results.values()])
    shares = np.split(shares_beaten([*results.values()]).mean(axis=0), ends[:-1])
    rows = [
        _row(race, race.rivals[place], claims.standings[place], base, beaten)
        for place, beaten in zip(results, shares, strict=True)
    ]
    return sorted(rows, key=lambda row: (_ORDER[row.standing], -row.seeds, -row.path[row.seeds]))


def _row(race: Race, rival: Rival, standing: Standing, base: Results, beaten: Floats) -> RaceRow:
    """`base` is what its effect size is against."""
    own = rival.results
    assert own is not None
    sticks = [race.yardsticks[campaign] for campaign in rival.campaigns]
    has_result, is_time = ~np.isnan(own.cost), race.measure == TIME_TO_SUCCESS
    in_doubt = int((has_result & (own.low < own.high)).sum())
    middles = [np.quantile(end[has_result], 0.5, method="lower") for end in (own.low, own.high)]
    with np.errstate(invalid="ignore"):  # midway between the infinities
        median = SIGN[sticks[0].direction] * float(np.median(own.high[has_result]))
    is_known = middles[0] == middles[1] and math.isfinite(median)
    return RaceRow(
        factors=rival.factors,
        standing=standing,
        seeds=own.seeds,
        failed=own.failed,
        runs=int(has_result.sum()),
        stopped=0,
        in_doubt=in_doubt,
        cap=min(stick.cap for stick in sticks),
        successes=int((own.high <= [[stick.cap] for stick in sticks]).sum()) if is_time else None,
        median=median if is_known and not (is_time or race.plan.across) else None,
        effect_size=None if own is base else 0.5 + lead_of(own.high, base.high).excess,
        path={
            n: float(beaten[:n].mean()) for n in looks(race.plan.most).tolist() if n <= own.seeds
        },
    )


def _pair(race: Race, test: Test) -> Pair:
    rival, control = race.rivals[test.place], race.rivals[test.control]
    assert rival.results and control.results
    words: tuple[Verdict, Verdict] = "lower", "higher"
    if race.measure == TIME_TO_SUCCESS:
        words = "sooner", "later"
    elif race.measure == FINAL_FITNESS or race.plan.direction:
        words = "better", "worse"
    return Pair(
        block={name: rival.factors[name] for name in race.plan.within},
        level=level_of(rival.factors, race.plan.by),
        against=level_of(control.factors, race.plan.by),
        measure=race.measure,
        effect_size=0.5 + lead_of(rival.results.high, control.results.high).excess,
        textbook_statistic=None,
        textbook_p=math.nan,
        p_value=test.p_value,
        adjusted_p=test.adjusted_p,
        verdict=words[not test.is_ahead] if test.adjusted_p <= race.plan.alpha else None,
    )


def _warnings(race: Race, left_out: Sequence[Rival]) -> Iterator[str]:
    failing = [r for r in left_out if r.results and r.results.is_failing]
    counts = (
        f"{in_words(r.factors)} ({r.results and r.results.failed} of {r.seeds})" for r in failing
    )
    if failing:
        yield (
            "Left out, as most of their seeds crashed, gave no value or repeated another's run: "
            f"{some([*counts], '; ')}."
        )
    if others := [in_words(rival.factors) for rival in left_out if rival not in failing]:
        theirs = "they, or their control, have" if race.plan.control else "they have"
        yield f"Left out, as {theirs} no results yet: {some(others, '; ')}."
    if any(r.results and r.results.failed for r in race.rivals if r not in left_out):
        yield (
            "A seed with no result counts as the worst in the choice of a leader. Every claim "
            "holds whatever it would have given."
        )
    yield from race.terms.warnings
    if race.terms.lacks_costs:
        yield (
            "Some runs record no evaluations, so this answer is generation for generation. If a "
            'generation costs the same in all, give unit="generations". Or report evaluations=.'
        )
    yield from once_each([(runs.name, runs.warnings) for runs in race.runs], "All set-ups: ")


def _share_spent(costs: Sequence[Floats]) -> float:
    """The runs that were not made are taken to cost what their set-up's others did."""
    rows = [row for cost in costs for row in cost]
    means = [np.nanmean(row) for row in rows if np.isfinite(row).any()]
    return float(np.nansum(rows) / (np.mean(means) * np.size(rows) or 1))


def _spent(results: Results) -> float:
    return float(np.nansum(results.cost))
