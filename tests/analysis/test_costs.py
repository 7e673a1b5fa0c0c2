"""Curves keep what their points cost, and a table's factors are never pooled unasked."""

import base64
import pickle
import zlib
from dataclasses import replace

import numpy as np
import pandas
import pytest

import stopgen
from stopgen import Campaign, Curve, compare, read_runs, report
from stopgen._analysis.playback import record_under, recordings_of
from stopgen._criteria.policy import Orders
from stopgen._measures.equal_terms import terms_for
from stopgen._measures.facts import RunFacts
from stopgen._runs.run_set import run_set_of

FIXED, SHRINKING = np.full(41, 50), np.arange(130, 48, -2)


def played(sizes, name="a", store=None, ends=(None,) * 8, **options):
    """Each run's error is 9,000 and its number, less the evaluations so far."""
    options = {"horizon": len(sizes) - 1, "goal": "best", "observe": True} | options
    made = Campaign(store, direction="min", config={"a": name}, **options)
    for number, end in enumerate(ends):
        with made.start_run() as run:
            for g, spent in enumerate(np.cumsum(sizes)[:end].tolist()):
                if run.report(g, best=9000 + number - spent, evaluations=spent, seconds=spent / 7):
                    break
    return made


def without_costs(campaign):
    runs = run_set_of(read_runs(campaign))
    curves = [Curve(c.generations, c.best, c.median, "min") for c in runs.columns.curves()]
    columns = runs.columns.with_fields({"curve": np.array(curves, dtype=object)})
    return replace(runs, columns=columns).for_users()


def test_costs_are_kept_in_stores_exports_pickles_and_logs(tmp_path):
    campaign, spent = played(SHRINKING, store=tmp_path / "s.db"), SHRINKING.cumsum()
    stopgen.export(campaign, tmp_path / "s.csv")
    log = pandas.DataFrame({"gen": range(41), "best": -spent, "evals": spent, "seconds": spent / 7})
    sources = tmp_path / "s.db", tmp_path / "s.csv", log
    kept = [read_runs(source, direction="min") for source in sources]
    for records in *kept, pickle.loads(pickle.dumps(campaign.records())):
        costs = next(iter(records)).curve.costs
        assert costs["evaluations"].tolist() == spent.tolist()
        assert costs["seconds"] == pytest.approx(spent / 7, abs=0.001)


def test_costs_change_neither_equality_nor_what_an_older_release_reads():
    plain = Curve([0, 4], [3, 1])
    timed = Curve([0, 4], [3, 1], costs={"seconds": [np.nan, 1.001], "evaluations": [-1, np.inf]})
    assert plain == timed and Curve.from_text(plain.to_text()).costs == {}
    assert str(Curve.from_text(timed.to_text()).costs) == str(
        {"seconds": np.array([np.nan, 1.001])}
    )
    packed = (base64.b64decode(curve.to_text().split(":")[2]) for curve in (plain, timed))
    assert len({zlib.decompressobj().decompress(data) for data in packed}) == 1


@pytest.mark.parametrize("unit", [None, "seconds"])
def test_fitness_is_read_at_the_true_cost(unit):
    both = [played(FIXED), played(SHRINKING, "b")]
    reached = SHRINKING.cumsum()[SHRINKING.cumsum() <= 2050][-1]
    result = compare(both, by="a", unit=unit)
    assert [row.metric.median for row in result.rows] == [9003.5 - 2050, 9003.5 - reached]
    assert [row.in_doubt for row in result.rows] == [0, 0]
    assert compare(*both, unit=unit).campaigns[1].results.best == 9000 - reached
    cut = read_runs(both[1], unit="evaluations", horizon=2050)
    assert report(cut).results.final_fitness.median == 9003.5 - reached


def test_a_curve_in_evaluations_is_read_in_generations():
    campaign = played(SHRINKING, unit="evaluations", horizon=int(SHRINKING.sum()))
    first, *_ = read_runs(campaign, unit="generations", horizon=1)
    assert (first.best, first.generation) == (9000 - 130 - 128, 1)


def test_equal_totals_do_not_hide_an_uneven_pace():
    assert compare(played(np.full(41, 90)), played(SHRINKING, "b")).unit == "evaluations"


def test_a_thinned_curve_is_known_only_between_its_points():
    both = [played(np.full(700, size), size, ends=[None] * 4) for size in (1, 2)]
    result = compare(both, by="a")
    assert [row.in_doubt for row in result.rows] == [0, 4] and result.pairs[0].verdict is None


