"""When a campaign has run enough."""

import math
from dataclasses import dataclass

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._errors import StopgenError
from stopgen._persistence.snapshot import Snapshot
from stopgen._persistence.totals import Totals
from stopgen._runs.record import FINAL, Outcome
from stopgen._statistics.estimates import Estimates

_RUNS_TO_JUDGE_BY = 500


@dataclass(frozen=True)
class Limits:
    """Each counts the whole campaign, so that a restarted script carries on where it was."""

    until_successes: int | None
    until_mu_within: float | None
    until_success_rate_within: float | None
    max_evaluations: int | None
    max_seconds: float | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                _checks.positive(name, value)

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    @property
    def needs_successes(self) -> bool:
        return any((self.until_successes, self.until_mu_within, self.until_success_rate_within))

    @property
    def is_only_a_budget(self) -> bool:
        return bool(self) and not self.needs_successes

    def share_spent(self, totals: Totals) -> float:
        """Of the compute budget that is nearest to its end; 0 if there is none."""
        budgets = (totals.evaluations, self.max_evaluations), (totals.seconds, self.max_seconds)
        return max((spent / limit for spent, limit in budgets if limit), default=0.0)


class LimitWatch:
    """Holds a campaign to its limits, and refuses those that its runs can never meet."""

    def __init__(self, campaign: Campaign, limits: Limits) -> None:
        self._campaign, self._limits = campaign, limits
        self._spending, self._reaching_the_horizon = _Standstill(), _Standstill()

    def allows_more(self) -> bool:
        if not (limits := self._limits):
            return True
        snapshot = coordinator_of(self._campaign).snapshot()
        totals, mu, rate = snapshot.totals, limits.until_mu_within, limits.until_success_rate_within
        finished = sum(totals.outcomes[outcome] for outcome in (*FINAL, Outcome.BUDGET))
        if limits.max_evaluations and finished and not totals.evaluations:
            raise StopgenError("max_evaluations needs runs that pass evaluations= to report()")
        if (
            totals.outcomes[Outcome.SOLVED] >= (limits.until_successes or math.inf)
            or limits.share_spent(totals) >= 1
            or ((mu or rate) and self._campaign.has_enough(mu=mu, success_rate=rate))
        ):
            return False
        self._refuse_what_cannot_come(snapshot)
        return True

    def _refuse_what_cannot_come(self, snapshot: Snapshot) -> None:
        limits, totals = self._limits, snapshot.totals
        outcomes, horizon = totals.outcomes, snapshot.settings.criterion.horizon
        ended = outcomes.total() - outcomes[Outcome.RUNNING]
        if limits.is_only_a_budget:
            if self._spending.is_lasting(limits.share_spent(totals), ended):
                raise StopgenError(
                    f"the budget cannot be spent, as the last {_RUNS_TO_JUDGE_BY} runs added "
                    "nothing to it: they must call report(), with evaluations= for max_evaluations"
                )
            return
        cut_short = sum(outcomes[outcome] for outcome in Outcome if outcome not in FINAL)
        all_end_early = self._reaching_the_horizon.is_lasting(
            outcomes[Outcome.HORIZON] + outcomes[Outcome.GAVE_UP], cut_short
        )
        if ended < _RUNS_TO_JUDGE_BY:
            return
        estimates = Estimates(totals.counts, horizon)
        is_frozen = snapshot.frozen_cap not in (None, horizon)
        if limits.until_success_rate_within and (
            is_frozen or all_end_early or estimates.success_rate is None
        ):
            raise StopgenError(
                "until_success_rate_within cannot be reached, as runs stop short of the horizon: "
                "lower the horizon to where they stop, or let some go on"
            )
        if (
            limits.until_mu_within
            and estimates.successes >= _RUNS_TO_JUDGE_BY
            and estimates.fit_or_none() is None
        ):
            raise StopgenError("until_mu_within cannot be reached: the successes show no spread")


@dataclass
class _Standstill:
    """Notices a figure that stays the same while many runs end."""

    figure: float | None = None
    since_runs: int = 0

    def is_lasting(self, figure: float, runs: int) -> bool:
        if figure != self.figure:
            self.figure, self.since_runs = figure, runs
        return runs - self.since_runs >= _RUNS_TO_JUDGE_BY
