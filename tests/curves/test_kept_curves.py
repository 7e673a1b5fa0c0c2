"""What a record keeps of a run's fitness."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stopgen import Campaign, Curve
from stopgen._curves.recorder import marks

NAN, INF = math.nan, math.inf


def kept(generations, best, median=None, direction="min", horizon=None, look=False):
    """The curve of a run that reports these. If `look`, its record is read after each report."""
    run = Campaign(horizon=horizon or generations[-1] + 1, direction=direction).start_run()
    for point in zip(generations, best, [None] * len(best) if median is None else median):  # noqa: B905
        run.report(point[0], best=point[1], median=point[2])
        assert not look or run.record.curve is not None
    run.finish()
    return run.record.curve


@pytest.mark.parametrize("horizon", [200, 10_000, 10**6, 10**12])
def test_a_curve_takes_about_2_kb_whatever_the_horizon(horizon):
    rng = np.random.default_rng(0)  # every report improves, and no digit repeats: the worst case
    generations = np.unique([*marks(horizon), *rng.integers(horizon, size=20_000)])
    best = -rng.random(len(generations)).cumsum()
    curve = kept(generations, best, best + rng.random(len(best)), horizon=horizon)
    assert 64 < len(curve.generations) <= 128
    assert len(Curve(curve.generations, curve.best, curve.median).to_text()) < 2_600
    assert len(curve.to_text()) < 3_000  # with its seconds, which differ from run to run
    assert [curve.best_at(mark) for mark in marks(horizon)] == list(
        best[generations.searchsorted(marks(horizon))]
    )


@pytest.mark.parametrize(
    ("direction", "reported", "best"),
    [
        ("min", [5, 7, 3, 4], [5, 5, 3, 3]),
        ("max", [5, 7, 3, 8], [5, 7, 7, 8]),
        ("min", [-1, -2, 0, -1e300], [-1, -2, -2, -1e300]),
        ("min", [NAN, INF, NAN, 2, -INF], [NAN, INF, INF, 2, -INF]),
        ("max", [-INF, NAN, -3, None], [-INF, -INF, -3, -3]),
        (None, [5, 7, NAN, 3], [5, 7, 7, 3]),
    ],
)
def test_it_holds_the_best_so_far(direction, reported, best):
    curve = kept(range(len(best)), reported, direction=direction)
    assert curve == Curve(range(len(best)), best, direction=direction)
    assert Curve.from_text(curve.to_text()) == curve == pickle.loads(pickle.dumps(curve))


@pytest.mark.parametrize("best", [None, NAN])
def test_a_run_without_a_fitness_has_none(best):
    assert kept([0, 1], [best, best]) is None


def test_skipped_generations_are_not_made_up():
    curve = kept([3, 40, 41, 900], [9, 8, 8, 2], [10, 11, 12, 13], horizon=1000)
    assert curve == Curve([3, 40, 41, 900], [9, 8, 8, 2], [10, NAN, 12, 13], "min")
    assert math.isnan(curve.best_at(2)) and curve.best_at(899) == 8


def test_nothing_past_the_horizon_is_kept():
    assert kept([0, 12], [9, 1], horizon=10) == Curve([0, 10], [9, 9], direction="min")


@given(st.integers(0, 2**32), st.floats(0.01, 1), st.integers(1, 9))
def test_thinning_delays_an_improvement_by_less_than_the_resolution(seed, rate, step):
    rng, generations = np.random.default_rng(seed), np.arange(0, 400 * step, step)
    best = np.cumsum(rng.random(400) < rate)
    curve = kept(generations, best, direction="max")
    for generation, value in zip(generations, best, strict=True):
        assert curve.best_at(generation) <= value
        assert curve.best_at(generation + curve.resolution - 1) >= value
    assert curve.generations[curve.best.argmax()] == generations[best.argmax()]


@pytest.mark.parametrize("improvements", [100, 130, 260, 530])
def test_looking_at_a_run_does_not_change_its_curve(improvements):
    """Some looks find too many points: those of the marks and the latest report come on top."""
    generations = range(3000, 3000 + 2 * improvements + 500)
    best = [min(place // 2, improvements) for place in range(len(generations))]
    assert kept(generations, best, direction="max", look=True) == kept(
        generations, best, direction="max"
    )


@pytest.mark.parametrize("text", ["", "min:1", "up:1:AAAA", "min:x:AAAA", "min:1:AAAA", "min:1:"])
def test_text_that_is_no_curve_is_refused(text):
    with pytest.raises(ValueError, match="curve"):
        Curve.from_text(text).best_at(0)
