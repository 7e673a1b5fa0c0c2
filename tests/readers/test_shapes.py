"""Logs of improvements, runs that restart, and wide and long tables."""

import json

import pandas as pd
import pytest

from stopgen import InputError, compare, read_groups, read_runs, report
from stopgen._readers.read import read_run_set

ZERO = {"target": 0, "direction": "min"}
# When each run improved, and to what. The last two never reach 0, and only the first has a gap.
IMPROVEMENTS = [
    {1: 9, 2: 8, 3: 7, 4: 6, 5: 5, 6: 4, 20: 3, 600: 0},
    {1: 8, 2: 0},
    {1: 7, 2: 6, 3: 5},
    {1: 6},
]
ENDS = [(True, 600), (True, 2), (False, 900), (False, 900)]


def positions(source, **options):
    return [(run.solved, run.position) for run in read_run_set(source, **options).columns.records()]


def lines(form, runs=IMPROVEMENTS):
    return [
        "".join(form.format(run=run, at=at, best=best) for at, best in gains.items())
        for run, gains in enumerate(runs)
    ]


@pytest.mark.parametrize("layout", ["files", "named", "unnamed"])
@pytest.mark.parametrize(
    ("title", "options"),
    [
        ("gen", {"first_generation": 0}),
        ("evaluations", {"unit": "evaluations"}),
        *((title, {"seconds_column": title}) for title in ("ms_used", "usedMillis", "wallms")),
    ],
)
def test_failures_in_a_log_of_improvements_reach_the_horizon(write, layout, title, options):
    options = {"rows": "generations", "horizon": 900, **options, **ZERO}
    if "seconds_column" in options:
        options |= {"unit": "seconds", "horizon": 0.9}
    if layout == "files":
        source = [write(f"{title},best\n{text}") for text in lines("{at},{best}\n")]
    elif layout == "named":
        source = write(f"run,{title},best\n" + "".join(lines("{run},{at},{best}\n")))
    else:
        source = write(f"{title},best\n" + "".join(lines("{at},{best}\n")))
        if title != "gen":
            with pytest.raises(InputError, match=r"line 10: .*new run begins, say --cumulative"):
                read_runs(source, **options)
            options["cumulative"] = True
    assert positions(source, **options) == ENDS
    assert report(source, **options).success_rate == 0.5


@pytest.mark.parametrize(
    "patterns",
    [
        [r"(?P<best>\S+) after (?P<evaluations>\d+)"],
        [r"(?P<best>\S+) after", r"after (?P<evaluations>\d+)"],
    ],
)
def test_a_pattern_needs_no_generation(write, patterns):
    log = write("done\n".join(lines("{best} after {at}\n")), "runs.log")
    assert positions(log, pattern=patterns, horizon=900, **ZERO) == ENDS
    assert read_runs(log, pattern=patterns, **ZERO).unit == "evaluations"
    found = positions(log, pattern=patterns, population=10, horizon=89, **ZERO)
    assert found == [(True, 59), (True, 0), (False, 89), (False, 89)]


def test_several_improvements_within_one_tick_of_the_clock(write):
    log = write("9 at 0.0\n7 at 0.0\n5 at 0.1\n0 at 2.5\n8 at 0.0\n6 at 0.3\n", "runs.log")
    found = positions(log, pattern=r"(?P<best>\d) at (?P<seconds>\S+)", horizon=5, **ZERO)
    assert found == [(True, 2500), (False, 5000)]


@pytest.mark.parametrize(
    "gains",
    [{1: 9, 4: 8, 50: 7, 70: 7}, {10: 9, 20: 8, 31: 7, 40: 6, 70: 5, 71: 6}, {35: 9, 70: 8}],
)
def test_a_log_that_is_not_of_improvements_ends_at_its_last_row(write, gains):
    log = write("evaluations,best\n" + lines("{at},{best}\n", [gains])[0])
    found = positions(log, rows="generations", unit="evaluations", horizon=900, **ZERO)
    assert found == [(False, max(gains))]


def test_a_run_on_many_rows_is_never_many_runs(write):
    with pytest.raises(InputError, match=r"also on line 2.*--rows generations"):
        read_runs(write("run,evals,solved\n1,5,0\n1,9,1\n"), unit="evaluations")


def restarting(bests, name=""):
    """Three starts of two generations each."""
    return "".join(f"{name}{row % 2},{10 * row + 10},{best}\n" for row, best in enumerate(bests))


