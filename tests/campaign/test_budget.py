"""`run_campaign` with a compute budget as its only limit."""

import random

import pytest

from stopgen import Campaign, run_campaign
from stopgen._campaign.campaign import coordinator_of

HORIZON, WHOLE_RUN = 60, 61


def open_ended(store=None, direction="min", **options):
    return Campaign(store, horizon=HORIZON, goal="best", direction=direction, seed=1, **options)


def settle(campaign, seed):
    """One evaluation a generation. It returns the plan that the run started under."""
    floor, planned = (
        random.Random(seed).uniform(1, 10),
        coordinator_of(campaign).settings.planned_runs,
    )
    sign = 1 if campaign.direction == "min" else -1
    with campaign.start_run() as run:
        for step in range(HORIZON + 1):
            if run.report(step, best=sign * (floor + 100 * 0.5**step), evaluations=step + 1):
                return planned


@pytest.mark.parametrize("workers", [1, 2])
def test_the_plan_follows_the_cost_of_the_runs(tmp_path, workers):
    campaign, budget = open_ended(tmp_path / "runs.db"), 40 * WHOLE_RUN
    plans = run_campaign(campaign, settle, max_evaluations=budget, workers=workers, progress=False)
    summary = campaign.summary()
    assert budget <= summary.evaluations < budget + workers * WHOLE_RUN
    assert plans[0] is None and 30 <= plans[4] <= 60
    assert summary.runs > 45 and plans[summary.runs - 1] == pytest.approx(summary.runs, abs=5)
    assert summary.planned_runs is None


def test_a_plan_lets_stops_begin_sooner():
    planned, unplanned = open_ended(), open_ended()
    run_campaign(planned, settle, max_evaluations=20 * WHOLE_RUN, progress=False)
    run_campaign(unplanned, settle, range(len(planned.records())), progress=False)
    assert planned.summary().generations < unplanned.summary().generations


@pytest.mark.parametrize(
    ("campaign", "seeds", "expected"),
    [
        (lambda: open_ended(planned_runs=99), None, 99),
        (open_ended, 4, 4),
        (open_ended, None, 5),
        (lambda: Campaign(horizon=HORIZON, method="curves", direction="min"), None, 5),
        (lambda: Campaign(horizon=HORIZON, direction="min"), None, None),
    ],
    ids=["the user's own", "fewer seeds", "best", "curves", "a cap needs none"],
)
def test_which_plan_holds(campaign, seeds, expected):
    plans = run_campaign(campaign(), settle, seeds, max_evaluations=5 * WHOLE_RUN, progress=False)
    assert plans[2] == expected


@pytest.mark.parametrize(
    "limit", ["until_successes", "until_mu_within", "until_success_rate_within"]
)
def test_without_a_target_limits_that_need_successes_are_refused(limit):
    campaign = open_ended()
    with pytest.raises(ValueError, match="no target"):
        run_campaign(campaign, settle, 5, **{limit: 1})
    assert campaign.records() == []


@pytest.mark.parametrize(("direction", "pick"), [("min", min), ("max", max)])
def test_without_a_target_the_bar_shows_the_best_result(direction, pick, capsys):
    campaign = open_ended(direction=direction)
    run_campaign(campaign, settle, 5)
    shown = capsys.readouterr().err
    assert f"best {pick(record.best for record in campaign.records()):.6g}" in shown
    assert "solved" not in shown
