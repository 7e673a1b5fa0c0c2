import json
import math
import random
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pandas as pd
import pytest
from matplotlib.figure import Figure

import stopgen
from race_work import FACTORS, evolve, lingering
from stopgen import StopgenError, StopgenWarning, Study, plots
from stopgen._cli.main import main

BY, QUIET = ["rate", "kind"], {"progress": False}
NO_TARGET = {"horizon": 10, "goal": "best", "direction": "min"}


def study(store=None, factors=FACTORS, **options):
    return Study(store, factors, horizon=60, **options)


def answer(result):
    return [(row.factors, row.standing, row.seeds, row.effect_size) for row in result.rows]


def standings(result):
    return {tuple(row.factors.values())[-1]: row.standing for row in result.rows}


def noise(*key):
    return random.Random(repr(key)).gauss(0, 1)


def fitness(campaign, seed, shift):
    campaign.start_run().report(10, best=shift + noise(seed, shift), evaluations=110)


@pytest.fixture(scope="module")
def expected():
    return study().race(evolve, BY, 30, **QUIET)


def test_the_best_leads_for_a_part_of_the_cost(expected):
    assert [row.factors for row in expected.leaders] == [{"rate": 3, "kind": "b"}]
    assert expected.rows[-1].standing == "behind" and expected.is_finished
    assert expected.runs == sum(row.seeds for row in expected.rows) < expected.full_runs / 2
    text = " ".join(str(expected).split())
    assert text.startswith("Race by rate, kind rate = 3, kind = b leads, after")
    assert "wrong is at most 5%. Those that contend are only not ruled out. The race cost" in text
    assert "at most 5\\%" in expected.to_latex()
    frame = expected.to_dataframe()
    assert frame["standing"].tolist() == [row.standing for row in expected.rows]
    assert json.loads(json.dumps(expected.to_dict(), allow_nan=False))["seeds"] == 30


def test_workers_and_the_order_of_levels_change_nothing(expected, tmp_path):
    turned = {name: levels[::-1] for name, levels in FACTORS.items()}
    result = study(tmp_path / "race.db", turned).race(evolve, BY, 30, workers=3, **QUIET)
    assert answer(result) == answer(expected)


@pytest.mark.slow
def test_it_runs_on_dask(expected, tmp_path):
    from dask.distributed import Client

    with Client(processes=False, threads_per_worker=3, dashboard_address=None) as client:
        options = {"executor": client.get_executor(), "workers": 3, **QUIET}
        assert answer(study(tmp_path / "a.db").race(evolve, BY, 30, **options)) == answer(expected)


def test_a_slow_run_leaves_no_worker_idle():
    ran_ahead = threading.Event()

    def held_up(campaign, seed, shift):
        if seed > 2:
            ran_ahead.set()
        assert (seed, shift) != (0, 0) or ran_ahead.wait(20)
        fitness(campaign, seed, shift)

    with ThreadPoolExecutor(2) as pool:
        options = {"executor": pool, "workers": 2, "on_error": "raise", **QUIET}
        result = Study(None, {"shift": [0, 2]}, **NO_TARGET).race(held_up, seeds=20, **options)
    assert standings(result) == {0: "leads", 2: "behind"}


def test_a_run_that_ended_just_before_the_race_did_counts_as_run(expected, tmp_path, caplog):
    needed = {tuple(row.factors.values()): row.seeds for row in expected.rows}
    with caplog.at_level("INFO", logger="stopgen"):
        raced = study(tmp_path / "race.db")
        result = raced.race(partial(lingering, needed=needed), BY, 30, workers=3, **QUIET)
    assert result.runs > expected.runs
    assert f"Ran {result.runs} seeds and skipped 0" in caplog.text


def test_after_a_break_it_goes_on_to_the_same_answer(expected, store):
    calls = []

    def breaking(campaign, seed, **factors):
        calls.append((seed, *factors.values()))
        if len(calls) == 40:
            raise KeyboardInterrupt
        evolve(campaign, seed, **factors)

    with pytest.raises(KeyboardInterrupt):
        study(store).race(breaking, BY, 30, **QUIET)
    so_far = stopgen.report(store)
    assert not so_far.is_finished and "not over" in str(so_far)
    result = study(store, on_change="keep").race(breaking, BY, 30, **QUIET)
    assert answer(result) == answer(expected) and result.joint_alpha == 0.05
    assert len(calls) == len(set(calls)) + 1


