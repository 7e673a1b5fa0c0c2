"""`compare` by a factor: its figures, its verdicts and its refusals."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import stopgen
from curve_pools import plateau
from simulation import NEVER, lognormal_times
from stopgen import Campaign, compare
from stopgen._analysis.tables import figure
from stopgen._cli.main import main
from stopgen._runs.run_set import run_set_of

HORIZONS = {"queens": 40, "trap": 60, "tsp": 30}
SIZES = 2, 7, 10


def campaign(times, horizon=40, store=None, population=50, **config):
    """Each run's size is the generation at which it ended."""
    made = Campaign(store, horizon=horizon, name=str(config), config=config, observe=True)
    for time in times:
        end = min(int(time), horizon)
        costs = {"evaluations": population and population * (end + 1), "seconds": (end + 1) / 8}
        made.start_run().report(end, bool(time <= horizon), metrics={"size": end}, **costs)
    return made


@pytest.fixture(scope="module")
def times():
    rng = np.random.default_rng(0)
    return {
        (problem, size): lognormal_times(rng, 30, mu=3.3 - size / 9, rate=0.5 + size / 25)
        for problem in HORIZONS
        for size in SIZES
    }


@pytest.fixture(scope="module")
def store(times, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("study") / "study.db")
    for (problem, size), own in times.items():
        campaign(own, HORIZONS[problem], path, problem=problem, tournament=size, elitism=1)
    return path


@pytest.fixture(scope="module")
def result(store):
    return compare(store, by="tournament", within="problem")


def final_fitness_table(shifts, problems=4, runs=12):
    rng = np.random.default_rng(1)
    rows = [
        {"problem": f"f{p}", "method": name, "seed": seed, "best": round(rng.normal(shift), 1)}
        for p in range(problems)
        for name, shift in shifts.items()
        for seed in range(runs)
    ]
    return pandas.DataFrame(rows).assign(generation=50)


def test_each_row_is_its_set_ups_own(times, result):
    assert [tuple(row.factors.values()) for row in result.rows] == list(times)
    for row, ((problem, _), own) in zip(result.rows, times.items(), strict=True):
        solved = int((own <= (horizon := HORIZONS[problem])).sum())
        assert (row.runs, row.successes, row.cap) == (30, solved, horizon)
        assert row.success_rate == pytest.approx(solved / 30)
        exact = stats.binomtest(solved, 30).proportion_ci(0.9)
        assert row.success_rate_interval == pytest.approx(tuple(exact))
        spent = 50 * (np.minimum(own, horizon) + 1).sum()
        assert row.expected_running_time == pytest.approx(spent / solved)
    assert (result.effort_unit, result.warnings) == ("evaluations", ())


def test_pairs_agree_with_scipy_and_statsmodels(times, result):
    assert len(result.pairs) == 9
    for pair in result.pairs:
        horizon = HORIZONS[problem := pair.block["problem"]]
        a, b = (np.minimum(times[problem, n], horizon + 1) for n in (pair.level, pair.against))
        data = [stats.CensoredData.right_censored(t.clip(0, horizon), t > horizon) for t in (a, b)]
        assert pair.textbook_p == pytest.approx(stats.logrank(*data).pvalue)
        assert pair.p_value >= pair.textbook_p * (1 - 1e-9)
        assert pair.effect_size == pytest.approx(stats.mannwhitneyu(b, a).statistic / 900)
    rejected, adjusted, *_ = multipletests([pair.p_value for pair in result.pairs], method="holm")
    assert [pair.adjusted_p for pair in result.pairs] == pytest.approx(adjusted)
    assert [pair.verdict for pair in result.pairs] == ["sooner" if r else None for r in rejected]
    assert 0 < rejected.sum() < 9


