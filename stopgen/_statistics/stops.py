"""The runs that rules flagged by their fitness, and what the stopped ones would have done.

Kaplan-Meier would credit stuck runs with the successes of healthy ones. But a coin alone decides
which flagged runs go on, so those audit runs are a fair sample of the stopped ones.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from stopgen._statistics import special
from stopgen._statistics.tally import arrays, tally
from stopgen._statistics.types import Floats, Ints

AuditEnd = Literal["solved", "gave_up", "censored"]

_RISK_UNIT = 1e-9  # risks are summed as whole numbers, so that a run can be taken out exactly


@dataclass(frozen=True)
class Flagged:
    """The runs that one rule flagged.

    Attributes:
        rule: The name of a user's rule. All learned rules count as one, with an empty name.
        runs: All that it judged, flagged or not.
        stopped: By the position of the stop, and the cap that the run had.
        went_on: Audit runs, by their last position, how they ended, and their relative weight.
        risk_of_stopped, risk_of_audits: The successes that the rule itself expected among each.
            None if it did not say.
    """

    rule: str
    runs: int
    stopped: Counter[tuple[int, int]]
    went_on: Counter[tuple[int, AuditEnd, float]]
    risk_of_stopped: float | None
    risk_of_audits: float | None

    @property
    def recoveries(self) -> int:
        """The audit runs that succeeded after their flag."""
        return sum(runs for (_, end, _), runs in self.went_on.items() if end == "solved")


@dataclass
class Stops:
    """What `Flagged` holds, for every rule at once. A negative `weight` takes a run back out."""

    stopped: Counter[tuple[str, int, int]] = field(default_factory=Counter)
    went_on: Counter[tuple[str, int, AuditEnd, float]] = field(default_factory=Counter)
    sums: Counter[tuple[str, str]] = field(default_factory=Counter)

    @property
    def unaudited(self) -> int:
        """The runs that were flagged by a rule which has no audit runs, as a search's has none."""
        return self.sums["", "unaudited"]

    def add_run(self, rule: str, risk: float | None, audit_rate: float | None, weight: int) -> None:
        """Add a run that had a rule. `risk` is its chance of a flag short of a success."""
        tally(self.sums, (rule, "runs"), weight)
        if audit_rate is None:
            tally(self.sums, (rule, "unaudited"), weight)
        if risk is None or audit_rate is None:
            tally(self.sums, (rule, "unstated"), weight)
            return
        for name, share in ("stopped", 1 - audit_rate), ("audits", audit_rate):
            tally(self.sums, (rule, name), weight * round(share * risk / _RISK_UNIT))

    def add_stop(self, rule: str, position: int, cap: int, weight: int) -> None:
        tally(self.stopped, (rule, position, cap), weight)

    def add_audit(
        self, rule: str, last: int, end: AuditEnd, audit_rate: float | None, weight: int
    ) -> None:
        """Add a run that went on after its flag.

        A user's rule stays the same, so all its audit runs count alike. A learned rule changes, so
        each stands for the stopped runs of its own time, by the odds against its going on.
        """
        odds = 1.0 if rule or not audit_rate else (1 - audit_rate) / audit_rate
        tally(self.went_on, (rule, last, end, float(f"{odds:.2g}")), weight)  # few distinct keys

    def by_rule(self) -> Iterator[Flagged]:
        for rule in sorted({rule for rule, _ in self.sums}):
            stated = not self.sums[rule, "unstated"]
            yield Flagged(
                rule,
                self.sums[rule, "runs"],
                Counter({key[1:]: n for key, n in self.stopped.items() if key[0] == rule}),
                Counter({key[1:]: n for key, n in self.went_on.items() if key[0] == rule}),
                self.sums[rule, "stopped"] * _RISK_UNIT if stated else None,
                self.sums[rule, "audits"] * _RISK_UNIT if stated else None,
            )

    def without_risk(self) -> "Stops":
        """The same stops, as if no rule had stated its risk."""
        unstated = Counter({(rule, "unstated"): 1 for rule, _ in self.sums})
        return Stops(self.stopped, self.went_on, self.sums + unstated)

    def parts(self) -> tuple[Counter[Any], ...]:
        return self.stopped, self.went_on, self.sums


Timing = Literal["soonest", "even", "latest"]

_PRIOR_POINTS = 24
HIGHEST_PRIOR = 0.9
_TINY = 1e-9


class Fate(NamedTuple):
    """How so many of the stopped runs, a fraction as a rule, would have ended."""

    end: AuditEnd
    position: int
    cap: int
    runs: float


