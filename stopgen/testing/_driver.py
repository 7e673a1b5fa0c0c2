"""What the contract suite needs of a framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from stopgen._campaign.campaign import Campaign

ObjectiveFunction = Callable[[Iterable[float]], float]


class Driver(ABC):
    """Tells `contract_tests` how to run a small seeded search, with your adapter and without.

    The search minimises the given function of a few real numbers, with at least five evaluations
    in generation 0, and draws all its randomness from the seed. If the framework can evaluate a
    generation in several batches, make one driver that does, with a search that drops good points.

    Attributes:
        name: Shows in the tests' ids. The default is the class's name.
        seed: One with which the search improves on generation 0 within five generations.
        warns_of_short_budget: False if the adapter gives `Tracker.start` no advice.
        can_minimise: If False, the driver negates the objective and a numeric target.
        accepts_nan: False if the framework itself raises a ValueError that names NaN.
        shows_population: False if the framework tells the adapter only its best value.

    >>> import random, stopgen
    >>> class RandomSearch(Driver):
    ...     def stock(self, objective, seed, last, stop=lambda generation, values: False):
    ...         rng = random.Random(seed)
    ...         for generation in range(last + 1):
    ...             if stop(generation, [objective([rng.random()]) for _ in range(5)]):
    ...                 break
    ...         return rng.getstate()
    ...     def adapted(self, campaign, objective, seed, last, give_up_at=None, **options):
    ...         tracker = stopgen.Tracker(campaign, **options)
    ...         def stop(generation, values):
    ...             return tracker.report(generation, values) or generation == give_up_at
    ...         with tracker.start("min", budget=last, advice="last={}".format):
    ...             return self.stock(objective, seed, last, stop), tracker
    ...     def value_of(self, winner):
    ...         return winner
    ...     def reaches(self, value):
    ...         return lambda individual: not individual > value
    >>> state, tracker = RandomSearch().adapted(Campaign(horizon=6), sum, 1, 6, target=0.05)
    >>> state == RandomSearch().stock(sum, 1, tracker.run.record.generation)
    True
    """

    name = ""
    seed = 3
    warns_of_short_budget = True
    can_minimise = True
    accepts_nan = True
    shows_population = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)

    @abstractmethod
    def stock(self, objective: ObjectiveFunction, seed: int, last: int) -> object:
        """Run without stopgen.

        Args:
            objective: Call it once for each evaluation, in this process.
            seed: For the search.
            last: The last generation that the framework's own budget allows.

        Returns:
            All that the run leaves behind (population, log, random state), ready for `==`.
        """

    @abstractmethod
    def adapted(
        self,
        campaign: Campaign,
        objective: ObjectiveFunction,
        seed: int,
        last: int,
        *,
        run_id: str | int | None = None,
        offset: int | None = None,
        give_up_at: int | None = None,
        saved: Any = None,
        **target: Any,
    ) -> tuple[object, Any]:
        """Run under stopgen.

        Args:
            objective, seed, last: As for `stock`.
            campaign, run_id, offset, target: For the adapter. `target` holds its `target`,
                `tolerance` and `solved`, and for a driver with `point_of` also `keep` and `test`.
            give_up_at: A generation after which a stopping rule of the user's own ends the run.
            saved: What `save` gave, to go on from. A driver without `save` is never passed it.

        Returns:
            What `stock` would, and the object that has `run` and `winner`.
        """

    def save(self, objective: ObjectiveFunction, seed: int, last: int) -> tuple[Any, int | None]:
        """Run as `stock` does, and keep what a user would go on from.

        Leave it out only if the framework can take no population from elsewhere.

        Returns:
            The population or the optimiser, and the offset that carries its run on. That is None
            for an optimiser that knows its generation.
        """
        raise NotImplementedError

    def in_place(
        self, campaign: Campaign, objective: ObjectiveFunction, seed: int, last: int, **target: Any
    ) -> tuple[object, Any]:
        """Run with the adapter in place of what it adapts, as in `ga.run = attach(ga.run, ...)`.

        Do that twice before the run, as a notebook does whose cell is run again. Leave this out
        only if the adapter wraps no function or method.

        Returns:
            What `adapted` would.
        """
        raise NotImplementedError

    def point_of(self, solution: Any) -> Iterable[float]:
        """Return what the objective was given for this `record.solution`.

        Leave it out only if the adapter takes neither `keep` nor `test`.
        """
        raise NotImplementedError

    @abstractmethod
    def value_of(self, winner: Any) -> float:
        """Return the objective's value for the adapter's `winner`."""

    @abstractmethod
    def reaches(self, value: float) -> Callable[[Any], object]:
        """Return a predicate for the adapter: true where the objective is not above `value`."""
