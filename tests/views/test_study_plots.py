"""The two figures of a study, and the command that saves figures."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import stopgen
from curve_campaigns import HORIZON, errors, fed, with_stops
from simulation import DATA, NEVER, campaign_of
from stopgen import plots
from stopgen._cli.main import main

RUNS = 20


def drawn(plot, source, **options):
    figure = plot(source, Figure(), **options)
    figure.savefig(io.BytesIO(), format="svg")
    return figure


def steps(ax, style="-"):
    """Each level's line of this style, as values by position."""
    return [
        dict(zip(*ln.get_data(), strict=True)) for ln in ax.lines if ln.get_linestyle() == style
    ][::-1]


def key(figure):
    return [text.get_text() for legend in figure.legends for text in legend.texts]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("plots") / "study.db")
    for problem, sign in ("low", 1), ("high", -1):
        config = {"problem": problem, "stops": "$none$"}
        fed(0, RUNS, sign, path, name=f"{problem} whole", config=config)
        config = {"problem": problem, "stops": "(μ+λ)"}
        with_stops(runs=RUNS, sign=sign, store=path, name=f"{problem} cut", config=config)
    return path


def test_convergence_shows_the_quartiles_of_all_runs_and_dots_what_stops_hide(store):
    figure = drawn(plots.convergence, store, by="stops")
    high, low = figure.axes
    assert [ax.get_title() for ax in figure.axes] == ["problem = high", "problem = low"]
    assert "higher is better" in high.get_ylabel() and "lower is better" in low.get_ylabel()
    assert key(figure)[:2] == [r"\$none\$", "(μ+λ)"] and "cut short" in key(figure)[-1]

    so_far = np.minimum.accumulate([errors(seed)[0] for seed in range(RUNS)], axis=1)
    first, median, third = np.quantile(so_far, [0.25, 0.5, 0.75], axis=0)
    whole, solid = steps(low)
    assert whole == pytest.approx(dict(enumerate(median)))
    assert steps(high)[0] == pytest.approx(dict(enumerate(-median)))
    band = low.collections[-1].get_paths()[0].vertices
    assert band[band[:, 0] == HORIZON, 1].min() == pytest.approx(first[-1])
    assert band[band[:, 0] == 0, 1].max() == pytest.approx(third[0])

    best, worst = steps(low, ":")
    for g, true in enumerate(median):
        is_known = solid[g] == pytest.approx(true)
        assert is_known or (np.isnan(solid[g]) and not best[g] > true and true <= worst[g])


def test_success_curves_show_each_set_ups_estimate(store):
    figure = drawn(plots.success_curves, store, by="stops", within="problem")
    for line, name in zip(steps(figure.axes[1]), ("low whole", "low cut"), strict=True):
        estimator = stopgen.read_runs(store, name=name).estimator
        assert len(line) > 5
        assert line == pytest.approx({g: estimator.probability(g) for g in line})
    assert "allowing for stopped runs" in key(figure)[-2]


def test_a_rate_that_crashes_leave_open_is_a_band_that_holds_every_reading():
    whole, broken = (campaign_of([8, 8, 8, NEVER] * 10, 20, name=n) for n in ("whole", "broken"))
    for _ in range(40):
        run = broken.start_run()
        run.report(2)
        run.finish("crashed")
    figure = drawn(plots.success_curves, [whole, broken], unit="generations")
    (ax,) = figure.axes
    sound, open_rate = steps(ax)
    assert sound[20] == pytest.approx(0.75) and np.isnan([*open_rate.values()]).all()
    band = ax.collections[0].get_paths()[0].vertices
    assert band[band[:, 0] == 20, 1].min() < 30 / 80 and band[:, 1].max() > 70 / 80
    assert "no single rate" in key(figure)[-1]


def test_a_curve_ends_where_its_runs_did_and_is_in_evaluations_if_costs_differ():
    small = campaign_of([3, 8, NEVER], 20, name="small", population=10)
    big = campaign_of([1, 2, NEVER], 100, name="big", population=200)
    (ax,) = drawn(plots.success_curves, [small, big]).axes
    assert ax.get_xlabel() == "Evaluations"
    assert [[*line] for line in steps(ax)] == [[0, 40, 90, 210], [0, 400, 600, 20_200]]
    assert "20k" in [tick.get_text() for tick in ax.get_xticklabels()]
    with pytest.warns(stopgen.StopgenWarning, match="favours the costlier"):
        drawn(plots.success_curves, [small, big], unit="generations")


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="has no fitness curves"):
        drawn(plots.convergence, DATA / "ecj-ant.csv", direction="min")
    with pytest.raises(ValueError, match="no target"):
        drawn(plots.success_curves, fed(runs=2), goal="best")


@pytest.mark.parametrize(
    "words",
    [
        "convergence --by stops",
        "success-curves --by stops",
        "histogram --name=low cut",
        "curves --name=low cut",
    ],
)
def test_the_command_saves_a_figure(store, tmp_path, words):
    kind, options = words.split(" ", 1)
    options = [options] if "=" in options else options.split()
    assert main(["plot", kind, store, *options, "-o", str(tmp_path / "figure.pdf")]) == 0
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")


def test_convergence_goes_by_true_costs_and_says_what_it_leaves_out():
    campaign = stopgen.Campaign(horizon=2, direction="min", observe=True)
    run = campaign.start_run()
    for generation, spent in enumerate([1, 2, 300]):
        run.report(generation, best=9 - generation, evaluations=spent)
    lines = plots.convergence(campaign, unit="evaluations").axes[0].lines
    median = max(lines, key=lambda line: len(line.get_xdata()))
    assert [dict(median.get_xydata())[spent] for spent in (1, 2, 299, 300)] == [9, 8, 8, 7]
    campaign.start_run().report(2)
    with pytest.warns(stopgen.StopgenWarning, match="leaves out 1 run without a curve"):
        drawn(plots.convergence, campaign)
