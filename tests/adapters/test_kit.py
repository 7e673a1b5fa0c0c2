"""The adapter kit, used as another package would use it."""

import math
import pickle
import re
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest

from adapter_drivers import DRIVERS, Objective
from adapter_drivers.for_cma import CmaDriver
from simulation import ROOT
from stopgen import Adapter, Campaign, RunFinishedError, StopgenWarning, Tracker
from stopgen.testing import contract_tests

NAN = math.nan


def started(direction="min", campaign=None, **options):
    tracker = Tracker(campaign or Campaign(horizon=9), **{"target": 0} | options)
    tracker.start(direction)
    return tracker


def counts(tracker):
    record = tracker.run.record
    return record.generation, record.evaluations, record.best


@pytest.mark.parametrize(
    "form",
    [list, tuple, iter, np.array, lambda row: np.array(row)[:, None], lambda row: zip(row)],
    ids=["list", "tuple", "iterator", "array", "column", "1-tuples"],
)
@pytest.mark.parametrize(("direction", "sign"), [("min", 1), ("max", -1)])
def test_keeps_the_best_so_far_and_counts(form, direction, sign):
    tracker = started(direction)
    for generation, row in enumerate([[NAN, 5, 3], [4, NAN], [NAN], []]):
        assert not tracker.report(generation, form([sign * value for value in row]))
    assert counts(tracker) == (3, 6, sign * 3)


def test_an_infinite_value_is_the_best_until_another_comes():
    tracker = started()
    tracker.report(0, [NAN, math.inf])
    assert tracker.best == math.inf


def test_a_log_that_gives_only_the_best_and_a_total():
    tracker = started()
    tracker.report(0, [4.0], total_evaluations=0, population=())
    assert counts(tracker) == (0, None, 4)
    tracker.report(5, [2.0], total_evaluations=600, population=[3.5])
    assert counts(tracker) == (5, 600, 2)
    assert tracker.report(6, [NAN], total_evaluations=700, solved=True)
    assert (tracker.run.record.outcome, *counts(tracker)) == ("solved", 6, 700, 2)


def test_the_winner_is_a_copy_of_the_best_success():
    individuals = [["a"], ["b"], ["c"], ["d"]]
    tracker = started(target=lambda one: one != ["b"])
    assert tracker.report(0, [NAN, 1, 3, 2], individuals)
    individuals[3].clear()
    assert (tracker.winner, tracker.best) == (["d"], 1)


def test_one_individual_must_meet_each_objective():
    tracker = started(["max", "min"], target=(5, 1))
    assert not tracker.report(0, [(9, 2), (4, 0), (99, NAN)])
    assert tracker.report(1, np.array([(5, 1), (6, 0), (7, 2)]), "abc")
    assert (tracker.winner, tracker.best) == ("b", 9)


@pytest.mark.parametrize("counting", ["evaluations", "total_evaluations"])
@pytest.mark.parametrize(("offset", "expected"), [(0, (0, 7, 5)), (3, (3, 17, 1))])
def test_a_resumed_run_carries_on_unless_it_starts_again(counting, offset, expected):
    campaign = Campaign(horizon=9)
    first = started(campaign=campaign, run_id="a")
    first.report(2, [1], evaluations=10)
    first.run.finish("interrupted")
    second = started(campaign=campaign, run_id="a", offset=offset)
    second.report(0, [5], **{counting: 7})
    assert (counts(second), len(campaign.records())) == (expected, 1)


@pytest.mark.parametrize("copy", [deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_resumes_from_where_it_was_made(copy):
    campaign = Campaign(horizon=9)
    tracker = started(campaign=campaign)
    tracker.report(0, [4, 5])
    saved = copy(tracker)
    tracker.report(1, [1, 2, 3])
    tracker.run.finish("crashed")
    assert not tracker.finished
    saved.start()
    saved.report(1, [6])
    assert (counts(saved), len(campaign.records())) == ((1, 3, 4), 1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda tracker: tracker.report(2, 0.0), "a fitness for each individual"),
        (lambda tracker: tracker.report(2, ["0"]), "must be a number"),
        (lambda tracker: tracker.report(2, [(0, 0)]), "must hold 1 value"),
        (lambda tracker: tracker.report(2, [0, 0], "a"), r"2 value\(s\) came with 1"),
        (lambda tracker: tracker.report(2, [0], evaluations=-1), "0 or more"),
        (lambda tracker: tracker.report(2, [0], evaluations=1, total_evaluations=1), "not both"),
        (lambda tracker: tracker.report(2, [0], solved=0.3), "True or False"),
        (lambda tracker: tracker.report(2, [], solved=True), "needs a value"),
        (lambda tracker: tracker.report(0, [0]), "count upwards"),
        (lambda tracker: tracker.start("down"), "direction must be one of 'min', 'max'"),
        (lambda tracker: tracker.start(["min", "min"]), "one for each objective"),
        (lambda tracker: tracker.start("min", weights=[1]), "leave direction out"),
        (lambda tracker: tracker.start("max"), "at most 0.*at least 0"),
    ],
)
def test_misuse_says_what_to_change_and_changes_nothing(misuse, message):
    tracker = started()
    tracker.report(1, [3])
    with pytest.raises((TypeError, ValueError), match=message):
        misuse(tracker)
    assert not tracker.report(2, [4])
    assert (counts(tracker), tracker.winner) == ((2, 2, 3), None)


