"""Hands each new run its orders, and says when the goal must learn again."""

from stopgen._criteria.evidence import Account, Evidence
from stopgen._criteria.goals.base import Goal, Policy
from stopgen._criteria.orders import Orders

# A policy stands until the runs or the evidence have grown by this share.
_STALE_GROWTH = 1 / 24


class Dispatcher:
    """Follows a goal's policy, and refits it on a schedule set by counts alone.

    `phase`, in [0, 1), shifts which runs are audit runs.
    """

    def __init__(self, goal: Goal, planned_runs: int | None, phase: float) -> None:
        self._goal, self._planned_runs, self._phase = goal, planned_runs, phase
        self._policy: Policy | None = None
        self._fitted_evidence = self._fitted_runs = self._fitted_successes = 0

    def orders(self, evidence: Evidence, account: Account) -> Orders:
        if self._policy is None or self._is_stale(self._policy, evidence, account):
            self._policy = self._goal.policy(evidence, account, self._planned_runs)
            self._fitted_evidence, self._fitted_runs = evidence.runs, account.runs
            self._fitted_successes = evidence.counts.solved.total()
        return self._policy.orders(account, self._phase)

    def _is_stale(self, policy: Policy, evidence: Evidence, account: Account) -> bool:
        awaits_successes = policy.decision.successes_needed is not None
        return (
            evidence.runs > self._fitted_evidence * (1 + _STALE_GROWTH)
            or account.runs >= self._fitted_runs * (1 + _STALE_GROWTH)
            or account.runs >= self._fitted_runs + policy.lifetime
            or (awaits_successes and evidence.counts.solved.total() != self._fitted_successes)
        )
