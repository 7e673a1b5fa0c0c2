import copy
import json
import logging
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from simulation import NEVER, estimator_for, lognormal_times, play, play_run
from stopgen import (
    Campaign,
    NotEnoughDataError,
    StopgenWarning,
    StoppingCriterion,
    read_runs,
    report,
)

TIMES = lognormal_times(np.random.default_rng(0), 600)


def played(times=TIMES, **options):
    campaign = Campaign(horizon=200, **{"seed": 1, **options})
    play(campaign, times)
    return campaign


def warnings_of(campaign):
    return " ".join(campaign.summary().warnings)


@pytest.mark.parametrize("runs", [40, pytest.param(150, marks=pytest.mark.slow)])
def test_a_campaign_repeats_from_its_seed_even_when_watched(runs):
    plain, watched = Campaign(horizon=200, seed=1), Campaign(horizon=200, seed=1)
    watched.on_run_end(lambda record: watched.summary())
    assert list(play(plain, TIMES[:runs])) == list(play(watched, TIMES[:runs]))


def test_the_users_random_state_is_untouched():
    before = random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]
    played(seed=None).summary()
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tobytes(),
        np.random.get_state()[2],
    )


def test_every_run_has_a_reason_and_one_in_ten_is_an_audit():
    records = played().records()
    assert records[0].reason == "no cap yet: 0 successes seen, about 5 needed"
    audits = [record for record in records if record.audit]
    capped = [record for record in records if record.cap < 200]
    assert {(record.cap, record.reason) for record in audits} == {(200, "audit run")}
    assert all(f"at generation {record.cap}" in record.reason for record in capped)
    assert len(audits) == pytest.approx(len(capped) / 9, abs=1.5)


def test_a_campaign_too_small_to_cap_is_told():
    assert (
        "20 runs will never be capped"
        in played([NEVER] * 12, planned_runs=20).summary().live_cap.reason
    )
    assert "never" not in played([NEVER] * 12, planned_runs=500).summary().live_cap.reason


def test_summary_estimates_match_what_happened():
    times = lognormal_times(np.random.default_rng(1), 5000)
    summary = played(times).summary()
    assert summary.runs == sum(summary.outcomes.values()) == 5000
    assert (summary.mu, summary.sigma, summary.success_rate) == pytest.approx(
        (3, 0.5, 0.5), abs=0.04
    )
    really_saved = (np.minimum(times, 200) + 1).sum() - summary.generations
    assert summary.generations_saved == pytest.approx(really_saved, rel=0.03)
    assert summary.successes_forgone == pytest.approx(
        (times <= 200).sum() - summary.successes, rel=0.4
    )
    assert summary.share_forgone < summary.share_forgone_bound < 0.06
    assert summary.warnings == ()


@pytest.mark.parametrize("runs", [0, 1, 300])
@pytest.mark.parametrize("options", [{}, {"goal": "restart"}, {"observe": True}, {"frozen_cap": 9}])
def test_summary_prints_and_is_strict_json(runs, options):
    summary = played(TIMES[:runs], **options).summary()
    assert max(map(len, str(summary).splitlines())) <= 80
    assert "None" not in str(summary)
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["runs"] == runs


def test_observing_stops_nothing_and_shows_exactly_what_caps_would_do():
    observed, capped = played(observe=True), played()
    assert {record.cap for record in observed.records()} == {200}
    assert [r.proposed_cap for r in observed.records()] == [r.cap for r in capped.records()]
    seen, real = observed.summary(), capped.summary()
    assert seen.generations_saved == seen.generations - real.generations > 0
    assert seen.successes_forgone == seen.successes - real.successes > 0


def test_freezing_takes_the_standalone_cap():
    campaign = played()
    cap = campaign.freeze()
    assert cap == campaign.criterion.decide(campaign.estimator).cap < 200
    assert set(play(campaign, TIMES[:50])) == {cap}
    campaign.unfreeze()
    assert 200 in play(campaign, TIMES[:50])