def test_ranks_agree_with_scipy(result):
    costs = np.reshape([row.expected_running_time for row in result.rows], (3, 3))
    (ranking,) = result.rankings
    assert ranking.mean_ranks == pytest.approx(
        dict(zip(["2", "7", "10"], stats.rankdata(costs, axis=1).mean(axis=0), strict=True))
    )
    assert ranking.statistic == pytest.approx(stats.friedmanchisquare(*costs.T).statistic)
    assert ranking.p_value == pytest.approx(1 / 6**2)  # that two more blocks agree with the first


def test_a_control_needs_fewer_tests(store):
    result = compare(store, by="tournament", control="7.0", alpha=0.01)
    assert [(pair.level, pair.against) for pair in result.pairs] == [(2, 7), (10, 7)] * 3
    assert all(bool(pair.verdict) == (pair.adjusted_p <= 0.01) for pair in result.pairs)
    assert "each against 7" in " ".join(str(result).split())


def test_a_table_with_factor_columns_gives_what_the_store_does(times, store):
    rows = [
        {"problem": p, "tournament": n, "generation": min(t, 30), "solved": t <= 30}
        for (p, n), own in reversed(times.items())
        for t in own
    ]
    table = compare(pandas.DataFrame(rows), by="tournament", within=["problem"], population=50)
    stored = compare(store, by="tournament", cap=30)
    for part in "rows", "pairs":
        pandas.testing.assert_frame_equal(table.to_dataframe(part), stored.to_dataframe(part))


@pytest.mark.parametrize(("direction", "verdict"), [("min", "worse"), ("max", "better")])
def test_without_a_target_it_is_the_final_fitness(direction, verdict):
    table = final_fitness_table({"a": 0, "b": 0.2, "c": 3})
    result = compare(table, by="method", within="problem", direction=direction, population=9)
    samples = {key: part["best"] for key, part in table.groupby(["problem", "method"])}
    for row in result.rows:
        own = samples[tuple(row.factors.values())]
        assert (row.metric.lower_quartile, row.metric.median) == pytest.approx(
            own.quantile([0.25, 0.5])
        )
        assert row.success_rate is None
    for pair in result.pairs:
        a, b = (samples[pair.block["problem"], name] for name in (pair.level, pair.against))
        higher, approximate = stats.mannwhitneyu(a, b)
        assert pair.p_value == pair.textbook_p == pytest.approx(approximate, abs=0.02)
        assert pair.effect_size == pytest.approx(
            (higher if direction == "max" else 144 - higher) / 144
        )
        assert pair.verdict == (verdict if pair.level == "c" else None)
    medians = np.reshape([row.metric.median for row in result.rows], (4, 3))
    assert result.rankings[0].statistic == pytest.approx(stats.friedmanchisquare(*medians.T)[0])
    assert result.rankings[0].mean_ranks["c"] == (3 if direction == "min" else 1)


def test_every_format_says_the_same(store, result, capsys):
    def printed(*options):
        assert main(["compare", store, "--by", "tournament", "--within", "problem", *options]) == 0
        return capsys.readouterr().out

    assert json.loads(printed("--json")) == result.to_dict()
    assert printed().strip() == str(result)
    latex = printed("--format", "latex")
    assert "Holm's correction" in latex.partition(r"\begin{tabular}")[0]
    cells = {
        (r["row"], r["column"]): r["value"] for r in csv.DictReader(io.StringIO(result.to_csv()))
    }
    first, frame = result.rows[0], result.to_dataframe()
    assert float(cells["queens, 2", "Success spread low"]) == first.success_rate_interval.low
    assert frame.loc[0, "success_rate_low"] == first.success_rate_interval.low
    assert list(frame.columns[:3]) == ["problem", "tournament", "runs"]
    wins = [p for p in result.pairs if p.verdict and (p.block["problem"], p.level) == ("trap", 10)]
    assert cells["trap, 10", "ERT ↓ marks"] == "".join("ab"[pair.against == 7] for pair in wins)


