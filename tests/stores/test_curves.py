"""Curves, and stops by curve, in every store."""

import json
import multiprocessing
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import stopgen
import workloads
from simulation import ROOT
from stopgen import Campaign, SetupMismatchError, Stagnation, StoreError, read_runs
from stopgen._campaign.campaign import coordinator_of
from stopgen._persistence import run_table
from stopgen._stores import base, is_server, open_store
from stopgen.testing._contract import waiting_run
from store_marks import quick_in_one_store
from workloads import curved_run

RULED = {"horizon": 100, "rule": Stagnation(10), "direction": "min", "seed": 1}
LEARNED = {"horizon": 100, "method": "curves", "epsilon": 0.2, "direction": "min", "seed": 1}
either_way = pytest.mark.parametrize("options", [RULED, LEARNED], ids=["own rule", "learned"])


def format_of(store):
    """As release 0.1.0 finds it out."""
    query = "SELECT max(version) FROM stopgen_format"
    if Path(store).is_dir():
        return max(int(path.name[9:]) for path in Path(store).glob("stopgen-v*"))
    if is_server(store):
        import psycopg

        with psycopg.connect(store) as server:
            return server.execute(query).fetchone()[0]
    with closing(sqlite3.connect(store)) as database:
        return database.execute(query).fetchone()[0]


def endings(records):
    return [(r.outcome, r.generation, r.audit, r.proposed_stop, r.note, r.curve) for r in records]


@either_way
@quick_in_one_store
def test_workers_that_open_the_campaign_afresh_act_like_one_in_memory(store, options):
    memory = Campaign(**options)  # at this size it too learns again for each run
    expected = [curved_run(memory, seed) for seed in range(24)]
    for seed in range(24):
        curved_run(Campaign(store, **options), seed)
    assert {"stopped", "solved", "horizon"} == {record.outcome for record in expected}
    assert endings(Campaign(store, **options).records()) == endings(expected)
    assert endings(read_runs(store)) == endings(expected)


@either_way
@quick_in_one_store
def test_worker_processes_get_the_rule_and_the_direction(store, options):
    campaign = Campaign(store, **options)
    returned = stopgen.run_campaign(campaign, curved_run, seeds=50, workers=2, progress=False)
    assert any(record.outcome == "stopped" for record in returned.values())
    assert {int(record.id): record for record in campaign.records()} == returned


@quick_in_one_store
def test_the_direction_is_kept(store):
    Campaign(store, horizon=9, direction="max")
    assert Campaign(store, horizon=9).direction == "max"
    with pytest.raises(SetupMismatchError, match="direction was 'max' and is now 'min'"):
        Campaign(store, horizon=9, direction="min")


@quick_in_one_store
def test_a_killed_workers_run_resumes_with_its_curve_and_its_rule(store):
    campaign = Campaign(store, **RULED)
    run_id = waiting_run(campaign, audit=False)
    worker = multiprocessing.get_context("fork").Process(
        target=workloads.report_and_die, args=(campaign, run_id, 3.0)
    )
    worker.start()
    worker.join()
    run = Campaign(store, **RULED).start_run(run_id)
    assert next(g for g in range(8, 101) if run.report(g, best=4.0)) == 17
    assert (run.record.curve.generations[0], run.record.curve.best[-1]) == (7, 3)


@quick_in_one_store
def test_a_resumed_run_keeps_the_learned_rule_that_it_started_with(store):
    def stuck(run, generations):
        any(run.report(g, best=0.9 - min(g, 2) / 10, median=0.95) for g in generations)
        run.finish("interrupted")
        return run.record

    memory, stored = Campaign(**LEARNED), Campaign(store, **LEARNED)
    pilot = Campaign(horizon=100, direction="min", observe=True)
    for seed in range(60):
        curved_run(pilot, seed)
    for campaign in memory, stored:
        campaign.add_pilot(pilot.records())
    unbroken = stuck(memory.start_run(), range(101))
    pause = unbroken.generation // 2
    stuck(stored.start_run("a"), range(pause + 1))
    stored.freeze(100)  # so that no new run has a rule
    resumed = stuck(Campaign(store, **LEARNED).start_run("a"), range(pause, 101))
    assert (unbroken.outcome, pause > 0) == ("stopped", True)
    assert endings([resumed]) == endings([unbroken])


@pytest.mark.parametrize("options", [{"horizon": 100}, LEARNED], ids=["cap", "learned"])
@quick_in_one_store
def test_a_run_resumed_under_other_settings_goes_on_without_its_rule(store, options):
    run_id = waiting_run(Campaign(store, **RULED), audit=False)
    run = Campaign(store, **options).start_run(run_id)
    assert next(g for g in range(101) if run.report(g, best=4.0)) == 100
    assert run.record.audit_rate is None


