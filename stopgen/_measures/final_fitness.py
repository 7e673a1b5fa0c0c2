"""The final fitness: the best that each run had found by the horizon, or by a common cap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stopgen._curves.costs import best_possible_at
from stopgen._curves.curve import SIGN, Direction, error_at
from stopgen._measures.equal_terms import spent_in
from stopgen._measures.facts import RACE_ADVICE, CampaignFacts, Facts, RunFacts, criterion_for
from stopgen._measures.measure import Caveat, Entrant, Findings, MainMeasure, Topic, least_limit
from stopgen._measures.metric import RankedMeasure, Values, best_at_the_target
from stopgen._measures.warnings import too_many_broken, worker_warning
from stopgen._runs.finals import final_fitness
from stopgen._runs.recasting import at_their_ends, slack, whole_in, with_horizon
from stopgen._runs.record import Outcome
from stopgen._runs.run_set import RunSet
from stopgen._statistics.types import Bools, Floats
from stopgen._text import plural
from stopgen._units import Unit


class FinalFitness(RankedMeasure, MainMeasure):
    """Measures how good each run's result is."""

    name, is_read_at_the_cap = "best", True
    causes = "a stop, a cap, a crash, or a thinned or missing curve"

    def __init__(self, direction: Direction = "min") -> None:
        self.direction = direction

    def findings(self, facts: Facts) -> Findings:
        results, raced = facts.results, facts.is_raced
        if why := RACE_ADVICE if raced else _drift_in_words(facts):
            results = replace(results, final_fitness=None)
        elif broken := too_many_broken(facts.outcomes, facts.criterion.epsilon):
            results = replace(results, final_fitness=facts.assessment.final_fitness(broken))
        return Findings(
            name=facts.name, reach=facts.reach, results=results, withheld=why, raced=raced
        )

    def effects_of_stops(self, facts: CampaignFacts) -> dict[str, Any]:
        results = facts.results
        return {"generations_saved": results.generations_saved, "share_saved": results.share_saved}

    def warnings(self, facts: Facts, of_the_model: bool = True) -> list[Caveat]:
        outcomes, assessment = facts.outcomes, facts.assessment
        warnings = [
            *Topic.RUNS.warnings(*facts.source_warnings, *worker_warning(outcomes)),
            *Topic.EARLY_ENDS.warnings(*assessment.early_end_warnings()),
            *Topic.RUNS.warnings(*assessment.warnings(), *filter(None, [_drift_in_words(facts)])),
            *Topic.BIAS.warnings(*[RACE_ADVICE] * facts.is_raced),
        ]
        if broken := too_many_broken(outcomes, facts.criterion.epsilon):
            warnings += Topic.RUNS.warnings(
                f"{broken:,} of {plural(outcomes.total(), 'run')} crashed or got lost, and "
                "might have ended anywhere: run them again, with the same seeds."
            )
        return warnings

    def notes(self, runs: RunSet) -> list[Caveat]:
        columns = with_horizon(runs, runs.horizon).columns
        if not (unfinished := int((~at_their_ends(columns).finished()).sum())):
            return []
        return Topic.EARLY_ENDS.warnings(
            f"The results leave out {plural(unfinished, 'unfinished run')}: in flight, "
            "interrupted, crashed or lost."
        )

    def common_cap(self, set_ups: Sequence[RunSet], cap: int | None) -> int:
        """The shortest horizon that any run needed."""
        ends_by_itself = Outcome.SOLVED, Outcome.GAVE_UP
        limits = [
            (runs.horizon, runs)
            for runs in set_ups
            if (~runs.columns.ended_as(*ends_by_itself) | runs.columns.ran_on()).any()
        ]
        return least_limit(limits, cap, default=max(runs.horizon for runs in set_ups))

    def samples(self, block: Sequence[Entrant], cap: int) -> list[Values]:
        """Nobody knows how far past the target a run that ended there would have got.

        So if any did, every result that is as good as theirs is a tie.
        """
        set_ups, unit = [entrant.runs for entrant in block], block[0].counted.unit
        own = FinalFitness(common_direction(set_ups) or self.direction)  # problems may differ in it
        finals = [*map(own._final_errors, set_ups)]
        record = np.fmin.reduce(np.concatenate(finals))
        parts = [
            own._at(runs, errors, best_if_unstopped(runs, errors, record), unit, cap)
            for runs, errors in zip(set_ups, finals, strict=True)
        ]
        floor = max(part.score[at_target].max(initial=-np.inf) for part, at_target in parts)
        scores = "score", "low", "high"
        return [
            replace(
                part, rivals=len(block), **{n: np.maximum(getattr(part, n), floor) for n in scores}
            )
            for part, _ in parts
        ]

    def _final_errors(self, runs: RunSet) -> Floats:
        finals = [final_fitness(record, self.direction) for record in runs.columns.records()]
        return np.asarray(np.multiply(SIGN[self.direction], finals))

    def _at(
        self, runs: RunSet, final: Floats, unstopped: Floats, unit: Unit, end: int
    ) -> tuple[Values, Bools]:
        """The values at `end`, and which runs had ended at the target before it."""
        columns, sign = (ends := whole_in(runs, unit)).columns, SIGN[self.direction]
        went_on = columns.position > end
        is_whole = columns.ended_as(Outcome.HORIZON, Outcome.GAVE_UP, Outcome.SOLVED)
        is_whole |= columns.position >= end

        score, hidden, curves = final.copy(), np.full(len(final), np.inf), columns.curves()
        for row in np.flatnonzero(went_on).tolist():
            if curve := curves[row]:
                score[row] = error_at(curve, sign, end)
                hidden[row] = sign * best_possible_at(curve, end)
        cut_before = np.where(score == final, sign * columns.numbers("best_possible"), np.nan)
        hidden = np.fmin(hidden, cut_before)
        has_curve = np.array([curve is not None for curve in curves])
        is_late = ~has_curve & (slack(unit) * spent_in(ends, unit) > end)
        low = np.where(is_whole, np.fmin(score, hidden), unstopped)
        high = np.where(is_late, np.inf, score)
        is_unknown = np.isnan(score)
        score[~(is_whole | columns.finished())] = np.nan
        if np.isnan(score).all():
            raise ValueError(f"{runs.name} has no finished run with a fitness to compare")
        values = Values(
            self,
            np.where(np.isnan(score), np.nan, [sign * low, sign * high]),
            score,
            np.where(is_unknown, -np.inf, low),
            np.where(is_unknown, np.inf, high),
            rivals=1,
        )
        at_target = columns.ended_as(Outcome.SOLVED) & (columns.position < end)
        return values, at_target & ~is_unknown


def _drift_in_words(facts: Facts) -> str | None:
    return facts.drift.text(facts.criterion.confidence) if facts.drift else None


def common_direction(set_ups: Sequence[RunSet]) -> Direction | None:
    """Which fitness is better, if any of these knows. Refuses set-ups that disagree."""
    if len(directions := {runs.direction for runs in set_ups} - {None}) > 1:
        raise ValueError("a lower fitness is better in some of these, and a higher one in others")
    return next(iter(directions), None)


def best_if_unstopped(runs: RunSet, final: Floats, record: float) -> Floats:
    """The least error that each run could have reached, if it was cut short."""
    is_stopped = runs.columns.ended_as(Outcome.STOPPED)
    if runs.has_target or not is_stopped.any():
        return np.full(len(final), best_at_the_target(runs, record))
    assessment = RunFacts(runs, criterion_for(runs, confidence=0.9)).assessment
    return assessment.best_if_unstopped(final, is_stopped, record)
