"""What runs without a target found, and what stopping them saved and lost."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stopgen._criteria.criterion import StoppingCriterion
from stopgen._curves.curve import SIGN, Direction
from stopgen._curves.wanted import TopRuns, top_count
from stopgen._runs.drift import ALARM_LEVEL
from stopgen._runs.finals import Finals
from stopgen._runs.record import Outcome
from stopgen._statistics import special
from stopgen._statistics.counts import Counts
from stopgen._statistics.lost_runs import lost_runs
from stopgen._statistics.savings import effect_of_stopping, length_short
from stopgen._statistics.types import Bools, Floats, Interval
from stopgen._statistics.weighted import Distribution, describe_between
from stopgen._text import plural
from stopgen._units import Length

DIGITS = 6  # of a fitness, as good runs often share their first four
BETTER = {"min": "lower is better", "max": "higher is better", None: "direction not known"}
RANGES = "A range allows for the runs that were cut short. With observe=True none is."


@dataclass(frozen=True, kw_only=True)
class Results:
    """The final fitness of the finished runs, where there is no target.

    Attributes:
        direction: "min" or "max", once it is known.
        best, best_run: The best result, and the id of the first run to start that has it.
        final_fitness: Quartiles and moments, with ranges for those that early ends could move.
        top: The share of runs that matter.
        tolerance: How far short of its final fitness a run may be stopped at no loss.
        tolerance_is_automatic: Whether it was chosen from the spread of the results.
        stopped, capped: The runs that a rule, or a cap, ended early.
        generations_saved, share_saved: Against the same runs at full length.
        saving_is_exact: False if some runs ended by themselves, as stopped ones then might have.
        share_lost: The share of the runs that matter that were stopped more than `tolerance`
            short. It is an estimate, and None if caps ended runs or their rules are not known.
            Where runs were only observed it is exact, and says what stops would have lost.
        share_lost_interval: Its limits, for an estimate. They stand alone if the audit runs
            contradict the risk that the rules stated.
        plateau: The result that most of the runs that matter share, if those that beat it lost
            the larger share. `share_lost` is then theirs.
        is_observed: Whether `share_lost` and the saving are those of runs that were only observed.
    """

    direction: Direction | None
    best: float | None
    best_run: str | None
    final_fitness: Distribution | None
    top: float
    tolerance: float | None
    tolerance_is_automatic: bool
    stopped: int
    capped: int
    generations_saved: Length | None
    share_saved: float | None
    saving_is_exact: bool
    share_lost: float | None
    share_lost_interval: Interval | None
    is_observed: bool
    plateau: float | None = None


class _Loss(NamedTuple):
    """The share that one group of runs lost, and the plateau that they beat, if any."""

    share: float | None = None
    interval: Interval | None = None
    plateau: float | None = None

    @property
    def size(self) -> float:
        return self.share or (self.interval.high if self.interval else 0)


class Assessment:
    """Works out the `Results` of some finished runs, and their warnings.

    Args:
        tolerance: The one in force. None if the runs were not stopped under this criterion, so
            that their stated risks say nothing of it.
        observed: Whether to say what the observed runs would have saved and lost.
        has_changed: Whether the goal has set its earlier runs aside, after a run of losses.
        in_order: How many of the runs started before the oldest one in flight. By default, all.
    """

    def __init__(
        self,
        finals: Finals,
        direction: Direction | None,
        criterion: StoppingCriterion,
        tolerance: float | None,
        observed: bool,
        has_changed: bool = False,
        in_order: int | None = None,
    ) -> None:
        self._has_changed, self._in_order = has_changed, in_order
        self._finals, self._direction, self._criterion = finals, direction, criterion
        self.tolerance, self._observed = tolerance, observed
        self._fitness = finals["fitness"]
        self._stopped = finals.ended_as(Outcome.STOPPED)
        self._capped = finals.ended_as(Outcome.CAPPED)

        errors = self._errors(self._fitness)
        self._top = TopRuns.of(errors, criterion.top, tolerance or 0)
        self._matters = self._top.matter & (errors < np.inf)
        self._let_past = finals["was_let_past"] > 0
        is_short = self._errors(finals["fitness_when_due"]) > errors + (tolerance or 0)
        self._is_loss = self._let_past & self._matters & is_short
        self._was_observed = ~np.isnan(finals["observed_end"])
        self._audited = ~np.isnan(finals["audit_rate"]) & self._let_past & ~self._was_observed

    def results(
        self,
        counts: Counts,
        spent: int,
        pilot_stops: Counter[str],
        capped_at: Counter[tuple[int, int]] | None = None,
    ) -> Results:
        """`counts` and the generations `spent` are those of all runs, finished or not.

        `pilot_stops` says, by rule, how many of the stops in `counts` are not among the finals.
        `capped_at` is as in `Totals`. Without it, the finals say what each run's limit was.
        """
        known, place = np.flatnonzero(~np.isnan(self._fitness)), None
        if self._direction and len(known):
            place = int(known[self._errors(self._fitness[known]).argmin()])
        loss = self._greatest_loss()
        ended_by_itself = self._finals.ended_as(Outcome.GAVE_UP, Outcome.SOLVED)
        is_exact = self._observed or not ended_by_itself.any()
        capped_at = self._capped_at() if capped_at is None else capped_at
        if is_exact:
            saved: float | None = self._exact_saving(capped_at)
        else:
            horizon = self._criterion.horizon  # without a target, no run has a rule and a cap
            effect = effect_of_stopping(counts, capped_at, Counter(), pilot_stops, horizon)
            saved = None if effect is None else effect.length
        in_full = spent if self._observed else spent + (saved or 0)
        return Results(
            direction=self._direction,
            best=None if place is None else float(self._fitness[place]),
            best_run=None if place is None else self._finals.id_at(place),
            final_fitness=self.final_fitness(),
            top=self._criterion.top,
            tolerance=self.tolerance,
            tolerance_is_automatic=self._criterion.tolerance is None,
            stopped=int(self._stopped.sum()),
            capped=int(self._capped.sum()),
            generations_saved=saved,
            share_saved=saved / in_full if saved is not None and in_full else None,
            saving_is_exact=is_exact,
            share_lost=loss.share,
            share_lost_interval=loss.interval,
            plateau=loss.plateau,
            is_observed=self._observed,
        )

    def final_fitness(self, unknown: int = 0) -> Distribution | None:
        """The quartiles and moments, allowing for so many more runs that might end anywhere."""
        return describe_between(self._limits(), unknown)

    def best_if_unstopped(self, errors: Floats, is_stopped: Bools, record: float) -> Floats:
        """The least error that each stopped run could have reached, going by the promise.

        As many as may have been lost could have matched the `record`, and those are taken to be
        the worst. Any other was within the tolerance of its result, or would not have been among
        the `top`. Where there is no promise, nothing is known.
        """
        share_lost = self._estimated_loss(self._matters).interval
        if share_lost is None or self.tolerance is None:
            return np.full(len(errors), -np.inf)
        errors = np.where(np.isnan(errors), np.inf, errors)
        bar = np.sort(errors)[top_count(self._criterion.top, len(errors)) - 1]
        least = np.minimum(errors - self.tolerance, bar)
        worst_first = np.flatnonzero(is_stopped)[np.argsort(-errors[is_stopped])]
        lost = worst_first[: math.ceil(share_lost.high * self._matters.sum() - 1e-9)]
        least[lost] = np.minimum(least[lost], record)
        return np.where(is_stopped, least, -np.inf)

    def _limits(self) -> Floats:
        """Each run's result, and the best that it could have had if nothing had cut it short."""
        is_cut = self._stopped | self._capped | (self._are_short() & ~self._has_own_end())
        sign, errors = SIGN[self._direction or "min"], self._errors(self._fitness)
        least = self.best_if_unstopped(errors, self._stopped, errors.min(initial=np.inf))
        return np.array([self._fitness, np.where(is_cut, sign * least, self._fitness)])

    def _are_short(self) -> Bools:
        ran_out = self._finals.ended_as(Outcome.BUDGET, Outcome.HORIZON)
        return ran_out & (self._finals["position"] < self._criterion.horizon)

    def _has_own_end(self) -> np.bool_:
        """Whether the user's budget is in effect the horizon, as no run got to the real one."""
        return ~(self._finals["position"] >= self._criterion.horizon).any()

    def early_end_warnings(self) -> Iterator[str]:
        """Of runs that the user's own budget or target ended, whose results count as they are."""
        finals = self._finals
        solved = finals.ended_as(Outcome.SOLVED) & (finals["position"] < self._criterion.horizon)
        if short := int((solved | (self._are_short() & self._has_own_end())).sum()):
            yield (
                f"A budget or a target ended {plural(short, 'run')} short of the horizon, so the "
                "results are those at that budget or target."
            )

    def warnings(self) -> Iterator[str]:
        """Of missing results, and of stops that lose more than their rules expected."""
        if self._direction and (missing := int(np.isnan(self._fitness).sum())):
            yield f"The results leave out {plural(missing, 'finished run')} without a fitness."
        if self._audits_beat_their_risk():
            audits = plural(int(self._audited.sum()), "audit run")
            yield (
                f"Stops lose more than their rules expected: {self._is_loss[self._audited].sum():,}"
                f" of {audits} went on to a result that matters after the stop was due. If the "
                "set-up changed, the promise does not hold: start a new campaign."
            )
        if self._has_changed:
            yield (
                "Of late, audit runs went on to a result that matters far more often than their "
                "rules expected. The rule was learned anew. If the set-up changed, start a new "
                "campaign."
            )

    def errors_in_start_order(self) -> Floats:
        """The results, lower being better. Stopped runs end first, so none follow one in flight."""
        fitness = self._fitness[: self._in_order if self._direction else 0]
        return self._errors(fitness[~np.isnan(fitness)])

    def _errors(self, fitness: Floats) -> Floats:
        """Lower is better, and no fitness is the worst."""
        return np.where(np.isnan(fitness), np.inf, SIGN[self._direction or "min"] * fitness)

    def _capped_at(self) -> Counter[tuple[int, int]]:
        ends = self._finals["position"][self._capped]
        limits = np.fmin(self._finals["limit"][self._capped], self._criterion.horizon)
        return Counter(zip(ends.astype(int).tolist(), limits.astype(int).tolist(), strict=True))

    def _exact_saving(self, capped_at: Counter[tuple[int, int]]) -> float:
        finals, horizon = self._finals, self._criterion.horizon
        if self._observed:
            return float(np.nansum(finals["position"] - finals["observed_end"]))
        full = np.fmin(np.fmin(finals["cap"], horizon), finals["limit"])
        by_stops = float(np.fmax(full - finals["position"], 0)[self._stopped].sum())
        return by_stops + length_short(capped_at, horizon)

    def _greatest_loss(self) -> _Loss:
        """That of the runs that matter, or of those among them that beat a plateau."""
        loss_of = self._exact_loss if self._observed else self._estimated_loss
        of_all, beyond = loss_of(self._matters), loss_of(self._top.beyond)
        if self._top.plateau is None or beyond.size <= of_all.size:
            return of_all
        return beyond._replace(plateau=SIGN[self._direction or "min"] * self._top.plateau)

    def _exact_loss(self, group: Bools) -> _Loss:
        observed = group & self._was_observed
        if not observed.any() or self.tolerance is None:
            return _Loss()
        return _Loss(float(self._is_loss[observed].mean()))

    def _estimated_loss(self, group: Bools) -> _Loss:
        stopped, size = int(self._stopped.sum()), int(group.sum())
        if self._capped.any() or not size:
            return _Loss()
        if not stopped:
            return _Loss(0.0)
        if not (risk := self._stated_risk()):
            return _Loss()
        risk *= size / int(self._matters.sum())  # a rule's price is a share of either group
        rates, losses = self._finals["audit_rate"], self._is_loss & group
        odds, level = 1 / rates[self._audited] - 1, self._criterion.confidence
        mean, (low, high) = lost_runs(stopped, risk, losses[self._audited], odds, level)
        share: float | None = min(mean / size, 1)
        if self._has_changed or self._audits_beat_their_risk():  # so the risk is no fair prior
            by_audits = lost_runs(stopped, stopped / 2, losses[self._audited], odds, level)
            share, high = None, max(high, by_audits.interval.high)
        return _Loss(share, Interval(min(low / size, 1), min(high / size, 1)))

    def _stated_risk(self) -> float | None:
        """The runs that the rules expected to lose; None unless each stop had such a rule."""
        risks = self._finals["risk"]
        if self.tolerance is None or np.isnan(risks[self._stopped]).any():
            return None
        return float(np.nansum(risks[~self._was_observed]))

    def _audits_beat_their_risk(self) -> bool:
        """Whether they were losses too often for a Poisson count with the stated mean."""
        losses: Bools = self._is_loss[self._audited]
        if not losses.any() or not self._stopped.any() or not (risk := self._stated_risk()):
            return False
        expected = len(losses) * risk / self._stopped.sum()
        return bool(special.pdtrc(losses.sum() - 1, expected) < ALARM_LEVEL)