def test_listed_campaigns_keep_their_order_and_several_factors_combine():
    grid = [campaign([3, 4], a=a, b=b) for a in ("z", "y") for b in (2, 1)]
    result = compare(grid, by=["a", "b"], control="y, 1")
    assert [pair.level for pair in result.pairs] == [("z", 2), ("z", 1), ("y", 2)]
    assert result.rankings == ()


def test_a_quick_but_unreliable_set_up_does_not_win():
    quick, sure = campaign(([1] * 17 + [NEVER] * 3) * 10, a=1), campaign([30] * 200, a=2)
    result = compare([quick, sure], by="a")
    assert [pair.verdict for pair in result.pairs] == ["differs"]
    assert "(≠b)" in str(result) and "(≠a)" in str(result)


def test_gaps_and_other_differences_are_named():
    cells = [("x", 1), ("x", 2), ("y", 1)]
    grid = [campaign([3, 4], problem=p, a=a, rate=a / 10) for p, a in cells]
    warnings = compare([*grid, campaign([], problem="y", a=2)], by="a", within="problem").warnings
    assert warnings == (
        "Left out, as it has no runs yet: problem = y, a = 2.",
        "The set-ups that are compared also differ in rate, so a difference need not come from a.",
        "problem = y has no runs with a = 2, so it gets no tests or ranks.",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "tournament", "within": []}, "add problem to --within"),
        ({"by": "tournament", "control": 3}, "choose from '2', '7', '10'"),
        ({"by": "elitism"}, "only the level '1'"),
        ({"by": "problem", "within": "problem"}, "named only once"),
        ({"within": "problem"}, "give --by"),
        ({"by": "tournament", "cap": 35}, "at most 30, where problem = tsp"),
        ({"by": "tournament", "metric": "depth"}, "no numeric metric 'depth'"),
        ({"by": "tournament", "metric": "size", "baseline": 1}, "leave out that"),
        ({"by": "tournament", "alpha": 5}, "alpha must lie"),
    ],
)
def test_refusals_name_the_cause(store, options, message):
    with pytest.raises(ValueError, match=message):
        compare(store, **options)


def test_different_targets_get_no_verdict():
    def with_target(target):
        runs = run_set_of(stopgen.read_runs(campaign([3, 4], a=target)))
        return replace(runs, set_up={**runs.set_up, "target": target}).for_users()

    both = [*map(with_target, (1, 2))]
    for result in compare(*both, metric="seconds"), compare(both, by="a", metric="seconds"):
        assert [pair.withheld for pair in result.pairs] == ["different targets"] * 2
        assert "have different targets" in result.warnings[0]
    assert compare(with_target(1), with_target(1)).warnings == ()


# Metrics that were cut off


def fitness_campaign(final, name, gain=0.0, at=25, **options):
    """Runs that are flat at each `final` fitness, but for a gain `at` one generation."""
    made = Campaign(horizon=30, direction="min", config={"a": name}, seed=0, **options)
    for value in final:
        run = made.start_run()
        for g in range(31):
            best, spent = value - gain * (g >= at), {"evaluations": g + 1, "metrics": {"size": g}}
            if run.report(g, "goal" not in options and best <= 0, best=best, **spent):
                break
    return made


def test_a_run_that_ended_at_its_success_is_not_in_doubt():
    quick, slow = campaign(range(20), a=1), campaign([NEVER] * 20, a=2)
    result = compare([quick, slow], by="a", metric="size")
    success, size = result.pairs
    assert (success.verdict, size.verdict, result.warnings) == ("later", "higher", ())
    assert size.p_value == size.textbook_p < 1e-6
    assert compare([quick, slow], by="a", metric="seconds").pairs[1].verdict == "higher"


def test_a_metric_of_a_shorter_horizon_gets_no_verdict():
    short, long = (campaign([NEVER] * 20, horizon, a=horizon) for horizon in (20, 40))
    assert compare([short, long], by="a", metric="size").pairs[1].p_value == 1


def test_how_far_past_the_target_a_run_landed_is_no_difference():
    near, far = (fitness_campaign(-np.arange(20) / 99 - n, n, observe=True) for n in (0, 1))
    assert compare([near, far], by="a", metric="best").pairs[1].effect_size == 0.5