class Recovery:
    """The chance that a run which one rule stopped would have succeeded by each generation.

    It is Kaplan-Meier's estimate among the audit runs alone. Where the rule stated its risk, they
    are joined by imagined ones: one success, and as many failures as give that risk. For audit runs
    that all ended, the result is the mean of a beta posterior. The campaign's `successes`, by
    generation, say when the imagined one comes. Until an audit run shows whether stopped runs
    would have given up, the campaign's runs that `gave_up` or were `censored` stand in.

    Attributes:
        chance: The estimate at each of `positions`, the last of which is the highest cap.
        audits: The audit runs, real and imagined, that the last estimate is worth. 0 means that
            nothing is known, and `chance` then only counts the recoveries so far.
    """

    def __init__(
        self,
        flagged: Flagged,
        successes: Counter[int],
        gave_up: tuple[Ints, Floats],
        censored: tuple[Ints, Floats],
    ) -> None:
        self.flagged = flagged
        pairs, self._runs = arrays(flagged.stopped)
        self._stops, self._caps = pairs.T
        self.stopped, last = float(self._runs.sum()), int(self._caps.max())
        ends = _weighted_audits(flagged)
        (solved_at, solved), (cut_at, cut) = ends["solved"], ends["censored"]
        failures = ends["gave_up"][1].sum() + cut.sum()
        self._gave_up, self._failures = ends["gave_up"], failures
        is_unaudited = not len(self._gave_up[0]) and (gave_up[0] > cut_at.max(initial=-1)).any()
        if is_unaudited:
            self._gave_up, self._failures = self._giving_up_like(gave_up, censored), self.stopped

        spaced = np.geomspace(self._stops.min() + 1, last, _PRIOR_POINTS).round().astype(np.int64)
        seen_at, seen = arrays(successes)
        grid = np.union1d(spaced, np.append(solved_at, seen_at))
        self.positions = grid = grid[(grid >= spaced[0]) & (grid <= last)]
        self._stopped_by = np.cumsum(self._binned(self._stops + 1, self._runs)) / self.stopped
        self._even = self._even_timing(spaced)[spaced.searchsorted(grid, "right") - 1]
        risk = flagged.risk_of_stopped or 0.0
        imagined = max(self.stopped / risk, 1 / HIGHEST_PRIOR) if risk else 0.0
        # Where no run succeeds there is no target, and the risk is not one of a lost success.
        self._prior = bool(risk and successes) * self._likely_timing(seen_at, seen)

        total = solved.sum() + failures + imagined
        events = np.diff(self._prior, prepend=0) + self._binned(solved_at, solved)
        gone = self._binned(cut_at + 1, cut)
        at_risk = np.maximum(total - np.cumsum(events + gone) + events, 0)
        self.chance = 1 - np.cumprod(1 - np.minimum(events / np.maximum(at_risk, _TINY), 1))
        # Peto's effective sample size, which falls as audit runs are cut short.
        self._sizes = total * np.cumprod(1 - gone / np.maximum(at_risk + gone, _TINY))
        self.audits = float(self._sizes[-1]) if self._sizes[-1] > _TINY else 0.0
        real_audits = self.audits * (1 - imagined / max(total, _TINY))
        self._real_audits = 0.0 if is_unaudited else real_audits

    def limit(self, level: float, timing: Timing = "soonest") -> Floats:
        """A quantile of `chance`. `timing` says when the recoveries that it adds would come.

        "soonest" bounds the chance by each generation, and without a stated risk gives Clopper and
        Pearson's limits. "latest" bounds the chance after each, and "even" lies between them.
        These two are upper limits only.
        """
        if timing == "latest":
            return self._latest(level)
        recovered = self.chance * self._sizes
        failed = self._sizes - recovered
        if level <= 0.5:
            return np.maximum.accumulate(_quantile(recovered - self._prior, failed + 1, level))
        # One more recovery takes the place of the imagined one.
        high = _quantile(recovered + self._stopped_by - self._prior, failed, level)
        high = np.minimum(high, self._stopped_by)  # no run recovers before its stop
        high = np.maximum.accumulate(np.maximum(high, self.chance))
        if timing == "even":
            shown = (recovered - self._prior) / np.maximum(self._sizes, _TINY)  # by real audit runs
            shown = np.maximum.accumulate(np.clip(shown, 0, self.chance))
            high = shown + (high[-1] - shown[-1]) * self._even
        return high

    def fates(self, chance: Floats) -> Iterator[Fate]:
        """The stopped runs, split among their ends if they recover with this chance."""
        masses = np.diff(chance, prepend=0)
        gave_up_at, gave_up = self._gave_up
        for cap in np.unique(self._caps).tolist():
            runs = float(self._runs[self._caps == cap].sum())
            solved = runs * masses * (self.positions <= cap)
            failed = runs - solved.sum()
            ended = failed * gave_up * (gave_up_at < cap) / max(self._failures, _TINY)
            for row in np.flatnonzero(solved).tolist():
                yield Fate("solved", int(self.positions[row]), cap, float(solved[row]))
            for position, share in zip(gave_up_at.tolist(), ended.tolist(), strict=True):
                yield Fate("gave_up", position, cap, share)
            yield Fate("censored", cap, cap, float(failed - ended.sum()))

    def successes(self, level: float | None = None) -> float:
        """How many of the stopped runs would have succeeded, or a quantile of that count."""
        estimate = sum(fate.runs for fate in self.fates(self.chance) if fate.end == "solved")
        if level is None:
            return estimate
        limit = round(self.stopped * self._share_limit(self.chance[-1], self.audits, level))
        return max(limit, estimate) if level > 0.5 else min(limit, estimate)

    def length_saved(self, level: float | None = None) -> float:
        """How much further the stopped runs would have gone, or a quantile of that sum."""
        room = float((self._caps - self._stops) @ self._runs)
        unused = sum((fate.cap - fate.position) * fate.runs for fate in self.fates(self.chance))
        share = min(unused / room, 1)
        if level is not None:
            # A stated risk says nothing of how many runs give up by themselves.
            audits = self._real_audits if len(self._gave_up[0]) else self.audits
            limit = self._share_limit(share, audits, 1 - level)
            if not len(self._gave_up[0]) and not self.successes(1 - level):
                limit = 0.0  # runs come whole: with no recovery, all would have gone to their caps
            share = min(limit, share) if level > 0.5 else max(limit, share)
        return room * (1 - share)

    def _giving_up_like(
        self, gave_up: tuple[Ints, Floats], censored: tuple[Ints, Floats]
    ) -> tuple[Ints, Floats]:
        """Where the stopped runs would give up, if each ends like the failures that got as far."""
        ends, row = np.unique(gave_up[0], return_inverse=True)
        runs = np.bincount(row, gave_up[1]).astype(np.float64)
        as_far = _at_or_after(self._stops, ends, runs) + _at_or_after(self._stops, *censored)
        stood_for = _at_or_after(-ends, -self._stops, self._runs / np.maximum(as_far, _TINY))
        return ends[stood_for > 0], (runs * stood_for)[stood_for > 0]

    def _latest(self, level: float) -> Floats:
        later = (self.chance[-1] - np.append(0, self.chance[:-1])) * self.audits
        imagined_later = self._prior[-1] - np.append(0, self._prior[:-1])
        high = _quantile(later + 1 - imagined_later, self.audits - later, level)
        high = np.minimum.accumulate(high)
        result: Floats = high[0] - np.append(high[1:], 0)
        return result

    def _share_limit(self, share: float, audits: float, level: float) -> float:
        """A quantile of the mean, over the stopped runs, of a value that lies between 0 and 1.

        It is that of a beta distribution with the beta-binomial's mean and variance.
        """
        prior, is_high = self._prior[-1], level > 0.5
        alpha = max(share * audits + is_high * (1 - prior), is_high)
        beta = (1 - share) * audits + (not is_high) * (1 - prior)
        size = alpha + beta
        scale = max((self.stopped - 1) / (size + self.stopped), 1e-6)
        return float(_quantile(np.array(alpha * scale), np.array(beta * scale), level))

    def _likely_timing(self, seen_at: Ints, seen: Floats) -> Floats:
        """The share of recoveries by each generation, if they come as successes after stops did.

        One more success, with the even timing, serves where none came so late.
        """
        after_stops = self._binned(seen_at, seen * (seen_at >= self.positions[0]))
        timing = np.cumsum(after_stops * self._stopped_by) + self._even
        result: Floats = timing / timing[-1]
        return result

    def _even_timing(self, positions: Ints) -> Floats:
        """The share of recoveries by each generation, if they come evenly in ln t after a stop."""
        elapsed = np.log((positions[:, None] + 1) / (self._stops + 1))
        shares = np.clip(elapsed / np.log((positions[-1] + 1) / (self._stops + 1)), 0, 1)
        result: Floats = shares @ self._runs / self.stopped
        return result

    def _binned(self, positions: Ints, runs: Floats) -> Floats:
        """Each at the first of `self.positions` that is not before it, if there is one."""
        size = len(self.positions)
        rows = self.positions.searchsorted(positions)
        return np.bincount(rows, runs, size + 1)[:size].astype(np.float64)


