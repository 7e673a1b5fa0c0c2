"""A log gives the same figures whenever and however often its entries come, packed or not."""

import json
import math
import random
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace

import pytest

import workloads
from stopgen import Campaign, Outcome, RunFinishedError, Stagnation, StoreError
from stopgen._campaign.campaign import coordinator_of
from stopgen._criteria.policy import Evidence
from stopgen._persistence.entries import RunEntry, decode, encode
from stopgen._persistence.journal import Follower
from stopgen._persistence.ledger import Ledger
from stopgen._persistence.totals import Totals
from stopgen._runs.evidence import learn_from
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
    monkeypatch.setattr("stopgen._persistence.run_table._LATEST", 10)
    monkeypatch.setattr("stopgen._persistence.run_table._MORE_FOR_EACH_IN_FLIGHT", 1)
    monkeypatch.setattr("stopgen._persistence.run_table._RUNS_IN_A_BLOCK", 7)
    monkeypatch.setattr("stopgen._persistence.ledger._PATIENCE", 10)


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
            has_curve = "rule" in settings or "method" in settings or rng.random() < 0.5
            play(waiting.pop(rng.randrange(4)), rng, has_curve)
    return texts


def play(run, rng, has_curve):
    error, breaks_at, chance = 1.0, rng.randrange(80), rng.choice([0.05, 0.8])
    for generation in range(31):
        if generation == breaks_at:
            return run.finish("crashed") if rng.random() < 0.8 else None
        error *= 0.5 if rng.random() < chance else 1
        evaluations = 10 * generation + rng.randrange(1, 10)
        best = error if has_curve else None
        if run.report(generation, error < 0.01, best=best, evaluations=evaluations):
            return run.log(size=rng.random(), curve="a metric") if rng.random() < 0.3 else None
    return None


def best_entries(log):
    """Each run's entry of the highest rank, in the order that the runs first appear."""
    best = {}
    for entry in map(decode, log):
        if isinstance(entry, RunEntry):
            known = best.setdefault(entry.record.id, entry)
            best[entry.record.id] = max(known, entry, key=lambda each: each.rank).completed()
    return list(best.values())


def folded(log, packs, as_proposed, look_every):
    ledger = Ledger(packs)
    for start in range(0, len(log), look_every):
        ledger.apply(map(decode, log[start : start + look_every]))
        ledger.learn(as_proposed)
        assert ledger.totals.outcomes.total() + ledger.totals.pilot_runs == len(ledger.runs)
    return ledger


def without_curve(entry):
    return json.loads(encode(entry)) | {"run": replace(entry.record, curve=None)}


def assert_agrees_with_a_recount(ledger, entries, as_proposed):
    assert [*map(without_curve, ledger.runs.values())] == [*map(without_curve, entries)]
    totals, evidence = Totals(), Evidence()
    for entry in entries:
        totals.add_ending(entry, 1)
        totals.add_cost(entry, 1)
    assert ledger.totals.seconds == pytest.approx(totals.seconds)
    assert asdict(ledger.totals.costs) == pytest.approx(asdict(totals.costs))
    assert ledger.totals.furthest >= totals.furthest
    checked = {name: getattr(totals, name) for name in ("seconds", "costs", "furthest")}
    assert replace(ledger.totals, **checked) == totals

    own = [entry for entry in entries if entry.account is not None]
    (account,) = ledger.accounts.values()
    assert account.caps == Counter(e.record.proposed_cap or e.record.cap for e in own)
    assert (account.runs, account.audits) == (len(own), sum(e.record.audit for e in own))
    assert account.spent == pytest.approx(sum(e.price or 0 for e in own))
    assert set(ledger.in_flight) == {e.record.id for e in own if e.record.outcome == "running"}
    for outcome, ids in ledger.listed.items():
        records = (entry.record for entry in own)
        assert set(ids) == {r.id for r in records if (r.last_outcome or r.outcome) is outcome}

    assert ledger.evidence.runs > 10
    for entry in entries[: ledger.evidence.runs]:
        learn_from(evidence, entry.record, 1, as_proposed)
    assert ledger.evidence.counts == evidence.counts


