import csv
import io
import json
import math

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stopgen
from simulation import DATA, NEVER, campaign_of, lognormal_times, recorded_times
from stopgen._statistics.effort import Cost, CostSums, least_effort
from stopgen._statistics.weighted import describe

HAND = [2, 4, 4, 9, *[NEVER] * 6]


def test_effort_by_hand():
    effort = stopgen.report(campaign_of(HAND, 20, horizon=20, population=50)).effort
    runs = math.log(0.01) / math.log(0.7)
    assert (effort.observed.generation, effort.unit) == (4, "evaluations")
    assert effort.observed.effort == pytest.approx(runs * 50 * 5)
    assert effort.observed_with_ceiling.effort == 13 * 50 * 5
    assert effort.curve.probability == pytest.approx([0.1, 0.3, 0.4])
    assert effort.success_effort == pytest.approx((3 + 5 + 5 + 10 + 6 * 21) / 4)
    assert effort.expected_running_time == pytest.approx(50 * effort.success_effort)
    at_each_success = np.array(effort.curve.individuals)[[0, 1, 1, 2]]
    assert effort.over_successes.median == pytest.approx(np.median(at_each_success))


def test_steady_state_effort_counts_the_initial_population_once():
    effort = stopgen.report(campaign_of(HAND, 20, horizon=20), population=100, per_step=2).effort
    assert effort.observed.effort == pytest.approx(math.log(0.01) / math.log(0.6) * (100 + 2 * 9))


def steady_state(population=100):
    generation = np.minimum(HAND, 20)
    evaluations = population + 2 * generation
    return pandas.DataFrame(
        {"generation": generation, "solved": generation < 20, "evaluations": evaluations}
    )


def test_recorded_evaluations_show_a_steady_state_runs_cost_by_themselves():
    told = stopgen.report(steady_state(), population=100, per_step=2)
    assert stopgen.report(steady_state()) == told
    cut = stopgen.read_runs(steady_state(), horizon=5)
    assert [run.evaluations for run in cut] == [104, 108, 108, *[110] * 7]
    (by_steps,) = stopgen.compare(steady_state(), steady_state(400), unit="generations").contrasts
    assert by_steps.effort_ratio == pytest.approx(418 / 118)
    # On equal evaluations, the larger population has not even been evaluated.
    fair = stopgen.compare(steady_state(), steady_state(400))
    assert (fair.unit, fair.contrasts[0].effort_ratio) == ("evaluations", None)
    assert fair.contrasts[0].success_difference < 0


def test_the_cost_is_the_weighted_least_squares_line_or_else_the_mean():
    rng = np.random.default_rng(0)
    generations = rng.integers(0, 60, 200)
    costs = 100.0 + rng.binomial(100 * generations, 0.7)
    sums = CostSums()
    for generation, cost in zip(generations, costs, strict=True):
        sums.add(generation, cost, 1)
    expected = np.polyfit(generations, costs, 1, w=(generations + 1) ** -0.5)
    for line in sums.line(), CostSums.of(generations, costs).line():
        assert (line.step, line.first) == pytest.approx(expected)
    assert CostSums.of(np.array([4, 4]), np.array([40.0, 60.0])).line() == Cost(10, 10)
    noisy = CostSums.of(np.array([9, 19, 29]), np.array([150.0, 150.0, 300.0]))
    assert noisy.line() == Cost(10, 10)


@pytest.mark.parametrize("seed", range(4))
def test_evaluations_of_runs_that_went_on_after_success_are_not_used(seed):
    generation = np.minimum(lognormal_times(np.random.default_rng(seed), 100), 50)
    table = {
        "run": range(100),
        "generation": generation,
        "solved": generation < 50,
        "evaluations": 25_500,
    }
    report = stopgen.report(pandas.DataFrame(table))
    bare = pandas.DataFrame(table).drop(columns="evaluations")
    assert (report.effort, report.evaluations_to_success) == (stopgen.report(bare).effort, None)
    noisy = bare.assign(evaluations=np.random.default_rng(seed).binomial(25_500, 0.6, 100))
    told, right = (stopgen.report(each, population=500) for each in (noisy, bare))
    assert (told.effort, told.evaluations_to_success) == (
        right.effort,
        right.evaluations_to_success,
    )
    assert stopgen.compare(noisy, noisy[::2]).pairs[0].withheld == "unknown costs"
    assert any("do not grow with the generation" in text for text in report.warnings)


