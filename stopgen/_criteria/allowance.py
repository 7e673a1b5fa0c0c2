"""How much of ε the next run may spend, so that a whole campaign stays within it."""

from dataclasses import dataclass

from stopgen._criteria.evidence import Account

# Without a plan, the credit is spread over this many more runs, as a share of those so far.
_LOOK_AHEAD = 0.5

# Prices come in steps, so an even share would leave credit unspent at the end.
_LEEWAY = 1.12

# Prices are exact for a fixed score and whole runs. This share is held back, as ours are neither.
_RESERVE = 0.04

_LEAST_AUDIT_RATE, _MOST_AUDIT_RATE, _RUNS_TO_MOST = 0.05, 0.1, 300


@dataclass(frozen=True)
class Allowance:
    """Every run adds ε to the campaign's credit, and one that is given a rule spends its price.

    Where past prices have proved too low, the campaign `has_savings` no longer.
    """

    epsilon: float
    planned_runs: int | None
    has_savings: bool = True

    def highest_price(self, account: Account) -> float:
        """The price that all the runs to come could pay. No run ever spends more than is earned."""
        runs, credit = account.runs, self.epsilon * (1 - _RESERVE)
        to_come = max((self.planned_runs or 0) - runs, 0) or max(_LOOK_AHEAD * runs, 1)
        earned = credit * runs - account.spent
        earned = earned if self.has_savings else min(earned, 0)
        even_share = earned / to_come + credit
        return min(_LEEWAY * even_share, earned + credit) / (1 - self.audit_rate(account))

    @staticmethod
    def audit_rate(account: Account) -> float:
        """At first the opening runs show what stops would miss. Audit runs take over from them."""
        return max(_MOST_AUDIT_RATE * min(account.runs / _RUNS_TO_MOST, 1), _LEAST_AUDIT_RATE)
