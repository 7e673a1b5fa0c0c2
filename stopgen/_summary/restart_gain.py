"""What restarts have gained, against letting each run go on."""

from dataclasses import dataclass

from stopgen._statistics.estimates import Estimates
from stopgen._statistics.types import Interval
from stopgen._units import Length, Position, Unit


@dataclass(frozen=True)
class RestartGain:
    """The cost of a success with restarts, and with longer runs. Costs are in the campaign's unit.

    Attributes:
        cost_per_success: All that the campaign spent, over its successes.
        longest: The horizon, or the furthest that enough runs went to tell what happens by then.
        cost_of_longest: An estimate of what a success costs if every run may go on to `longest`.
            None if no run succeeded by then.
        gain: That over `cost_per_success`: the factor by which restarts raised the successes for
            the same cost.
        gain_at_horizon: Limits of that factor against runs to the horizon, if `longest` is short
            of it. They take all the unsolved runs to succeed right after `longest`, or none of them
            ever to, and do not allow for chance.
    """

    cost_per_success: Length
    longest: Position
    cost_of_longest: Length | None
    gain: float | None
    gain_at_horizon: Interval | None


def restart_gain(
    estimates: Estimates, spent: int, successes: int, unit: Unit
) -> RestartGain | None:
    """None until a success has cost something."""
    if not successes or not spent:
        return None
    horizon, cost = estimates.horizon or 0, spent / successes
    longest = horizon if estimates.table.knows(horizon) else max(estimates.table.reach, 0)
    if not (solved := float(estimates.table.probability(longest))):
        return RestartGain(cost, longest, None, None, None)
    endings = estimates.counts.endings(horizon)
    length = float(endings.mean_length(longest)) - (unit is not Unit.GENERATIONS)
    going = 1 - float(endings.probability(longest))
    at_best = (length + going) / min(solved + going, 1)
    at_worst = (length + going * (horizon - longest)) / solved
    limits = Interval(at_best / cost, at_worst / cost) if longest < horizon else None
    return RestartGain(cost, longest, length / solved, length / solved / cost, limits)
