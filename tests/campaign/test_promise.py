"""The promise, on seeded campaigns. benchmarks/promise.py measures it more finely."""

import numpy as np
import pytest
from scipy import stats

from simulation import NEVER, lognormal_times, play, recorded_times, true_cost, true_loss
from stopgen import Campaign, read_runs

SMOOTH = np.minimum(stats.expon.ppf((np.arange(2000) + 0.5) / 2000, scale=28), 200).astype(int)
POOLS = {
    "no ties": np.r_[SMOOTH, np.full(1000, NEVER)],
    "late lump": np.r_[np.full(455, 10), np.full(45, 199), np.full(500, NEVER)],
    "real": recorded_times("pymoo-pso-rastrigin"),
}


def campaigns(pool, count, runs, **options):
    for seed in range(count):
        yield (
            Campaign(horizon=200, seed=seed, **options),
            np.random.default_rng(seed).choice(pool, runs),
        )


@pytest.mark.parametrize(
    ("name", "saving"),
    [
        pytest.param("no ties", 0.15, marks=pytest.mark.slow),
        pytest.param("real", 0.15, marks=pytest.mark.slow),
        ("late lump", 0),
    ],
)
def test_caps_lose_no_more_than_epsilon_and_save(name, saving):
    pool = POOLS[name]
    caps = [play(*campaign) for campaign in campaigns(pool, 60, 200)]
    held = sum(true_loss(pool, 200, each) <= 0.05 for each in caps)
    assert held >= stats.binom.ppf(0.01, 60, 0.9)
    assert true_cost(pool, np.concatenate(caps)) < (1 - saving) * true_cost(pool, 200)


def test_trusting_the_model_breaks_the_promise():
    pool = POOLS["late lump"] + np.arange(1000) % 3 - 2
    caps = [play(*campaign) for campaign in campaigns(pool, 10, 200, method="paper")]
    assert true_loss(pool, 200, np.concatenate(caps)) > 0.05


@pytest.mark.slow
def test_slow_late_successes_do_not_lower_the_cap():
    pool, caps = POOLS["no ties"], []
    for campaign, times in campaigns(pool, 12, 300):
        waiting, running, step = list(times), {}, 0
        while waiting or running:
            while waiting and len(running) < 32:
                running[campaign.start_run()] = waiting.pop(), 0
            step += 1
            for run, (time, at) in list(running.items()):
                if 60 < time <= 200 and step % 5:
                    continue
                running[run] = time, (at := min(at + 10, time, run.cap))
                if run.report(at, solved=at == time):
                    caps.append(run.cap)
                    del running[run]
    assert 0 < true_loss(pool, 200, caps) <= 0.05


def test_restarts_cost_little_more_than_the_best_fixed_cap():
    pool = POOLS["real"]

    def cost_per_success(caps):
        return true_cost(pool, caps) / (1.000001 - true_loss(pool, 200, caps))

    caps = np.concatenate([play(*each) for each in campaigns(pool, 5, 300, goal="restart")])
    assert cost_per_success(caps) <= 1.12 * min(map(cost_per_success, range(201)))


@pytest.mark.slow
def test_restarts_escape_a_misleading_early_cluster():
    pool = np.r_[np.full(20, 3), np.full(880, 90), np.full(100, NEVER)]
    for campaign, times in campaigns(pool, 5, 1500, goal="restart"):
        assert np.median(play(campaign, times)[-100:]) >= 90


@pytest.mark.slow
def test_a_stagnation_rule_does_not_bias_the_success_rate():
    rng = np.random.default_rng(0)
    times, patience = lognormal_times(rng, 4000, 3.5, 0.7, 0.7), rng.geometric(1 / 50, 4000) + 10
    campaign = Campaign(horizon=200, seed=0)
    for time, gives_up_at in zip(times, patience, strict=True):
        with campaign.start_run() as run:
            generation = min(time, gives_up_at, run.cap)
            run.report(generation, solved=generation == time)
    summary = campaign.summary()
    assert summary.outcomes["gave_up"] > 1000
    assert summary.success_rate == pytest.approx(
        np.mean(times <= np.minimum(patience, 200)), abs=0.02
    )
    assert summary.generations + summary.generations_saved == pytest.approx(
        (np.minimum(np.minimum(times, patience), 200) + 1).sum(), rel=0.02
    )


@pytest.mark.slow
def test_the_summarys_estimates_are_right_on_average():
    estimated, real = np.zeros(2), np.zeros(2)
    for campaign, times in campaigns(POOLS["real"], 40, 300):
        play(campaign, times)
        summary = campaign.summary()
        estimated += summary.generations_saved, summary.successes_forgone
        full = (np.minimum(times, 200) + 1).sum(), (times <= 200).sum()
        real += full[0] - summary.generations, full[1] - summary.successes
    assert estimated[0] == pytest.approx(real[0], rel=0.06)
    assert estimated[1] == pytest.approx(real[1], rel=0.25)


def stagnating_runs(seed, runs):
    """Three in ten succeed, and the others give up between generations 15 and 35."""
    rng = np.random.default_rng(seed)
    times = lognormal_times(rng, runs, rate=0.3)
    return times, np.where(times == NEVER, rng.integers(15, 36, runs), times)


@pytest.mark.slow
def test_the_loss_is_not_understated_when_failures_give_up():
    estimated = real = 0
    for seed in range(8):
        campaign, (times, ends) = Campaign(horizon=200, seed=seed), stagnating_runs(seed, 1000)
        for time, end in zip(times, ends, strict=True):
            with campaign.start_run() as run:
                run.report(min(end, run.cap), solved=time <= run.cap)
        estimated += campaign.summary().successes_forgone
        real += (times <= 200).sum() - campaign.summary().successes
    assert estimated == pytest.approx(real, rel=0.3)


def test_interruptions_do_not_bias_the_success_rate_when_failures_give_up():
    campaign, (times, ends) = Campaign(horizon=200, frozen_cap=200), stagnating_runs(0, 3000)
    cuts = np.random.default_rng(1).geometric(1 / 60, 3000)
    for time, end, cut in zip(times, ends, cuts, strict=True):
        run = campaign.start_run()
        run.report(min(end, cut), solved=time <= cut)
        run.finish("gave_up" if end <= cut else "interrupted")
    going, incidence, last = 1.0, 0.0, np.minimum(ends, cuts)  # Aalen and Johansen's estimate
    for g in np.unique(last):
        ending, at_risk = (ends == g) & (cuts >= g), (last >= g).sum()
        incidence += going * (ending & (times == g)).sum() / at_risk
        going *= 1 - ending.sum() / at_risk
    assert campaign.estimator.success_rate == pytest.approx(incidence)
    assert read_runs(campaign).estimator == campaign.estimator
    assert incidence == pytest.approx(0.3, abs=0.03)
