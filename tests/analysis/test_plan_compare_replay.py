import math
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pandas
import pytest
from scipy import stats

import stopgen
from simulation import DATA, NEVER, campaign_of, lognormal_times, play, recorded_times
from stopgen._runs.run_set import run_set_of

ANT, MUX = DATA / "ecj-ant.csv", DATA / "ecj-mux6.csv"


def test_plan_gives_the_standalone_cap_and_the_textbook_sizes():
    plan, times = stopgen.plan(ANT, mu_within=0.05), recorded_times("ecj-ant")
    estimator, q, rate = stopgen.read_runs(ANT).estimator, stats.norm.ppf(0.95), 366 / 2315
    assert plan.cap == stopgen.StoppingCriterion(horizon=100).decide(estimator).cap
    successes = math.ceil((q * np.log(times[times <= 100] + 1).std() / 0.05) ** 2)
    assert plan.sample_size.successes_for_mu == successes
    assert plan.sample_size.runs_for_mu == math.ceil(successes / rate)
    assert (plan.absolute.cap, plan.absolute.modelled_cap, plan.longer_horizon) == (None, None, 200)


@pytest.mark.parametrize("solved", [1, 20, 50, 99])
def test_the_runs_advised_give_the_success_rate_its_precision(solved):
    times = np.random.default_rng(0).permutation([5] * solved + [NEVER] * (100 - solved))
    pilot = campaign_of(times, 100)  # in their order, they would be a drift
    advised = stopgen.plan(pilot).sample_size.runs_for_success_rate

    def half_width(n):
        k = n * solved / 100
        return (stats.beta.ppf(0.95, k + 1, n - k) - stats.beta.ppf(0.05, k, n - k + 1)) / 2

    assert half_width(advised) <= 0.05 < half_width(advised - 1)


def test_successes_crowded_at_the_horizon_ask_for_a_longer_one():
    plan = stopgen.plan(campaign_of([49, 50, NEVER] * 10, 50, 50))
    assert (plan.longer_horizon, plan.sample_size.successes_for_mu) == (100, 10)
    assert stopgen.plan(campaign_of([2, 3, 2, *[NEVER] * 10], 20)).longer_horizon is None


@pytest.mark.slow
def test_the_cautious_figures_hold_though_the_cap_was_picked_from_the_pilot():
    pool, rng, held = recorded_times("ecj-ant"), np.random.default_rng(0), np.zeros(2)
    for _ in range(100):
        pilot = pandas.DataFrame({"solved_at": rng.choice(pool, 100)})
        plan = stopgen.plan(
            pilot, failure_value=NEVER, horizon=100, population=1, budget_evaluations=100
        )
        restarts, split = plan.restarts, plan.budget
        held += (
            1 - np.mean(pool > restarts.cap) ** restarts.cautious_runs >= 0.99,
            1 - np.mean(pool > split.cap) ** split.runs >= split.cautious_probability,
        )
    assert held.min() >= 90


def test_plan_solves_equation_8_and_marks_extrapolation():
    absolute, fit = stopgen.plan(MUX).absolute, stopgen.read_runs(MUX).estimator.fit()
    t = math.exp(fit.mu + fit.sigma * stats.norm.ppf(0.95 / fit.asymptotic_success_rate))
    assert (absolute.modelled_cap, absolute.extrapolated) == (math.ceil(t) - 1, False)
    assert np.mean(recorded_times("ecj-mux6") > absolute.cap) <= 0.05
    short = stopgen.plan(
        campaign_of(lognormal_times(np.random.default_rng(0), 2000, rate=1), 30, 30)
    )
    assert short.absolute.modelled_cap > 30
    assert "Eq. 8 (extrapolated)" in str(short)


def test_restarts_and_the_budget_split_beat_every_other_choice():
    plan, times = stopgen.plan(ANT, z=0.9, budget_evaluations=60_000), recorded_times("ecj-ant")
    choices = [
        (g, runs, 1 - np.mean(times > g) ** runs) for g in range(101) for runs in range(1, 99)
    ]
    cost, cap, runs = min((runs * 500 * (g + 1), g, runs) for g, runs, p in choices if p >= 0.9)
    assert (plan.restarts.cost, plan.restarts.cap, plan.restarts.runs) == (cost, cap, runs)
    assert plan.restarts.expected_cost < cost and plan.restarts.cautious_runs > runs
    best = max((p, g, runs) for g, runs, p in choices if runs * 500 * (g + 1) <= 60_000)
    assert (plan.budget.probability, plan.budget.cap, plan.budget.runs) == pytest.approx(best)
    assert stopgen.plan(ANT, budget_seconds=10).budget.unit == "seconds"


