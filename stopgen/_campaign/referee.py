"""Says, after each generation, whether a run is over and how."""

import math
from typing import NamedTuple

from stopgen._criteria.policy import Orders, StopCheck
from stopgen._curves.curve import Curve, Direction, points_of
from stopgen._errors import warn
from stopgen._runs.record import Outcome
from stopgen._units import Unit


class Ruling(NamedTuple):
    """How a run ends, and the position that goes on its record."""

    outcome: Outcome
    position: int
    note: str = ""
    solved_late: bool = False


class Referee:
    """Holds one run to its orders. Live runs and replayed ones both go through it.

    Args:
        own_limit: The last generation that the user's own loop will reach.
        observed_to: Let the run go on to here, and only note where its rule would stop it.
        unit: That of every position but `own_limit`, which is always a generation.

    Attributes:
        proposed_stop: The position at which the rule said stop, whether or not the run did.
    """

    def __init__(
        self,
        orders: Orders,
        horizon: int,
        own_limit: int | None = None,
        observed_to: int | None = None,
        unit: Unit = Unit.GENERATIONS,
    ) -> None:
        self.proposed_stop: int | None = None
        self._orders, self._horizon, self._unit = orders, horizon, unit
        self._ceiling = orders.ceiling if observed_to is None else observed_to
        self._own_limit = math.inf if own_limit is None else own_limit
        self._goes_on = observed_to is not None or orders.audit
        self._check: StopCheck | None = None

    def begin(
        self, direction: Direction, earlier: Curve | None = None, proposed_stop: int | None = None
    ) -> None:
        """Set the rule to work. A resumed run brings its `earlier` curve and any proposed stop."""
        self.proposed_stop = proposed_stop
        if self._orders.rule is not None and proposed_stop is None:
            self._check = self._orders.rule.new_check(direction, self._unit)
            for point in points_of(earlier) if earlier else ():
                self._ask(*point)

    def let_run_on(self) -> None:
        """Lift the cap and the rule, as the run has had its success."""
        self._ceiling, self._check = self._horizon, None

    def verdict(
        self, generation: int, position: int, solved: bool, best: float, median: float
    ) -> Ruling | None:
        """None means that the run goes on. `best` is the best so far."""
        if solved or position >= self._ceiling or generation >= self._own_limit:
            return self._at_the_end(position, solved)
        if self._check is None or position >= self._orders.ceiling:
            return None
        if not (reason := self._ask(position, best, median)):
            return None
        self.proposed_stop, self._check = position, None
        note = f"stopped at {self._unit.brief(position)}: {reason}"
        return None if self._goes_on else Ruling(Outcome.STOPPED, position, note)

    def _ask(self, position: int, best: float, median: float) -> str | None:
        try:
            return None if self._check is None else self._check(position, best, median)
        except Exception as error:  # a fault in a rule must not cost the user a run
            self._check = None
            warn(f"the stopping rule failed, so this run goes on without it: {error!r}")
            return None

    def _at_the_end(self, position: int, solved: bool) -> Ruling:
        if position > self._horizon:
            late = f"solved at {self._unit.at(position)}, past the horizon" if solved else ""
            return Ruling(Outcome.HORIZON, self._horizon, late, solved)
        if solved:
            return Ruling(Outcome.SOLVED, position)
        if position == self._horizon:
            return Ruling(Outcome.HORIZON, position)
        is_capped = position >= self._ceiling
        return Ruling(Outcome.CAPPED if is_capped else Outcome.BUDGET, position)
