"""Tables with one row a run."""

import csv
import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stopgen
from stopgen import read_groups, read_runs
from stopgen._errors import InputError

PILOT = [(1, 12), (0, 50), (1, 0), (1, 27), (0, 50), (1, 9), (0, 31), (1, 16)]
RUNS = st.lists(st.tuples(st.booleans(), st.integers(1, 5000)), min_size=1, max_size=12)


@pytest.mark.parametrize("name", ["clean.csv", "spreadsheet.csv", "typed.tsv"])
def test_samples(samples, ends, name):
    runs = read_runs(samples / "tables" / name)
    fit = runs.estimator.fit(method="moments")
    assert (ends(runs), runs.horizon, runs.name) == (PILOT, 50, name[:-4])
    assert (fit.mu, fit.sigma) == pytest.approx((2.2066, 1.1547), abs=5e-5)


def test_blank_failures_need_the_horizon(samples, ends):
    path = samples / "tables" / "blank-failures.csv"
    with pytest.raises(InputError, match=r"blank-failures\.csv, line 3: .*--horizon \(horizon=\)"):
        read_runs(path)
    assert ends(read_runs(path, horizon=60)) == [(s, g if s else 60) for s, g in PILOT]
    assert ends(read_runs(path, horizon=20))[:4] == [(1, 12), (0, 20), (1, 0), (0, 20)]


@pytest.mark.parametrize(
    ("gave_up", "outcome", "cap"),
    [(None, "gave_up", 50), (False, "capped", 31), (True, "gave_up", 50)],
)
def test_early_failure(samples, gave_up, outcome, cap):
    runs = read_runs(samples / "tables" / "clean.csv", gave_up=gave_up)
    assert [(r.outcome, r.cap) for r in runs if r.generation == 31] == [(outcome, cap)]
    assert not runs.warnings


def test_a_stated_cap_or_outcome_is_believed(write):
    runs = read_runs(write("solved,generation,cap\n1,3,50\n0,20,20\n0,10,20\n0,50,50\n"))
    assert [(r.outcome, r.cap) for r in runs][1:3] == [("capped", 20), ("gave_up", 20)]
    runs = read_runs(write("outcome,generation\nsolved,3\ncrashed,9\ncapped,9\nhorizon,50\n"))
    assert [r.outcome for r in runs] == ["solved", "crashed", "capped", "horizon"]


@pytest.mark.slow
@given(
    runs=RUNS,
    separator=st.sampled_from(",;\t| "),
    words=st.sampled_from([("0", "1"), ("no", "Yes"), ("FALSE", "TRUE"), ("FALSCH", "WAHR")]),
    number=st.sampled_from(["{}", "{}.0", "{},0", "{:e}"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], [["Résultats by generation"], []], [["generations", "50"]]]),
    order=st.permutations(range(3)),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    gap=st.integers(1, 12),
)
def test_any_way_of_saving(
    write, ends, runs, separator, words, number, encoding, line_end, above, order, case, gap
):
    rows = [[case(name) for name in ("run", "solved", "generation")]]
    rows += [[i, words[solved], number.format(end)] for i, (solved, end) in enumerate(runs)]
    rows = [[row[i] for i in order] for row in rows]
    rows.insert(gap, [])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(above + rows)
    assert ends(read_runs(write(text.getvalue(), encoding=encoding))) == runs


@given(runs=RUNS, as_array=st.booleans())
def test_json(write, ends, runs, as_array):
    rows = [{"run": i, "solved": s, "gen": g, "of": {"size": i}} for i, (s, g) in enumerate(runs)]
    text = json.dumps(rows, indent=1) if as_array else "\n".join(map(json.dumps, rows))
    read = read_runs(write(text, "runs.jsonl"))
    assert ends(read) == runs
    assert [run.metrics for run in read] == [{"of.size": i} for i in range(len(runs))]


@given(runs=RUNS, nullable=st.booleans(), indexed=st.booleans())
def test_frames(ends, runs, nullable, indexed):
    rows = [(f"r{i}", s, g if s else None) for i, (s, g) in enumerate(runs)]
    frame = pd.DataFrame(rows, columns=["run", "solved", "generation"])
    frame = frame.convert_dtypes() if nullable else frame
    read = read_runs(frame.set_index("run") if indexed else frame, horizon=5000)
    assert ends(read) == [(s, g if s else 5000) for s, g in runs]
    assert [run.id for run in read] == [row[0] for row in rows]


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@settings(max_examples=15)
@given(runs=RUNS, margin=st.integers(0, 2), spell=st.sampled_from([int, float, str]))
def test_workbooks(write, ends, runs, margin, spell):
    rows = [["Pilot"], [], ["Run", "Solved", "Generation"]]
    rows += [[i, solved, spell(end)] for i, (solved, end) in enumerate(runs)]
    content = workbook(notes=[["Read me"]], data=[[None] * margin + row for row in rows])
    assert ends(read_runs(write(content, "runs.xlsx"))) == runs


