"""When a campaign has run enough."""

import math
from dataclasses import dataclass

from stopgen import _checks
from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._errors import StopgenError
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

    def reached(self, campaign: Campaign) -> bool:
        if not self:
            return False
        snapshot = coordinator_of(campaign).snapshot()
        totals, frozen = snapshot.totals, snapshot.frozen_cap not in (None, campaign.horizon)
        finished = sum(totals.outcomes[outcome] for outcome in FINAL)
        if self.max_evaluations and finished and not totals.evaluations:
            raise StopgenError("max_evaluations needs runs that pass evaluations= to report()")
        has_its_successes = totals.outcomes[Outcome.SOLVED] >= (self.until_successes or math.inf)
        if has_its_successes or self.share_spent(totals) >= 1:
            return True
        mu, rate = self.until_mu_within, self.until_success_rate_within
        if (mu, rate) == (None, None):
            return False
        if campaign.has_enough(mu=mu, success_rate=rate):
            return True
        if finished >= _RUNS_TO_JUDGE_BY:
            self._refuse_what_cannot_come(Estimates(totals.counts, campaign.horizon), frozen)
        return False

    def _refuse_what_cannot_come(self, estimates: Estimates, frozen: bool) -> None:
        if self.until_success_rate_within and (frozen or estimates.success_rate is None):
            raise StopgenError(
                "until_success_rate_within cannot be reached, as runs stop short of the horizon: "
                "lower the horizon to where they stop, or let some go on"
            )
        if (
            self.until_mu_within
            and estimates.successes >= _RUNS_TO_JUDGE_BY
            and estimates.fit_or_none() is None
        ):
            raise StopgenError("until_mu_within cannot be reached: the successes show no spread")