def test_that_doubt_outlasts_a_lower_horizon():
    both = [played(np.ones(size, int), size, ends=[None] * 4) for size in (501, 1500)]
    for options in {"horizon": 500}, {"horizon": 501, "unit": "evaluations"}:
        assert [row.in_doubt for row in compare(*both, **options).rows] == [0, 4]


def test_an_old_curve_is_in_doubt_or_left_out():
    both = [without_costs(played(FIXED)), without_costs(played(SHRINKING, "b"))]
    result = compare(*both)
    assert [row.in_doubt for row in result.rows] == [0, 8] and result.pairs[0].verdict is None
    assert result.campaigns[1].results.best is None
    cut = report(read_runs(both[1], unit="evaluations", horizon=2050))
    assert cut.results.final_fitness is None
    with pytest.raises(ValueError, match="give --unit generations"):
        pytest.importorskip("stopgen.plots").convergence(both, by="a")


def test_an_old_curve_is_exact_where_totals_show_an_even_pace():
    old = without_costs(played(FIXED, ends=[None, 30]))
    assert [run.best for run in read_runs(old, unit="evaluations", horizon=520)] == [8500, 8501]


def table(**columns):
    rows = {"method": ["a"] * 12 + ["b"] * 12, "generation": [3, 9, 9, 5] * 6, "evaluations": 90}
    frame = pandas.DataFrame(rows | {name: values * 2 for name, values in columns.items()})
    return frame.assign(solved=frame.generation < 9, evaluations=10 * frame.generation + 10)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("problem", ["x"] * 10 + ["y"] * 2),
        ("landscape", [*"xyyxyxxxyyxy"]),
        ("dim", [2, 5, 5, 5, 2, 2, 5, 2, 2, 5, 5, 2]),
        ("k", [1] * 8 + [2] * 4),
        ("k", [1, 2, 3] * 4),
    ],
)
def test_a_factor_in_a_table_makes_blocks_or_is_refused(name, levels):
    frame = table(**{name: levels})
    assert compare(frame, by="method").within == (name,)
    assert compare(frame, by="method", ignore_column=name).within == ()
    with pytest.raises(ValueError, match=f"add {name} to --within.*--ignore-column"):
        compare(frame, by="method", within=[])
    with pytest.raises(ValueError, match=f"differ in {name}"):
        compare(frame[:12], frame[12:])


def test_results_in_a_table_are_no_factors():
    frame = table(
        depth=[4, 4, 5, 4, 5, 5, 5, 4, 5, 4, 4, 5],
        ended=["hit", "limit", "limit", "hit"] * 3,
        host=["x"] * 6 + ["y"] * 6,
        program=[*"abcdefghijkk"],
        size=[1] * 6 + [2] * 6,
    )
    assert compare(frame, by="method", metric="size").within == ()


def test_methods_that_ran_on_different_problems_of_a_table_get_no_verdict():
    frame = table().assign(problem=["x"] * 12 + ["y"] * 12)
    assert compare(frame, by="method").pairs[0].withheld == "different problems"


def test_a_replayed_run_finishes_its_generation_as_a_live_one_does():
    def made():
        campaign = Campaign(horizon=3000, unit="evaluations", direction="max", observe=True)
        for number in range(10):
            run = campaign.start_run()
            for g in range(30):
                if run.report(
                    g, g == 6 + number, best=min(g, 3 + number), evaluations=100 * g + 100
                ):
                    break
        return campaign

    whole = made()
    assert stopgen.replay(whole, patience=250).side_by_side.stagnation.in_order.share_lost == 0
    runs, _, _ = recordings_of(RunFacts(run_set_of(read_runs(whole))), None)
    ends = [record_under(Orders(750, ""), run, whole.criterion) for run in runs]
    assert [(r.outcome, r.position) for r in ends[:3]] == [
        ("solved", 700),
        ("solved", 800),
        ("capped", 800),
    ]


def test_noise_in_tiny_populations_is_no_difference_in_cost():
    def unit(seed, sizes):
        rng = np.random.default_rng(seed)
        ends = rng.integers(2, 8, (2, 8))
        tables = (
            pandas.DataFrame(
                {"generation": g, "solved": 1, "evaluations": rng.binomial(n * (g + 1), 0.6)}
            )
            for g, n in zip(ends, sizes, strict=True)
        )
        return terms_for([[run_set_of(read_runs(table)) for table in tables]], None).unit

    assert {unit(seed, (6, 6)) for seed in range(20)} == {"generations"}
    assert {unit(seed, (6, 12)) for seed in range(20)} == {"evaluations"}
