import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import stopgen
from simulation import DATA, NEVER, campaign_of, play
from stopgen import plots
from stopgen._cli.main import main

ANT = stopgen.read_runs(DATA / "ecj-ant.csv")
PLOTS = [plots.success, plots.histogram, plots.epsilon, plots.effort, plots.history]


def drawn(plot, source=ANT, **options):
    ax = Figure().add_subplot()
    assert plot(source, ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label().startswith(label))
    return dict(zip(*found.get_data(), strict=True))


def test_the_plots_show_the_reports_figures():
    estimator, report = ANT.estimator, stopgen.report(ANT)
    success = drawn(plots.success)
    assert line(success, "Observed")[30] == pytest.approx(estimator.probability(30))
    assert line(success, "Lognormal")[30] == pytest.approx(estimator.fit().probability(30))
    assert list(line(success, "Cap")) == [report.cap]
    assert line(drawn(plots.epsilon), "Observed")[30] == pytest.approx(estimator.epsilon(30))
    assert line(drawn(plots.effort), "Least") == {20: pytest.approx(report.effort.observed.effort)}
    bars = drawn(plots.histogram).patches
    assert sum(bar.get_width() * bar.get_height() for bar in bars) == pytest.approx(
        report.success_rate
    )
    assert drawn(plots.history, quantity="mu").lines[0].get_ydata()[-1] == pytest.approx(report.mu)


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("times", [[], [NEVER], [0], [0, 5, 9, 100], [7, 7, NEVER]], ids=str)
def test_thin_data_gives_a_plot_or_says_why_not(plot, times):
    campaign = stopgen.Campaign(horizon=100)
    play(campaign, times)
    ax = drawn(plot, campaign)
    assert ax.get_xlabel() or ax.texts


def test_nothing_is_drawn_past_where_the_runs_went():
    observed = line(drawn(plots.success, campaign_of([3, 8, 15, NEVER], 20)), "Observed")
    assert observed[20] == 0.75 and np.isnan(observed[21])


def test_the_effort_plot_follows_z_and_the_cost_of_a_step(tmp_path):
    options = {"z": 0.5, "per_step": 2}
    runs = stopgen.read_runs(ANT, population=500)
    best = stopgen.report(runs, **options).effort.observed
    assert line(drawn(plots.effort, runs, **options), "Least") == {
        best.generation: pytest.approx(best.effort)
    }
    page = tmp_path / "report.html"
    main(
        [
            "report",
            str(DATA / "ecj-ant.csv"),
            "--population=500",
            "--per-step=2",
            "--z=0.5",
            f"--html={page}",
        ]
    )
    assert best.generation != 20
    for text in f"Least, at {best.generation}", "I: evaluations for z = 0.5":
        assert text in page.read_text(encoding="utf-8")


def test_labelled_sources_share_one_axes():
    ax = plots.success(DATA / "ecj-mux6.csv", drawn(plots.success, label="ant"), label="$mux")
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert [text.get_text() for text in ax.get_legend().texts] == ["ant", r"\$mux"]
    assert len({each.get_color() for each in ax.lines}) == 2
    assert ax.get_ylim()[1] > 0.99 and ax.get_xlim() == (0, 200)


def test_a_plot_passes_on_what_the_reader_assumed(tmp_path):
    (tmp_path / "runs.csv").write_text("generation,cap\n3,50\nNA,50\n")
    with pytest.warns(stopgen.StopgenWarning, match="counts as solved"):
        drawn(plots.success, tmp_path / "runs.csv")


def test_the_history_of_the_cap_has_a_gap_where_there_is_none():
    ax = drawn(plots.history, quantity="cap")
    caps = ax.lines[0].get_ydata()
    assert np.isnan(caps[0]) and np.nanmax(caps) < ANT.horizon
    assert caps[-1] == stopgen.report(ANT).cap
    few = drawn(plots.history, campaign_of([3, 5, NEVER], 100), quantity="cap")
    assert not few.lines and "no cap" in few.texts[0].get_text()


def test_pilot_runs_count_towards_the_cap_in_its_history():
    campaign = stopgen.Campaign(horizon=ANT.horizon)
    campaign.add_pilot(ANT)
    assert drawn(plots.history, campaign, quantity="cap").lines[0].get_ydata()[-1] < ANT.horizon


@pytest.mark.parametrize("plot", PLOTS[:4])
def test_ticks_say_where_they_are_at_a_long_horizon(plot):
    ax = drawn(plot, campaign_of([*range(4000, 20_000, 900), NEVER], 20_000, 20_000))
    ticks = {tick.get_text(): tick.get_position()[0] for tick in ax.get_xticklabels()}
    assert 3 <= len(ticks) <= 9
    assert all(float(text.replace("k", "e3").replace("−", "-")) == x for text, x in ticks.items())


@pytest.mark.parametrize("unit", ["evaluations", "seconds"])
def test_plots_follow_the_unit(unit):
    runs = stopgen.read_runs(ANT, unit=unit)
    axes = {plot: drawn(plot, runs) for plot in PLOTS[:4]}
    assert {ax.get_xlabel() for ax in axes.values()} == {unit.title()}
    assert axes[plots.success].get_xlim()[1] <= runs.horizon
    bars = axes[plots.histogram].patches
    area = sum(bar.get_width() * bar.get_height() for bar in bars)
    assert area == pytest.approx(runs.estimator.success_rate)
    with pytest.raises(ValueError, match="count generations, unlike"):
        plots.success(ANT, axes[plots.success], label="other")