def test_a_run_goes_on_while_its_evaluations_do(write):
    solved, failed = [9, 7, 7, 5, 4, 0], [8, 6, 6, 6, 6, 3]
    unnamed = write("gen,evals,best\n" + restarting(solved) + restarting(failed))
    named = write("run,gen,evals,best\n" + restarting(solved, "a,") + restarting(failed, "b,"))
    frame = pd.read_csv(unnamed).astype(float)
    for source in unnamed, named, frame:
        found = [(r.solved, r.generation, r.evaluations) for r in read_runs(source, **ZERO)]
        assert found == [(True, 5, 60), (False, 5, 60)]
    assert frame.gen.max() == 1


def test_a_counter_that_several_runs_may_share_is_asked_about(write, ends):
    path = write("gen,evals,best\n" + restarting([9, 7, 8, 5, 9, 0]))
    with pytest.raises(InputError, match=r"line 4: .*--cumulative.*--ignore-column"):
        read_runs(path, **ZERO)
    assert ends(read_runs(path, cumulative=True, **ZERO)) == [(True, 5)]
    assert ends(read_runs(path, ignore_column="evals", **ZERO)) == [(0, 1), (0, 1), (1, 1)]


def test_a_clock_that_goes_on_tells_a_restart_only_beside_the_best(write):
    for bests, count in ([9, 7, 7, 5, 4, 0], 1), ([9, 7, 8, 5, 9, 0], 3):
        assert len(read_runs(write("gen,seconds,best\n" + restarting(bests)), **ZERO)) == count


def test_restarts_that_are_called_runs(write, ends):
    path = write("run,gen,best\n1,0,9\n1,1,7\n2,2,7\n2,3,0\n")
    with pytest.raises(InputError, match=r"restarts of one run.*'run' with --ignore-column"):
        read_runs(path, rows="generations", **ZERO)
    assert ends(read_runs(path, ignore_column="run", **ZERO)) == [(True, 3)]


def test_a_larger_first_generation_is_no_restart(write):
    log = write("gen,nevals,best\n0,30,9\n1,20,7\n0,30,6\n1,22,0\n")
    assert [run.evaluations for run in read_runs(log, **ZERO)] == [50, 52]


def test_a_run_column_that_is_empty(write, ends):
    rows = [{"run": None, "gen": row % 2, "solved": row == 1} for row in range(4)]
    frame = pd.DataFrame(rows)
    for source in frame, write(frame.to_csv(index=False)), write(json.dumps(rows)):
        assert ends(read_runs(source)) == [(True, 1), (False, 1)]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("gen,run1,run2\n0,9,8\n1,0,6\n2,,5\n", {}),
        ("Iteration;Seed 7;Seed 12;Mean\n0;9;8;8,5\n1;0;6;3\n2;0;5;2,5\n", {}),
        ("gen,best_run0,size_run0,best_run1,size_run1\n0,9,1,8,1\n1,0,1,6,1\n2,0,1,5,1\n", {}),
        ("trial_1,trial_2\n9,8\n0,6\n0,5\n", {"rows": "generations"}),
        ("run,gen_0,gen_1,gen_2\na,9,0,\nb,8,6,5\n", {}),
        ("method,Iter1,Iter2,Iter3\nga,9,0,0\nga,8,6,5\n", {}),
        ("g0,g1,g2\n9,0,NA\n8,6,5\n", {"rows": "runs"}),
    ],
)
def test_a_column_for_each_run_or_generation(write, text, options):
    runs = read_runs(write(text), **options, **ZERO)
    assert [(r.solved, r.generation, r.best) for r in runs] == [(True, 1, 0), (False, 2, 5)]


def test_numbered_columns_beside_a_result_are_metrics(write):
    (run,) = read_runs(write("solved,gen,seed1,seed2\n1,4,7,8\n"))
    assert run.metrics == {"seed1": 7, "seed2": 8}
    (run,) = read_runs(write("solved_at,seed1,seed2\n4,7,8\n"))
    assert run.metrics == {"seed1": 7, "seed2": 8}
    (run,) = read_runs(write("gen,run1,run2\n0,9,8\n1,0,6\n"), fitness_column="run2", **ZERO)
    assert run.best == 6


