"""Each warning, and that every output shows it."""

import html
import json
import random
import warnings

import numpy as np
import pytest

import stopgen
from released.commands import stopgen as command
from simulation import NEVER, lognormal_times, play
from stopgen import Campaign, StopgenWarning


def times(runs, seed=1, **shape):
    return lognormal_times(np.random.default_rng(seed), runs, **shape).tolist()


def drifting(campaign):
    play(campaign, times(120, rate=0.8) + times(40, seed=2, rate=0.1))


def crashing(campaign):
    play(campaign, times(40))
    for _ in range(8):
        run = campaign.start_run()
        run.report(3)
        run.finish("crashed")


def rerun(campaign, same_path=False, has_fitness=False, runs=600):
    """Runs are killed at random, and start again. Of all paths, 30% succeed."""
    rng = random.Random(2)
    for name in range(runs):
        path = None
        while True:
            if path is None or not same_path:
                path = int(rng.lognormvariate(3, 0.5)) if rng.random() < 0.3 else NEVER
                level = rng.random()
            run, killed = campaign.start_run(name), int(rng.expovariate(1 / 200))
            end = min(path, run.cap)
            for generation in sorted({0, 1, 2, min(killed, end)}):
                if generation <= min(killed, end):
                    best = level - generation if has_fitness else None
                    run.report(generation, generation == path, best=best)
            if run.ended:
                break
            run.finish("crashed")


def resumed(campaign, chosen=lambda name, time: time < NEVER or name % 10 == 0):
    pool = times(200)
    for name, time in enumerate(pool):
        campaign.start_run(name, budget=10).report(min(time, 10), time <= 10)
    for name, time in enumerate(pool):
        if time > 10 and chosen(name, time):
            campaign.start_run(name).report(min(time, 200), time <= 200)


CASES = {
    "less readily": drifting,
    "crashed or got lost": crashing,
    "ran again": lambda campaign: rerun(campaign, runs=80),
    "have been resumed": resumed,
}


@pytest.mark.parametrize("phrase", CASES)
def test_every_output_has_the_warning(tmp_path, phrase):
    store, table = tmp_path / "runs.db", tmp_path / "runs.csv"
    campaign = Campaign(store, horizon=200, seed=1)
    CASES[phrase](campaign)
    (warning,) = (text for text in campaign.summary().warnings if phrase in text)
    stopgen.export(campaign, table)
    for source in store, table:
        assert warning in stopgen.report(source).warnings
        assert warning in json.loads(command("plan", source, "--json"))["warnings"]
    assert any(text.endswith(warning) for text in stopgen.compare(campaign, table).warnings)
    assert warning in " ".join(command("watch", store, "--once").split())
    assert warning in html.unescape(campaign._repr_html_())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", StopgenWarning)
        Campaign(store, horizon=200, goal="restart").freeze()  # which always has a cap to give
    assert [str(each.message) for each in caught] == [*campaign.summary().warnings]


def test_observed_runs_drift_alike_in_every_output(tmp_path):
    campaign = Campaign(horizon=200, seed=1, observe=True)
    drifting(campaign)
    (warning,) = campaign.summary().warnings
    assert warning in stopgen.replay(campaign).warnings
    command("report", exported(campaign, tmp_path), "--html", tmp_path / "report.html")
    assert warning in html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))


def exported(campaign, folder):
    stopgen.export(campaign, folder / "runs.csv")
    return folder / "runs.csv"


def test_results_that_drift_are_warned_of_everywhere(tmp_path):
    campaign, rng = (
        Campaign(horizon=5, goal="best", direction="min", frozen_cap=5),
        random.Random(1),
    )
    for number in range(48):
        run, level = campaign.start_run(), rng.random() - (number >= 36)
        for generation in range(6):
            run.report(generation, best=level + 1 / (generation + 1))
    (warning,) = campaign.summary().warnings
    assert "far more of the best results" in warning
    for analysis in stopgen.report, stopgen.replay:
        assert warning in analysis(campaign).warnings
    with pytest.raises(stopgen.NotEnoughDataError, match="far more of the best results"):
        stopgen.plan(campaign)
    assert any(text.endswith(warning) for text in stopgen.compare(campaign, campaign).warnings)
    assert warning in stopgen.report(exported(campaign, tmp_path)).warnings


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_table_can_drift_unless_it_is_sorted(tmp_path, is_sorted):
    pool = times(300, rate=0.8) + times(100, seed=2, rate=0.2)
    rows = (f"{min(t, 200)},{int(t <= 200)}" for t in (sorted(pool) if is_sorted else pool))
    (tmp_path / "runs.csv").write_text("\n".join(["generation,solved", *rows]))
    found = [text for text in stopgen.report(tmp_path / "runs.csv").warnings if "readily" in text]
    assert len(found) == (not is_sorted)


@pytest.mark.parametrize("has_fitness", [False, True])
def test_reruns_by_another_path_give_an_interval_alone(has_fitness):
    campaign = Campaign(horizon=200, direction="min", frozen_cap=200)
    rerun(campaign, has_fitness=has_fitness)
    summary, every_attempt = campaign.summary(), campaign.estimator
    for record in campaign.records():
        for stretch in record.abandoned.split("; ") if record.abandoned else ():
            every_attempt.update(int(stretch.split()[2]), solved=False)
    assert campaign.estimator.success_rate > 0.4
    assert every_attempt.success_rate == pytest.approx(0.3, abs=0.03)
    assert summary.success_rate is None and "ran again" in summary.withheld
    low, high = summary.success_rate_interval
    assert low == pytest.approx(every_attempt.success_rate_interval().low, abs=0.015)
    assert high >= campaign.estimator.success_rate_interval().high


def test_reruns_that_retrace_their_path_are_no_cause_for_a_warning():
    campaign = Campaign(horizon=200, direction="min", frozen_cap=200)
    rerun(campaign, same_path=True, has_fitness=True, runs=200)
    summary = campaign.summary()
    assert summary.generations_abandoned > summary.generations / 4
    assert not summary.warnings


def test_resuming_every_run_is_neither_a_selection_nor_drift():
    campaign = Campaign(horizon=200, seed=1)
    resumed(campaign, chosen=lambda *_: True)
    assert not campaign.summary().warnings


def test_resuming_the_promising_runs_gives_an_interval_alone():
    campaign = Campaign(horizon=200, seed=1)
    resumed(campaign)
    summary = campaign.summary()
    assert campaign.estimator.success_rate > 0.85 and summary.success_rate is None
    assert summary.success_rate_interval.low < summary.successes / 200
    assert summary.recommendation.endswith("Read the warnings before you quote a figure.")