def test_plan_without_a_success_guesses_nothing_but_a_longer_horizon():
    plan = stopgen.plan(campaign_of([NEVER] * 10, 100, population=5), budget_evaluations=1000)
    assert (plan.cap, plan.restarts, plan.budget, plan.longer_horizon) == (100, None, None, 200)
    assert plan.sample_size.runs_for_mu is None and plan.sample_size.runs_for_success_rate > 100


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    times = lognormal_times(rng, 150), lognormal_times(rng, 120, mu=2.6, rate=0.7)
    sizes = rng.integers(5, 30, 150), rng.integers(9, 34, 120)
    campaigns = [
        campaign_of(t, horizon, horizon, name, 10, {"size": size})
        for t, horizon, name, size in zip(times, (100, 40), "ab", sizes, strict=True)
    ]
    return campaigns, times, sizes


def test_compare_agrees_with_scipy(pair):
    campaigns, times, sizes = pair
    result = stopgen.compare(*campaigns, metric="size", baseline=15)
    (contrast,), (a, b) = result.contrasts, result.campaigns
    assert (result.cap, a.success_rate, b.success_rate) == pytest.approx(
        (40, *(np.mean(t <= 40) for t in times))
    )
    data = [stats.CensoredData.right_censored(np.minimum(t, 40), t > 40) for t in times]
    assert result.pairs[0].textbook_p == pytest.approx(stats.logrank(*data).pvalue)
    assert contrast.log_rank_p == result.pairs[0].p_value
    assert contrast.log_rank_z > 0 and contrast.success_difference_interval.low > 0
    assert (
        contrast.effort_ratio_interval.low
        < contrast.effort_ratio
        < contrast.effort_ratio_interval.high
        < 1
    )
    assert result.pairs[1].textbook_p == pytest.approx(stats.mannwhitneyu(*sizes).pvalue, rel=0.1)
    assert contrast.metric.p_value == result.pairs[1].p_value
    assert contrast.metric.effect_size == pytest.approx(
        (np.sign(sizes[0][:, None] - sizes[1]).mean() + 1) / 2
    )
    assert a.against_baseline.p_value == pytest.approx(
        stats.wilcoxon(sizes[0] - 15).pvalue, abs=0.01
    )
    assert a.against_baseline.effect_size == np.mean(sizes[0] < 15) + np.mean(sizes[0] == 15) / 2


@pytest.mark.parametrize("metric", [None, "size"])
def test_a_comparison_is_the_same_with_a_factor_and_without(pair, metric):
    campaigns = [stopgen.read_runs(each) for each in pair[0]]
    leveled = [replace(run_set_of(runs), levels={"of": runs.name}) for runs in campaigns]
    plain = stopgen.compare(*campaigns, metric=metric)
    table = stopgen.compare([runs.for_users() for runs in leveled], by="of", metric=metric)
    assert plain.pairs == table.pairs and plain.warnings == table.warnings
    assert plain.pairs[0].verdict == "sooner" and "(+)" in str(plain).partition("Success rates")[0]
    assert plain.to_dataframe("pairs").equals(table.to_dataframe("pairs"))
    if metric:
        assert plain.contrasts[0].metric.effect_size == table.pairs[1].effect_size < 0.5


@pytest.mark.slow
def test_equal_campaigns_seldom_look_different():
    pool, rng, missed = recorded_times("ecj-regression"), np.random.default_rng(1), np.zeros(2)
    for _ in range(100):
        (contrast,) = stopgen.compare(
            *(campaign_of(rng.choice(pool, 60), 100) for _ in "ab")
        ).contrasts
        ratio, difference = contrast.effort_ratio_interval, contrast.success_difference_interval
        missed += not ratio.low <= 1 <= ratio.high, not difference.low <= 0 <= difference.high
    assert np.all((missed > 0) & (missed <= 13))


