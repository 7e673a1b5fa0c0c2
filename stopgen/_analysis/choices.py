"""The ways to stop runs that a plan offers, by a cap or a patience, and which it advises."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stopgen._analysis.splits import left_alone
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.policy import Decision
from stopgen._curves.curve import SIGN, Curve
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.bounds import tolerance_limit, values_needed
from stopgen._statistics.types import Ints
from stopgen._text import plural, sentence
from stopgen._units import Position

_BOLDER_LOSSES = 0.05, 0.1, 0.2
_STILL_ARRIVING = 0.05  # the share of the successes in the last fifth of the horizon


@dataclass(frozen=True)
class Choice:
    """One way to stop runs, by a `cap` or a `patience`, and what it would have done to these.

    The shares are of the compute and the successes of runs that go to their success or the
    horizon. `promise` says what holds for new runs.
    """

    cap: Position | None
    patience: Position | None
    share_saved: float
    share_lost: float
    promise: str


class Patience(NamedTuple):
    """The patience that meets ε at the confidence, the one that does on average, and why."""

    sure: int | None
    on_average: int | None
    reason: str | None


def choices_for(
    runs: RunSet, terms: StoppingCriterion, advised: Decision, patience: Patience
) -> Iterator[Choice]:
    """From the safest to the boldest cap, then the patiences. None until the runs can tell."""
    estimates, horizon = runs.estimates, runs.horizon
    if estimates.epsilon(horizon) is None:
        return
    sure = f"ε ≤ {terms.epsilon:g}, at {100 * terms.confidence:g}% confidence"
    promises = {horizon: "loses nothing"}
    promises.setdefault(advised.cap, sure if _is_guarded(terms) else "none: it trusts the model")
    positions = estimates.table.event_positions
    kept = estimates.table.probability(positions) / estimates.table.probability(horizon)
    for loss in (x for x in _BOLDER_LOSSES if x > terms.epsilon or advised.cap == horizon):
        promises.setdefault(int(positions[(kept >= 1 - loss - 1e-9).argmax()]), "none")

    lengths = runs.counts.endings(horizon).mean_length
    for cap in sorted(promises, reverse=True):
        spent, whole = (runs.unit.cost_of(float(lengths(end)) - 1) for end in (cap, horizon))
        saved = 1 - spent / whole if whole else 0.0
        yield Choice(cap, None, saved, estimates.epsilon(cap) or 0.0, promises[cap])
    waits = {patience.on_average: f"ε ≤ {terms.epsilon:g} on average", patience.sure: sure}
    for wait in sorted(filter(None, waits), reverse=True):
        yield Choice(None, wait, *effect_of_patience(runs, wait), waits[wait])


def advice_on_horizon(runs: RunSet, longer: int | None) -> str:
    """A sentence to append, if successes still arrive so late that `longer` is worth a try."""
    late = runs.estimates.epsilon(int(0.8 * runs.horizon))
    if longer is None or late is None or late < _STILL_ARRIVING:
        return ""
    return (
        f" As {late:.0%} of the successes came in the last fifth of the horizon, a longer one, "
        f"such as {runs.unit.brief(longer)}, would find more."
    )


def advice_on_caps(
    runs: RunSet,
    terms: StoppingCriterion,
    advised: Decision,
    choices: Sequence[Choice],
    longer: int | None,
) -> str:
    """A few plain sentences. `longer` is a horizon to try, if this one seems too short."""
    unit, successes = runs.unit, runs.estimates.successes
    if advised.awaited:
        return sentence(advised.reason)
    if not runs.columns.finished().any():
        return "No run has finished yet, so no cap can be chosen."
    if not successes:
        ways = f"a longer horizon, such as {unit.brief(longer)}, or " if longer else ""
        return f"No run succeeded, so no cap can be chosen. Try {ways}an easier target."
    if advised.cap < runs.horizon:
        saved = next((c.share_saved for c in choices if c.cap == advised.cap), None)
        text = f"Stop each run after {unit.at(advised.cap)}."
        text += "" if saved is None else f" That saves about {saved:.0%} of the compute."
        return f"{text} {_what_holds(terms)}"
    if advised.successes_needed:
        return (
            f"Let runs go on to {unit.at(runs.horizon)} for now. A safe cap takes about "
            f"{plural(advised.successes_needed, 'success')}, and these runs have {successes:,}. "
            'To save sooner, stop runs by their fitness, with method="curves".'
        )
    why = advised.cause or advised.reason
    return f"Let runs go on to {unit.at(runs.horizon)}, as no earlier cap is safe: {why}."


def _is_guarded(terms: StoppingCriterion) -> bool:
    return terms.method not in ("lognormal", "paper")


def _what_holds(terms: StoppingCriterion) -> str:
    if not _is_guarded(terms):
        return f"The {terms.method} method trusts the model, and promises nothing."
    share, level = f"at most {100 * terms.epsilon:g}%", f"{100 * terms.confidence:g}% confidence"
    if terms.error == "absolute":
        return f"At {level}, {share} of runs are unsolved by then."
    return f"At {level}, it loses {share} of the successes."


def patience_for(runs: RunSet, terms: StoppingCriterion) -> Patience:
    """From the longest stall of each success. Runs without curves give not even a reason."""
    if "curve" not in runs.columns.optional:
        return Patience(None, None, None)
    if terms.error != "relative":
        return Patience(None, None, "it is given only for the relative error")
    columns = left_alone(runs)
    whole = columns.ended_as(Outcome.SOLVED, Outcome.GAVE_UP) | (columns.position >= runs.horizon)
    if (cut := int((~whole).sum())) > terms.epsilon * len(whole):
        return Patience(None, None, f"{plural(cut, 'run')} ended early, which hides long stalls")
    solved = columns.take(columns.ended_as(Outcome.SOLVED))
    curves = solved.curves()
    if any(curve is not None and curve.direction is None for curve in curves):
        return Patience(None, None, "it needs to know which fitness is better: give --direction")

    stalls = np.array([*map(longest_stall, curves, solved.position.tolist())], dtype=np.int64)
    sure, on_average = (tolerance_limit(stalls, terms.epsilon, c) for c in (terms.confidence, None))
    seen = plural(len(stalls), "success")
    if sure is not None:
        reason = f"{int((stalls > sure).sum()):,} of {seen} stalled for longer"
    else:
        reason = f"{seen}, of {values_needed(terms.epsilon, terms.confidence):,} needed"
        if on_average is None:
            reason += f", or {values_needed(terms.epsilon, None):,} to meet ε on average"
    if len(whole) < len(runs):
        reason += "; only runs that no cap or stop could end are counted"
    if gave_up := int(columns.ended_as(Outcome.GAVE_UP).sum()):
        reason += f"; what was lost where {plural(gave_up, 'run')} gave up comes on top of ε"
    return Patience(sure, on_average, reason)


def longest_stall(curve: Curve | None, solved_at: int) -> int:
    """The least patience with which `Stagnation` lets this run reach its success."""
    if curve is None:
        return max(solved_at, 1)
    gains = _gains(curve, solved_at)
    hidden = min(curve.resolution - 1, solved_at)  # thinning can hide a stall this long
    return max(int(np.diff(gains, append=solved_at).max(initial=1)), hidden)


def effect_of_patience(runs: RunSet, patience: int) -> tuple[float, float]:
    """The shares of the compute and the successes that it would have cost the unstopped runs."""
    columns = left_alone(runs)
    ends = np.minimum(columns.position, runs.horizon)
    stops, solved = ends.copy(), columns.ended_as(Outcome.SOLVED)
    for row, curve in enumerate(columns.curves()):
        if curve is not None:
            gains = _gains(curve, ends[row])
            stalls = gains[np.diff(gains, append=ends[row]) > patience]
            stops[row] = stalls[0] + patience if len(stalls) else ends[row]
    spent, whole = (int(runs.unit.cost_of(each[ends >= 0]).sum()) for each in (stops, ends))
    return 1 - spent / whole, float((stops < ends)[solved].sum() / max(solved.sum(), 1))


def _gains(curve: Curve, end: int) -> Ints:
    """Where the best fitness improved, before this position."""
    known = ~np.isnan(curve.best) & (curve.generations < end)
    errors = np.minimum.accumulate(SIGN[curve.direction or "min"] * curve.best[known])
    return curve.generations[known][np.unique(errors, return_index=True)[1][::-1]]