def test_two_sheets_need_a_choice(write, ends):
    header = ["solved", "generation"]
    path = write(workbook(ant=[header, [1, 5]], parity=[header, [1, 7]]), "runs.xlsx")
    with pytest.raises(InputError, match=r"'ant', 'parity'.*--sheet"):
        read_runs(path)
    assert ends(read_runs(path, sheet="Parity")) == [(True, 7)]


def test_uncalculated_formula_is_no_failure(write):
    path = write(workbook(data=[["run", "solved_at"], [1, 4], [2, "=3+4"]]), "runs.xlsx")
    with pytest.raises(InputError, match=r"row 3: .*never calculated"):
        read_runs(path, horizon=50)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("solved,generation\n1,12\n0,50\n", {}),
        ("sep=;\nsolved;generation\n1;12\n0;50", {}),
        ("| solved | gen |\n|---|---|\n| yes | 12 |\n| no | 50 |\n", {}),
        ("# solved generation\n1.0e+00 1.2e+01\n0.0e+00 5.0e+01\n", {}),
        ("run,solved,gen\n1,1,12\nrun,solved,gen\n# a remark\n2,0,50\n", {}),
        ("run,solved_at\nname,generations\n1,12\n2,\n", {"horizon": 50}),
        (",solved_at\n-,-\n0,12\n1,-\n", {"horizon": 50}),
        ("run,solved_at\nA,12\nB,not found\n", {"horizon": 50}),
        (";generation_found\n0;12\n\n1;\n", {"horizon": 50}),
        ('solved_at\n12\n""\n', {"horizon": 50}),
        ("run,solved_at\n1,12\n2,-1\n", {"horizon": 50}),
        ("run,gen\n1,12\n2,999\n", {"horizon": 50, "failure_value": 999}),
        ("run,solved,gen\n1,1,12\n2,0,0\n", {"horizon": 50, "failure_value": 0}),
        ("run,solved,n_gen\n1,1,13\n2,0,51\n", {"first_generation": 1}),
        ("run,gen,error\n1,12,0.004\n2,50,0.3\n", {"target": 0, "tolerance": 0.01}),
        ("run,solved,gen\n1,1,12\n1,0,50\n", {"rows": "runs"}),
        ("ok,G\n1,12\n0,50\n", {"solved_column": "OK", "generation_column": "g"}),
    ],
)
def test_other_forms(write, ends, text, options):
    assert ends(read_runs(write(text), **options)) == [(True, 12), (False, 50)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run,solved,gen\n1,1,3\n2,maybe,4\n", r"line 3: .*'maybe'.*--solved-column"),
        ("run,solved,gen\n1,1,3.5\n", r"line 2: .*whole number"),
        ("run,solved,gen\n1,1,-2\n", r"line 2: .*whole number"),
        ("run,solved,gen\n1,1,\n", r"line 2: the run is solved"),
        ("run,solved,gen\n1,1,12,5\n", r"line 2: there are 4 cells"),
        ('run,solved,gen,x\n1,1,3,"a\n2,1,4,b\n', r"line 2: the quotes"),
        ("run,solved,when\n1,1,3\n", r"line 1: .*--generation-column.*'when'"),
        ("solved,gen,gen_found\n1,9,3\n", r"line 1: 'gen', 'gen_found'.*--generation-column"),
        ("run,gen\n1,3\n2,50\n", r"line 1: nothing says.*--failure-value"),
        ("solved_at\n3\n\n5\n", r"line 3: an empty row"),
        ("run,solved,gen\n1,1,3\n2,0,0\n", r"line 3: .*--failure-value 0"),
        ("run,solved,n_gen\n1,1,3\n", r"line 1: .*--first-generation"),
        ("run,solved_at\n1,3\n2,5\nMean,4\n", r"line 4: 'Mean' is not a run"),
        ("seed,solved,gen\n1,1,3\n2,0,9\n1,1,5\n2,1,4\n", r"line 4: .*line 2.*--group-by"),
        ("solved;gen\n1;1.000\n", r"line 2: .*1 or 1000.*--decimal"),
        ('{"solved": true, "gen": 3}\n{"solved": tr', r"line 2: .*JSON"),
        ("solved\tgen\tbest\ttag\n1\t3\t1.234\t1,5\n", r"line 2: .*1.234 or 1234"),
        ("solved,gen\n1,0\n1,1\n0,2\n", r"line 2: .*--rows runs"),
        ("run,solved_at\nA,killed\nB,4\n", r"line 2: .*'killed'"),
    ],
)
def test_open_questions_name_the_line(write, text, message):
    with pytest.raises(InputError, match=r"runs\.csv, " + message):
        read_runs(write(text))


