"""Several metrics of the returned solution: their tests, their one table and their figures."""

import math
import re

import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure
from scipy import stats
from statsmodels.stats.multitest import multipletests

from stopgen import Campaign, InputError, Interval, compare, plots
from stopgen._cli.main import main
from stopgen._statistics.exact import fisher_p
from stopgen._statistics.significance import critical_difference, mann_whitney_p
from stopgen._views.metric_charts import alike

METRICS = {"error": "min", "size": "min", "general": "max"}
BY = {"by": "method", "within": "problem"}


def set_up(metrics, ends=None, population=10, options=None, **config):
    """By default, two runs in three are solved. `metrics` has a column for each."""
    campaign = Campaign(horizon=50, name=str(config), config=config, **options or {"observe": True})
    for seed, values in enumerate(pandas.DataFrame(metrics).to_dict("records")):
        end = ends[seed] if ends else 5 + seed if seed % 3 else 50
        run = campaign.start_run()
        end = min(end, run.cap)
        run.report(end, end < run.cap, evaluations=population * (end + 1), metrics=values)
    return campaign


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    rows = [
        (f"f{p}", method, seed, rng.lognormal(-2 * m), rng.normal(50), rng.random() < 0.1 + 0.4 * m)
        for p in range(4)
        for m, method in enumerate(["gp", "lex", "sem"])
        for seed in range(15 + m)
    ]
    return pandas.DataFrame(rows, columns=["problem", "method", "seed", *METRICS])


@pytest.fixture(scope="module")
def study(frame):
    groups = frame.groupby(["problem", "method"])
    return [set_up(part[[*METRICS]], problem=p, method=m) for (p, m), part in groups]


@pytest.fixture(scope="module")
def result(study):
    return compare(study, **BY, metric=METRICS)


@pytest.mark.parametrize("name", METRICS)
def test_each_metric_agrees_with_scipy_in_its_own_direction(frame, result, name):
    samples, sign = dict(iter(frame.groupby(["problem", "method"])[name])), METRICS[name] == "max"
    pairs = [pair for pair in result.pairs if pair.measure == name]
    for pair in pairs:
        a, b = (samples[pair.block["problem"], level] for level in (pair.level, pair.against))
        higher, p_value = stats.mannwhitneyu(1.0 * a, 1.0 * b, method="exact")
        if name == "general":
            p_value = stats.fisher_exact([[sum(each), sum(~each)] for each in (a, b)]).pvalue
        share = higher / len(a) / len(b)
        assert (pair.p_value, pair.effect_size) == pytest.approx((p_value, abs(1 - sign - share)))
    rejected, adjusted, *_ = multipletests([pair.p_value for pair in pairs], method="holm")
    assert [pair.adjusted_p for pair in pairs] == pytest.approx(adjusted) and len(pairs) == 12
    assert [pair.verdict for pair in pairs] == ["better" if r else None for r in rejected]
    assert rejected.any() == (name != "size")

    typical = frame.groupby(["problem", "method"])[name].agg("mean" if sign else "median")
    scores = (-1) ** sign * typical.unstack().to_numpy()
    (ranking,) = (each for each in result.rankings if each.measure == name)
    assert [*ranking.mean_ranks.values()] == pytest.approx(stats.rankdata(scores, axis=1).mean(0))
    assert ranking.statistic == pytest.approx(stats.friedmanchisquare(*scores.T).statistic)


def test_fishers_test_agrees_with_scipy():
    rng = np.random.default_rng(0)
    for sizes in [(1, 1), (30, 30), (3, 40), (3000, 2000), *rng.integers(1, 12, (30, 2)).tolist()]:
        yes = [rng.binomial(size, 0.3) for size in sizes]
        expected = stats.fisher_exact([yes, np.subtract(sizes, yes)]).pvalue
        assert fisher_p(yes[0], sizes[0], yes[1], sizes[1]) == pytest.approx(expected)


def test_in_a_hurry_only_large_tied_samples_are_approximated():
    a, b = np.random.default_rng(0).integers(20, size=(2, 30)) + np.array([[0.0], [3.0]])
    assert mann_whitney_p(a, b, True) == pytest.approx(stats.mannwhitneyu(a, b).pvalue)
    assert mann_whitney_p(a[:12], b[:12], True) == mann_whitney_p(a[:12], b[:12])


