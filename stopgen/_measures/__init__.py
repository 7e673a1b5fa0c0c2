"""What is measured of runs: the time to success, the final fitness, or a metric of the user's.

Each measure is one object that knows its values, the doubt about them, and its words.
"""

from stopgen._measures.facts import Facts
from stopgen._measures.final_fitness import FinalFitness
from stopgen._measures.measure import MainMeasure
from stopgen._measures.time_to_success import TimeToSuccess
from stopgen._statistics.effort import KOZAS_Z


def main_measure(has_target: bool, confidence: float = 0.9, z: float = KOZAS_Z) -> MainMeasure:
    """What runs with a target, or without one, are for."""
    return TimeToSuccess(confidence, z) if has_target else FinalFitness()


def warnings_of(facts: Facts) -> list[str]:
    """What anyone who quotes figures from these runs should know."""
    return [text for text, _ in main_measure(facts.has_target).warnings(facts)]