def test_more_seeds_or_levels_continue_it_and_say_so(tmp_path):
    store = tmp_path / "race.db"
    first = study(store, FACTORS | {"rate": [1, 2]}).race(evolve, BY, 10, **QUIET)
    study(store).race(evolve, BY, 10, **QUIET)
    assert len(stopgen.report(store).rows) == 8 > len(first.rows)
    last = study(store).race(evolve, BY, 30, **QUIET)
    assert answer(last) == answer(study().race(evolve, BY, 30, **QUIET))
    assert last.joint_alpha == pytest.approx(0.15) and "at most 15%" in " ".join(str(last).split())
    assert study(store).race(evolve, BY, 30, **QUIET) == last


def test_a_budget_ends_it_with_the_answer_so_far(expected):
    raced = study()
    result = raced.race(evolve, BY, 30, max_evaluations=15_000, **QUIET)
    spent = sum(record.evaluations for campaign in raced for record in campaign.records())
    assert 15_000 <= spent <= 15_610 and not result.is_finished and len(result.leaders) == 1
    assert answer(raced.race(evolve, BY, 30, **QUIET)) == answer(expected)

    tiny = study().race(evolve, BY, 30, max_evaluations=1_000, **QUIET)
    assert len(tiny.rows) + len(tiny.left_out) == 8 and tiny.left_out
    assert "The best of the set-ups in the table" in " ".join(str(tiny).split())


def test_the_clock_ends_it_too(capsys):
    def endless(campaign, seed, shift):
        if seed < 3:
            return fitness(campaign, seed, shift)
        with campaign.start_run() as run:
            while not run.report(0, best=0):
                time.sleep(0.01)

    raced = Study(None, {"shift": [0, 0.1]}, **NO_TARGET)
    raced.run(endless, 3, **QUIET)
    result = raced.race(endless, seeds=30, timeout=0.5)
    assert "already done. The time was up." in capsys.readouterr().err
    assert not result.is_finished and all(row.seeds <= 3 and not row.failed for row in result.rows)


def test_the_store_and_its_export_give_the_races_verdicts(tmp_path, capsys):
    store, table = str(tmp_path / "race.db"), str(tmp_path / "runs.csv")
    raced = study(store)
    result = raced.race(evolve, "rate", 30, control=1, **QUIET)
    assert {(p.block["kind"], p.verdict) for p in result.pairs if p.level == 3} == {
        ("a", "sooner"),
        ("b", "sooner"),
    }
    assert all(math.isnan(pair.textbook_p) for pair in result.pairs)
    stopgen.export(store, table)
    for found in (
        raced.compare("rate"),
        stopgen.compare(table, by="rate", control="1"),
        stopgen.report(store),
        stopgen.report(table),
        stopgen.compare(table),
        stopgen.compare(raced.to_dataframe(), by="rate"),
    ):
        assert [p.adjusted_p for p in found.pairs] == [p.adjusted_p for p in result.pairs]
        assert answer(found) == answer(result)
    assert main(["compare", store]) in (0, None) and capsys.readouterr().out.startswith("Race by")
    for other in {"by": "kind"}, {"by": "rate", "control": 2}, {"by": "rate", "metric": "best"}:
        with pytest.raises(ValueError, match="no other test holds"):
            stopgen.compare(store, **other)
    with pytest.raises(ValueError, match="come from a race"):
        plots.critical_difference(store, Figure(), by="rate")

    raced.run(evolve, 30, **QUIET)
    assert type(stopgen.compare(store, by="rate")) is stopgen.StudyComparison


def test_a_raced_set_up_has_no_rate_until_it_has_had_all_the_seeds(tmp_path, capsys):
    raced = study(store := str(tmp_path / "race.db"))
    last = raced.race(evolve, BY, 30, **QUIET).rows[-1]
    campaign, table = raced.campaign(**last.factors), tmp_path / "runs.csv"
    stopgen.export(campaign, table)
    for found in *(c.summary() for c in raced), stopgen.report(campaign), stopgen.report(table):
        assert (found.raced, found.success_rate, found.mu) == (True, None, None)
        assert found.success_rate_interval == found.success_rate_at_reach_interval == (0, 1)
        assert "Study.run" in str(found)
    assert campaign.summary().warnings == ()
    assert (found.runs, found.successes) == (last.seeds, last.successes)
    assert (found.effort, found.metrics, found.cap) == (None, {}, 60)
    for refused in stopgen.plan, plots.success:
        with pytest.raises(ValueError, match="a race chose"):
            refused(table)
    assert (
        main(["report", str(table), "--only", "success_rate"])
        and main(["watch", store, "--once"]) == 0
    )
    shown = capsys.readouterr()
    assert "Study.run" in shown.err and "interval" not in shown.out

    for seeds in last.seeds + 1, 30:
        stopgen.run_campaign(campaign, partial(evolve, **last.factors), seeds, **QUIET)
        assert (campaign.summary().success_rate is None) == (seeds < 30)
    raced.run(evolve, 30, **QUIET)
    assert all(each.summary().success_rate and not each.summary().raced for each in raced)