def _weighted_audits(flagged: Flagged) -> dict[AuditEnd, tuple[Ints, Floats]]:
    """Last generations and weights by end. The weights sum to Kish's effective sample size."""
    audits = flagged.went_on.items()
    total, squares = (sum(n * weight**power for (_, _, weight), n in audits) for power in (1, 2))
    scale = total / squares if squares else 0.0
    result: dict[AuditEnd, tuple[Ints, Floats]] = {}
    for wanted in "solved", "gave_up", "censored":
        rows = [(last, n * weight * scale) for (last, end, weight), n in audits if end == wanted]
        positions, weights = np.array(rows).reshape(-1, 2).T
        result[wanted] = positions.astype(np.int64), weights
    return result


def _at_or_after(limits: Ints, positions: Ints, runs: Floats) -> Floats:
    """For each limit, the sum of the runs whose position is no lower."""
    order = np.argsort(positions)
    sums = np.append(runs[order][::-1].cumsum()[::-1], 0)
    result: Floats = sums[positions[order].searchsorted(limits)]
    return result


def _quantile(alpha: Floats, beta: Floats, level: float) -> Floats:
    inside = special.betaincinv(np.maximum(alpha, _TINY), np.maximum(beta, _TINY), level)
    return np.where(alpha < _TINY, 0, np.where(beta < _TINY, 1, inside))