def test_stops_alone_never_make_a_verdict():
    final = np.linspace(10, 11, 40)
    whole = fitness_campaign(final, "whole", 5, observe=True)
    stopped = fitness_campaign(final, "stopped", 5, rule=stopgen.Stagnation(5))
    for metric in "best", "size":
        _, pair = compare([whole, stopped], by="a", metric=metric).pairs
        assert pair.textbook_p < 1e-4 and (pair.p_value, pair.verdict) == (1, None)
        assert pair.effect_size_range.low <= 0.5 <= pair.effect_size_range.high


def test_protected_stops_still_show_a_real_difference():
    final = np.random.default_rng(0).random(40)
    options = {"goal": "best", "top": 1, "planned_runs": 40, "tolerance": 0.01}
    good, poor = (fitness_campaign(final + n, n, 5, at=3, **options) for n in (1, 3))
    result = compare([good, poor], by="a")
    assert result.rows[1].stopped > 10
    assert result.pairs[0].verdict == "worse"


def test_curve_stops_do_not_make_equal_set_ups_look_different():
    pool, count = plateau(late=0.1, horizon=35), 24
    blocks = []
    for seed in range(2 * count):
        config = {"block": seed // 2, "copy": seed % 2}
        made = pool.campaign(planned_runs=20, seed=seed, config=config)
        pool.play(made, pool.draw(20, seed))
        blocks.append(made)
    result = compare(blocks, by="copy", within="block", metric="best", unit="generations")
    assert sum(row.stopped for row in result.rows) > 60
    assert not any(pair.verdict for pair in result.pairs)
    for p_values in np.reshape([pair.p_value for pair in result.pairs], (2, count)):
        for level in 0.05, 0.2, 0.5:
            assert (p_values <= level).sum() <= stats.binom.ppf(0.95, count, level)


# Units


def needing(evaluations, population, budget):
    spread = np.random.default_rng(0).uniform(0.8, 1.2, 30)
    times = (evaluations * spread).astype(int) // population - 1
    return campaign(times, budget // population - 1, population=population, pop=population)


@pytest.mark.parametrize("budgets", [(1600, 1600), (1600, 8000), (880, 4000), (4000, 1240)])
def test_the_cheaper_set_up_wins_on_equal_evaluations(budgets):
    small, big = needing(800, 16, budgets[0]), needing(1200, 40, budgets[1])
    plain, table = compare(small, big), compare([small, big], by="pop")
    assert plain.unit == table.unit == "evaluations"
    assert plain.contrasts[0].log_rank_z < -4 and plain.contrasts[0].success_difference <= 0
    assert (plain.contrasts[0].effort_ratio or np.inf) > 1
    assert (table.pairs[0].level, table.pairs[0].verdict) == (40, "later")
    for result in plain, table:
        assert "16 evaluations in one set-up and 40 in another, so they are" in result.warnings[0]
        assert "generation " not in str(result).partition("Warning")[0]


def test_a_unit_that_is_asked_for_is_kept():
    both = [needing(800, 16, 1600), needing(1200, 40, 1600)]
    result = compare(both, by="pop", unit="generations")
    assert result.pairs[0].verdict == "sooner" and "favours the costlier" in result.warnings[0]
    timed = compare(both, by="pop", unit="seconds", cap=4.5)
    assert (timed.unit, timed.effort_unit, timed.rows[0].cap) == ("seconds", "seconds", 4.5)
    seconds = np.array([record.seconds for record in stopgen.read_runs(both[1])])
    assert timed.rows[1].success_rate == pytest.approx(np.mean(seconds <= 4.5))
    assert "4.5 s" in str(timed) and "4.5 s" in str(compare(*both, unit="seconds", cap=4.5))


def test_a_cap_without_a_unit_stays_in_generations():
    both = needing(800, 16, 1600), needing(1200, 40, 1600)
    assert compare(*both, cap=24, metric="size").cap == 25 * 16


def test_without_costs_there_is_no_verdict():
    both = [campaign(range(a, a + 10), population=None, a=a) for a in (1, 20)]
    for result in compare(*both), compare(both, by="a"):
        (pair,) = result.pairs
        assert (pair.verdict, pair.withheld, pair.effect_size) == (None, "unknown costs", 0)
        assert pair.p_value == compare(*both, unit="generations").pairs[0].p_value < 0.01
        assert (
            "none: unknown costs" in str(result.details()) and "--population" in result.warnings[0]
        )
    for remedy in {"unit": "generations"}, {"unit": "seconds"}, {"population": 9}:
        result = compare(*both, **remedy)
        assert (result.pairs[0].verdict, result.warnings) == ("later", ())
    assert compare(*both, metric="seconds").pairs[1].verdict == "higher"


def test_a_set_up_without_costs_leaves_the_others_their_verdict():
    sizes = {1: 50, 15: 50, 30: None}
    result = compare(
        [campaign(range(a, a + 10), population=n, a=a) for a, n in sizes.items()], by="a"
    )
    assert [pair.verdict for pair in result.pairs] == ["later", None, None]


def test_different_problems_get_no_verdict(store):
    result = compare(store, by="problem")
    assert {pair.withheld for pair in result.pairs} == {"different problems"}
    assert np.isnan([result.rankings[0].p_value, *(p.adjusted_p for p in result.pairs)]).all()


def test_final_fitness_is_read_at_equal_evaluations():
    def with_population(size, pace):
        made = Campaign(horizon=39, goal="best", direction="min", observe=True, config={"n": size})
        for seed in range(10):
            run = made.start_run()
            for g in range(40):
                spent = size * (g + 1)
                run.report(g, best=5000 + seed - pace * spent, evaluations=spent)
        return made

    both = [with_population(10, 2), with_population(40, 1)]
    table, plain = compare(both, by="n"), compare(*both)
    assert [row.metric.median for row in table.rows] == [4204.5, 4604.5]
    assert [side.metric.median for side in plain.campaigns] == [4204.5, 4604.5]
    assert (table.pairs[0].verdict, table.rows[0].cap, plain.cap) == ("worse", 400, 400)


def test_logs_are_read_at_the_evaluations_that_each_row_reports():
    spent = {"even": [10, 20, 30, 40], "late": [1, 2, 3, 400]}
    rows = [
        {"a": name, "run": run, "generation": g, "evaluations": cost, "best": 9 - g + run / 10}
        for name, costs in spent.items()
        for run in range(5)
        for g, cost in enumerate(costs)
    ]
    result = compare(pandas.DataFrame(rows), by="a", direction="min", cumulative=True)
    assert [(row.cap, row.metric.median) for row in result.rows] == [(40, 6.2), (40, 7.2)]


def test_a_factor_that_follows_another_makes_no_blocks_of_its_own():
    grid = [campaign([3], problem=p, target=len(p), a=a) for p in ("x", "yy") for a in (1, 2)]
    assert compare(grid, by="a").within == ("problem",)


def test_a_difference_that_rounds_to_zero_has_no_sign():
    assert [figure(value, spec=".2f") for value in (-0.004, -0.006)] == ["0.00", "-0.01"]
    assert figure(-0.004, spec=".0%") == "0%"


def test_a_study_needs_its_factor():
    with pytest.raises(ValueError, match="name it with by="):
        compare(stopgen.Study(None, {"a": [1, 2]}, horizon=9))
    both = [campaign([3], a=a) for a in (1, 2)]
    with pytest.raises(ValueError, match="name the factor to compare with --by"):
        compare(both)


def equally_efficient(size, horizon=19, **options):
    """Runs that gain the same for each evaluation. With a target, all are solved at once."""
    made = Campaign(horizon=horizon, direction="min", observe=True, config={"n": size}, **options)
    for seed in range(8):
        run = made.start_run()
        for g in range(horizon + 1):
            spent = size * (g + 1)
            best, metrics = 9000 + seed - spent, {"size": spent}
            run.report(g, "goal" not in options, best=best, evaluations=spent, metrics=metrics)
    return made


def test_solved_runs_that_ran_on_are_read_at_one_cost():
    both = [equally_efficient(size, stop_at_success=False) for size in (10, 40)]
    table = compare(both, by="n", metric="best")
    assert [(row.cap, row.metric.median) for row in table.rows] == [(200, 8803.5)] * 2
    assert table.pairs[1].verdict is None
    assert [side.metric.median for side in compare(*both, metric="best").campaigns] == [8803.5] * 2


def test_a_tenth_more_evaluations_is_not_equal():
    rows = [
        {"n": n, "generation": 50, "evaluations": 51 * n, "best": seed / 99 - n}
        for n in (100, 110)
        for seed in range(10)
    ]
    frame = pandas.DataFrame(rows)
    table = compare(frame, by="n", direction="min")
    assert [row.in_doubt for row in table.rows] == [0, 10] and table.pairs[0].verdict is None
    plain = compare(frame[:10], frame[10:], direction="min")
    assert [row.in_doubt for row in plain.rows] == [0, 10] and plain.pairs[0].verdict is None


def test_a_thinned_curve_does_not_make_the_longer_runs_look_worse():
    both = [equally_efficient(1, horizon, goal="best") for horizon in (700, 1500)]
    both = [replace(run_set_of(stopgen.read_runs(c)), levels={"h": c.horizon}) for c in both]
    table = compare([runs.for_users() for runs in both], by="h")
    assert table.pairs[0].textbook_p < 0.05 and table.pairs[0].verdict is None
    assert [row.in_doubt for row in table.rows] == [0, 8]


def test_a_cap_is_not_claimed_for_a_metric_of_whole_runs():
    both = [equally_efficient(size, goal="best") for size in (10, 40)]
    text = " ".join(str(compare(both, by="n", metric="size", cap=5)).split())
    assert "8 runs each. Medians [quartiles] where each run ended" in text


def test_a_grid_is_not_set_against_its_first_in_silence():
    grid = [campaign([3], problem=p, target=len(p), a=a) for p in ("x", "yy") for a in (1, 2)]
    problems, factors = compare(*grid).warnings
    assert "different problems" in problems and "(problem, target, a)" in factors
    assert compare(*grid[:2]).warnings == ()


def test_runs_that_ended_early_are_spoken_of_once():
    final = np.random.default_rng(0).random(30)
    options = {"goal": "best", "planned_runs": 30, "tolerance": 0.01}
    both = [fitness_campaign(final, a, 5, at=3, **options) for a in "xy"]
    assert stopgen.report(both[0]).results.final_fitness.ranges
    (doubt,) = compare(both, by="a").warnings
    assert doubt.startswith("In doubt: ")


def test_a_data_frame_of_runs_without_a_target_still_has_none():
    frame = stopgen.read_runs(equally_efficient(1, 3, goal="best")).to_dataframe()
    result = compare(pandas.concat([frame.assign(a=1), frame.assign(a=2)]), by="a")
    assert result.metric_is_fitness and result.rows[0].success_rate is None
    assert result.rows[0].metric.median == 8999.5


def test_a_factor_goes_before_a_metric_of_its_name(tmp_path, capsys):
    path = str(tmp_path / "study.db")
    campaign(range(25, 35), store=path, size=2)
    campaign(range(5, 15), store=path, size=7)
    result = compare(path, by="size", metric="size")
    assert [(row.factors, row.runs) for row in result.rows] == [({"size": n}, 10) for n in (2, 7)]
    assert [row.metric.median for row in result.rows] == [29.5, 9.5]
    assert main(["compare", path, "--by", "size", "--only", "pairs.0.verdict"]) == 0
    assert capsys.readouterr().out == "sooner\n"