def test_a_population_that_the_records_contradict_is_pointed_out():
    (warning,) = stopgen.report(steady_state(), population=100).warnings
    assert "costs 1,490 evaluations on average, but these recorded 128" in warning


@pytest.mark.parametrize("blank", [0, np.nan])
def test_failures_without_evaluations_are_not_free(blank):
    table = steady_state()
    table["evaluations"] = table["evaluations"].where(table["solved"], blank)
    assert stopgen.report(table).effort == stopgen.report(steady_state()).effort


def test_a_shorter_horizon_makes_up_no_times():
    report = stopgen.report(steady_state().assign(seconds=range(1, 11)), horizon=5)
    assert (report.metrics["seconds"].all_runs.count, report.metrics["seconds"].all_runs.mean) == (
        3,
        2,
    )
    assert "seconds leaves out 7 of 10 finished runs, which lack it." in report.warnings


def test_every_format_carries_the_caveats_and_the_test():
    times = np.tile(recorded_times("ecj-regression")[:400], 2)
    report = stopgen.report(campaign_of(times, 30, horizon=150))
    assert report.effort.restart_at == 30
    typeset = [line for line in report.to_latex().splitlines() if not line.startswith("%")]
    for text in str(report), report.to_markdown(), report.to_csv(), "".join(typeset):
        assert "restarting failed runs after generation 30" in text
        assert "Too few runs went past generation 30" in text
        assert "The lognormal is" in text
    cells = {row["column"]: row["value"] for row in csv.DictReader(io.StringIO(report.to_csv()))}
    assert float(cells["χ²"]) == report.goodness_of_fit.chi_square.statistic


def test_crashes_are_also_counted_as_failures():
    campaign = campaign_of([5, 5, 5, NEVER], 100)
    with campaign.start_run() as run:
        run.report(2)
        run.finish("crashed")
    report = stopgen.report(campaign)
    assert (report.success_rate, report.success_rate_if_crashes_fail) == pytest.approx((0.75, 0.6))


def test_certain_success_needs_one_run_and_exact_ratios_are_not_rounded_up():
    assert stopgen.report(campaign_of([7] * 5, 20)).effort.observed.effort == 8
    nine_in_ten = stopgen.report(campaign_of([0] * 9 + [NEVER], 100))
    assert nine_in_ten.effort.observed_with_ceiling.runs == 2


def test_modelled_effort_follows_the_fit():
    runs = stopgen.read_runs(DATA / "ecj-ant.csv")
    fit = runs.estimator.fit()
    curve = [math.log(0.05) / math.log1p(-fit.probability(g)) * 500 * (g + 1) for g in range(101)]
    assert stopgen.report(runs, z=0.95).effort.modelled.effort == pytest.approx(min(curve))


def test_figures_stay_right_when_runs_had_different_caps():
    times = np.tile(recorded_times("pymoo-pso-rastrigin")[:500], 4)
    sizes = {"size": np.minimum(times, 200) * 2.0}
    full, capped = (
        stopgen.report(campaign_of(times, caps, 200, population=12, metrics=sizes))
        for caps in (200, np.repeat([200, 25, 40, 60], 500))
    )
    assert capped.successes < 0.7 * full.successes
    for figure in (
        lambda report: report.success_rate,
        lambda report: report.effort.observed.effort,
        lambda report: report.effort.expected_running_time,
        lambda report: report.effort.success_effort,
        lambda report: report.effort.over_successes.mean,
        lambda report: report.generations_to_success.upper_quartile,
        lambda report: report.evaluations_to_success.mean,
        lambda report: report.metrics["size"].solved_runs.mean,
    ):
        assert figure(capped) == pytest.approx(figure(full), rel=1e-6)
    assert full.moments_fit and capped.censored_fit and capped.moments_fit is None
    assert "would bias the moments fit" in capped.warnings[-1]


