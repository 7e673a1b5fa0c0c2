"""Targets, as all adapters take them."""

import math

import numpy as np
import pytest

from stopgen import Campaign, Tracker
from stopgen._kit.target import Target


@pytest.mark.parametrize(
    ("target", "maximised", "text"),
    [
        (Target(89), [True], "at least 89"),
        (Target(89.0), [True], "at least 89"),
        (Target(np.array([89])), [True], "at least 89"),
        (Target(-0.0, np.float64(1e-6)), [False], "at most 0 (tolerance 1e-06)"),
        (Target((0.1, math.inf)), [True, False], "at least 0.1, at most inf"),
        (Target(solved=bool), [True, False], "a predicate"),
    ],
)
def test_the_stored_text(target, maximised, text):
    assert target.describe(maximised) == text


def test_tolerance_widens_the_target_in_the_objectives_direction():
    tracker = Tracker(Campaign(horizon=1), target=(10, -10), tolerance=(1, 2))
    tracker.start(["max", "min"])
    assert tracker.meets_target([9, -8])
    assert not tracker.meets_target([8.9, -8])
    assert not tracker.meets_target([9, -7.9])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": math.nan}, "must be a number"),
        ({"target": "89"}, "must be a number"),
        ({"target": True}, "must be a number"),
        ({"target": []}, "must be a number"),
        ({"target": math.inf}, "must be finite"),
        ({"target": 1, "tolerance": -1}, "0 or more"),
        ({"target": 1, "tolerance": (1, 2)}, "one for each target"),
        ({"solved": bool, "tolerance": 1}, "no effect on a predicate"),
        ({"solved": 89}, "goes in target="),
    ],
)
def test_bad_targets(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Target(**arguments)


def test_a_predicate_that_returns_a_fitness_is_refused():
    with pytest.raises(TypeError, match="True or False"):
        Target(solved=abs).accepts(0.3)
