"""A campaign's table of runs, its best run and its solution, live and saved."""

import json
import random
from contextlib import nullcontext, suppress

import pytest
from playwright.sync_api import expect

from browser import LAPTOP, NASTY, PHONE, Server, assert_is_legible, on_chart
from stopgen import Campaign, plots, run_campaign
from stopgen._persistence.journal import Follower
from stopgen._views.page import saving
from stopgen._views.run_index import Query
from stopgen._views.watcher import Watcher

CHOSEN = "chart.data.datasets.at(-2).data.map(point => [point.x, point.y])"


def make_run(campaign, seed):
    """Seed 3 is the best. Every tenth crashes, and the other odd ones are solved."""
    with suppress(KeyError), campaign.start_run(str(seed)) as run:
        run.report(0, best=2000 + seed)
        if seed % 10 == 0:
            raise KeyError(NASTY)
        run.report(5 if seed % 2 else 9, solved=bool(seed % 2), best=abs(seed - 3) + 0.5)


def campaign_of(store, runs):
    campaign = Campaign(store, horizon=9, direction="min", observe=True)
    for seed in range(runs):
        make_run(campaign, seed)
    return campaign


def table(watcher, query, page=1):
    return watcher.with_runs(watcher.look(), query, page).table


def test_the_kept_orders_follow_every_change_of_the_runs(tmp_path):
    campaign, watcher, rng = campaign_of(tmp_path, 130), Watcher(tmp_path), random.Random(0)
    queries = Query("-best"), Query("id", "crashed"), Query("reason", find="SOLVED"), Query()
    for step in range(8):
        flying = campaign.start_run(f"{10 * step}")  # which had crashed
        make_run(campaign, 130 + step)
        campaign.start_run(f"no report {step}")
        for query in queries:
            for page in 1, 2:
                assert table(watcher, query, page) == table(Watcher(tmp_path), query, page)
        flying.report(9, solved=rng.random() < 0.5, best=rng.random())
    records = sorted(campaign.records(), key=lambda r: -(r.best or -1))
    rows = [*table(watcher, queries[0]).rows, *table(watcher, queries[0], 2).rows]
    assert [row.best for row in rows] == [record.best for record in records]
    assert [row.id for row in table(watcher, queries[1]).rows] == [*map(str, range(80, 140, 10))]


def test_a_refresh_goes_through_only_the_runs_that_changed(tmp_path, monkeypatch):
    campaign, watcher, seen = campaign_of(tmp_path, 400), Watcher(tmp_path), []
    table(watcher, Query("best"), 3)
    own_runs = Follower.own_runs
    monkeypatch.setattr(
        Follower, "own_runs", lambda *args: (seen.append(1) or each for each in own_runs(*args))
    )
    make_run(campaign, 401)
    assert table(watcher, Query("best"), 3).total == 401
    assert len(seen) == 101  # the curves that are drawn, and the new run


def test_pilot_runs_are_not_listed(tmp_path):
    campaign = campaign_of(tmp_path, 2)
    campaign.add_pilot(campaign_of(None, 9).records()[5:])
    for query in Query(), Query("-id"):
        assert [row.id for row in table(Watcher(tmp_path), query).rows] == ["1", "0"]