def test_it_is_one_table_with_the_same_cells_in_every_format(frame, result):
    own = frame.query("problem == 'f0' and method == 'sem'")
    count, median = f"{own.general.sum()}/17", f"{own.error.median():.3g}"
    text, markdown, latex = str(result), result.to_markdown(), result.to_latex()
    assert f"{median}* [" in text and f"{count}* (a" in text and "Holm p" not in text
    assert f"**{median}**<sup>ab</sup>" in markdown and markdown.count("\n| ---") == 1
    assert rf"\textbf{{\boldmath {median}}}\textsuperscript{{ab}}" in latex and count in latex
    assert latex.count(r"\begin{tabular}") == latex.count(r"\caption") == 1
    caption = latex.partition(r"\begin{tabular}")[0]
    for words in (
        "15 to 17 runs",
        "log-rank, Mann-Whitney or Fisher's exact",
        "each column's 12 tests",
    ):
        assert words in caption
    assert "Tests of general" in str(result.details()) and "Tests of general" in result.to_csv()
    assert result.to_dataframe().loc[2, "general_yes"] == own.general.sum()


def test_marks_against_a_control_and_among_many():
    study = [set_up({"x": np.arange(12.0) + 20 * (n // 3)}, [9] * 12, n=n) for n in range(9)]
    many = compare(study, by="n", metric={"x": "max"}).to_markdown()
    assert "| 5.5<sup>−6</sup>" in many and "| 25.5<sup>+3 −3</sup>" in many
    assert many.count("**45.5**<sup>+6</sup>") == 3
    control = compare(study, by="n", metric={"x": "max"}, control=4).to_markdown()
    assert [control.count(each) for each in ("5.5<sup>−<", "25.5 \\[", "<sup>+<")] == [3, 3, 3]


def test_close_medians_get_the_digits_that_tell_them_apart():
    both = [set_up({"x": [0.99951 + n / 1e5] * 3}, n=n) for n in (0, 7)]
    assert "0.9995* [" in str(compare(both, by="n", metric="x"))


def test_missing_and_infinite_values_are_counted_and_decide_nothing_unfairly():
    low, high = np.arange(1.0, 21), np.arange(101.0, 121)
    wild, sparse = [math.nan, math.inf, math.inf, *low[3:]], [*low[:6], *[math.nan] * 14]
    samples = high, wild, sparse, [math.nan] * 20
    study = [set_up({"x": each}, n=n) for n, each in enumerate(samples)]
    result = compare(study, by="n", metric={"x": "min"}, control=0)
    figures = [row.metrics["x"] for row in result.rows]
    assert [(each.missing, each.infinite) for each in figures] == [(0, 0), (1, 2), (14, 0), (20, 0)]
    assert figures[1].median == np.nanmedian(wild)
    pairs = result.pairs[3:]
    assert [pair.verdict for pair in pairs] == ["better", None, None]
    worst = stats.mannwhitneyu([201, 202, 203, *low[3:]], high, method="exact")
    assert pairs[0].p_value == pytest.approx(worst.pvalue, rel=0.1)
    text = result.to_markdown()
    assert "1 missing, 2 infinite" in text and "20 missing" in text
    assert "**13**" in text and "**3.5**" not in text


def test_runs_that_stopgen_cut_short_are_in_doubt_and_solved_ones_are_not():
    ends, yes = [5, 50] * 10, {"ok": [1, 0] * 10}
    capped = set_up(yes, ends, options={"frozen_cap": 20}, n=0)
    result = compare([capped, set_up(yes, ends, n=1)], by="n", metric={"ok": "max"})
    assert [row.in_doubt for row in result.rows] == [10, 0]
    assert [row.metric.yes for row in result.rows] == [Interval(10, 20), 10]
    assert len(
        compare([capped, set_up(yes, ends, n=1)], by="n", metric=["ok", "seconds"]).warnings
    ) == len(result.warnings)
    assert "[10, 20]/20" in str(result) and result.pairs[1].p_value == 1


def test_ranks_in_doubt_are_those_that_their_test_uses():
    cut = {0: {"frozen_cap": 20}}
    study = [
        set_up({"x": [n + 2.0] * 3}, [50] * 3, options=cut.get(n + p // 4), n=n, p=p)
        for p in range(6)
        for n in range(3)
    ]
    ranking = compare(study, by="n", metric="x").rankings[1]
    assert ranking.ranges["0"] == pytest.approx((1, 14 / 6))
    gaps = np.subtract([*ranking.mean_ranks.values()], 2)
    assert ranking.statistic == pytest.approx(6 * gaps @ gaps) and ranking.statistic > 0


def test_a_dearer_generation_gets_a_verdict_only_if_generations_are_asked_for():
    study = [
        set_up({"x": np.arange(20.0) - 30 * n}, [50] * 20, population=size, n=n)
        for n, size in enumerate((30, 30, 60))
    ]
    result = compare(study, by="n", metric={"x": "min"})
    found = [(pair.verdict, pair.withheld) for pair in result.pairs[3:]]
    assert found == [("better", None), *[(None, "unequal budgets")] * 2]
    assert "**" not in result.to_markdown().partition("Warning")[0].removesuffix("**")
    as_run = compare(study, by="n", metric={"x": "min"}, unit="generations")
    assert [pair.verdict for pair in as_run.pairs[3:]] == ["better"] * 3


@pytest.mark.parametrize(("end", "withheld"), [(20, None), (40, "unequal budgets")])
def test_dearer_runs_are_fair_if_they_were_solved_within_the_others_budget(end, withheld):
    cheap = set_up({"x": np.arange(20.0)}, [50] * 20, population=30, n=0)
    dear = set_up({"x": np.zeros(20)}, [end] * 20, population=60, n=1)
    assert compare([cheap, dear], by="n", metric="x").pairs[1].withheld == withheld


@pytest.mark.parametrize("words", [("no", "yes"), ("False", "True"), ("N", "Y")])
def test_yes_or_no_may_be_text(words):
    both = [set_up({"ok": [words[seed < n] for seed in range(12)]}, n=n) for n in (0, 9)]
    result = compare(both, by="n", metric={"ok": "max"})
    assert [row.metric.yes for row in result.rows] == [0, 9]
    assert result.pairs[1].p_value == pytest.approx(stats.fisher_exact([[0, 12], [9, 3]]).pvalue)


def test_a_no_among_numbers_is_missing_and_not_zero():
    both = [set_up({"x": [0.5, 0.7, "no"]}, n=n) for n in range(2)]
    assert compare(both, by="n", metric="x").rows[0].metric.missing == 1


def test_counts_of_missing_values_do_not_split_the_printed_table():
    values = np.array([math.nan, math.inf, *np.arange(1, 19) / 7e3])
    both = [set_up(dict.fromkeys("wxy", values), n=n) for n in range(2)]
    latex = compare(both, by="n", metric=[*"wxy"]).to_latex()
    assert latex.count(r"\begin{tabular}") == 1 and latex.count("1 missing, 1 infinite") == 6


@pytest.mark.parametrize(
    ("metric", "error", "message"),
    [
        ({"size": "least"}, ValueError, "direction of 'size' must be one of"),
        ({"depth": "min"}, ValueError, "no numeric metric 'depth'; it has .*'size'"),
        ("time to success", ValueError, "compared anyway"),
        (3, TypeError, "a dict from names"),
    ],
)
def test_bad_metrics_are_refused(study, metric, error, message):
    with pytest.raises(error, match=message):
        compare(study[:2], **BY, metric=metric)


def test_the_command_and_a_table_give_the_same(frame, result, tmp_path, capsys):
    ends = np.where(frame.seed % 3, 5 + frame.seed, 50)
    runs = frame.assign(generation=ends, solved=ends < 50, evaluations=10 * (ends + 1))
    runs.to_csv(table := tmp_path / "runs.csv", index=False)
    options = "--by method --within problem --metric error:min,size=min --metric general:max"
    assert main(["compare", str(table), *options.split(), "--details"]) == 0
    assert capsys.readouterr().out.strip() == str(result.details())
    for kind in "distributions", "critical-difference":
        picture = tmp_path / f"{kind}.pdf"
        assert main(["plot", kind, str(table), *options.split()[:6], "-o", str(picture)]) == 0
        assert picture.stat().st_size
    assert main(["plot", "convergence", str(table), *options.split(), "-o", str(picture)]) == 1
    assert "takes no --metric" in capsys.readouterr().err


@pytest.mark.parametrize("value", [0, 1])
def test_a_metric_that_never_varies_is_no_count(value):
    rivals = [set_up({"error": [value] * 20}, method=method) for method in "ab"]
    result = compare(rivals, by="method", metric="error")
    assert [(row.metric.yes, row.metric.median) for row in result.rows] == [(None, value)] * 2
    assert "/20" not in str(result)


@pytest.mark.parametrize("names", ["a,b:max", "a:min, b:max", "f(x,y),b:max", "a, c,b:max"])
def test_only_some_metrics_of_a_list_need_a_direction(names, tmp_path, capsys):
    columns = dict.fromkeys(["a", "b", "f(x,y)", "a, c"], range(2, 10))
    table = pandas.DataFrame({"method": [*"xy"] * 4, "generation": 9, "solved": True, **columns})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert main(["compare", str(tmp_path / "t.csv"), "--by", "method", "--metric", names]) == 0
    assert re.search(r"[ac)] ↓ +b ↑", capsys.readouterr().out)


@pytest.mark.parametrize("more", [{}, {"generation": 50}, {"time": 1.5, "fitness": 2.0}])
@pytest.mark.parametrize("names", [{}, {"error": "test_error", "general": "success"}])
def test_a_table_needs_nothing_but_its_metrics(frame, result, more, names):
    if "generation" in more:  # beside which a column "success" is that of the target
        names = {"error": "test_error"}
    metrics = {names.get(name, name): way for name, way in METRICS.items()}
    table, within = frame.assign(**more).rename(columns=names), "problem" if more else None
    found = compare(table, by="method", within=within, metric=metrics)
    assert [pair.adjusted_p for pair in found.pairs] == [p.adjusted_p for p in result.pairs[12:]]
    assert (found.within, found.warnings) == (("problem",), ())


@pytest.mark.parametrize("names", [{"general": "gen"}, {"error": "evaluations"}])
def test_a_metric_is_not_taken_for_a_length_or_a_budget(frame, names):
    table = frame.assign(error=(1e6 * frame.error).round() + 1)
    metrics = {names.get(name, name): way for name, way in METRICS.items()}
    found = compare(table.rename(columns=names), **BY, metric=metrics)
    plain = compare(table, **BY, metric=METRICS)
    assert [p.adjusted_p for p in found.pairs] == [p.adjusted_p for p in plain.pairs]
    assert not found.warnings


def test_a_misspelt_metric_of_a_table_is_named(frame):
    with pytest.raises(ValueError, match=r"no numeric metric 'eror'; it has .*'size'"):
        compare(frame, **BY, metric="eror")


def test_a_log_is_not_taken_for_runs(frame):
    log = pandas.concat([frame.assign(step=0), frame.assign(step=1)])
    with pytest.raises(InputError, match="no column is named as a generation"):
        compare(log, **BY, metric=METRICS)
    last = compare(log.rename(columns={"step": "generation"}), **BY, metric=METRICS)
    assert last.rows[0].runs == 15


def test_a_distribution_has_a_point_for_each_run(frame, study):
    values = [1e30, math.inf, math.nan, *range(1, 18)]
    (panel,) = plots.distributions([set_up({"x": values}, n=0)], Figure(), metric="x").axes
    points = {line.get_marker(): line.get_ydata() for line in panel.lines}
    assert (list(points["o"]), len(points["^"])) == (values[3:], 2)
    assert panel.get_xticklabels()[0].get_text() == "1 n/a"
    axes = plots.distributions(study[:6], Figure(), **BY, metric=METRICS).axes
    shares = frame.query("problem == 'f1'").groupby("method").general.mean()
    assert [bar.get_height() for bar in axes[5].patches][::2] == pytest.approx([*shares])


def test_the_critical_difference_is_nemenyis(study, result):
    # Demšar's table 5 has q = 2.569 for four methods, and 2.920 for ten at the level 0.1.
    assert critical_difference(4, 14, 0.05) == pytest.approx(2.569 * (20 / 84) ** 0.5, rel=1e-3)
    assert critical_difference(10, 6, 0.1) == pytest.approx(2.920 * (110 / 36) ** 0.5, rel=1e-3)
    ranks = [Interval(rank, rank) for rank in (1, 1.5, 2.2, 2.3, 5)]
    assert alike(ranks, 1) == [(0, 1), (1, 3)]
    panels = plots.critical_difference(study, Figure(), **BY, metric=METRICS).axes
    bars = [
        [line.get_xdata() for line in each.lines if line.get_linewidth() == 3] for each in panels
    ]
    assert np.round(bars[0]).tolist() == [[1, 2], [2, 3]] and len(bars[1]) == 1
    with pytest.raises(ValueError, match="two blocks"):
        plots.critical_difference(study[:3], Figure(), **BY)
