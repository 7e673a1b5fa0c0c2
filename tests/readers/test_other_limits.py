"""Recorded runs at an easier target or a shorter horizon are as if they had run with it."""

from dataclasses import replace

import numpy as np
import pytest

from curve_campaigns import HORIZON, fed, with_stops
from stopgen import Campaign, Outcome, export, read_groups, read_runs
from stopgen._cli.main import main
from stopgen._errors import InputError, SetupMismatchError
from stopgen._runs.columns import Columns
from stopgen._runs.run_set import RunSet


def facts(runs):
    """All that does not depend on the clock, or on what the campaign had learned."""
    return [
        (
            (run.outcome, run.generation, run.evaluations, run.proposed_stop, run.note),
            [run.curve.best_at(generation) for generation in range(run.generation + 1)],
            run.curve.generations[-1],
        )
        for run in runs
    ]


def with_risk(campaign):
    records = [replace(run, stop_risk=0.02) for run in read_runs(campaign)]
    return RunSet("x", HORIZON, Columns.of(records)).for_users()


def campaign_of(*curves, target=0, metrics=None, **settings):
    campaign = Campaign(**{"horizon": 3, "direction": "min", **settings})
    for curve in curves:
        run = campaign.start_run()
        for generation, best in enumerate(curve):
            run.report(generation, best <= target, best=best, metrics=metrics)
    return campaign