def test_a_raced_set_up_keeps_its_best_result_but_has_no_quartiles(tmp_path):
    raced = Study(None, {"shift": [0, 0.1, 3]}, **NO_TARGET)
    raced.race(fitness, seeds=[*range(5, 25)], **QUIET)
    for found in (each for c in raced for each in (c.summary(), stopgen.report(c))):
        assert found.results.best is not None and found.results.final_fitness is None
        assert "Study.run" in found.withheld and "Study.run" in str(found)
    stopgen.export(raced, tmp_path / "runs.csv")
    for source in raced, tmp_path / "runs.csv":
        plots.save_html(source, page := tmp_path / "page.html")
        assert "middle half" not in (text := page.read_text()) and "Study.run" in text
    raced.run(fitness, range(5, 25), **QUIET)
    assert [c.summary().results.final_fitness.count for c in raced] == [20] * 3


def test_a_set_up_that_keeps_crashing_is_named_and_never_wins():
    def fragile(campaign, seed, shift):
        if (shift == -9 and seed != 1) or (shift == 0 and seed == 3):
            raise OverflowError
        fitness(campaign, seed, shift)

    raced = Study(None, {"shift": [-9, 0, 3]}, **NO_TARGET)
    with pytest.warns(StopgenWarning, match="OverflowError"):
        result = raced.race(fragile, seeds=30, **QUIET)
    assert standings(result) == {0: "leads", 3: "behind"} and result.rows[0].failed == 1
    assert result.left_out == ({"shift": -9},) and "shift = -9 (19 of 20)" in result.warnings[0]
    assert stopgen.report(raced) == result


def test_a_function_that_always_fails_raises_its_error():
    with pytest.warns(StopgenWarning), pytest.raises(ZeroDivisionError):
        study().race(lambda campaign, seed, rate, kind: 1 / 0, BY, 30, **QUIET)


def test_copies_of_one_run_bear_no_claim():
    def unseeded(campaign, seed, shift):
        with campaign.start_run() as run:
            for generation in range(11):
                run.report(generation, best=noise(generation, shift) - generation)

    with pytest.raises(stopgen.NotEnoughDataError, match="results from most of its seeds"):
        Study(None, {"shift": [0, 1]}, **NO_TARGET).race(unseeded, seeds=30, **QUIET)


@pytest.mark.parametrize(
    ("metric", "leader", "verdict"), [("size", 0, "higher"), ({"size": "max"}, 3, "better")]
)
def test_a_metric_has_its_direction(metric, leader, verdict):
    def sized(campaign, seed, shift):
        campaign.start_run().report(3, True, metrics={"size": shift + noise(seed, shift)})

    raced = study(factors={"shift": [0, 3]})
    result = raced.race(sized, seeds=20, control=0, metric=metric, **QUIET)
    assert standings(result)[leader] == "leads" and result.pairs[0].verdict == verdict
    with pytest.raises(ValueError, match="no numeric metric 'depth'"):
        raced.race(sized, seeds=20, metric="depth", **QUIET)
    assert answer(stopgen.report(raced)) == answer(result)
    assert ("A lower size counts as better" in str(result)) == (leader == 0)


def test_within_races_each_problem_and_across_ranks_within_each():
    def uneven(campaign, seed, problem, shift):
        gap = {"huge": -0.3, "small": 2, "tiny": 2}[problem] * shift
        error = {"huge": 1e6, "small": 1, "tiny": 1e-6}[problem] * (
            gap + noise(seed, problem, shift)
        )
        campaign.start_run().report(10, best=error, evaluations=110)

    factors = {"problem": ["huge", "small", "tiny"], "shift": [0, 1]}
    within = Study(None, factors, **NO_TARGET).race(uneven, seeds=60, **QUIET)
    assert [row.factors["shift"] for row in within.leaders] == [1, 0, 0]
    across = Study(None, factors, **NO_TARGET).race(uneven, seeds=60, across="problem", **QUIET)
    assert standings(across) == {0: "leads", 1: "behind"}
    assert len(plots.race(within, Figure()).axes) == 3


