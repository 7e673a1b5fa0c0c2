"""The live page, in real Chromium."""

import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import expect

import workloads
from browser import LAPTOP, NASTY, PHONE, Server, assert_is_legible, hover, on_chart
from open_ended import best_campaign, creeping, words_of_success
from simulation import NEVER, play
from stalling import play_stalling, stagnating
from stopgen import Campaign
from stopgen._cli.main import main

WORKER = """
import itertools, sys, time, stopgen
never_capped = {"horizon": 100_000, "min_cap": 100_000}
campaign = stopgen.Campaign(sys.argv[1], direction="min", planned_runs=1000, **never_capped)
with campaign.start_run(sys.argv[2]) as run:
    for generation in itertools.count():
        run.report(generation, best=1 / (generation + 1))
        time.sleep(0.05)
"""


def await_refresh(page):
    page.wait_for_function(
        "then => document.querySelector('#updated time').dateTime !== then",
        arg=page.get_attribute("#updated time", "datetime"),
    )


@pytest.mark.slow
def test_the_page_follows_another_process_and_stays_with_its_campaign(page, server):
    page.goto(server.url)
    page.evaluate("window.sameDocument = true")
    expect(page.get_by_text("Waiting: there is no store")).to_be_visible()
    campaign = Campaign(server.store, horizon=200, seed=0)
    expect(page.get_by_text("No run has started yet.")).to_be_visible()
    first_runs = [campaign.start_run() for _ in range(8)]
    expect(page.locator("#runs")).to_have_text("0 runs done, 8 running")
    expect(page.locator(".bar i")).to_have_count(0)
    assert "target" not in page.inner_text("main")
    for run in first_runs:
        run.report(200)
    expect(page.locator("#lack")).to_contain_text("No run has succeeded yet")

    workloads.many_runs(campaign, range(300))
    campaign.start_run(NASTY).report(1, best=3)
    Campaign(server.store, horizon=9, name=f"a{NASTY}")  # which now comes first
    expect(page.locator("#all-campaigns")).to_have_text("All 2 campaigns")
    expect(page.locator("#runs")).to_have_text("308 runs done, 1 running")
    expect(page.locator("#tiles")).to_contain_text(campaign.summary().live_cap.reason)
    expect(page.locator("#list-running")).to_contain_text("<img src=x")
    assert on_chart(page, "success", "chart.data.datasets.at(-1).data.at(-1).y") == pytest.approx(
        campaign.summary().success_rate
    )
    assert page.evaluate("window.sameDocument")
    page.reload()
    expect(page.locator("h1")).to_contain_text("default")

    page.click("#all-campaigns")
    page.get_by_role("link", name="<img src=x").click()
    expect(page.locator("h1")).to_contain_text("&\\x1b[31m horizon 9")
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize(
    ("store", "size"), [("folder", PHONE), ("postgres", LAPTOP)], indirect=["store"]
)
@pytest.mark.slow
def test_killed_suspended_and_crashed_runs_are_named_in_every_view(page, store, size, capsys):
    campaign = Campaign(store, horizon=100_000, direction="min", planned_runs=1000)
    play(campaign, [5] * 6)
    with pytest.raises(ZeroDivisionError), campaign.start_run("faulty") as run:
        run.report(3, best=2)
        raise ZeroDivisionError(NASTY)
    with ExitStack() as stack:
        server, workers = stack.enter_context(Server(store)), {}
        for name in "killed", "hung":
            command = [sys.executable, "-c", WORKER, store, name]
            workers[name] = stack.enter_context(subprocess.Popen(command))
            stack.callback(workers[name].kill)
        page.set_viewport_size(size)
        page.goto(server.url)
        expect(page.locator("#list-running tbody tr").filter(has_text="0.0")).to_have_count(2)
        expect(page.locator("#legend-fitness")).to_have_text("Running Crashed")

        workers["killed"].kill()
        workers["killed"].wait()
        workers["hung"].send_signal(signal.SIGSTOP)
        expect(page.locator("#table")).to_contain_text(f"died (process {workers['killed'].pid}")
        expect(page.locator("#rows-running .flag")).to_have_text("silent")
        expect(page.locator("#table")).to_contain_text("ZeroDivisionError: </title><img")
        expect(page.locator(".time-left")).to_have_count(0)
        assert_is_legible(page)

        data = server.json("/snapshot.json")
        (lost,), (hung,), (crashed,) = (
            data["runs"][o]["rows"] for o in ("lost", "running", "crashed")
        )
        (recorded,) = (record for record in campaign.records() if record.id == "killed")
        assert (lost["id"], lost["generation"]) == ("killed", recorded.generation)
        assert (hung["id"], hung["is_silent"], crashed["generation"]) == ("hung", True, 3)
        assert {"killed", "hung", "faulty"} == {each["id"] for each in data["fitness_curves"]}
        assert main(["watch", store, "--once"]) == 0
        lines = capsys.readouterr().out
        assert f"killed lost at generation {recorded.generation}: its worker died" in lines
        assert f"hung silent at generation {hung['generation']}" in lines
        assert "faulty crashed at generation 3: ZeroDivisionError" in lines

        workers["hung"].send_signal(signal.SIGCONT)
        expect(page.locator("#rows-running .flag")).to_have_count(0)