def test_caps_that_hide_no_success_leave_the_moments_fit():
    times = [5, 8, 13, 21, NEVER, NEVER] * 10
    full, capped = (
        stopgen.report(campaign_of(times, caps, 99)) for caps in (99, [99] * 48 + [60] * 12)
    )
    assert capped.moments_fit == full.moments_fit is not None


@pytest.mark.slow
def test_effort_interval_covers_at_about_its_level():
    pool, rng = recorded_times("ecj-regression"), np.random.default_rng(0)
    truth = stopgen.report(campaign_of(pool, 150, 150)).effort.observed.effort
    intervals = [
        stopgen.report(campaign_of(rng.choice(pool, 60), 150, 150)).effort.interval
        for _ in range(100)
    ]
    assert 85 <= sum(low <= truth <= high for low, high in intervals) < 100


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=30))
def test_equal_weights_give_numpys_figures(values):
    d = describe(np.array(values))
    assert (d.lower_quartile, d.median, d.upper_quartile, d.mean, d.variance) == pytest.approx(
        (*np.percentile(values, [25, 50, 75]), np.mean(values), np.var(values, ddof=1)), 1e-9, 1e-6
    )


def test_without_a_success_the_metrics_are_all_there_is():
    errors = [1, 2, 3, 4, math.inf]
    report = stopgen.report(
        campaign_of([NEVER] * 5, 100, metrics={"error": errors, "tag": "abcde"})
    )
    assert (report.success_rate, report.mu, report.effort, report.cap) == (0, None, None, 100)
    assert (report.metrics["error"].all_runs.median, report.metrics["error"].solved_runs) == (
        3,
        None,
    )
    assert (
        json.loads(json.dumps(report.to_dict(), allow_nan=False))["metrics"]["error"]["all_runs"][
            "upper_quartile"
        ]
        == 4
    )


def test_the_verdict_is_plain():
    lognormal = campaign_of(lognormal_times(np.random.default_rng(1), 600), 100)
    assert "is not rejected" in stopgen.report(lognormal).goodness_of_fit.verdict
    weibull = campaign_of((40 * np.random.default_rng(1).weibull(3, 600)).astype(int), 100)
    assert "is rejected" in stopgen.report(weibull).goodness_of_fit.verdict
    assert "the Weibull fits better" in stopgen.report(weibull).goodness_of_fit.verdict


def test_runs_in_flight_are_no_ground_for_a_cap():
    campaign = stopgen.Campaign(horizon=100)
    for run in [campaign.start_run() for _ in range(100)][20:]:
        run.report(5, solved=True)
    assert stopgen.report(campaign).cap == 100


def test_users_text_stays_text_in_every_format():
    name = "=1+1 <b>|\\x_&\x1b[0m"
    report = stopgen.report(campaign_of(HAND, 100, name=name, metrics={name: range(10)}))
    assert "\x1b" not in str(report) + report.to_markdown() + report.to_latex() + report.to_csv()
    assert "<b>" not in report._repr_html_().replace("<b>Warning", "")
    assert r"=1+1 \<b\>\|\\x\_\&" in report.to_markdown()
    assert r"=1+1 $<$b$>$$|$\textbackslash{}x\_\&" in report.to_latex()
    rows = list(csv.DictReader(io.StringIO(report.to_csv())))
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    assert float(rows[0]["value"]) == report.success_rate


def test_the_far_tail_of_a_model_does_not_overflow_the_effort():
    generations, chance = np.array([1, 2]), np.array([1e-307, 0.99])
    with np.errstate(over="raise"):
        assert least_effort(generations, chance, Cost(50, 50), 0.99).effort == pytest.approx(150)