@pytest.mark.parametrize(
    ("kind", "value"), [("IndicatorName", "IndicatorValue"), ("metric", "score"), ("Measure", "y")]
)
def test_several_indicators_are_never_pooled(write, kind, value):
    rows = (f"{a},{k},{n}\n" for a in "xy" for n in range(4) for k in ("HV", "IGD"))
    path = write(f"method,{kind},{value}\n" + "".join(rows))
    options = {"fitness_column": value, "direction": "max", "rows": "runs", "horizon": 1}
    with pytest.raises(InputError, match=f"'{kind}' says .*'HV', 'IGD'.*--group-by"):
        compare(path, by="method", **options)
    assert [len(runs) for runs in read_groups(path, f"method,{kind}", **options)] == [4] * 4


def test_a_wide_table_under_a_title(write, ends):
    path = write("Pilot,May\n\nmethod,gen0,gen1\nga,9,0\nga,8,6\n")
    assert ends(read_runs(path, **ZERO)) == [(True, 1), (False, 1)]


@pytest.mark.parametrize(
    "text", ["method,g0,g1\nga,9,0\nTotal,9,0\n", "run,gen,best\na,0,9\nMean,0,9\na,1,4\n"]
)
def test_a_row_of_totals_is_no_run(write, text):
    with pytest.raises(InputError, match=r"line 3: .* is not a run"):
        read_runs(write(text), **ZERO)


def test_a_blank_among_improvements_changes_nothing(write):
    log = write("gen,best\n0,NA\n1,8\n3,7\n20,6\n")
    assert positions(log, horizon=900, **ZERO) == [(False, 900)]


def test_equally_many_rows_are_no_limit_of_generations(write):
    runs = [{1: 9, 5: 9, 700: 0}, *({1: 9, 4: 9, 20 + run: 5 + run} for run in range(3))]
    log = write("run,evaluations,best\n" + "".join(lines("{run},{at},{best}\n", runs)))
    options = {"rows": "generations", "unit": "evaluations", "horizon": 900}
    assert [run.outcome for run in read_runs(log, **options, **ZERO)][1:] == ["gave_up"] * 3


@pytest.mark.parametrize(
    ("title", "seconds"), [("hours_used", 7200), ("min_time", 2), ("time_all_problems", 2)]
)
def test_a_unit_of_time_within_a_name(write, title, seconds):
    (run,) = read_runs(write(f"solved,gen,{title}\n1,5,2\n"), seconds_column=title)
    assert run.seconds == seconds


def test_rows_after_a_success_do_not_hide_a_log_of_improvements(write):
    runs = [{**IMPROVEMENTS[0], 601: 0}, *IMPROVEMENTS[1:]]
    log = write("run,gen,best\n" + "".join(lines("{run},{at},{best}\n", runs)))
    assert positions(log, first_generation=0, horizon=900, **ZERO) == ENDS


def test_several_improvements_in_a_generation_are_not_several_runs(write):
    log = write("gen,evals,best\n0,1,9\n0,2,8\n2,21,3\n60,600,0\n")
    options = {"unit": "evaluations", "rows": "generations", **ZERO}
    with pytest.raises(InputError, match=r"line 3: .*'gen' with --ignore-column"):
        read_runs(log, **options)
    assert positions(log, ignore_column="gen", **options) == [(True, 600)]


@pytest.mark.parametrize("start", [100, 1_700_000_000_000])
def test_a_clock_that_is_not_in_seconds_gives_no_rate(write, start):
    log = write(f"t,best\n{start},9\n{start + 4000},0\n")
    with pytest.raises(InputError, match=r"every 't' is past the --horizon.*time_ms"):
        read_runs(log, seconds_column="t", rows="generations", unit="seconds", horizon=10, **ZERO)


def test_the_best_of_several_columns_of_runs_is_no_run(write, ends):
    path = write("gen,run1,run2,best\n0,9,8,8\n1,0,6,0\n")
    with pytest.raises(InputError, match=r"'best' is none.*--ignore-column"):
        read_runs(path, **ZERO)
    assert ends(read_runs(path, ignore_column="best", **ZERO)) == [(True, 1), (False, 1)]


