"""Files that were once misread or refused, and others of their kinds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stopgen import InputError, read_runs

FILES = Path(__file__).parent / "awkward"
MAX = {"target": 8, "direction": "max"}


@pytest.mark.parametrize(
    ("name", "options", "generation", "evaluations"),
    [
        ("logbook-arrays.csv", {"target": 0.9, "fitness_column": "max.0"}, 2, 30),
        ("logbook-arrays.csv", {"target": 8, "fitness_column": "max.1"}, 2, 30),
        (
            "no-generation-column.csv",
            {"target": 9, "direction": "max", "rows": "generations"},
            2,
            None,
        ),
        ("ecj-25.stat", {}, 11, None),
        ("pymoo-verbose.txt", {"target": 1, "fitness_column": "f_min"}, 2, 30),
        ("pymoo-verbose.txt", {"target": 1}, 2, 30),
        ("gplearn-verbose.txt", {"target": 0.2}, 1, None),
        ("pycma-fit.dat", {"target": 0.5}, 4, 30),
    ],
)
def test_a_solved_run(name, options, generation, evaluations):
    (run,) = read_runs(FILES / name, **options)
    assert (run.solved, run.generation, run.evaluations) == (True, generation, evaluations)


@pytest.mark.parametrize(
    "options",
    [{"generation_column": "hit_at", "last_generation_column": "stopped_at"}, {"horizon": 100}, {}],
)
def test_the_generation_of_success_beside_the_last(options):
    runs = read_runs(FILES / "found-and-last.csv", **options)
    assert [run.generation for run in runs] == [10, 20, 20, 60, 100]
    assert runs.estimator.success_rate == pytest.approx(0.4)
    is_told = "last_generation_column" in options
    assert any("'stopped_at' is taken as the last" in text for text in runs.warnings) != is_told


@pytest.mark.parametrize(("name", "end"), [("max_gen", 20), ("Generations run", 20), ("until", 99)])
def test_a_column_that_may_hold_the_last_generation_is_noticed(write, name, end):
    path = write(f"run,solved_at,{name}\n1,10,10\n2,,20\n3,60,60\n")
    runs = read_runs(path, horizon=99)
    assert [run.generation for run in runs] == [10, end, 60]
    assert any(f"'{name}'" in text for text in runs.warnings)
    ignored = read_runs(path, horizon=99, ignore_column=name)
    assert ([run.generation for run in ignored], ignored.warnings) == ([10, 99, 60], ())


def test_a_last_generation_before_the_success_is_refused(write):
    with pytest.raises(InputError, match=r"line 2: 'b' is '3', which is before the run's success"):
        read_runs(write("solved_at,b\n10,3\nNA,20\n"), last_generation_column="b")


@pytest.mark.parametrize("options", [{"last_generation_column": "max_gen"}, {}])
def test_the_last_generation_may_be_the_last_that_was_completed(write, ends, options):
    runs = read_runs(write("solved_at,max_gen\n10,9\n-1,20\n40,39\n"), **options)
    assert ends(runs) == [(True, 10), (False, 20), (True, 40)]


def test_minus_one_is_an_unknown_cost(write):
    runs = read_runs(FILES / "evaluations-minus-one.csv")
    assert [(run.solved, run.evaluations) for run in runs] == [(1, 500), (0, None), (1, 1000)]
    (run,) = read_runs(write("gen,max,nevals,seconds\n0,1,10,-1\n1,8,-1,-1\n"), **MAX)
    assert (run.generation, run.evaluations, run.seconds) == (1, None, None)


def test_any_column_can_be_left_out(write):
    path = write("run,solved,gen,evals,size\n1,1,4,-7,3\n")
    with pytest.raises(InputError, match="--ignore-column"):
        read_runs(path)
    (run,) = read_runs(path, ignore_column=["Evals", "size"])
    assert (run.evaluations, run.metrics) == (None, {})
    with pytest.raises(InputError, match="no column 'depth'"):
        read_runs(path, ignore_column="depth")


@pytest.mark.parametrize("wrap", [tuple, list, np.array, lambda xs: tuple(map(np.float64, xs))])
@pytest.mark.parametrize("form", ["frame", "csv", "xlsx"])
@pytest.mark.parametrize("column", ["max", "max.1"])
def test_array_cells_in_any_table(tmp_path, ends, wrap, form, column):
    scores = [wrap([0.5, score][column == "max" :]) for score in (1.0, 8.0, 9.0)]
    source = frame = pd.DataFrame({"gen": range(3), "max": scores, "layers": "[8, 4]"})
    if form != "frame":
        source = tmp_path / f"log.{form}"
        (frame.to_csv if form == "csv" else frame.to_excel)(source)
    runs = read_runs(source, target=8, fitness_column=column)
    assert ends(runs) == [(True, 1)]
    assert [run.metrics["layers"] for run in runs] == ["[8, 4]"]


def test_rows_without_generations_are_counted_in_each_run(write, ends):
    path = write("run,best\na,1\nb,1\na,8\nb,2\nb,3\n")
    assert ends(read_runs(path, rows="generations", **MAX)) == [(True, 1), (False, 2)]
    with pytest.raises(InputError, match="--rows generations"):
        read_runs(path, **MAX)


def test_a_row_of_units_is_no_generation(write, ends):
    assert ends(read_runs(write("best,mean\n-,-\n3,1\n8,2\n"), rows="generations", **MAX)) == [
        (True, 1)
    ]


@pytest.mark.parametrize(
    "text", ["solved_at\n3\nno solution\n5\n", "solved_at,by\n3,x\ntimed out\n"]
)
def test_words_in_the_place_of_a_success_are_never_left_out(write, text):
    with pytest.raises(InputError, match=r"line 3: .*not a number"):
        read_runs(write(text), horizon=50)


@pytest.mark.parametrize(
    "text",
    [
        "solved,gen,note\n1,3,Subpop 0 best fitness of generation Fitness: 3.0\n",
        "| solved | n_gen |  n_eval | size |\n| 1 | 4 | 40 | 7 |\n",
    ],
)
def test_a_table_that_quotes_a_log_is_still_a_table(write, text):
    assert [run.solved for run in read_runs(write(text), first_generation=1)] == [True]


LOGS = {
    "csv": ["gen,best", "0,1", "1,2", "2,8"],
    "spaces": ["gen best size", "0 1 5", "1 2 5", "2 8 5"],
    "bare ecj": ["0 1.0 1.0 1.0", "1 1.0 2.0 2.0", "2 1.0 8.0 8.0"],
    "json": [json.dumps({"gen": g, "best": best}) for g, best in enumerate([1, 2, 8])],
    "ecj": [
        "generation meanFitness bestOfGenFitness bestSoFarFitness",
        "0 1.0 1.0 1.0",
        "1 1.0 2.0 2.0",
        "2 1.0 8.0 8.0",
    ],
}


@pytest.mark.parametrize("form", LOGS)
@pytest.mark.parametrize(
    "output", ["done", "3 runs done in 4 s", "finished, answer 0.5", "[INFO] saved it to disk now"]
)
@pytest.mark.parametrize("position", [0, 2, 4])
def test_other_output_around_any_log(write, ends, form, output, position):
    lines = [*LOGS[form][:position], output, *LOGS[form][position:], ""]
    assert ends(read_runs(write("\n".join(lines), "run.log"), **MAX)) == [(True, 2)]


def test_a_platforms_log_under_a_title(write):
    (run,) = read_runs(write("Pilot\nevaluations raw_y\n1 5\n7 8\ndone\n"), **MAX)
    assert (run.solved, run.evaluations) == (True, 7)


def test_a_line_that_a_table_leaves_out_is_named(write):
    (warning,) = read_runs(write("run,solved,gen\nr1,1,3\nr2 has crashed\n")).warnings
    assert "line 3: The line is no row" in warning


@pytest.mark.parametrize("name", ["ecj-simple-size.stat", "ecj-koza-size.stat"])
@pytest.mark.parametrize("start", [0, 1])
def test_ecjs_sizes_are_no_times(write, name, start):
    text = "".join((FILES / name).read_text().splitlines(keepends=True)[start:])
    (run,) = read_runs(write(text, name))
    assert (run.solved, run.generation, run.seconds, run.metrics["size"]) == (True, 11, None, 13)


@pytest.mark.parametrize("horizon", [None, 50])
def test_ecjs_modulus_is_pointed_out(horizon):
    runs = read_runs(FILES / "ecj-modulus-5.stat", horizon=horizon)
    assert any(
        "4, 9" in text and "leaves out the row of a success" in text for text in runs.warnings
    )
    assert [run.generation for run in runs] == [9]


def test_a_log_of_improvements_needs_the_horizon(write, ends):
    path = write("gen,best\n0,10\n1,11\n3,20\n12,40\n")
    (warning,) = read_runs(path, target=100, direction="max").warnings
    assert "end of a failed run is unknown" in warning and "--horizon" in warning
    runs = read_runs(path, target=100, direction="max", horizon=499)
    assert (ends(runs), len(runs.warnings)) == ([(False, 499)], 1)


def test_geps_statistics_state_their_limit(write, ends):
    path = FILES / "ecj-improvements-only.stat"
    for target, end in (100, (False, 499)), (40, (True, 12)):
        runs = read_runs(path, target=target)
        assert (ends(runs), runs.horizon, runs.warnings) == ([end], 499, ())
    assert ends(read_runs(path, target=100, horizon=900)) == [(False, 499)]
    killed = write(path.read_text().partition("Best Individual of Run")[0])
    assert [run.outcome for run in read_runs(killed, target=100, horizon=499)] == ["capped"]


def test_a_log_of_every_tenth_generation_is_not_stretched(write, ends):
    runs = read_runs(write("gen,best\n0,1\n10,2\n20,3\n25,4\n"), horizon=99, gave_up=False, **MAX)
    assert ends(runs) == [(False, 25)]
    assert "skips generations (0 to 10, 10 to 20)" in runs.warnings[0]


def test_an_infeasible_point_is_no_success():
    runs = read_runs(FILES / "ioh-constrained", target=1.5)
    assert [(run.solved, run.best) for run in runs] == [(False, 8)]
    assert "infeasible" in runs.warnings[0]


def test_a_run_without_a_feasible_point_is_a_failure():
    runs = read_runs(FILES / "ioh-no-feasible-point", target=1e-8)
    assert [run.solved for run in runs] == [True, False, False]
    assert any("line 12: The run found no feasible point" in text for text in runs.warnings)


def test_cocos_data_without_an_index():
    runs = read_runs(FILES / "coco.dat", target=1e-8)
    assert [(run.solved, run.evaluations) for run in runs] == [(True, 25), (False, 50)]
    assert "taken to end at its last row" in runs.warnings[0]


def test_a_notebook_is_refused(write):
    notebook = json.dumps({"cells": [{"cell_type": "code"}], "nbformat": 4}, indent=1)
    with pytest.raises(InputError, match="notebooks are not read: save the cell's output"):
        read_runs(write(notebook, "runs.ipynb"))


@pytest.mark.parametrize(
    "text",
    [
        (FILES / "two-line-log.txt").read_text(),
        "gen 0: err 12.5\ngen 1: err 3\n",
        "Generation 0 best 12\nGeneration 1 best 9\n",
        "Generation 0, best 12\nGeneration 1, best 9\n",
        "gen=0\tbest=12\ngen=1\tbest=9\n",
        "Starting the first generation\nBest fitness so far is 12\nBest fitness so far is 9\n",
        "2024-01-02 10:11:12,123 INFO gen 0 best 3\n2024-01-02 10:11:13,123 INFO gen 1 best 2\n",
        '{\n "population": 50,\n "generations": 20\n}\n',
        "<runs>\n<run gen='3'/>\n</runs>\n",
        "1,1,12\n2,0,50\n",
    ],
)
@pytest.mark.parametrize("options", [{}, {"target": 0, "direction": "min"}])
def test_one_error_for_a_file_in_no_known_format(write, text, options):
    with pytest.raises(InputError, match=r"run\.log: the file is in no format .* --pattern"):
        read_runs(write(text, "run.log"), **options)


@pytest.mark.parametrize("seed", [12345678901234567891, -(2**63), 2**53 + 1])
def test_a_64_bit_integer_stays_exact(write, seed):
    rows = [{"run": n, "solved": 1, "gen": 3 + n, "key": key} for n, key in enumerate([seed, 7])]
    frame = pd.DataFrame(rows)
    for source in frame, write(frame.to_csv()), write("\n".join(map(json.dumps, rows))):
        assert [run.metrics["key"] for run in read_runs(source)] == [seed, 7]


def test_a_last_generation_has_the_tables_decimal_mark(write, ends):
    runs = read_runs(write("run;solved_at;stopped_at;best\n1;12;;0,0\n2;;1.000;2,5\n3;40;;0,0\n"))
    assert ends(runs) == [(True, 12), (False, 1000), (True, 40)]


def test_a_column_that_the_format_needs_cannot_be_left_out(write):
    with pytest.raises(InputError, match="this format needs 'max fitness'"):
        read_runs(FILES / "ecj-25.stat", ignore_column="max fitness")
    exported = write("run,solved,generation,outcome,cap,horizon\n1,1,5,solved,9,9\n")
    with pytest.raises(InputError, match="this format needs 'horizon'"):
        read_runs(exported, ignore_column="horizon")