def test_a_side_with_every_run_solved_does_not_lower_the_common_cap():
    quick = pandas.DataFrame({"generation": [3, 5, 9], "solved": True})
    result = stopgen.compare(quick, ANT)
    assert (result.cap, result.campaigns[1].success_rate) == (100, 366 / 2315)
    assert stopgen.compare(quick, ANT, cap=50).campaigns[0].success_rate == 1


def test_a_metric_is_in_doubt_where_a_run_was_cut_short():
    times, sizes = [10, 30, 50, 70], {"size": [1, 2, 3, 4]}
    whole, cut = (campaign_of(times, cap, cap, metrics=sizes) for cap in (200, 40))
    assert [row.in_doubt for row in stopgen.compare(whole, cut, metric="size").rows] == [0, 2]
    (doubt,) = stopgen.compare(whole, cut, metric="size", population=9).warnings
    assert doubt.startswith("In doubt: 2 runs whose metrics")


def test_compare_says_what_it_cannot_do(pair):
    with pytest.raises(ValueError, match="at most 40, where b ends"):
        stopgen.compare(*pair[0], cap=50)
    with pytest.raises(ValueError, match=r"no numeric metric 'depth'; it has .*'size'"):
        stopgen.compare(*pair[0], metric="depth")
    with pytest.raises(ValueError, match="two campaigns, or one and a baseline"):
        stopgen.compare(pair[0][0])


@pytest.mark.parametrize("options", [{"epsilon": 0.1}, {"goal": "restart"}, {"method": "paper"}])
def test_replay_is_what_a_real_campaign_would_have_done(options):
    times = recorded_times("ecj-regression")[:200]
    result = stopgen.replay(campaign_of(times, 150, 150), **options)
    with mock.patch("random.Random.random", return_value=np.random.default_rng(0).random()):
        real = stopgen.Campaign(horizon=150, **options)  # with the replay's audit runs
    play(real, times)
    summary = real.summary()
    assert (result.in_order.generations, result.in_order.successes) == (
        summary.generations,
        summary.successes,
    )
    assert result.full.generations == (np.minimum(times, 150) + 1).sum()
    assert result.shuffled_mean.share_saved > 0.3


def test_replay_refuses_runs_that_were_cut_short():
    with pytest.raises(ValueError, match="use --horizon 30"):
        stopgen.replay(campaign_of([5, NEVER, NEVER], [100, 30, 100]))


def test_one_lucky_long_run_does_not_make_the_plan():
    pool = np.random.default_rng(0).permutation([*[10, 14, 20] * 30, *[NEVER] * 410]).tolist()
    campaign = campaign_of([*pool, 40], [*[30] * 500, 200], 200)
    plan, report = stopgen.plan(campaign), stopgen.report(campaign)
    assert (plan.restarts.cap, report.effort.observed.generation) == (20, 20)
    assert (report.success_rate, report.generations_to_success.maximum) == (None, 20)
    assert "Too few runs went past generation 30" in report.warnings[0]


def test_plan_takes_a_campaigns_error_with_its_epsilon():
    campaign = stopgen.Campaign(horizon=200, error="absolute", epsilon=0.6, seed=0)
    play(campaign, lognormal_times(np.random.default_rng(0), 300))
    assert stopgen.plan(campaign).cap == stopgen.report(campaign).cap < 200


def test_a_tiny_pilot_is_called_a_guess():
    assert "guesses" in stopgen.plan(campaign_of([20, 21, NEVER], 100)).warnings[-1]


def test_unfinished_runs_stay_out_of_a_rank_test(pair):
    first = pair[0][0]
    run = first.start_run()
    run.report(2, metrics={"size": 1000})
    run.finish("interrupted")
    result = stopgen.compare(*pair[0], metric="size")
    assert result.campaigns[0].metric.maximum < 30
    assert result.rows[0].in_doubt == result.rows[0].metric.missing == 1


@pytest.mark.parametrize(
    "analyse",
    [
        stopgen.plan,
        stopgen.report,
        stopgen.replay,
        partial(stopgen.compare, baseline=0, metric="seconds"),
    ],
)
def test_every_analysis_takes_the_readers_options(analyse):
    options, few = {"horizon": 30, "population": 7}, pandas.read_csv(ANT)[:60]
    assert analyse(few, **options) == analyse(stopgen.read_runs(few, **options)) != analyse(few)
    with pytest.raises(TypeError, match="unknown option 'horizont'"):
        analyse(ANT, horizont=30)