@pytest.mark.parametrize(
    ("kind", "value", "kinds"),
    [
        ("name", "value", ("first", "second")),
        ("what", "result", ("first", "second")),
        ("QI", "y", ("first", "second")),
        ("kind", "amount", ("HV", "IGD+")),
        ("tag", "score", ("train/loss", "test accuracy")),
    ],
)
@pytest.mark.parametrize("rows", ["runs", "generations"])
def test_indicators_under_any_names(write, kind, value, kinds, rows):
    cells = (f"{n if rows == 'generations' else 3},{k},{n}\n" for k in kinds for n in range(4))
    path = write(f"gen,{kind},{value}\n" + "".join(cells))
    options = {"fitness_column": value, "direction": "max", "rows": rows}
    with pytest.raises(InputError, match=f"'{kind}' says .*--group-by.*--ignore-column"):
        read_runs(path, **options)
    assert [runs.name for runs in read_groups(path, kind, **options)] == [*kinds]
    assert len(read_runs(path, ignore_column=kind, **options)) == (8 if rows == "runs" else 2)


@pytest.mark.parametrize(
    ("other", "value", "cells"),
    [("host", "value", "abab"), ("name", "value", "abcd"), ("name", "rmse", "abab")],
)
def test_other_text_names_no_indicators(write, other, value, cells):
    path = write(f"{other},{value}\n" + "".join(f"{k}x,{n}\n" for n, k in enumerate(cells)))
    assert len(read_runs(path, fitness_column=value, direction="min", rows="runs", horizon=1)) == 4


def test_the_indicators_of_one_run_are_no_runs(write):
    path = write("name,value\nHV,0.8\nIGD,0.1\n")
    with pytest.raises(InputError, match="'name' says"):
        read_runs(path, fitness_column="value", direction="max", rows="runs", horizon=1)


def test_a_comparison_keeps_a_further_factor_apart_unasked(write):
    rows = (f"{a},{k},{n}\n" for a in "xy" for k in ("lexicase", "roulette") for n in range(4))
    path = write("method,selection,value\n" + "".join(rows))
    options = {"fitness_column": "value", "direction": "max", "rows": "runs", "horizon": 1}
    assert "roulette" in str(compare(path, by="method", **options))


def counted(bests, counts=(0, 0, 1, 1, 2, 2)):
    return "".join(f"{counts[row]},{row % 2},{best}\n" for row, best in enumerate(bests))


@pytest.mark.parametrize("title", ["restart", "Restarts", "restart_no"])
@pytest.mark.parametrize(
    "counts", [(0, 0, 1, 1, 2, 2), (1, 1, 2, 2, 3, 3), ("no", "no", "yes", "no", "yes", "no")]
)
def test_a_run_goes_on_while_its_restarts_count_on(write, ends, title, counts):
    text = counted([9, 7, 7, 5, 4, 0], counts) + counted([8, 6, 6, 6], counts)
    assert ends(read_runs(write(f"{title},gen,best\n{text}"), **ZERO)) == [(True, 5), (False, 3)]


def test_restarts_that_may_be_runs_are_asked_about(write, ends):
    text = counted([9, 7, 8, 5, 9, 0])
    path = write("restart,gen,best\n" + text)
    with pytest.raises(InputError, match=r"line 4: .*'restart'.*--cumulative.*--run-column"):
        read_runs(path, **ZERO)
    assert ends(read_runs(path, cumulative=True, **ZERO)) == [(True, 5)]
    assert ends(read_runs(path, run_column="restart", **ZERO)) == [(0, 1), (0, 1), (1, 1)]
    named = write("restart,gen,best,run\n" + text.replace("\n", ",a\n"))
    assert ends(read_runs(named, **ZERO)) == [(True, 5)]


def test_costs_that_start_again_at_a_restart_are_not_summed(write):
    path = write("restart,gen,best,evals\n0,0,9,10\n0,1,7,20\n1,0,7,10\n1,1,0,20\n")
    with pytest.raises(InputError, match=r"line 4: the costs do not go on.*--ignore-column"):
        read_runs(path, **ZERO)


@pytest.mark.parametrize(
    "text", ["gen,1,2\n0,9,8\n1,0,6\n", "gen 0 1\n0 9 8\n1 0 6\n", "seed;0;1\n7;9;0\n8;8;6\n"]
)
def test_columns_that_are_only_counted(write, ends, text):
    frame = pd.read_csv(path := write(text), sep="[,; ]", engine="python", index_col=0)
    for source in path, frame.rename(columns=int):
        assert ends(read_runs(source, **ZERO)) == [(True, 1), (False, 1)]


def test_other_numbers_are_no_names(write):
    with pytest.raises(InputError, match=r"names, not numbers.*gen, run1 and run2"):
        read_runs(write("gen,50,100\n0,9,8\n1,0,6\n"), **ZERO)
