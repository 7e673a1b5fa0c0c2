import hashlib
import io
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

import workloads
from programs import Postgres
from stopgen import Campaign
from stopgen._cli.main import main
from stopgen._views.study import StudyView
from stopgen._views.terminal import screen as screen_of
from stopgen._views.watcher import Watcher

NASTY = "[bold]<b>\x1b[31m\x9b2J"


def screen(*views):
    console = Console(file=io.StringIO(), width=80, height=24)
    console.print(screen_of(StudyView(views), console))
    return console.file.getvalue()


@pytest.mark.parametrize(
    "store", ["sqlite", "folder", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)
def test_a_watcher_follows_a_store_from_before_it_exists(store):
    watcher = Watcher(store)
    assert screen(watcher.look()).startswith("Waiting: ")
    campaign = Campaign(store, horizon=200, seed=0)
    assert "0 successes seen" in screen(watcher.look())
    workloads.many_runs(campaign, range(60))
    assert watcher.look().summary == campaign.summary()
    assert "no campaign 'other' yet" in watcher.look("other").notice


def test_a_busy_campaign_fits_80_by_24(tmp_path):
    campaign = Campaign(tmp_path, horizon=200, seed=0, planned_runs=1000, name=NASTY)
    workloads.many_runs(campaign, range(400))
    for number in range(8):
        campaign.start_run(f"{number}{NASTY}")
    text = screen(Watcher(tmp_path).look())
    assert len(text.splitlines()) <= 24
    for expected in (
        "8 running",
        "^ cap",
        "an estimated",
        "Time left",
        "more runs: see --once --all",
        "[bold]<b>\\x1b[31m",
    ):
        assert expected in " ".join(text.split())
    assert "\x1b" not in text and "\x9b" not in text


@pytest.mark.parametrize("name", ["runs.db", "runs"])
def test_watching_changes_no_file(tmp_path, name):
    def files():
        return {
            p: hashlib.sha256(p.read_bytes()).digest() for p in tmp_path.rglob("*") if p.is_file()
        }

    campaign = Campaign(tmp_path / name, horizon=200)
    workloads.many_runs(campaign, range(20))
    campaign.close()
    before = files()
    assert Watcher(tmp_path / name).look().summary.runs == 20
    assert files() == before


@pytest.mark.parametrize("name", ["runs.db", "runs"])
def test_a_store_made_anew_is_not_mixed_with_the_old_one(tmp_path, name):
    watcher = Watcher(tmp_path / "out" / name)
    for seeds in range(20), range(100, 130):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        campaign = Campaign(tmp_path / "out" / name, horizon=200)
        workloads.many_runs(campaign, seeds)
        campaign.close()
        assert watcher.look().summary.runs == len(seeds)


@pytest.mark.slow
def test_the_last_figures_stay_while_the_server_is_down():
    with Postgres() as server:
        watcher = Watcher(server.url())
        workloads.many_runs(server.url(), range(5))
        assert watcher.look().notice is None
        server.stop()
        try:
            text = screen(watcher.look())
        finally:
            server.start()
        assert "may be out of date" in text and "Runs            5" in text
        assert server.PASSWORD not in text + watcher.title
        assert watcher.look().notice is None


def test_a_pipe_gets_one_plain_line_a_campaign(tmp_path, capsys):
    for name in "a", NASTY:
        workloads.many_runs(Campaign(tmp_path, horizon=200, name=name), range(3))
    assert main(["watch", str(tmp_path), "--once"]) == 0
    out = capsys.readouterr().out
    assert ["| Runs: 3: " in line for line in out.splitlines()] == [False, False, True, True]
    assert "Nothing is compared" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("terminal", "encoding"), [(True, "utf-8"), (True, "cp1252"), (False, "cp1252")]
)
def test_the_command_updates_until_ctrl_c(tmp_path, terminal, encoding):
    reading, writing = pty.openpty() if terminal else os.pipe()
    seen = b""

    def wait_for(text):
        nonlocal seen
        while text not in seen:
            assert select.select([reading], [], [], 60)[0], seen
            seen += os.read(reading, 65536)

    with subprocess.Popen(
        [Path(sys.executable).with_name("stopgen"), "watch", tmp_path, "--interval", "0.1"],
        stdout=writing,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "80", "PYTHONIOENCODING": encoding},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as watch:
        try:
            wait_for(b"Waiting")
            workloads.many_runs(str(tmp_path), range(17))
            wait_for(b"17: ")
            watch.send_signal(signal.SIGINT)
            assert watch.wait(60) == 0
        finally:
            watch.kill()
            os.close(reading)
            os.close(writing)
    assert (b"\x1b[" in seen) == terminal
    assert b"?" not in seen.replace(b"\x1b[?", b"")  # what an encoding lacks is spelled out


def test_several_campaigns_take_a_line_each(tmp_path):
    for name in "a", NASTY:
        workloads.many_runs(Campaign(tmp_path, horizon=200, name=name), range(3))
    watcher = Watcher(tmp_path)
    *_, header, first, second, advice = screen(watcher.look("a"), watcher.look(NASTY)).splitlines()
    assert [row.split()[1] for row in (first, second)] == ["3", "3"]
    assert "Success rate" in header and "--name" in advice and "\x1b" not in first + second


def test_the_overview_has_factors_in_natural_order_and_names_what_went_wrong(tmp_path):
    for size in 1000, 50, 200:
        campaign = Campaign(tmp_path, horizon=9, name=f"p{size}", config={"size": size, "same": 1})
        campaign.start_run().report(9)
    with pytest.raises(KeyError), campaign.start_run("seed 4"):
        raise KeyError("depth")
    header, *rows, _, crash = screen(*Watcher(tmp_path).survey()).splitlines()[-6:]
    assert header.split()[:3] == ["Campaign", "size", "Done"]
    assert [row.split()[1] for row in rows] == ["50", "200", "1000"]
    assert crash == "p200: seed 4 crashed before any report: KeyError: 'depth'"


def test_a_restart_campaign_shows_what_a_success_has_cost(tmp_path):
    campaign = Campaign(tmp_path, horizon=200, goal="restart")
    workloads.many_runs(campaign, range(100))
    records = campaign.records()
    cost = sum(r.generation + 1 for r in records) / sum(r.solved for r in records)
    assert f"Per success     {cost:.0f} generations" in screen(Watcher(tmp_path).look())
