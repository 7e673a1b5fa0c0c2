"""The promise of method="curves", on seeded campaigns."""

import numpy as np
import pytest

from curve_pools import ends_of, plateau, quartic
from simulation import NEVER


def saving_and_loss(pool, campaigns, runs, **options):
    """Over all the campaigns, with the standard error of the loss."""
    rows = []
    for seed in range(campaigns):
        drawn = pool.draw(runs, seed)
        ends = ends_of(pool.play(pool.campaign(seed=seed, **options), drawn))
        succeeds = pool.solved_at[drawn] < NEVER
        lost = succeeds & (ends < pool.solved_at[drawn])
        rows.append([lost.sum(), succeeds.sum(), (ends + 1).sum(), (pool.ends[drawn] + 1).sum()])
    lost, successes, spent, full = np.array(rows).T
    loss = lost.sum() / successes.sum()
    return (
        1 - spent.sum() / full.sum(),
        loss,
        np.linalg.norm(lost - loss * successes) / successes.sum(),
    )


@pytest.mark.parametrize(
    ("pool", "runs", "planned", "least_saving"),
    [
        (quartic, 30, True, 0.2),
        pytest.param(quartic, 100, False, 0.25, marks=pytest.mark.slow),
        pytest.param(lambda: plateau(late=0.09), 30, True, 0.15, marks=pytest.mark.slow),
        pytest.param(lambda: plateau(late=0.2), 100, True, 0, marks=pytest.mark.slow),
        pytest.param(lambda: plateau(needle=True), 30, True, 0, marks=pytest.mark.slow),
    ],
    ids=["real", "real and unplanned", "a few late jumps", "many late jumps", "needle"],
)
def test_stops_lose_at_most_epsilon_on_average(pool, runs, planned, least_saving):
    saving, loss, error = saving_and_loss(
        pool(), 2000 // runs, runs, planned_runs=runs if planned else None
    )
    assert error < 0.015
    assert loss - 2 * error <= 0.05
    assert saving >= least_saving


@pytest.mark.slow
def test_a_larger_epsilon_buys_a_larger_saving():
    strict, loose = (
        saving_and_loss(quartic(), 6, 100, planned_runs=100, epsilon=epsilon)
        for epsilon in (0.02, 0.2)
    )
    assert strict[0] + 0.2 < loose[0]
    assert strict[1] < loose[1] <= 0.2


def test_where_nothing_can_be_saved_it_stops_nothing_and_says_so():
    pool = plateau(needle=True)
    campaign = pool.campaign(planned_runs=400)
    records = pool.play(campaign, pool.draw(400))
    assert not any(record.outcome == "stopped" for record in records[200:])
    assert "nothing to save" in records[-1].reason
    assert "nothing to save" in str(campaign.summary())


def test_audit_runs_pull_the_rule_back_when_the_problem_changes():
    before, after = plateau(), plateau(late=0.7)
    campaign = before.campaign(planned_runs=600)
    earlier = before.play(campaign, before.draw(300))
    assert np.mean([record.outcome == "stopped" for record in earlier[-100:]]) > 0.3
    assert not any("set-up changed" in warning for warning in campaign.summary().warnings)

    drawn = after.draw(300, seed=1)
    ends, times = ends_of(after.play(campaign, drawn)), after.solved_at[drawn]
    lost = (ends < times)[times < NEVER]
    assert lost[:10].mean() > 0.3
    assert lost[-60:].mean() < 0.1
    assert any("set-up changed" in warning for warning in campaign.summary().warnings)


@pytest.mark.slow
def test_restarts_cost_less_than_under_the_best_fixed_cap():
    pool = quartic()
    caps = np.arange(pool.horizon + 1)[:, None]
    costs = (np.minimum(pool.ends, caps) + 1).sum(axis=1) / np.maximum(
        (pool.solved_at <= caps).sum(axis=1), 1
    )
    records = pool.play(pool.campaign(goal="restart"), np.random.default_rng(0).permutation(1000))
    assert (ends_of(records) + 1).sum() / sum(record.solved for record in records) < costs.min()
