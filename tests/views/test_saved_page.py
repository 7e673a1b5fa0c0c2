"""The report as one HTML file, in real Chromium."""

import json
import shutil
import time
from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect

import workloads
from browser import NASTY, PHONE, assert_is_legible, hover, on_chart
from simulation import DATA
from stalling import stagnating, stalling_runs
from stopgen import Campaign, Stagnation, plots, read_runs, report
from stopgen._cli.main import main


@pytest.fixture
def saved(page, tmp_path):
    """Opens the page of a campaign, or that which the command writes for these arguments."""

    def save(source, *options):
        path = tmp_path / "page.html"
        if options or not isinstance(source, Campaign):
            assert main(["report", str(source), *options, "--html", str(path)]) == 0
        else:
            plots.save_html(source, path)
        page.goto(path.as_uri())
        return page

    return save


def tile(page, label):
    return page.locator(".tiles .card", has=page.get_by_text(label, exact=True)).locator(".value")


def layers(page, chart):
    spec = json.loads(page.get_attribute(f"#plot-{chart}", "data-chart"))
    return {layer["label"]: layer for layer in spec["layers"]}


@pytest.mark.parametrize(
    "kind", ["store", *(pytest.param(k, marks=pytest.mark.slow) for k in ("campaign", "table"))]
)
def test_the_report_is_one_dated_file(saved, tmp_path, kind):
    campaign = Campaign(tmp_path / "runs.db", horizon=200, seed=0, name=NASTY)
    workloads.many_runs(campaign, range(200))
    campaign.start_run().report(5, solved=True, metrics={NASTY: 1})
    sources = {"campaign": campaign, "store": tmp_path / "runs.db", "table": DATA / "ecj-ant.csv"}
    began = time.time()
    page = saved(sources[kind])
    text = "2,315 runs" if kind == "table" else "Compute saved"
    expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main")).to_contain_text("Koza's effort for z = 0.99")
    assert page.evaluate("Object.keys(Chart.instances).length") == 8
    expect(page.locator("img, [src], #offline")).to_have_count(0)
    date = datetime.fromisoformat(page.get_attribute("#saved time", "datetime"))
    assert began - 1 <= date.timestamp() <= time.time()
    page.set_viewport_size(PHONE)
    page.reload()
    assert_is_legible(page)


@pytest.mark.slow
def test_another_epsilon_keeps_the_outcomes_and_savings_but_another_horizon_does_not(
    saved, tmp_path
):
    campaign = Campaign(tmp_path / "runs.db", horizon=200, seed=0)
    workloads.many_runs(campaign, range(200))
    summary, cap = campaign.summary(), report(campaign, epsilon=0.3).cap
    page = saved(tmp_path / "runs.db", "--epsilon", "0.3")
    expect(page.locator("#count-capped")).to_have_text(f"{summary.outcomes['capped']} capped")
    expect(tile(page, "Compute saved")).to_have_text(f"≈ {summary.share_saved:.0%}")
    expect(tile(page, "Standalone cap, for ε = 0.3")).to_have_text(str(cap))
    assert cap < summary.standalone_cap.cap
    page = saved(tmp_path / "runs.db", "--horizon", "20")
    expect(page.locator("#runs")).to_have_text("200 runs")
    expect(tile(page, "Compute saved")).to_have_count(0)


def test_another_confidence_holds_for_every_interval_and_the_advice(saved, tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=200, seed=0)
    workloads.many_runs(campaign, range(120))
    page, result = (
        saved(tmp_path / "runs.db", "--confidence", "0.5"),
        report(campaign, confidence=0.5),
    )
    low, high = result.success_rate_interval
    expect(page.locator("#advice")).to_contain_text(f"between {low:.2f} and {high:.2f}")
    expect(page.locator(".lead")).to_contain_text(f"50% interval: {low:.3f} to {high:.3f}")
    low, high = result.mu_interval
    expect(page.locator("#model-tiles")).to_contain_text(f"50% interval: {low:.2f} to {high:.2f}")
    expect(page.locator("h1")).to_contain_text("at 90% confidence")  # of the caps that it gave
    expect(page.locator("#tiles")).to_contain_text(campaign.summary().live_cap.reason)
    assert "90% interval" not in page.inner_text("main")