@pytest.mark.parametrize("has_target", [True, False])
def test_a_dearer_generation_wins_nothing(has_target):
    def grow(campaign, seed, population):
        """The large population needs half the generations, and five times the evaluations."""
        needed = (12 if population == 10 else 6) + 3 * abs(noise(seed, population))
        with campaign.start_run() as run:
            for generation in range(61):
                error, spent = needed / (generation + 1), population * (generation + 1)
                if run.report(generation, has_target and error <= 1, best=error, evaluations=spent):
                    break

    options = {"direction": "min"} | ({} if has_target else {"goal": "best"})
    raced = study(factors={"population": [10, 100]}, **options)
    result = raced.race(grow, seeds=20, **QUIET)
    assert standings(result) == {10: "leads", 100: "behind"} and result.unit == "evaluations"
    with pytest.raises(ValueError, match="a metric is measured where a run ends"):
        raced.race(grow, seeds=20, metric="seconds", **QUIET)
    assert standings(raced.race(grow, seeds=20, unit="generations", **QUIET))[100] == "leads"


def test_populations_without_costs_are_refused():
    def bare(campaign, seed, population):
        campaign.start_run().report(seed, True)

    with pytest.raises(ValueError, match="record no evaluations"):
        study(factors={"population": [10, 100]}).race(bare, seeds=20, **QUIET)


def test_no_run_is_cut_short():
    raced = study(frozen_cap=5)
    raced.race(evolve, BY, 6, **QUIET)
    assert {record.cap for campaign in raced for record in campaign.records()} == {60}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "size"}, "no factor 'size'"),
        ({"by": "rate", "within": "rate"}, "only once"),
        ({"by": "rate", "within": []}, "both have rate = 1"),
        ({"by": "rate", "control": 9}, "no level of rate"),
        ({"seeds": 0}, "1 to 100,000 seeds"),
        ({"margin": 0.5}, "margin"),
        ({"alpha": 5}, "alpha"),
        ({"metric": ["a", "b"]}, "one metric"),
        ({"metric": {"a": "up"}}, "direction"),
        ({"cap": 61}, "at most 60"),
        ({"cap": 9, "metric": "size"}, "no cap"),
        ({"unit": "days"}, "unit"),
        ({"max_seconds": -1}, "max_seconds"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(arguments, message):
    raced = study()
    with pytest.raises(ValueError, match=message):
        raced.race(evolve, **arguments)
    assert not any(campaign.records() for campaign in raced)


def test_unlike_set_ups_too_many_and_named_runs_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="different problems"):
        study(factors={"problem": ["a", "b"]}).race(lambda c, s, problem: 1 / 0, "problem")
    monkeypatch.setattr("stopgen._races.plan.MOST_RIVALS", 8)
    with pytest.raises(ValueError, match="2 to 8 set-ups in a block, and this has 9"):
        study(factors={"shift": range(9)}).race(fitness)
    with pytest.raises(StopgenError, match="no run_id"):
        study().race(lambda c, s, **_: c.start_run(f"r{s}").report(1, True), **QUIET)


