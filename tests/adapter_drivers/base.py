"""What the contract suite needs of a framework."""

from abc import ABC, abstractmethod


class Objective:
    """A sphere to minimise. It keeps every value, as a witness that is independent of stopgen.

    `tamper(number, value)` may replace the value of the evaluation with that number, or raise.
    """

    def __init__(self, tamper=None):
        self.values = []
        self._tamper = tamper

    def __call__(self, point):
        value = float(sum((x - 0.123) ** 2 for x in point))
        if self._tamper is not None:
            value = self._tamper(len(self.values), value)
        self.values.append(value)
        return value


class Driver(ABC):
    """Runs a small seeded search. `last` is the last generation that its own budget allows.

    Both runs return all that they leave behind (population, log, random state), ready for `==`.
    """

    name: str
    warns_of_short_budget = True
    can_minimise = True  # if not, the driver negates the objective and the target
    accepts_nan = True  # if not, the framework itself raises on a NaN fitness

    def as_fitness(self, value):
        """The fitness that the framework sees for this objective value."""
        return value if self.can_minimise else -value

    @abstractmethod
    def stock(self, objective, seed, last):
        """Run without stopgen."""

    @abstractmethod
    def adapted(self, campaign, objective, seed, last, *, run_id=None, give_up_at=None, **target):
        """Run under stopgen. Return the state, and the object that has `run` and `winner`."""

    @abstractmethod
    def value_of(self, winner):
        """The objective value of an adapter's winner."""

    @abstractmethod
    def reaches(self, value):
        """A predicate, in the adapter's terms, for an objective value at or below this one."""