@pytest.mark.parametrize("sign", [1, pytest.param(-1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("exported", [False, True])
def test_an_easier_target_gives_the_runs_that_it_would_have(tmp_path, sign, exported):
    source = with_stops(sign=sign)
    before = list(read_runs(source))
    if exported:
        export(source, source := tmp_path / "runs.csv")
    runs, live = read_runs(source, target=sign * 25), read_runs(with_stops(target=25, sign=sign))
    assert facts(runs) == facts(live)
    assert [run.best for run in runs if run.solved] == [run.best for run in live if run.solved]
    flagged = [new for old, new in zip(before, runs, strict=True) if old.proposed_stop]
    assert {(run.solved, run.proposed_stop is None) for run in flagged} >= {
        (True, True),
        (False, False),
    }


def test_a_tolerance_eases_the_target():
    assert facts(read_runs(fed(), target=5, tolerance=20)) == facts(read_runs(fed(25)))


def test_a_stop_at_the_new_success_is_dropped():
    (run,) = read_runs(campaign_of([9, 5, 0]))
    records = [replace(run, id=str(stop), proposed_stop=stop) for stop in (0, 1)]
    runs = read_runs(RunSet("x", 3, Columns.of(records)).for_users(), target=5)
    assert [(run.generation, run.proposed_stop) for run in runs] == [(1, 0), (1, None)]


def test_the_stated_risk_holds_for_its_own_target_and_horizon_only():
    runs = with_risk(with_stops())
    for options in {"target": 0}, {"horizon": HORIZON}, {"horizon": HORIZON + 1}:
        again = read_runs(runs, **options)
        assert (list(again), again.warnings) == (list(runs), ())
    for options in {"target": 25}, {"horizon": HORIZON - 1}:
        assert {run.stop_risk for run in read_runs(runs, **options)} == {None}


def test_what_was_measured_after_the_new_success_is_left_out():
    campaign = campaign_of([9, 5, 0], [9, 8, 7, 7], metrics={"size": 4})
    runs = read_runs(campaign, target=5)
    assert [(run.best, run.metrics, run.seconds is None) for run in runs] == [
        (5, {}, False),
        (7, {}, False),
    ]
    assert ["Metrics" in text for text in runs.warnings] == [True]
    (group,) = read_groups(campaign, "size", target=5)
    assert (group.name, [run.generation for run in group]) == ("4", [1, 3])


def test_a_harder_target_is_refused_where_a_run_ended_at_the_old_one(tmp_path):
    campaign = campaign_of([9, 1], [9, 8, 4], [9, 8, 7, 7], target=5)
    export(campaign, tmp_path / "runs.csv")
    for source in campaign, tmp_path / "runs.csv":
        with pytest.raises(InputError, match=r"harder.* generation 2 with 4.*--target"):
            read_runs(source, target=2)
    runs = read_runs(campaign, target=2, horizon=2)
    assert [(run.outcome, run.generation) for run in runs] == [("solved", 1), *[("horizon", 2)] * 2]


def test_a_harder_target_is_fine_where_every_success_met_it(ends):
    runs = read_runs(campaign_of([9, 1], [9, 8, 7, 4], target=5), target=2)
    assert ends(runs) == [(True, 1), (False, 3)]


def test_thinned_curves_warn_of_inexact_times():
    campaign = campaign_of(np.arange(1000.0, -1, -1), horizon=1000)
    runs = read_runs(campaign, target=500.5)
    (run,) = runs
    assert 0 < run.generation - 500 < run.curve.resolution
    assert f"up to {run.curve.resolution - 1} generation" in runs.warnings[-1]
    assert "thinned" in read_runs(campaign, horizon=500).warnings[0]
    assert read_runs(campaign, target=0).warnings == ()
    assert "thinned" not in "".join(read_runs(fed(), target=25).warnings)


def test_the_direction_must_be_known():
    campaign = campaign_of([9, 4, 6, 6], direction=None)
    unjudged = read_runs(campaign, target=5)
    assert "does not apply. The figures are for the target that it ran with" in unjudged.warnings[0]
    assert "--direction" in unjudged.warnings[0]
    assert not any(run.solved for run in unjudged)
    (run,) = read_runs(campaign, target=5, direction="min")
    assert (run.solved, run.generation, run.curve.direction) == (True, 1, "min")
    for target in 5, None:
        with pytest.raises(InputError, match="its direction is min"):
            read_runs(campaign_of([9, 0]), target=target, direction="max")


def test_a_campaign_without_curves_keeps_its_successes_with_a_warning(write, ends):
    campaign = Campaign(horizon=3, direction="min")
    campaign.start_run("a").report(2, solved=True)
    assert "run 'a' has no fitness curve" in read_runs(campaign, target=0).warnings[0]
    campaign.declare_target("at most 0")
    assert "does not apply" in read_runs(campaign, target=0).warnings[0]
    assert "no fitness curve" in read_runs(campaign, target=5).warnings[0]
    assert ends(read_runs(campaign, target=5)) == [(True, 2)]
    pooled = read_runs([campaign, write("gen,error\n0,9\n1,5\n")], target=5)
    assert ends(pooled) == [(True, 2), (True, 1)]
    assert "does not apply" in pooled.warnings[0]


def test_a_success_needs_its_curve_but_a_failure_may_have_had_no_fitness(ends):
    campaign = campaign_of([9, 5, 0], [np.nan] * 4)
    runs = read_runs(campaign, target=5)
    assert ends(runs) == [(True, 1), (False, 3)]
    assert "no fitness" in runs.warnings[0]
    campaign.start_run("a").report(2, solved=True)
    runs = read_runs(campaign, target=5)
    assert "run 'a' has no fitness curve" in runs.warnings[0]
    assert ends(runs) == [(True, 2), (False, 3), (True, 2)]


def test_the_new_target_is_the_set_up(ends):
    hard, easy = campaign_of([9, 5, 0]), campaign_of([9, 8, 5], target=5)
    hard.declare_target("at most 0")
    easy.declare_target("at most 5")
    assert ends(read_runs([hard, easy], target=5)) == [(True, 1), (True, 2)]
    easy.add_pilot(read_runs(hard, target=5))
    with pytest.raises(SetupMismatchError, match="at most 5"):
        hard.add_pilot(read_runs(hard, target=5))


@pytest.mark.slow
@pytest.mark.filterwarnings("always::stopgen.StopgenWarning")
def test_the_command_line_takes_an_easier_target(tmp_path, capsys):
    with_stops(store=tmp_path / "runs.db")
    arguments = ["export", str(tmp_path / "runs.db"), "--output", str(tmp_path / "easy.csv")]
    assert not main([*arguments, "--target", "25"])
    assert not capsys.readouterr().err  # the curves have the seconds of each new success
    assert facts(read_runs(tmp_path / "easy.csv")) == facts(read_runs(with_stops(target=25)))
    assert main([*arguments, "--overwrite", "--target", "-1"])
    assert "harder" in capsys.readouterr().err


def test_a_shorter_horizon_gives_the_runs_that_it_would_have():
    campaign = with_stops()
    stops = sorted(run.generation for run in read_runs(campaign) if run.outcome is Outcome.STOPPED)
    horizon = stops[len(stops) // 2]
    assert stops[0] < horizon < stops[-1]
    runs, live = read_runs(campaign, horizon=horizon), read_runs(with_stops(horizon=horizon))
    assert facts(runs) == facts(live)
    assert runs.estimator.success_rate == live.estimator.success_rate
    assert runs.warnings == ()
    assert all(run.best == run.curve.best[-1] for run in runs if run.seconds is None)