def after_a_break(*generations):
    campaign = Campaign(horizon=9)
    first = started(campaign=campaign, run_id="a")
    for generation, values in enumerate(generations):
        first.report(generation, values)
    first.run.finish("interrupted")
    return started(campaign=campaign, run_id="a")


@pytest.mark.parametrize("values", [[2, 3, 4, 8, 9], [5, 6, 6.5, 7, 8]], ids=["better", "the last"])
def test_a_start_that_seems_to_have_evolved_is_warned_of_and_goes_on(values):
    tracker = after_a_break([5, 7, 8, 9, 9], [5, 7, 7, 8, 9], [5, 6, 6.5, 7, 8])
    with pytest.warns(StopgenWarning, match=r"got to generation 2.*offset="):
        assert not tracker.report(0, values)
    assert (tracker.run.record.outcome, *counts(tracker)) == ("running", 0, 5, min(values))


@pytest.mark.parametrize("kind", ["real", "whole"])
def test_a_random_start_is_not_taken_for_an_evolved_one(kind):
    rng = np.random.default_rng(0)

    def population(mean):
        return rng.normal(mean, 5, 30) if kind == "real" else rng.binomial(100, mean / 100, 30)

    for _ in range(100):
        tracker = after_a_break(population(50), population(47), population(44))
        tracker.report(0, population(50))
        assert counts(tracker)[:2] == (0, 30)


def test_a_campaign_of_evaluations_refuses_an_optimiser_that_counts_none():
    tracker = started(campaign=Campaign(horizon=100, unit="evaluations"))
    tracker.report(0, [4.0], total_evaluations=0)
    with pytest.raises(ValueError, match="counts evaluations"):
        tracker.report(1, [3.0], total_evaluations=0)


def test_an_own_clock_decides_in_a_campaign_of_seconds():
    tracker = started(campaign=Campaign(horizon=1000, unit="seconds"))
    assert [tracker.report(g, [1], seconds=400 * g) for g in range(4)] == [False] * 3 + [True]


def test_calls_out_of_order_are_refused():
    tracker = Tracker(Campaign(horizon=9), target=0)
    with pytest.raises(RuntimeError, match="call start"):
        tracker.report(0, [1])
    tracker.start()
    with pytest.raises(RuntimeError, match="direction is not known"):
        tracker.report(0, [1])
    tracker.start("min")
    assert tracker.report(0, [0], "a")
    with pytest.raises(RunFinishedError):
        tracker.report(1, [-1], "b")
    assert (tracker.winner, tracker.best, tracker.finished) == ("a", 0, True)


def test_a_refused_call_does_not_show_the_run_before():
    adapter = Adapter(Campaign(horizon=9), target=0)
    tracker = adapter.track()
    tracker.start("min")
    tracker.report(0, [0])
    with pytest.raises(ValueError, match="give its run_id"):
        adapter.track(offset=2)
    assert adapter.winner is None and not hasattr(adapter, "run")


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("deap-eaSimple", 10),
        ("deap-eaMuPlusLambda", 10),
        ("deap-eaMuCommaLambda", 10),
        ("pymoo-attach-minimize-GA", 8),
        ("pygad-elitist", 8),
        ("gplearn-seeded", 10),
        ("example-scipy", 9),
    ],
)
def test_the_tracker_is_told_which_values_are_the_population(name, size, monkeypatch):
    sizes, report = [], Tracker.report

    def counting(self, generation, values, *individuals, population=None, **options):
        sizes.append(len(list(values if population is None else population)))
        return report(self, generation, values, *individuals, **options)

    monkeypatch.setattr(Tracker, "report", counting)
    (driver,) = (one for one in DRIVERS if one.name == name)
    driver.adapted(Campaign(horizon=3), Objective(), 1, 3, target=-1)
    assert sizes == [size] * 4


@pytest.mark.slow
def test_a_cap_takes_hold_in_the_example(tmp_path):
    command = [sys.executable, ROOT / "examples" / "scipy_de_adapter.py"]
    assert re.search(
        r"Runs .* \d+ capped", subprocess.check_output(command, cwd=tmp_path, text=True)
    )


def test_the_contract_takes_only_drivers():
    with pytest.raises(TypeError, match="Driver objects"):
        contract_tests(CmaDriver)


@pytest.mark.slow
def test_another_package_sees_where_its_adapter_breaks_the_contract(tmp_path):
    page = (ROOT / "docs" / "writing-an-adapter.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S))

    def run_pytest(text):
        (tmp_path / "test_mine.py").write_text(text, encoding="utf-8")
        command = [sys.executable, "-B", "-m", "pytest", "-q", "test_mine.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert (done := run_pytest(code)).returncode == 0, done.stdout
    miscounting = code.replace("values, points)", "values, points, evaluations=1)")
    assert re.search(r"E +assert \(1, .*\) == \(5, ", run_pytest(miscounting).stdout)