@pytest.mark.slow
@pytest.mark.parametrize(("is_live", "size"), [(True, PHONE), (False, LAPTOP)])
def test_a_run_is_found_and_marked_however_old(page, server, tmp_path, is_live, size):
    campaign = campaign_of(server.store, 700)  # the first have left their curves to the store
    if not is_live:
        plots.save_html(campaign, tmp_path / "page.html")
    page.set_viewport_size(size)
    page.goto(server.url if is_live else (tmp_path / "page.html").as_uri())
    first = page.locator("#table tbody tr:visible a").first
    expect(first).to_have_text("699")
    page.click("#best-run a")
    expect(page.locator("#chosen")).to_contain_text("Run 3: solved, fitness 0.5")
    assert on_chart(page, "fitness", CHOSEN) == [[0, 2003], [5, 0.5]]
    expect(page.locator("#chart-fitness")).to_be_in_viewport()

    page.click("#by-best")
    expect(first).to_have_text("3")
    page.click("#only-horizon")
    expect(page.locator("#found")).to_have_text("280")
    page.click("#by-best")
    expect(first).to_have_text("698")
    page.click("#by-id")
    expect(first).to_have_text("2")
    page.fill("#find", "12")
    expect(page.locator("#table tbody tr:visible a").nth(1)).to_have_text("112")
    first.click()
    expect(page.locator("#chosen")).to_contain_text("Run 12: at the horizon")
    assert on_chart(page, "fitness", CHOSEN) == [[0, 2012], [9, 9.5]]

    page.click("#only-")
    expect(page.locator("#only-")).to_have_attribute("aria-current", "true")
    page.fill("#find", "keyerror")
    expect(page.locator("#found")).to_have_text("70")
    expect(page.locator("#table")).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)
    assert_is_legible(page)
    page.click("#clear")
    expect(page.locator("#chosen")).to_be_hidden()


def test_a_saved_table_keeps_the_best_and_the_unfinished_within_its_limit(
    page, tmp_path, monkeypatch
):
    monkeypatch.setattr(saving, "_MOST_ROWS", 6)
    plots.save_html(campaign_of(None, 25), tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#table tbody a")).to_have_text(["24", "23", "20", "10", "3", "0"])
    expect(page.locator("#pages")).to_contain_text("Of 25 runs")


@pytest.mark.parametrize("is_live", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_search_shows_its_records_and_a_solution_to_copy(page, tmp_path, is_live):
    campaign = Campaign(tmp_path / "runs.db", horizon=1, goal="restart", direction="max")
    solution = "def f(x):\n\treturn '</code><img src=x>' + " + "x + " * 200 + "1"
    for seed, best in enumerate([3, 1, 7, 5, 9, 2]):
        run = campaign.start_run(str(seed))
        run.report(0, best=0, seconds=100 * seed)
        run.report(1, best=best, solution=solution if best == 9 else [], seconds=100 * seed + 60)
    page.add_init_script("""Object.defineProperty(navigator, "clipboard",
        {value: {writeText: async text => { window.copied = text }}})""")
    page.set_viewport_size(PHONE)
    plots.save_html(campaign, tmp_path / "page.html")
    with Server(tmp_path / "runs.db") if is_live else nullcontext() as server:
        page.goto(server.url if is_live else (tmp_path / "page.html").as_uri())
        line, _ = json.loads(page.get_attribute("#plot-search", "data-chart"))["layers"]
        assert line["y"] == [3, 7, 9, 9]
        assert line["x"] == pytest.approx([1, 260 / 60, 460 / 60, 560 / 60], abs=0.2)
        page.click("#copy")
        expect(page.locator("#copy")).to_have_text("Copied")
        assert page.evaluate("window.copied") == solution
        expect(page.locator("img")).to_have_count(0)
        assert_is_legible(page)


@pytest.mark.parametrize("goal", ["keep", "best"])
def test_a_campaign_that_its_budget_ended_is_not_told_to_keep_going(tmp_path, goal):
    def evolve(campaign, seed):
        solved = goal == "keep" and seed % 3 > 0
        campaign.start_run().report(9, solved=solved, best=seed, evaluations=10)

    campaign = Campaign(tmp_path, horizon=9, goal=goal, direction="min", planned_runs=500)
    run_campaign(campaign, evolve, max_evaluations=300, workers=1, progress=False)
    view = Watcher(tmp_path).look()
    assert view.summary.recommendation == campaign.summary().recommendation
    assert (view.summary.recommendation[:5], str(view.progress)) == ("Quote", "30 runs")
    campaign.start_run("more").report(9, best=1.5)
    assert campaign.summary().recommendation.startswith("Keep going")
