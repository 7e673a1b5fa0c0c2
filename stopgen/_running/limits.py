"""When a campaign has run enough."""

from dataclasses import dataclass

from stopgen import _checks
from stopgen._campaign.campaign import Campaign
from stopgen._campaign.record import Outcome
from stopgen._errors import StopgenError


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

    def reached(self, campaign: Campaign) -> bool:
        if not self:
            return False
        with campaign._journal.locked():
            campaign._sync()
            totals = campaign._journal.ledger.totals
        if self.max_evaluations and not totals.evaluations and totals.generations:
            raise StopgenError("max_evaluations needs runs that pass evaluations= to report()")
        spent = (
            (totals.outcomes[Outcome.SOLVED], self.until_successes),
            (totals.evaluations, self.max_evaluations),
            (totals.seconds, self.max_seconds),
        )
        if any(limit is not None and amount >= limit for amount, limit in spent):
            return True
        mu, rate = self.until_mu_within, self.until_success_rate_within
        return (mu, rate) != (None, None) and campaign.has_enough(mu=mu, success_rate=rate)