@pytest.mark.parametrize(
    ("cells", "options", "evaluations", "best"),
    [
        ("12.000;0,5", {}, 12000, 0.5),
        ("12.000;0.5", {}, 12, 0.5),
        ("1,500;1.234,5", {}, 1500, 1234.5),
        ("1\xa0234\xa0567;−2,5", {}, 1234567, -2.5),
        ("12,000;1.250", {"decimal": "."}, 12000, 1.25),
        ("12,000;1.250", {"decimal": ","}, 12, 1250),
    ],
)
def test_decimal_marks(write, cells, options, evaluations, best):
    (run,) = read_runs(write(f"solved;gen;evaluations;best\n1;3;{cells}\n"), **options)
    assert (run.evaluations, run.best) == (evaluations, best)


def test_costs_and_metrics(write):
    text = "seed,solved,gen,Evals,Time (ms),best_fitness,size,tag\n007,1,3,400,1500,0.5,17,1_2\n"
    (run,) = read_runs(write(gzip.compress(text.encode()), "runs.csv.gz"))
    assert (run.id, run.evaluations, run.seconds, run.best) == ("007", 400, 1.5, 0.5)
    assert run.metrics == {"size": 17, "tag": "1_2"}


def test_a_target_cannot_overrule_a_row(write):
    with pytest.raises(InputError, match=r"line 2: .*the target says otherwise"):
        read_runs(write("solved,gen,error\n0,50,0.1\n"), target=0.2)


def test_groups(write, ends):
    path = write("method,seed,solved,gen\nnone,1,1,3\nb,1,0,90\nnone,2,0,50\nb,2,1,4\n")
    assert [(g.name, g.horizon, ends(g), g.warnings) for g in read_groups(path, "Method")] == [
        ("none", 50, [(True, 3), (False, 50)], ()),
        ("b", 90, [(False, 90), (True, 4)], ()),
    ]
    pooled = read_runs(path, rows="runs")
    assert any("'method' are pooled" in text for text in pooled.warnings)
    for analysis in stopgen.report, stopgen.plan, stopgen.replay:
        with pytest.raises(InputError, match=r"differ in 'method'.*--group-by.*--ignore-column"):
            analysis(pooled)
    assert stopgen.report(path, rows="runs", ignore_column="method").runs == 4


def test_a_column_of_budgets_is_not_taken_for_the_generation_of_success(write, ends):
    path = write("seed,generations,success,converged_at\n1,50,1,5\n2,50,0,\n3,50,1,9\n")
    with pytest.raises(InputError, match=r"line 1: .*as a budget would be.*--generation-column"):
        read_runs(path)
    runs = read_runs(path, generation_column="converged_at", horizon=50)
    assert ends(runs) == [(True, 5), (False, 50), (True, 9)]


def test_failures_at_9999_are_pointed_out(write):
    path = write("solved,generation\n1,5\n0,9999\n")
    assert "--failure-value 9999" in read_runs(path).warnings[0]
    assert read_runs(path, failure_value=9999, horizon=50).warnings == ()


@pytest.mark.parametrize(
    ("title", "seconds"),
    [
        ("Time (mins)", 120),
        ("Runtime [hrs]", 7200),
        ("time (µs)", 2e-6),
        ("time (wall, s)", 2),
        ("time (ms CPU)", 0.002),
        ("time [ticks]", None),
        ("time (10 ms)", None),
    ],
)
def test_a_unit_of_time_is_known_or_else_not_guessed(write, title, seconds):
    runs = read_runs(write(f"solved;generation;{title}\n1;5;2\n"))
    assert ([run.seconds for run in runs], bool(runs.warnings)) == ([seconds], seconds is None)


def test_scaled_evaluations_and_times_of_day_are_no_costs(write):
    (run,) = read_runs(write("solved,generation,Evaluations (x1000),time (s)\n1,5,3,1700000000\n"))
    assert (run.evaluations, run.seconds) == (None, None)
    (run,) = read_runs(write("solved,generation,evaluations (FEs),timed\n1,5,3,1\n"))
    assert (run.evaluations, run.seconds) == (3, None)


@pytest.mark.parametrize(
    "text",
    [
        '"run" "success" "gen"\n"1" 7 TRUE 5\n"2" 8 FALSE 50\n',
        "run\tsuccess\tgen\n1\t7\tTRUE\t5\n2\t8\tFALSE\t50\n",
    ],
)
def test_rs_row_names(write, text):
    assert [(r.id, r.solved, r.generation) for r in read_runs(write(text))] == [
        ("7", True, 5),
        ("8", False, 50),
    ]


def test_files_and_folders_of_one_name_are_different_groups(tmp_path):
    for folder in "ant/lex", "ant/tour", "mux/lex":
        (tmp_path / folder).mkdir(parents=True)
        for name in "ab":
            (tmp_path / folder / f"{name}.csv").write_text("solved,generation\n1,5\n")
    assert [(runs.name, len(runs)) for runs in read_groups(tmp_path, "folder")] == [
        ("ant/lex", 2),
        ("ant/tour", 2),
        ("mux/lex", 2),
    ]
    assert len(read_groups(tmp_path / "*/*/a.csv", "file")) == 3
