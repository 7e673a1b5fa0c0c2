"""Opening a store in bulk gives just what applying its entries one by one would."""

import math
import random
from contextlib import suppress
from dataclasses import astuple, replace

import pytest

import workloads
from stopgen import Campaign, RunFinishedError, Stagnation, StoreError
from stopgen._campaign.campaign import coordinator_of
from stopgen._persistence.backlog import Backlog
from stopgen._persistence.drafts import decode, draft_of
from stopgen._persistence.entries import RunEntry, encode
from stopgen._persistence.follower import Follower
from stopgen._persistence.ledger import Ledger
from stopgen._persistence.run_table import Kind
from stopgen._stores import open_store

SETTINGS = {
    "default": {},
    "curves": {"method": "curves", "planned_runs": 2000},
    "own rule": {"rule": Stagnation(2)},
    "observing": {"observe": True, "rule": Stagnation(2)},
    "running on": {"stop_at_success": False},
    "evaluations": {"unit": "evaluations", "horizon": 300},
}


@pytest.fixture(autouse=True)
def packs_soon(monkeypatch):
    monkeypatch.setattr("stopgen._persistence.activity._CURVES_AT_HAND", 10)
    monkeypatch.setattr("stopgen._persistence.activity._MORE_FOR_EACH_IN_FLIGHT", 1)
    monkeypatch.setattr("stopgen._persistence.activity._PATIENCE", 10)
    monkeypatch.setattr("stopgen._persistence.run_table._TEXTS_IN_A_BLOCK", 7)


def eventful_log(settings, rng):
    """Runs that overlap, crash, resume, are left hanging and log metrics after their end."""
    campaign = Campaign(**{"horizon": 30, "direction": "min", "seed": 1, **settings})
    journal, texts, waiting = coordinator_of(campaign)._journal, [], []
    append = journal.append
    journal.append = lambda entries: (texts.extend(map(encode, entries)), append(entries))
    if "unit" not in settings:
        pilot = Campaign(horizon=30)
        workloads.many_runs(pilot, range(5))
        campaign.add_pilot(pilot.records())
    for number in range(150):
        with suppress(RunFinishedError):
            run_id = rng.randrange(number + 1) if rng.random() < 0.3 else number
            waiting.append(campaign.start_run(run_id, budget=rng.choice([None, None, None, 9])))
        if len(waiting) > 3:
            play(waiting.pop(rng.randrange(4)), rng)
    return texts


def play(run, rng):
    error, breaks_at, chance = 1.0, rng.randrange(80), rng.choice([0.05, 0.8])
    for generation in range(31):
        if generation == breaks_at:
            return run.finish("crashed") if rng.random() < 0.8 else None
        error *= 0.5 if rng.random() < chance else 1
        evaluations = 10 * generation + rng.randrange(1, 10)
        if run.report(generation, error < 0.01, best=error, evaluations=evaluations):
            return run.log(size=rng.random(), curve="a metric") if rng.random() < 0.3 else None
    return None


def contents(ledger):
    ledger.learn()
    return {
        "runs": list(ledger.runs.items()),
        "totals": ledger.totals,
        "accounts": {name: account for name, account in ledger.accounts.items() if account.runs},
        "evidence": (ledger.evidence.runs, ledger.evidence.counts, list(ledger.evidence.recent)),
        "milestones": [*map(astuple, map(comparable, ledger.milestones))],
        "activity": vars(ledger.activity),
        "listed": {outcome: list(ids) for outcome, ids in ledger.activity.listed.items()},
        "the rest": (ledger.awaited, ledger.lacks_curves, ledger.curve_directions, ledger.created),
    }


def comparable(milestone):
    return replace(milestone, counts=[*map(dict, milestone.counts.parts())])


@pytest.mark.parametrize("name", SETTINGS)
def test_a_backlog_is_as_its_entries_in_turn(name):
    rng = random.Random(name)
    texts = eventful_log(SETTINGS[name], rng)
    jumbled = rng.sample(texts + texts[::3], len(texts))
    for log in texts, jumbled:
        cut, as_proposed = 3 * len(log) // 4, name == "observing"
        bulk, in_turn = Ledger(as_proposed, False), Ledger(as_proposed, False)
        bulk.load(Backlog(map(draft_of, log[:cut])))
        assert sum(isinstance(row, Kind) for row in bulk.runs.rows) > 20
        for text in log[:cut]:
            in_turn.apply(decode(text))
        assert contents(bulk) == contents(in_turn)
        for ledger in bulk, in_turn:
            for text in log[cut:]:
                ledger.apply(decode(text))
            ledger.mark_lost(lost_after=0)
        assert contents(bulk) == contents(in_turn)


def test_reopening_changes_no_figure_and_no_record(store):
    campaign = Campaign(store, horizon=200, seed=1)
    workloads.many_runs(campaign, range(60))
    reopened = Campaign(store, horizon=200, seed=1)
    assert [*map(reopened.record, (50, 3, 27))] == [*map(campaign.record, (50, 3, 27))]
    assert reopened.summary() == campaign.summary()
    assert reopened.records() == campaign.records()


@pytest.mark.parametrize("value", [math.inf, 2**70, -(2**70), 0.1 + 0.2, 5e-324, "\udc80é", 1.0])
def test_values_that_strict_json_lacks_come_back_exactly(value):
    record = workloads.curved_run(Campaign(horizon=9), 1)
    entry = RunEntry(replace(record, metrics={"m": value}, evaluations=2**70))
    again = decode(encode(entry))
    assert again == entry
    assert type(again.record.metrics["m"]) is type(value)


@pytest.mark.parametrize(
    "damage", [{"cap": -1}, {"generation": 1.5}, {"id": 7}, {"updated": math.nan}, {"cap": True}]
)
def test_an_unsound_entry_is_none(damage):
    record = workloads.curved_run(Campaign(horizon=9), 1)
    assert decode(encode(RunEntry(replace(record, **damage)))) is None


def test_a_first_read_that_fails_half_way_loses_nothing(tmp_path, monkeypatch):
    store = str(tmp_path / "a.db")
    workloads.many_runs(store, range(20))
    kind = type(open_store(store, ""))
    rows_from = kind._rows_from

    def fail_later(self, position, most):
        if position > 15:
            raise StoreError("gone")
        return rows_from(self, position, most)

    follower = Follower(store, "default")
    monkeypatch.setattr("stopgen._stores.base.PAGE", 5)
    with monkeypatch.context() as patch:
        patch.setattr(kind, "_rows_from", fail_later)
        with pytest.raises(StoreError):
            follower.snapshot()
    assert follower.snapshot().evidence.runs == 20