def test_there_is_nothing_to_freeze_too_early():
    with pytest.raises(NotEnoughDataError, match="about 45 needed"):
        played(TIMES[:10]).freeze()


def test_a_cap_frozen_from_the_start_claims_nothing_past_it():
    summary = played(frozen_cap=30).summary()
    assert (summary.success_rate, summary.generations_saved, summary.successes_forgone) == (
        None,
    ) * 3


def test_minimum_cap():
    assert min(record.cap for record in played(min_cap=90).records()) == 90


def test_enough_runs():
    few, many = played(TIMES[:40]), played()
    assert not few.has_enough(mu=0.1) and not few.has_enough(success_rate=0.08)
    assert many.has_enough(mu=0.1, success_rate=0.08)
    assert not many.has_enough(mu=0.1, success_rate=0.01)


def test_pilot_runs_are_evidence_without_credit():
    pilot = played(observe=True).records()
    campaign = Campaign(horizon=200, seed=1)
    campaign.add_pilot(pilot)
    campaign.add_pilot(pilot)
    summary = campaign.summary()
    assert (summary.runs, summary.pilot_runs, summary.generations) == (0, 600, 0)
    assert summary.success_rate == estimator_for(TIMES, 200).success_rate
    assert (
        summary.standalone_cap.cap - 3 <= summary.live_cap.cap <= summary.standalone_cap.cap < 200
    )


def test_threads_lose_no_run():
    campaign = Campaign(horizon=200)

    def step_through(time):
        with campaign.start_run() as run:
            for generation in [*range(0, min(time, run.cap), 9), min(time, run.cap)]:
                run.report(generation, solved=generation == time)
        return run.record

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as threads:
            records = list(threads.map(step_through, TIMES))
    finally:
        sys.setswitchinterval(interval)
    assert {r.id: r for r in records} == {r.id: r for r in campaign.records()}
    assert campaign.summary().generations == sum(record.generation + 1 for record in records)


def test_a_hung_run_holds_up_learning_only_for_a_while():
    campaign = Campaign(horizon=200)
    hung = campaign.start_run()
    caps = play(campaign, TIMES[:200])
    assert set(caps[:100]) == {200} and caps[100:].min() < 200
    assert hung.report(150, solved=True)
    assert campaign.summary().outcomes["running"] == 0


def test_many_crashes_are_warned_of():
    campaign = played([10, NEVER] * 4)
    for _ in range(2):
        run = campaign.start_run()
        run.report(3)
        run.finish("crashed")
    summary = campaign.summary()
    assert (summary.success_rate, summary.success_rate_if_crashes_fail) == pytest.approx((0.5, 0.4))
    assert "2 of 10 runs crashed" in warnings_of(campaign)


def test_a_short_horizon_a_bad_fit_and_drift_are_warned_of():
    rng = np.random.default_rng(2)
    short = played(lognormal_times(rng, 300, mu=5)).summary()
    assert "horizon is too short" in short.asymptote_note and not short.warnings
    assert "fits badly" in warnings_of(played(np.where(TIMES % 2, TIMES + 70, TIMES)))
    assert "less readily" in warnings_of(played(np.r_[TIMES, lognormal_times(rng, 250, rate=0.1)]))


def test_trouble_in_the_fit_does_not_kill_a_run(monkeypatch):
    campaign = Campaign(horizon=200)
    monkeypatch.setattr("stopgen._criteria.goal.Goal.policy", lambda *_: 1 / 0)
    with pytest.warns(StopgenWarning, match="ZeroDivisionError"):
        assert play_run(campaign, NEVER).cap == 200