@pytest.mark.parametrize("name", SETTINGS)
def test_the_sums_are_those_of_a_recount_however_the_log_is_read(name):
    rng, as_proposed = random.Random(name), name == "observing"
    texts = eventful_log(SETTINGS[name], rng)
    jumbled = rng.sample(texts + texts[::3], len(texts) + len(texts[::3]))
    for log in texts, texts + texts, jumbled:
        entries = best_entries(log)
        for packs, look_every in (True, len(log)), (True, 1), (True, 40), (False, 7):
            ledger = folded(log, packs, as_proposed, look_every)
            assert (len(ledger.runs._blocks) > 3) == packs
            assert_agrees_with_a_recount(ledger, entries, as_proposed)
        ledger = ledger.rebuilt()
        ledger.mark_lost(lost_after=0)
        ledger.learn(as_proposed)
        lost = {e.record.id for e in entries if e.record.outcome is Outcome.RUNNING}
        assert (set(ledger.listed[Outcome.LOST]), ledger.evidence.runs) == (lost, len(entries))
        assert_agrees_with_a_recount(ledger, list(ledger.runs.values()), as_proposed)


@pytest.mark.parametrize("name", SETTINGS)
def test_packing_changes_no_milestone(name):
    texts, as_proposed = eventful_log(SETTINGS[name], random.Random(1)), name == "observing"
    packed, whole = (folded(texts, packs, as_proposed, len(texts)) for packs in (True, False))
    assert len(whole.milestones) > 10
    assert [*map(vars, packed.milestones)] == [*map(vars, whole.milestones)]


def test_a_run_of_release_0_2_gets_the_name_of_its_rule():
    record = workloads.curved_run(Campaign(horizon=30, direction="min", rule=Stagnation(2)), 1)
    reason = "stops by your rule Stagnation(2), which promises no bound"
    old = encode(RunEntry(replace(record, stop_rule=None, reason=reason)))
    assert decode(old).record.stop_rule == record.stop_rule == "Stagnation(2)"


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
    ledger = Ledger(packs=True)
    ledger.apply([decode(encode(entry))])
    assert ledger.runs[record.id].record == entry.record
    ledger.apply(RunEntry(replace(entry.record, id=str(n), curve=None)) for n in range(9))
    for again in ledger.runs.values():
        assert (again.record.metrics["m"], again.record.evaluations) == (value, 2**70)
        assert type(again.record.metrics["m"]) is type(value)


@pytest.mark.parametrize(
    "damage", [{"cap": -1}, {"position": 1.5}, {"id": 7}, {"updated": math.nan}, {"cap": True}]
)
def test_an_unsound_entry_is_none(damage):
    record = workloads.curved_run(Campaign(horizon=9), 1)
    assert decode(encode(RunEntry(replace(record, **damage)))) is None


@pytest.mark.parametrize("is_first", [True, False])
def test_a_read_that_fails_half_way_skips_nothing(tmp_path, monkeypatch, is_first):
    store = str(tmp_path / "a.db")
    campaign, follower = Campaign(store, horizon=200), Follower(store, "default")
    if not is_first:
        follower.snapshot()
    workloads.many_runs(campaign, range(20))
    kind = type(open_store(store, ""))
    rows_from = kind._rows_from

    def fail_later(self, position, most):
        if position > 15:
            raise StoreError("gone")
        return rows_from(self, position, most)

    monkeypatch.setattr("stopgen._stores.base.PAGE", 5)
    with monkeypatch.context() as patch:
        patch.setattr(kind, "_rows_from", fail_later)
        with pytest.raises(StoreError):
            follower.snapshot()
    snapshot = follower.snapshot()
    assert (snapshot.evidence.runs, snapshot.in_flight) == (20, ())