def test_a_worker_that_starts_while_the_store_is_down_needs_no_direction(tmp_path):
    campaign = Campaign(tmp_path / "runs", **RULED)
    (tmp_path / "runs").rename(tmp_path / "away")
    (tmp_path / "runs").touch()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        record = pool.apply(curved_run, (campaign, 1))
    assert (record.outcome, record.curve.best[-1]) == ("horizon", record.best)


@pytest.fixture
def few_at_hand(monkeypatch):
    monkeypatch.setattr(run_table, "_LATEST", 5)
    monkeypatch.setattr(base, "PAGE", 7)


def curves_in_memory(campaign):
    runs = coordinator_of(campaign)._journal.ledger.runs
    return sum(entry.record.curve is not None for entry in runs.values())


@pytest.mark.usefixtures("few_at_hand")
def test_old_curves_are_left_to_the_store_until_they_are_asked_for(store):
    writer = Campaign(store, **RULED)
    records = [curved_run(writer, seed) for seed in range(30)]
    reader, ended = Campaign(store, **RULED), []
    writer.on_run_end(ended.append)
    before = str(writer.summary())
    assert curves_in_memory(writer) == curves_in_memory(reader) == 5
    assert reader.record(records[0].id) == records[0]
    assert writer.records() == reader.records() == records
    assert (str(writer.summary()), ended) == (before, [])


@pytest.mark.usefixtures("few_at_hand")
@quick_in_one_store
def test_an_old_run_that_may_resume_keeps_its_curve_at_hand(store):
    campaign = Campaign(store, horizon=100, direction="min")
    campaign.start_run("a", budget=3).report(3, best=1.0)
    for seed in range(10):
        curved_run(campaign, seed)
    run = Campaign(store, horizon=100).start_run("a")
    run.report(4, best=2.0)
    assert run.record.curve == stopgen.Curve([3, 4], [1, 1], direction="min")


@pytest.mark.usefixtures("few_at_hand")
@quick_in_one_store
def test_curves_stay_at_hand_while_runs_in_flight_hold_up_learning(store):
    campaign = Campaign(store, horizon=100, direction="min")
    slow = [campaign.start_run() for _ in range(2)]
    for seed in range(15):
        curved_run(campaign, seed)
    for run in slow:
        run.report(100, best=1.0)
    for one in campaign, Campaign(store, horizon=100):
        assert len(coordinator_of(one).snapshot().evidence.recent) == 17


@pytest.mark.usefixtures("few_at_hand")
@quick_in_one_store
def test_fetching_old_curves_leaves_a_lost_run_lost(store):
    Campaign(store, horizon=100).start_run("silent")
    campaign = Campaign(store, horizon=100, lost_after=1e-6)
    for seed in range(10):
        curved_run(campaign, seed)
    assert campaign.summary().outcomes["lost"] == 1
    assert campaign.records()[0].outcome == "lost"


def test_curves_alone_leave_a_store_in_the_first_format(store):
    curved_run(Campaign(store, horizon=100, direction="min"), 1)
    assert format_of(store) == 1
    (entries,) = open_store(store, "default").read_new().streams
    assert json.loads(list(entries)[-1])["run"]["curve"].startswith("min:1:")


@pytest.mark.parametrize("way", ["a rule", "the method", "a stopped pilot run"])
def test_stops_by_curve_raise_the_format_so_that_the_first_release_refuses(store, way, monkeypatch):
    curved_run(Campaign(store, horizon=100), 1)
    campaign = Campaign(store, **RULED)
    campaign.summary()
    assert format_of(store) == 1  # only looking changes nothing
    if way == "a rule":
        campaign.start_run()
    elif way == "the method":
        Campaign(store, **LEARNED).start_run()
    else:
        pilot = Campaign(**RULED)
        records = [curved_run(pilot, seed) for seed in range(10)]
        Campaign(store, horizon=100).add_pilot(r for r in records if r.outcome == "stopped")
    assert format_of(store) == 2
    monkeypatch.setattr(base, "LATEST_FORMAT", 1)
    with pytest.raises(StoreError, match=r"has store format 2.*upgrade"):
        Campaign(store, horizon=100)


@pytest.mark.parametrize("name", ["runs.db", "runs"])
def test_a_store_of_the_first_release_goes_on_under_a_rule(name, tmp_path):
    shutil.copytree(ROOT / "tests" / "stores" / "fixtures" / "v1", tmp_path / "v1")
    store = str(tmp_path / "v1" / name)
    earlier = list(read_runs(store, name="default"))
    campaign = Campaign(store, **RULED | {"horizon": 200})
    campaign.unfreeze()
    records = [curved_run(campaign, seed) for seed in range(10)]
    assert {record.curve for record in earlier} == {None}
    assert any(record.outcome == "stopped" for record in records)
    assert endings(read_runs(store, name="default")) == endings([*earlier, *records])