def test_the_bar_says_who_leads(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    study().race(evolve, BY, 30)
    shown = " ".join(capsys.readouterr().err.split())
    assert (
        "rate = 3, kind = b leads," in shown
        and "behind" in shown
        and "and skipped 0 already done" in shown
    )


def test_a_replay_is_the_race_that_would_have_been_run(expected, tmp_path, capsys):
    study(store := tmp_path / "full.db").run(evolve, 30, **QUIET)
    replayed = stopgen.replay_race(store, by=BY)
    assert answer(replayed) == answer(expected) and replayed.runs == expected.runs
    assert replayed.full_leaders == ({"rate": 3, "kind": "b"},)
    assert replayed.share_spent == pytest.approx(expected.share_spent, abs=0.05)
    main(["replay", str(store)])
    assert "The full study would choose" in " ".join(capsys.readouterr().out.split())


def test_a_sorted_table_is_shuffled_for_its_replay(tmp_path, capsys):
    rows = [
        (method, shift + noise(n, method))
        for method, shift in [("a", 0), ("b", 3)]
        for n in range(40)
    ]
    pd.DataFrame(sorted(rows), columns=["method", "best"]).to_csv(
        table := tmp_path / "t.csv", index=False
    )
    reading = ["--direction", "min", "--rows", "runs", "--horizon", "1", "--unit", "generations"]
    main(["replay", str(table), "--by", "method", "--json", *reading])
    first, second = json.loads(capsys.readouterr().out)["rows"]
    assert (first["factors"], second["standing"]) == ({"method": "a"}, "behind")
    assert abs(first["median"]) < 0.8


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
def test_the_command_races_a_programs_arguments(tmp_path, capsys):
    script = "import sys; print('gen', int(sys.argv[1]) + int(sys.argv[2]), 'err 0')"
    store, pattern = str(tmp_path / "race.db"), r"gen (?P<generation>\d+) err (?P<best>\S+)"
    options = ["--horizon", "99", "--target", "0", "--direction", "min", "--first-generation", "0"]
    race = [
        "--factor",
        "delay=2,50,crash",
        "--race",
        "--seeds",
        "12",
        "--quiet",
        "--pattern",
        pattern,
    ]
    main(
        [
            "run",
            store,
            *options,
            *race,
            "--",
            sys.executable,
            "-S",
            "-c",
            script,
            "{seed}",
            "{delay}",
        ]
    )
    assert re.search(
        "delay = 2 leads.*Left out: delay = crash", " ".join(capsys.readouterr().out.split())
    )
    main(["plot", "race", store, "-o", str(tmp_path / "race.svg")])
    assert "delay = 2 leads" in (tmp_path / "race.svg").read_text()


def test_runs_that_were_cut_short_before_are_refused():
    def capped(campaign, seed, rate, kind):
        campaign.start_run().report(5)

    raced = study(frozen_cap=5)
    raced.run(capped, 3, **QUIET)
    with pytest.raises(ValueError, match="a cap or a stop cut short"):
        raced.race(capped, BY, 30, **QUIET)
    with pytest.raises(ValueError, match="a cap or a stop cut short"):
        stopgen.replay_race(raced)


def test_a_full_study_is_replayed_and_keeps_its_usual_tests():
    full = Study(None, {"shift": [0, 3]}, **NO_TARGET)
    full.run(fitness, 20, **QUIET)
    assert full.race(fitness, seeds=20, **QUIET).share_spent < 1
    assert type(full.compare("shift")) is stopgen.StudyComparison


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
def test_crashes_at_first_or_now_and_then_end_nothing_and_a_replay_sees_them():
    def flaky(campaign, seed, shift):
        with campaign.start_run() as run:
            if seed < 2 or (shift == -9 and seed % 4):
                raise OverflowError
            run.report(10, best=shift + noise(seed, shift), evaluations=110)

    raced = Study(None, {"shift": [-9, 0, 3]}, **NO_TARGET)
    result = raced.race(flaky, seeds=30, **QUIET)
    assert standings(result)[0] == "leads" and result.left_out == ({"shift": -9},)
    raced.run(flaky, 30, on_error="continue", **QUIET)
    assert answer(stopgen.replay_race(raced)) == answer(result)


@pytest.mark.filterwarnings("ignore::stopgen.StopgenWarning")
def test_a_block_whose_control_crashes_has_no_answer():
    def partly(campaign, seed, problem, shift):
        assert (problem, shift) != ("b", None)
        fitness(campaign, seed, shift or 0)

    raced = Study(None, {"problem": ["a", "b"], "shift": [None, 3]}, **NO_TARGET)
    result = raced.race(partly, seeds=20, control="None", **QUIET)
    assert [(pair.block, pair.verdict) for pair in result.pairs] == [({"problem": "a"}, "worse")]
    assert len(result.left_out) == 2 and "Worse than the control, None" in str(result)


def test_other_set_ups_make_another_race(tmp_path):
    for shifts in [-3, 0, 1], [0, 1, 2]:
        raced = Study(tmp_path / "race.db", {"shift": shifts}, **NO_TARGET)
        result = raced.race(fitness, seeds=20, **QUIET)
    stored = stopgen.report(tmp_path / "race.db")
    assert answer(stored) == answer(result) and stored.joint_alpha == 0.1
    assert stored.warnings[0] == "Not in this race: shift=-3."


def test_a_tie_is_called_one():
    def never(campaign, seed, shift):
        campaign.start_run().report(60, evaluations=610)

    assert "All runs tie" in str(study(factors={"shift": [0, 1]}).race(never, seeds=6, **QUIET))


def test_a_table_of_one_metric_alone_is_raced(tmp_path):
    rows = (
        f"{name},{seed},{low + seed % 7}"
        for name, low in (("a", 9), ("b", 1))
        for seed in range(30)
    )
    (path := tmp_path / "errors.csv").write_text("\n".join(["method,seed,mse", *rows]))
    result = stopgen.replay_race(path, by="method", metric={"mse": "min"})
    standings = [(row.factors["method"], row.standing) for row in result.rows]
    assert standings == [("b", "leads"), ("a", "behind")]