def fitness_in_words(fitness: float | Interval | None) -> str:
    if fitness is None:
        return "–"
    if isinstance(fitness, Interval):
        return f"[{', '.join(map(fitness_in_words, fitness))}]".replace("inf", "∞")
    return f"{fitness:.{DIGITS}g}"


def best_run_in_words(name: str | None, direction: Direction | None) -> str:
    return f"{'run ' * (not str(name).startswith('run'))}{name} ({BETTER[direction]})"


def loss_in_words(results: Results) -> str:
    share, limits = results.share_lost, results.share_lost_interval
    if share is None and limits is None:
        if results.capped and not results.is_observed:
            return f"not known, as a cap ended {plural(results.capped, 'run')} early"
        if results.stopped or results.generations_saved:
            return "not known without the risk, top and tolerance that the stops went by"
        return "nothing so far"
    whom = "all runs" if results.top == 1 else f"the best {100 * results.top:g}% of runs"
    if results.plateau is not None:
        whom = f"the runs that beat {fitness_in_words(results.plateau)}"
    if limits is None:
        return f"{share:.1%} of {whom}" if results.is_observed else "nothing so far"
    if share is None:
        return f"between {limits.low:.1%} and {limits.high:.1%} of {whom}"
    return f"an estimated {share:.1%} of {whom} [{limits.low:.1%}, {limits.high:.1%}]"