def test_the_charts_agree_with_the_cap_and_its_history(saved):
    pilot, campaign = Campaign(horizon=200), Campaign(horizon=200, seed=0)
    workloads.many_runs(pilot, range(1000, 1005))
    campaign.add_pilot(pilot.records())
    workloads.many_runs(campaign, range(200))
    page, live = saved(campaign), campaign.summary().live_cap
    cautious = layers(page, "epsilon")["Cautious"]
    assert cautious["y"][cautious["x"].index(live.cap)] == pytest.approx(live.epsilon)
    expect(page.locator("#legend-epsilon")).to_contain_text(f"ε = {live.epsilon:.3f} at {live.cap}")

    history = layers(page, "cap-history")
    assert max(filter(None, history["Cap"]["y"])) < 200
    assert [y is not None for y in history["Pilot runs"]["y"][:6]] == [True] * 5 + [False]
    assert campaign.records()[5].cap == 200
    assert history["No cap"]["y"][5] is not None


def test_the_page_shows_the_stops_and_names_each_run(saved):
    campaign = stagnating(stalling_runs(np.random.default_rng(0), 40))
    stopped = [record for record in campaign.records() if record.outcome == "stopped"]
    page, (low, high) = saved(campaign), campaign.summary().share_forgone_interval
    expect(tile(page, "Stops")).to_have_text(f"{len(stopped)} runs")
    expect(tile(page, "Successes forgone")).to_have_text(f"{low:.0%} to {high:.0%}")
    expect(page.locator("#chart-stopped-history")).to_be_visible()
    assert "Live cap" not in page.inner_text("main")
    page.click("#only-stopped")
    rows = page.locator("#table tbody tr:visible").all()
    for row, record in zip(rows, stopped[::-1], strict=True):
        name, _, generation, _, reason = (cell.strip() for cell in row.inner_text().split("\t"))
        assert (name, int(generation), reason) == (record.id, record.generation, record.note)
    marks = layers(page, "fitness")["Stopped"]
    assert marks["x"] == [record.generation for record in stopped]


def test_restarts_show_what_they_gained(saved):
    campaign = Campaign(horizon=200, goal="restart", seed=0)
    workloads.many_runs(campaign, range(400))
    page, gain = saved(campaign), campaign.summary().restart_gain
    expect(tile(page, "Generations a success")).to_have_text(f"{gain.cost_per_success:.3g}")
    low, high = gain.gain_at_horizon
    assert gain.gain is None  # few of these runs reach the horizon
    expect(tile(page, "Gain of restarts")).to_have_text(f"{low:,.1f}× to {high:,.1f}×")


def test_a_campaign_of_seconds_is_shown_in_seconds(saved):
    campaign = Campaign(horizon=2.5, unit="seconds", direction="min", rule=Stagnation(1), seed=0)
    for number in range(12):
        run = campaign.start_run(f"seed {number}")
        for generation in range(30):
            solved = number % 2 and generation == number // 2
            if run.report(generation, solved, best=number, seconds=(generation + 1) / 8):
                break
    page = saved(campaign)
    for chart in "fitness", "success", "histogram", "epsilon", "effort":
        title, right = on_chart(
            page, chart, "[chart.options.scales.x.title.text, chart.scales.x.max]"
        )
        assert (title, 0.7 < right <= 2.5 * 1.02) == ("Seconds", True)
    assert on_chart(page, "mu-history", "chart.scales.y.min") < campaign.summary().mu < 0
    hover(page, "fitness", 0.75, 11)
    expect(page.locator("#tip div")).to_have_text(["seed 11", "Solved", "Seconds 0.75: 11"])
    expect(page.locator("tr[data-outcome=stopped]").first).to_contain_text("1.125")


@pytest.mark.slow
def test_logged_curves_are_drawn(page, tmp_path):
    runs = read_runs(DATA / "curves" / "deap-gp-quartic.csv.gz", target=1e-9, direction="min")
    plots.save_html(runs, tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#legend-fitness")).to_have_text("Solved At the horizon")


def test_the_report_replaces_no_data_and_names_a_missing_folder(tmp_path, capsys):
    table = shutil.copy(DATA / "ecj-ant.csv", tmp_path)
    with pytest.raises(ValueError, match=r"must end in \.html"):
        plots.save_html(table, table)
    assert main(["report", table, "--html", str(tmp_path / "absent" / "page.html")]) == 1
    assert f"there is no folder {tmp_path / 'absent'}\n" in capsys.readouterr().err
