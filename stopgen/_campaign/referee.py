"""Says, after each generation, whether a run is over and how."""

from typing import NamedTuple

from stopgen._criteria.orders import Orders
from stopgen._runs.record import Outcome


class Verdict(NamedTuple):
    """How a run ends, and the generation that goes on its record."""

    outcome: Outcome
    generation: int
    note: str = ""


class Referee:
    """Holds one run to its orders. Live runs and replayed ones both go through it.

    `own_limit` is the last generation that the user's own loop will reach.
    """

    def __init__(self, orders: Orders, horizon: int, own_limit: int | None = None) -> None:
        self._orders, self._horizon = orders, horizon
        self._last = orders.ceiling if own_limit is None else min(orders.ceiling, own_limit)

    def verdict(self, generation: int, solved: bool) -> Verdict | None:
        """None means that the run goes on."""
        if solved or generation >= self._last:
            return self._at_the_end(generation, solved)
        rule = self._orders.rule
        if rule is not None and (reason := rule.reason_to_stop(generation)):
            return Verdict(Outcome.GAVE_UP, generation, reason)
        return None

    def _at_the_end(self, generation: int, solved: bool) -> Verdict:
        if generation > self._horizon:
            late = f"solved at generation {generation}, past the horizon" if solved else ""
            return Verdict(Outcome.HORIZON, self._horizon, late)
        if solved:
            return Verdict(Outcome.SOLVED, generation)
        if generation == self._horizon:
            return Verdict(Outcome.HORIZON, generation)
        is_capped = generation >= self._orders.ceiling
        return Verdict(Outcome.CAPPED if is_capped else Outcome.BUDGET, generation)