@pytest.mark.slow
def test_updates_keep_the_place_and_a_hung_server_gets_a_banner(page, server):
    campaign = stagnating([(NEVER, 4)] * 150, store=server.store)
    stopped = [record.id for record in campaign.records() if record.outcome == "stopped"]
    page.goto(server.url)
    expect(page.locator("#chart-fitness")).to_contain_text("Of 150 runs, 100 are drawn")
    page.click("#count-stopped a")
    expect(page.locator("#found")).to_have_text(str(len(stopped)))
    named = page.locator("#table tbody a").all_inner_texts()
    page.locator("#legend-fitness label", has_text="stopped").click()
    page.mouse.move(0, 0)
    page.focus("#page-next")
    page.keyboard.press("Enter")
    expect(page.locator("#pages")).to_contain_text(f"101 to {len(stopped)}")
    assert named + page.locator("#table tbody a").all_inner_texts() == stopped[::-1]

    place = """[document.querySelector("#table").getBoundingClientRect().top,
        document.querySelector("#rows-table").scrollTop, document.activeElement.id]"""
    page.evaluate("scrollTo(0, 900); document.querySelector('#rows-table').scrollTop = 90")
    before = page.evaluate(place)
    play_stalling(campaign, [(NEVER, 6)] * 5)
    for _ in range(10):  # which adds a warning above
        with suppress(KeyError), campaign.start_run():
            raise KeyError
    expect(page.locator("#runs")).to_have_text("155 runs done, 10 unfinished")
    assert page.evaluate(place) == [pytest.approx(before[0], abs=1), 90, "page-next"]
    assert on_chart(page, "fitness", "chart.data.datasets.length") < 30  # the stopped stay hidden

    banner = page.locator("#offline")
    server.process.send_signal(signal.SIGSTOP)
    expect(banner).to_be_in_viewport()
    expect(banner).to_contain_text(f"are from {page.inner_text('#updated time')}")
    server.process.send_signal(signal.SIGCONT)
    expect(banner).to_be_hidden()
    server.process.kill()
    expect(banner).to_be_in_viewport()


@pytest.mark.slow
def test_charts_are_legible_at_any_width_and_give_values(page, server):
    campaign = Campaign(server.store, horizon=20_000, direction="min", seed=0)
    campaign.freeze(20_000)
    for number in range(1, 11):
        run = campaign.start_run(f"seed {number}")
        run.report(0, best=10 + number)
        run.report(2000 * number, solved=number < 10, best=number)
    page.goto(server.url)
    for width in 320, 390, 800, 1280:
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("""() => Object.values(Chart.instances).every(chart =>
            Math.abs(chart.width - chart.canvas.parentNode.clientWidth) < 2)""")
        assert_is_legible(page)
        assert "10,000" in on_chart(page, "success", "chart.scales.x.ticks.map(t => t.label)")

    hover(page, "fitness", 13_000, 17)
    expect(page.locator("#tip div").first).to_have_text("seed 7")
    hover(page, "fitness", 14_000, 7)
    expect(page.locator("#tip div")).to_have_text(["seed 7", "Solved", "Generation 14,000: 7"])
    hover(page, "success", 7000, 0.5)
    await_refresh(page)
    expect(page.locator("#tip")).to_contain_text("Observed: 0.3")

    def brightness():
        page_colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        colours = page_colour, on_chart(page, "success", "chart.options.scales.x.ticks.color")
        return [int(colour.partition("(")[2].partition(",")[0]) for colour in colours]

    paper, ink = brightness()
    assert paper - ink > 120
    page.emulate_media(color_scheme="dark")
    await_refresh(page)
    paper, ink = brightness()
    assert ink - paper > 120


