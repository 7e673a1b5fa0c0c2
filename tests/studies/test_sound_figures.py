"""A study's figures are those of whole runs, or ranges that hold them, from any source."""

import random
from itertools import product

import numpy as np
import pytest

import stopgen
from stopgen import Study
from stopgen._statistics.weighted import describe, describe_between, figure_or_range

FIGURES = "lower_quartile", "median", "upper_quartile", "maximum", "mean", "variance"


def evolve(campaign, seed, shift):
    rng = random.Random(f"{seed} {shift}")
    floor, pace = rng.uniform(0, 10) + shift, rng.uniform(0.5, 0.8)
    with campaign.start_run() as run:
        for g in range(41):
            best, spent = floor + 100 * pace**g, (10 + 5 * shift) * (g + 1)
            solved = campaign.criterion.goal != "best" and best < 7
            costs = {"evaluations": spent, "seconds": spent / 100}
            if run.report(g, solved, best=best, metrics={"size": g + floor}, **costs):
                break


def studied(store=None, seeds=30, levels=(0, 2), **options):
    study = Study(
        store, {"shift": levels}, **{"horizon": 40, "direction": "min", "seed": 1} | options
    )
    study.run(evolve, seeds, progress=False)
    return study


@pytest.mark.parametrize(
    ("options", "observes"),
    [
        *((options, True) for options in [{}, {"goal": "best"}, {"rule": None, "confidence": 0.8}]),
        ({"method": "curves", "observe": True}, True),
        *(({key: value}, False) for key, value in [("observe", False), ("method", "guarded")]),
        *(({key: value}, False) for key, value in [("goal", "restart"), ("frozen_cap", 0)]),
        ({"goal": "best", "top": 1}, False),
    ],
)
def test_it_only_observes_unless_stops_are_asked_for(options, observes):
    assert [c.summary().observe for c in Study(None, {"a": [1]}, horizon=9, **options)] == [
        observes
    ]


def test_a_study_that_was_stored_with_stops_goes_on_with_them(tmp_path):
    studied(tmp_path / "s.db", 2, observe=False).close()
    summaries = [c.summary() for c in studied(tmp_path / "s.db", 3, levels=(0, 2, 4))]
    assert [(s.runs, s.observe) for s in summaries] == [(3, False), (3, False), (3, True)]
    assert all(c.summary().observe for c in studied(tmp_path / "s.db", 4, observe=True))


def test_the_ranges_hold_every_choice_of_values():
    limits = np.array([[1.0, 2, 3, 3, 4, 9], [1, 2, 3, 3, 8, 5]])
    told = describe_between(limits)
    assert (told.lower_quartile, told.median, told.upper_quartile, told.mean) == (
        2.25,
        3,
        None,
        None,
    )
    for values in product(*(np.unique(np.linspace(*pair, 5)) for pair in limits.T)):
        assert_holds(told, describe(np.array(values)))
    assert told.ranges["variance"].low == pytest.approx(np.var([1, 2, 3, 3, 4, 5], ddof=1))


def assert_holds(told, true):
    for name in FIGURES:
        limits = np.atleast_1d(figure_or_range(told, name))
        assert limits[0] - 1e-9 <= getattr(true, name) <= limits[-1] + 1e-9, name


@pytest.mark.parametrize(
    "options",
    [{"method": "curves"}, {"frozen_cap": 12}, {"top": 0.25}, {"top": 1, "tolerance": 0.5}],
)
def test_quartiles_after_stops_hold_those_of_whole_runs(options):
    goal = {"goal": "best" if "top" in options else "keep", "seeds": 50}
    studies = studied(**goal, **options), studied(**goal)
    for metric in "best", "size":
        cut, whole = (s.compare("shift", metric=metric, unit="generations") for s in studies)
        for told, true in zip(cut.rows, whole.rows, strict=True):
            assert told.metric.ranges and not true.metric.ranges
            assert_holds(told.metric, true.metric)
        assert "metric_mean_low" in cut.to_dataframe()
    cut, whole = (stopgen.report(study.campaign(shift=0)) for study in studies)
    for name in whole.metrics:
        assert_holds(cut.metrics[name].all_runs, whole.metrics[name].all_runs)
    if whole.results:
        assert_holds(cut.results.final_fitness, whole.results.final_fitness)
    assert "A range allows" in str(cut) and "A range allows" not in str(whole)


@pytest.mark.parametrize(
    "options", [{"goal": "restart"}, {"frozen_cap": {"sure": 100, "lucky": 4}}]
)
def test_a_low_cap_cuts_no_other_row_and_wins_nothing(options):
    def run(campaign, seed, kind):
        at = 12 + seed % 5 if kind == "sure" else 2 + seed % 3 if seed % 2 else 999
        with campaign.start_run() as run:
            any(run.report(g, g == at, evaluations=100 * (g + 1)) for g in range(101))

    study = Study(None, {"kind": ["sure", "lucky"]}, horizon=100, seed=1, **options)
    study.run(run, 30, progress=False)
    table = study.compare("kind")
    (sure, lucky), (pair,) = table.rows, table.pairs
    assert (sure.success_rate, sure.cap) == (pytest.approx(1), 100)
    assert (lucky.success_rate, pair.cap) == (pytest.approx(0.5, abs=0.1), lucky.cap)
    assert lucky.cap < 12 and pair.verdict == "differs" and "Up to" in str(table)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"goal": "best"},
        {"goal": "best", "top": 0.5},
        {"goal": "best", "top": 1, "tolerance": 0.5, "unit": "evaluations", "horizon": 400},
        {"goal": "restart", "unit": "seconds", "horizon": 4, "min_cap": 0.5},
        {"method": "curves", "epsilon": 0.2, "confidence": 0.8},
        {"method": "lognormal", "error": "absolute", "epsilon": 0.6},
        {"rule": stopgen.Stagnation(3), "stop_at_success": False},
    ],
    ids=str,
)
def test_an_export_gives_what_its_store_does(tmp_path, options):
    store, table = tmp_path / "s.db", tmp_path / "s.csv"
    stopgen.export(studied(store, **options), table)
    for analysis in (
        stopgen.report,
        lambda source: stopgen.compare(source, by="shift", metric="best"),
        lambda source: stopgen.plan(source, name="shift=0"),
    ):
        assert analysis(table).to_dict() == analysis(store).to_dict()


def test_damaged_settings_are_refused(tmp_path):
    stopgen.export(studied(seeds=2), table := tmp_path / "s.csv")
    table.write_text(table.read_text("utf-8").replace("guarded", "bold"), "utf-8")
    with pytest.raises(stopgen.InputError, match="export again, or remove the column"):
        stopgen.report(table)
