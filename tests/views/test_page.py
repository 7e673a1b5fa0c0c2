"""The live page and the HTML report, in real Chromium."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

import workloads
from open_ended import best_campaign, creeping, words_of_success
from programs import missing
from simulation import DATA, NEVER, play
from stopgen import Campaign, plots
from stopgen._cli.main import main

NASTY = "</title><img src=x onerror=\"document.title='pwned'\">&\x1b[31m"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    """A page that fails its test on a script error, or a request to anywhere but the product."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.route(
            re.compile(r"^(?!http://127\.0\.0\.1:|file:)"),
            lambda route: faults.append(route.abort()),
        )
        yield page
        browser.close()
    assert faults == []


@pytest.fixture
def server(tmp_path):
    command = [sys.executable, "-m", "stopgen", "serve", tmp_path / "runs.db", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url, port = re.search(
                r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline()
            ).group(0, 1)
            process.port = int(port)
            yield process
        finally:
            process.kill()


def ask(server, path, method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_the_page_follows_another_process_without_reloading(page, server, tmp_path):
    page.goto(server.url)
    page.evaluate("window.sameDocument = true")
    expect(page.get_by_text("Waiting: there is no store")).to_be_visible()
    campaign = Campaign(tmp_path / "runs.db", horizon=200, seed=0)
    expect(page.get_by_text("No run has started yet")).to_be_visible()
    play(campaign, [NEVER] * 3)
    expect(page.get_by_text("No run has succeeded yet")).to_be_visible()

    workloads.many_runs(campaign, range(300))
    campaign.start_run(NASTY)
    expect(page.locator("#runs")).to_have_text("304 runs")
    expect(page.locator(".lead")).to_contain_text(campaign.summary().live_cap.reason)
    expect(page.locator("svg")).to_have_count(8)
    expect(page.locator("#in-flight")).to_contain_text("<img src=x")
    assert page.evaluate("window.sameDocument")

    Campaign(tmp_path / "runs.db", horizon=9, name=f"z{NASTY}")
    page.get_by_role("link", name="<img src=x").click()
    expect(page.locator("h1")).to_contain_text("&\\x1b[31m horizon 9")
    expect(page.locator("img")).to_have_count(0)
    server.kill()
    expect(page.get_by_text("The server is not answering")).to_be_visible()


def test_the_page_of_a_campaign_without_a_target(page, server, tmp_path):
    campaign, _ = best_campaign(creeping(), (), tmp_path / "runs.db", planned_runs=60)
    winner = campaign.start_run(NASTY)
    page.goto(server.url)
    expect(page.get_by_text("No run has finished yet")).to_be_visible()
    winner.report(50, False, best=0.125)
    creeping().play(campaign, range(59))
    expect(page.locator("#runs")).to_have_text("60 of 60 runs")
    expect(page.locator(".lead")).to_contain_text("0.125in run </title><img src=x")
    expect(page.locator("svg")).to_have_count(4)
    expect(page.locator("img")).to_have_count(0)
    assert not words_of_success(page.inner_text("body"))
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    data = json.loads(ask(server, "/snapshot.json")[1])
    assert (data["curves"], data["results"]["best_so_far"][-1]) == (None, 0.125)


def test_the_server_gives_json_only_reads_and_checks_the_host(server, tmp_path):
    assert ask(server, "/snapshot.json")[0] == 404
    campaign = Campaign(tmp_path / "runs.db", horizon=200)
    workloads.many_runs(campaign, range(50))
    figures = json.loads(
        ask(server, "/snapshot.json?campaign=default")[1], parse_constant=pytest.fail
    )
    assert figures["summary"] == campaign.summary().to_dict()
    assert figures["curves"]["observed"][-1] == figures["summary"]["success_rate"]
    assert (figures["campaigns"], figures["history"][-1]["runs"]) == (["default"], 50)
    assert ask(server, "/", "POST")[0] == 405
    assert ask(server, "/", Host=f"localhost:{server.port}")[0] == 200
    assert ask(server, "/snapshot.json", Host="elsewhere.example")[0] == 400


def test_a_port_in_use_is_explained(server, tmp_path, capsys):
    assert main(["serve", str(tmp_path), "--port", str(server.port)]) == 1
    assert "try another --port" in capsys.readouterr().err


def test_the_report_is_one_self_contained_file(page, tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=200, seed=0, name=NASTY)
    workloads.many_runs(campaign, range(200))
    campaign.start_run().report(5, solved=True, metrics={NASTY: 1})
    plots.save_html(campaign, tmp_path / "live.html")
    assert main(["report", str(tmp_path / "runs.db"), "--html", str(tmp_path / "store.html")]) == 0
    assert main(["report", str(DATA / "ecj-ant.csv"), "--html", str(tmp_path / "table.html")]) == 0
    for name, text in (
        ("live", "Compute saved"),
        ("store", "Compute saved"),
        ("table", "2,315 runs"),
    ):
        page.goto((tmp_path / f"{name}.html").as_uri())
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main")).to_contain_text("Koza's effort for z = 0.99")
        expect(page.locator("svg")).to_have_count(8)
        expect(page.locator("img, script")).to_have_count(0)


def test_the_report_never_replaces_data(tmp_path):
    table = shutil.copy(DATA / "ecj-ant.csv", tmp_path)
    with pytest.raises(ValueError, match=r"must end in \.html"):
        plots.save_html(table, table)
