"""What is measured of runs: the time to success, the final fitness, or a metric of the user's.

Each measure is one object that knows its values, the doubt about them, and its words.
"""

from collections.abc import Mapping, Sequence

from stopgen import _checks
from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._measures.facts import Facts
from stopgen._measures.final_fitness import FinalFitness, common_direction
from stopgen._measures.measure import MainMeasure
from stopgen._measures.metric import Metric, RankedMeasure
from stopgen._measures.time_to_success import TimeToSuccess
from stopgen._runs.run_set import RunSet
from stopgen._statistics.effort import KOZAS_Z

Metrics = str | Sequence[str] | Mapping[str, Direction | None] | None


def main_measure(has_target: bool, confidence: float = 0.9, z: float = KOZAS_Z) -> MainMeasure:
    """What runs with a target, or without one, are for."""
    return TimeToSuccess(confidence, z) if has_target else FinalFitness()


def named_metrics(metric: Metrics) -> dict[str, Direction | None]:
    """The user's `metric=`, checked: each name, with its direction if one was given."""
    names = [] if metric is None else [metric] if isinstance(metric, str) else metric
    if not isinstance(names, Sequence | Mapping) or not all(isinstance(n, str) for n in names):
        raise TypeError(
            f'metric must be a name, or a dict from names to "min" or "max", got {metric!r}'
        )
    given = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)
    return {
        name: None if way is None else _checks.choice(f"the direction of {name!r}", way, DIRECTIONS)
        for name, way in given.items()
    }


def metric_measure(
    name: str, direction: Direction | None, blocks: Sequence[Sequence[RunSet]]
) -> RankedMeasure:
    """A metric of these set-ups. "best" is the final fitness, if they know which is better."""
    if name == TimeToSuccess.name:
        raise ValueError(f"the {name} is compared anyway, given a target: rename such a metric")
    if name == "best" and all(own := [common_direction(block) for block in blocks]):
        if direction and set(own) != {direction}:
            raise ValueError(
                f'the runs\' own fitness is not "{direction}": give "best" no direction'
            )
        return FinalFitness(own[0] or "min")
    return Metric(name, direction, [runs for block in blocks for runs in block])


def warnings_of(facts: Facts) -> list[str]:
    """What anyone who quotes figures from these runs should know."""
    return [text for text, _ in main_measure(facts.has_target).warnings(facts)]
