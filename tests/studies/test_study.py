import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import stopgen
from stopgen import Campaign, SetupMismatchError, StopgenWarning, Study, run_campaign
from stopgen._errors import CannotRunError
from stopgen._persistence.journal import campaign_names
from study_work import FACTORS, evolve

SET_UPS = [("trap", 2), ("trap", 7), ("queens", 2), ("queens", 7)]
CURVES = {"horizon": 100, "method": "curves", "direction": "min", "seed": 1}

in_every_store = pytest.mark.parametrize(
    "store", ["sqlite", "folder", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)


def endings(campaign):
    return [(r.id, r.outcome, r.generation, r.audit) for r in campaign.records()]


def noting(order):
    def run(campaign, seed, **factors):
        order.append((seed, *factors.values()))
        campaign.start_run().report(3, solved=True)

    return run


@pytest.mark.parametrize("workers", [1, 2])
@in_every_store
def test_runs_every_seed_of_every_set_up_once(store, workers, capsys):
    results = Study(store, FACTORS, **CURVES).run(evolve, seeds=3, workers=workers)
    assert results == {key: {seed: (*key, seed) for seed in range(3)} for key in SET_UPS}
    assert re.search(r"12/12 4 of 4 set-ups, \d+ solved", capsys.readouterr().err)

    again = Study(store, FACTORS, **CURVES)
    assert again.run(evolve, seeds=3, workers=workers) == {key: {} for key in SET_UPS}
    assert [len(campaign.records()) for campaign in again] == [3] * 4


def test_each_set_up_goes_as_it_would_in_a_campaign_of_its_own():
    study = Study(None, FACTORS, **CURVES)
    study.run(evolve, seeds=30, progress=False)
    for problem, tournament in SET_UPS:
        alone, levels = Campaign(**CURVES), {"problem": problem, "tournament": tournament}
        run_campaign(alone, lambda c, s, levels=levels: evolve(c, s, **levels), 30, progress=False)
        assert endings(study.campaign(**levels)) == endings(alone)
        assert study.campaign(**levels).summary().planned_runs == 30
        assert alone.summary().outcomes["stopped"] > 0


def test_it_compares_as_its_store_and_its_export_do(tmp_path):
    study = Study(tmp_path / "s.db", FACTORS, target={"trap": 1, "queens": 2}, **CURVES)
    study.run(lambda *run, target, **factors: evolve(*run, **factors), 20, progress=False)
    stopgen.export(study, tmp_path / "s.csv")
    table = study.compare("tournament", control=2)
    assert (table.within, table.control) == (("problem",), 2)
    assert [tuple(row.factors.values()) for row in table.rows] == SET_UPS
    for source in study, tmp_path / "s.db", tmp_path / "s.csv":
        other = stopgen.compare(source, by="tournament", within="problem", control=2)
        for part in "rows", "pairs":
            assert sorted(map(repr, getattr(other, part))) == sorted(
                map(repr, getattr(table, part))
            )
    assert study.compare("problem").within == ("tournament",)


def test_more_seeds_and_a_new_level_extend_it_in_any_order(tmp_path):
    Study(tmp_path / "s.db", FACTORS, horizon=100).run(evolve, seeds=2, progress=False)
    wider = Study(
        tmp_path / "s.db", {"tournament": np.array([7.0, 3, 2]), "problem": ["trap"]}, horizon=100
    )
    results = wider.run(evolve, seeds=3, progress=False)
    assert {key: list(new) for key, new in results.items()} == {
        (7, "trap"): [2],
        (3, "trap"): [0, 1, 2],
        (2, "trap"): [2],
    }
    assert "problem=trap, tournament=3" in campaign_names(str(tmp_path / "s.db"))


def test_set_ups_take_turns_and_a_new_level_catches_up_by_degrees(tmp_path):
    order = []
    Study(tmp_path / "s.db", {"size": [1, 2]}, horizon=9).run(noting(order), 2, progress=False)
    assert order == [(0, 1), (0, 2), (1, 1), (1, 2)]
    Study(tmp_path / "s.db", {"size": [1, 3]}, horizon=9).run(noting(order), 4, progress=False)
    assert order[4:] == [(2, 1), (0, 3), (1, 3), (3, 1), (2, 3), (3, 3)]


def test_runs_in_flight_together_are_of_different_set_ups():
    study, gate, seen = Study(None, FACTORS, horizon=9), threading.Barrier(4), []

    def run(campaign, seed, **_):
        with campaign.start_run() as run:
            gate.wait(60)
            seen.append(len(campaign.summary().in_flight))
            gate.wait(60)
            run.report(9)

    with ThreadPoolExecutor(10) as threads:
        study.run(run, seeds=5, executor=threads, workers=4, progress=False)
    assert seen == [1] * 20


@pytest.mark.slow
def test_on_dask(tmp_path):
    from distributed import Client, LocalCluster

    study = Study(tmp_path / "study", FACTORS, **CURVES)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        results = study.run(evolve, 30, executor=client.get_executor(), workers=2, progress=False)
    assert results == {key: {seed: (*key, seed) for seed in range(30)} for key in SET_UPS}
    assert all(campaign.summary().outcomes["stopped"] for campaign in study)


def test_options_and_the_target_may_differ_by_set_up(tmp_path):
    def opened(trap_target):
        return Study(
            tmp_path / "s.db",
            FACTORS,
            horizon={"trap": 100, "queens": 50, "unused": 1},
            epsilon=lambda tournament: tournament / 100,
            config=lambda **factors: {"of": len(factors)},
            target={"trap": trap_target, "queens": 0},
        )

    def run(campaign, seed, problem, tournament, target):
        campaign.start_run().report(1, solved=True)
        return campaign.horizon, campaign.criterion.epsilon, target

    results = opened(40).run(run, 1, progress=False)
    assert [each[0] for each in results.values()] == [
        (100, 0.02, 40),
        (100, 0.07, 40),
        (50, 0.02, 0),
        (50, 0.07, 0),
    ]
    config = {"problem": "trap", "tournament": 7, "target": 40, "of": 2}
    Campaign(tmp_path / "s.db", name="problem=trap, tournament=7", horizon=100, config=config)
    with pytest.raises(SetupMismatchError, match=r"\['target'\] was 40 and is now 39"):
        opened(39)


def test_a_level_may_stand_for_any_object_and_a_rule_is_no_function():
    factors = {"pick": {"least": min, "most": max}}
    study = Study(None, factors, horizon=lambda pick: pick(5, 9), rule=stopgen.Stagnation(3))
    assert study.factors == {"pick": ["least", "most"]}
    assert [campaign.horizon for campaign in study] == [5, 9]
    order = []
    study.run(noting(order), [4], progress=False)
    assert order == [(4, min), (4, max)]


def test_a_larger_plan_of_the_users_stands():
    study = Study(None, {"size": [1, 2]}, horizon=9, planned_runs={1: 50, 2: 2})
    study.run(noting([]), 3, progress=False)
    assert [campaign.summary().planned_runs for campaign in study] == [50, 3]


@in_every_store
def test_long_levels_keep_their_set_ups_apart(store):
    study = Study(store, {"formula": ["x" * 300 + end for end in "ab"]}, horizon=9)
    study.run(noting([]), 1, progress=False)
    assert len(campaign_names(store)) == 2
    assert len(pickle.loads(pickle.dumps(study))) == 2


@in_every_store
def test_many_set_ups_hold_few_connections(store):
    def count(campaign, seed, size):
        campaign.start_run().report(3, solved=True)
        return len(list(Path("/dev/fd").iterdir()))

    before = len(list(Path("/dev/fd").iterdir()))
    results = Study(store, {"size": range(20)}, horizon=9).run(count, 1, progress=False)
    assert max(each[0] for each in results.values()) < before + 10


def failing_at_size_1(campaign, seed, size):
    with campaign.start_run() as run:
        run.report(3 // (size - 1), solved=True)


def test_an_exception_names_its_set_up_and_starts_nothing_more():
    study = Study(None, {"size": [2, 1, 3]}, horizon=9)
    with pytest.raises(ZeroDivisionError) as caught:
        study.run(failing_at_size_1, 5, progress=False)
    assert caught.value.__notes__ == ["This was seed 0 of size=1."]
    assert [len(campaign.records()) for campaign in study] == [1, 1, 0]


def test_told_to_continue_it_leaves_a_hopeless_set_up_and_finishes_the_others():
    study = Study(None, {"size": [1, 2]}, horizon=9)
    with pytest.warns(StopgenWarning, match="of size=1 failed"), pytest.raises(ZeroDivisionError):
        study.run(failing_at_size_1, 25, on_error="continue", progress=False)
    assert [len(campaign.records()) for campaign in study] == [20, 25]


def test_what_no_seed_would_mend_ends_it_at_once():
    def run(campaign, seed, size):
        raise CannotRunError("no such program")

    with pytest.raises(CannotRunError):
        Study(None, {"size": [1, 2]}, horizon=9).run(run, 3, on_error="continue", progress=False)


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        ({}, {}, "factors must map names"),
        ({"a,b": [1]}, {}, "without a comma"),
        ({"a": "trap"}, {}, "must be a list or a dict"),
        ({"a": {1, 2}}, {}, "must be a list or a dict"),
        ({"a": []}, {}, "has no levels"),
        ({"a": [2, 2.0]}, {}, "one level twice"),
        ({"a": [2, "2"]}, {}, "one level twice"),
        ({"a": [min]}, {}, "name them in a dict"),
        ({"a": [float("nan")]}, {}, "cannot be a level"),
        ({"a": ["x", "x, b=y"], "b": ["y, b=z", "z"]}, {}, "would have one name"),
        ({"a": range(200), "b": range(200)}, {}, "limit is 10,000"),
        (FACTORS, {"horizon": {"trap": 5}}, "for 'problem' it lacks 'queens'"),
        (FACTORS, {"horizon": {"trap": 5, "queens": -1}}, "horizon must be"),
        ({"a": [1], "b": [1]}, {"horizon": {1: 5}}, "levels of 'a' or of 'b'"),
        (FACTORS, {"horizon": lambda size: 5}, "after factors"),
        (FACTORS, {"population": 5}, "no option 'population'"),
        (FACTORS, {"config": {"problem": "x"}}, "'problem' is given twice"),
    ],
)
def test_bad_arguments_leave_nothing_behind(tmp_path, factors, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Study(tmp_path / "s.db", factors, **{"horizon": 9} | options)
    assert not list(tmp_path.iterdir())


def test_a_function_that_does_not_fit_or_an_unknown_set_up_is_named():
    study = Study(None, FACTORS, horizon=9, target=3)
    with pytest.raises(TypeError, match=r"take \(campaign, seed, problem, tournament, target\)"):
        study.run(evolve, 3)
    for levels in {"problem": "trap"}, {"problem": "trap", "tournament": 3}:
        with pytest.raises(ValueError, match="is no set-up"):
            study.campaign(**levels)
