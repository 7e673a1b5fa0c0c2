"""Stores written by each released format. Never change or rewrite these files."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

from released import commands
from released.commands import stopgen
from released.pins import changes, pinned
from released.readings import figures
from stopgen import Campaign, SetupMismatchError, read_runs

FORMAT_1 = Path(__file__).parents[1] / "stores" / "fixtures" / "v1"
OUTPUTS = figures(pinned("0.1.0/format_1"))

POSTGRES_1 = """
    CREATE TABLE stopgen_format (version integer NOT NULL);
    INSERT INTO stopgen_format VALUES (1);
    CREATE TABLE stopgen_entries (
        position bigint GENERATED ALWAYS AS IDENTITY,
        campaign text NOT NULL,
        entry text NOT NULL,
        PRIMARY KEY (campaign, position)
    )
"""


@pytest.fixture(params=["sqlite", "folder", pytest.param("postgres", marks=pytest.mark.slow)])
def version_1(request, tmp_path):
    """PostgreSQL gets the rows of the SQLite file."""
    folder = shutil.copytree(FORMAT_1, tmp_path / "v1")
    if request.param != "postgres":
        return folder / ("runs.db" if request.param == "sqlite" else "runs")
    url = request.getfixturevalue("postgres").new_database()
    with closing(sqlite3.connect(folder / "runs.db")) as file, psycopg.connect(url) as server:
        rows = file.execute("SELECT campaign, entry FROM stopgen_entries ORDER BY position")
        server.execute(POSTGRES_1)
        insert = "INSERT INTO stopgen_entries (campaign, entry) VALUES (%s, %s)"
        server.cursor().executemany(insert, rows)
    return url


def test_version_1_opens_whole(version_1):
    campaign = Campaign(version_1, horizon=200, config={"population": 100}, lost_after=1e-3)
    summary, full = campaign.summary(), campaign.record("full")
    assert {str(outcome): runs for outcome, runs in summary.outcomes.items() if runs} == {
        "solved": 15,
        "capped": 3,
        "horizon": 13,
        **dict.fromkeys(["gave_up", "budget", "interrupted", "crashed", "lost"], 1),
    }
    assert (summary.pilot_runs, summary.generations, summary.evaluations) == (1, 3079, 31_800)
    assert summary.success_rate == pytest.approx(0.495, abs=5e-4)
    assert (full.generation, full.evaluations, full.best) == (12, 1300, 89)
    assert full.metrics == {"size": 17, "error": float("inf"), "tree": "add(x, ü)"}
    assert (campaign.record("crashed").note, campaign.record("crashed").budget) == ("a note", 150)
    assert campaign.start_run().cap == 60
    with pytest.raises(SetupMismatchError, match="at least 89"):
        campaign.declare_target("at least 1")
    second = Campaign(version_1, horizon=50, name="Second one").records()
    assert [(record.id, record.proposed_cap) for record in second] == [("0", 50), ("1", 50)]


@pytest.mark.parametrize("name", commands.ANALYSES)
def test_version_1_is_analysed(version_1, name):
    found = commands.analysed(version_1, name)
    if name == "compare":  # the usual test's p has moved, as the changelog says
        found["contrasts"][0]["log_rank_p"] = found["pairs"][0]["textbook_p"]
    if name == "report":  # caps bias the moments fit, which only the estimator still gives
        assert found["moments_fit"] is None
        fit = read_runs(version_1, name="default").estimator.fit("moments")
        figures = {key: getattr(fit, key) for key in OUTPUTS[name]["moments_fit"]}
        found["moments_fit"] = json.loads(json.dumps(figures))
    assert changes(OUTPUTS[name], found) == []


def test_version_1_is_reported_as_a_page(version_1, tmp_path):
    text = stopgen("report", version_1, "--name", "default", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "0.4954" in text
    assert "0.4954" in page


def test_version_1_is_exported(version_1, tmp_path):
    stopgen("export", version_1, "--name", "default", "--output", tmp_path / "runs.csv")
    exported = list(read_runs(tmp_path / "runs.csv"))
    records = Campaign(version_1, horizon=200).records()
    assert exported == [replace(record, started=0.0, updated=0.0) for record in records]
    assert (len(exported), sum(record.solved for record in exported)) == (37, 16)


def test_version_1_is_watched(version_1):
    text = stopgen("watch", version_1, "--once")
    assert all(part in text for part in ("Second one", "default", "0.495", "2.96", "436"))


@pytest.mark.slow
def test_version_1_is_served(version_1):
    assert changes(OUTPUTS["serve"], commands.served(version_1)) == []