def test_several_campaigns_have_a_row_each_and_sort(page, server):
    for size, solved in (1000, 5), (50, 2), (200, 8):
        config = {"size": size, "problem": "ant", "mutation": {"rate": 1 / size}}
        campaign = Campaign(server.store, horizon=9, name=f"pop-{size}", config=config)
        play(campaign, [NEVER] * (10 - solved) + [3] * solved)
    names = page.locator("#overview tbody th")
    page.goto(server.url)
    expect(names).to_have_text(["pop-50", "pop-200", "pop-1000"])
    expect(page.locator("#overview thead th")).to_have_text(
        ["Campaign", "size", "mutation.rate", "Runs", "Success rate", "Saved", "Warnings"]
    )
    page.get_by_role("link", name="mutation.rate").click()
    expect(names).to_have_text(["pop-1000", "pop-200", "pop-50"])
    page.get_by_role("link", name="Success rate").click()
    expect(names).to_have_text(["pop-200", "pop-1000", "pop-50"])

    page.focus("#open-pop-200")
    play(campaign, [NEVER] * 40)
    best_campaign(creeping(), range(3), server.store, name="open", config={"size": "auto"})
    expect(names).to_have_text(["pop-1000", "pop-50", "pop-200", "open"])
    expect(page.locator("#open-pop-200")).to_be_focused()
    page.get_by_role("link", name="size").click()
    expect(names).to_have_text(["pop-50", "pop-200", "pop-1000", "open"])
    page.set_viewport_size(PHONE)
    assert_is_legible(page)
    rows = {row["name"]: row for row in server.json("/overview.json")["campaigns"]}
    assert (rows["pop-50"]["factors"]["size"], rows["pop-50"]["success_rate"]) == (
        50,
        pytest.approx(0.2),
    )


def test_the_page_of_a_campaign_without_a_target(page, server):
    campaign, _ = best_campaign(creeping(), (), server.store, planned_runs=60)
    winner = campaign.start_run(NASTY)
    page.set_viewport_size(PHONE)
    page.goto(server.url)
    expect(page.locator("#lack")).to_contain_text("No run has finished yet")
    winner.report(50, False, best=0.125)
    creeping().play(campaign, range(59))
    expect(page.locator("#runs")).to_have_text("60 of 60 runs")
    expect(page.locator(".lead")).to_contain_text("0.125in run </title><img src=x")
    expect(page.locator("canvas")).to_have_count(5)
    hover(page, "fitness", 50, 0.125)
    expect(page.locator("#tip")).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)
    assert not words_of_success(page.inner_text("body"))
    assert_is_legible(page)
    data = server.json("/snapshot.json")
    assert (data["curves"], data["results"]["best_so_far"][-1]) == (None, 0.125)


def test_the_server_gives_json_only_reads_and_checks_the_host(server, tmp_path, capsys):
    assert server.ask("/snapshot.json")[0] == server.ask("/overview.json")[0] == 404
    campaign = Campaign(server.store, horizon=200)
    workloads.many_runs(campaign, range(50))
    figures = server.json("/snapshot.json?campaign=default&stopped=7&lost=x")
    assert figures["summary"] == campaign.summary().to_dict()
    assert figures["curves"]["observed"][-1] == figures["summary"]["success_rate"]
    assert (figures["campaigns"], figures["history"][-1]["runs"]) == (["default"], 50)
    assert figures["updated"] > campaign.records()[-1].updated
    assert server.ask("/", "POST")[0] == 405
    assert server.ask("/overview?sort=nothing", Host=f"localhost:{server.port}")[0] == 200
    assert server.ask("/snapshot.json", Host="elsewhere.example")[0] == 400
    assert main(["serve", str(tmp_path), "--port", str(server.port)]) == 1
    assert "try another --port" in capsys.readouterr().err


def test_nothing_is_answered_without_the_token(server):
    campaign = Campaign(server.store, horizon=9, config={"data": "mysql://me:S3cret@db/data"})
    campaign.start_run().report(3, solved=True)
    cookie = f"stopgen-{server.port}={server.token}"
    for path in "/", "/overview", "/snapshot.json", "/overview.json":
        assert server.ask(path, with_token=False)[0] == 403
        assert server.ask(f"{path}?token=%C3%A9", with_token=False)[0] == 403
        assert server.ask(path, with_token=False, Cookie=cookie[:-1])[0] == 403
        status, text = server.ask(path, with_token=False, Cookie=cookie)
        assert (status, "S3cret" in text) == (200, False)