def test_ctrl_c_inside_an_update_leaves_the_sums_right(monkeypatch):
    campaign = played(TIMES[:50])
    run = campaign.start_run()

    def interrupt(*_):
        raise KeyboardInterrupt

    (account,) = campaign._coordinator._journal.ledger.accounts.values()
    monkeypatch.setattr(account, "add", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run.report(5, solved=True)
    assert campaign.summary().runs == 51
    assert campaign.record(run.id).outcome == "solved"


def test_hooks_and_logging(caplog):
    campaign, ended, caps = Campaign(horizon=200, seed=1), [], []
    campaign.on_run_end(ended.append)
    campaign.on_cap_change(lambda cap, reason: caps.append(cap))
    with caplog.at_level(logging.INFO, logger="stopgen"):
        play(campaign, TIMES[:100])
    assert ended == campaign.records()
    given = [record.cap for record in ended if not record.audit]
    assert caps == [cap for i, cap in enumerate(given) if i == 0 or cap != given[i - 1]]
    assert len(caplog.records) == len(caps) > 1


def test_a_failing_hook_is_only_a_warning():
    campaign = Campaign(horizon=200)
    campaign.on_run_end(lambda record: 1 / 0)
    with pytest.warns(StopgenWarning, match="hook failed"):
        assert play_run(campaign, 5).record.solved


def test_a_copy_is_the_same_campaign():
    campaign = Campaign(horizon=200)
    assert copy.deepcopy(campaign) is campaign


def test_names_stay_text():
    summary = Campaign(horizon=9, name="<b>\x1b[31m").summary()
    assert "<b>\\x1b[31m" in str(summary)
    assert "&lt;b&gt;" in summary._repr_html_()


def test_a_pilot_run_counts_once_by_any_route():
    first, second, third = played(TIMES[:100]), played(TIMES[100:150]), Campaign(horizon=200)
    second.add_pilot(first.records())
    second.add_pilot(second.records())
    for source in first, second:
        third.add_pilot(source.records())
    assert (second.summary().pilot_runs, third.summary().pilot_runs) == (100, 150)


def test_a_pilot_ends_at_its_first_run_in_flight():
    pilot, campaign = played(TIMES[:10]), Campaign(horizon=200)
    pilot.start_run().report(3)
    play(pilot, [5] * 10)
    campaign.add_pilot(pilot.records())
    assert campaign.summary().pilot_runs == 10


@pytest.mark.parametrize("options", [{"goal": "restart"}, {"method": "paper"}, {"observe": True}])
def test_the_standalone_cap_is_always_the_guarded_one(options):
    campaign = played(TIMES[:150], **options)
    guarded = StoppingCriterion(horizon=200).decide(campaign.estimator).cap
    assert campaign.summary().standalone_cap.cap == report(campaign).cap == guarded


def test_a_frozen_campaign_gives_the_rate_where_its_runs_stop():
    summary = played(frozen_cap=30).summary()
    assert (summary.reach, summary.success_rate_at_reach) == (
        30,
        pytest.approx(np.mean(TIMES <= 30)),
    )
    assert "by generation 30" in str(summary)


def test_ctrl_c_just_before_the_record_loses_no_success(monkeypatch):
    campaign = Campaign(horizon=200)

    def interrupt(entry):
        monkeypatch.undo()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), campaign.start_run() as run:
        monkeypatch.setattr(campaign._coordinator._journal, "write", interrupt)
        run.report(5, solved=True)
    assert campaign.record(run.id).solved


def test_two_tables_with_equal_rows_are_two_pilots_and_a_grown_one_adds_its_news(tmp_path):
    campaign = Campaign(horizon=50)
    for name, rows in ("a", "0,50 1,7"), ("b", "0,50 1,7"), ("a", "0,50 1,7 1,9"):
        (tmp_path / f"{name}.csv").write_text("\n".join(["solved,generation", *rows.split()]))
        campaign.add_pilot(read_runs(tmp_path / f"{name}.csv"))
    assert (campaign.estimator.runs, campaign.estimator.successes) == (5, 3)


def test_a_loop_that_ends_short_of_the_horizon_is_pointed_out():
    def warnings(ends):
        campaign = Campaign(horizon=100)
        for end in ends:
            with campaign.start_run() as run:
                run.report(end)
        return " ".join([*campaign.summary().warnings, *report(campaign).warnings])

    assert warnings([30] * 5).count("give budget=30") == 2
    assert warnings([30, 34, 30, 41, 30]) == ""
