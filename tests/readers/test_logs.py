"""Logs with one row a generation: tables, DEAP's, ECJ's and IOHprofiler's."""

import json
import random

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st

from stopgen import read_groups, read_runs
from stopgen._errors import InputError

# Each run's best score in each generation. 8 or more is a success.
SCORES = st.lists(st.lists(st.integers(0, 9), min_size=2, max_size=8), min_size=1, max_size=5)
GOAL = {"target": 8, "direction": "max"}


def expected(scores, horizon=99):
    firsts = [next((g for g, s in enumerate(run[: horizon + 1]) if s >= 8), None) for run in scores]
    return [
        (False, min(len(run) - 1, horizon)) if first is None else (True, first)
        for run, first in zip(scores, firsts, strict=True)
    ]


@pytest.mark.slow
@given(
    scores=SCORES,
    first=st.integers(0, 1),
    horizon=st.integers(1, 9),
    cumulative=st.booleans(),
    seed=st.integers(0, 99),
)
def test_tables_in_any_order(write, scores, first, horizon, cumulative, seed):
    rows = [
        f"r{run},{g + first},{score},{30 * (g + 1) if cumulative else 30},{g}\n"
        for run, values in enumerate(scores)
        for g, score in enumerate(values)
    ]
    random.Random(seed).shuffle(rows)
    path = write("run,generation,fitness,evaluations,size\n" + "".join(rows))
    runs = sorted(
        read_runs(path, first_generation=first, horizon=horizon, **GOAL), key=lambda r: r.id
    )
    assert [(r.solved, r.generation, r.evaluations, r.best, r.metrics["size"]) for r in runs] == [
        (solved, end, 30 * (end + 1), max(values[: end + 1]), end)
        for (solved, end), values in zip(expected(scores, horizon), scores, strict=True)
    ]


def test_runs_one_after_another(write, ends):
    path = write("gen,solved\n0,0\n1,0\n2,1\n3,1\n0,0\n1,0\n2,0\n3,0\n")
    assert ends(read_runs(path)) == [(True, 2), (False, 3)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("gen,best\n1,3\n2,9\n", GOAL, "line 2: .*--first-generation 1"),
        ("gen,best\n0,3\n1,9\n", {**GOAL, "first_generation": 1}, "line 2: .*not count from 1"),
        ("gen,best\n0,3\n1,9\n", {"target": 8}, "line 1: .*--direction min"),
        ("gen,a,b\n0,3,4\n1,9,4\n", GOAL, "line 1: .*--fitness-column"),
        ("run,gen,best\n1,0,3\n1,1,9\n", {}, "line 1: .*--target"),
        ("run,gen,best\n1,0,3\n1,1,9\n1,1,4\n", GOAL, "line 4: .*also on line 3"),
        ("run,gen,solved\n1,0,1\n1,1,1\n2,0,0\n2,1,0\n", {}, "line 2: .*same in every generation"),
        ("id,gen,best\n1,0,1\n2,1,2\n3,2,3\n4,3,9\n", GOAL, "line 2: .*its own id"),
        ("gen,best\n10,9\n20,9\n30,9\n", GOAL, "line 2: .*--rows generations"),
        ("who,gen,best\na,0,1\nb,0,1\na,1,2\nb,1,9\n", GOAL, "line 2: .*--run-column"),
        ("gen\tnevals\tmax\n0\t5\t1\n1\t5\t2\n2\t5\t2\n1\t5\t3\n", GOAL, "line 5: .*does not rise"),
        ("gen\tnevals\tmax\n0\t5\t1\n1\t5\n2\t5\t2\n", GOAL, "line 3: .*3 columns"),
    ],
)
def test_open_questions(write, text, options, message):
    with pytest.raises(InputError, match=message):
        read_runs(write(text), **options)


def test_sparse_log(write):
    runs = read_runs(write("gen,nevals,best\n0,50,1\n10,40,2\n20,45,9\n"), **GOAL)
    assert [(run.generation, run.evaluations) for run in runs] == [(20, None)]
    assert any("line 4" in text and "earlier" in text for text in runs.warnings)


@pytest.mark.parametrize("folder", ["deap-text", "deap-multistats"])
def test_deap_samples(samples, ends, folder):
    runs = read_runs(samples / folder, target=30, direction="max")
    assert ends(runs) == [(1, 21), (1, 13), (1, 11), (0, 22), (1, 20), (0, 22)]
    assert (runs.name, runs.horizon, runs.warnings) == (folder, 22, ())
    with pytest.raises(InputError, match="--direction"):
        read_runs(samples / folder, target=30)


def logbook(scores, chapters=False, wrap=float):
    """The logbook, and what DEAP prints while it is filled."""
    book, printed = tools.Logbook(), ""
    book.header = ["gen", "nevals", *(["size", "fitness"] if chapters else ["min", "max"])]
    for generation, score in enumerate(scores):
        fitness = {"min": wrap(-1 / 3), "max": wrap(score)}
        fields = {"fitness": fitness, "size": {"min": 3, "max": 99}} if chapters else fitness
        book.record(gen=generation, nevals=20 - generation, **fields)
        printed += book.stream + "\n"
    return book, printed


@pytest.mark.slow
@given(
    scores=SCORES,
    chapters=st.booleans(),
    wrap=st.sampled_from([float, np.float64, lambda x: (x,), lambda x: np.array([x])]),
    form=st.sampled_from(["objects", "streamed", "printed", "pasted"]),
)
def test_logbooks(write, ends, scores, chapters, wrap, form):
    books, streams = zip(*(logbook(run, chapters, wrap) for run in scores), strict=True)
    text = "Start of evolution\n" + "3 best individuals kept\n".join(streams)
    source = {
        "objects": lambda: books,
        "streamed": lambda: write(text, "log.txt"),
        "printed": lambda: [write(str(book), "log.txt") for book in books],
        "pasted": lambda: write(text.expandtabs(), "log.txt"),
    }[form]()
    runs = read_runs(source, **GOAL)
    assert ends(runs) == expected(scores)
    assert [r.evaluations for r in runs] == [sum(range(20 - r.generation, 21)) for r in runs]


def test_six_digits(write, ends):
    book, printed = logbook([0.5, 0.99999996])
    assert ends(read_runs(book, target=1, direction="max")) == [(False, 1)]
    (warning,) = read_runs(write(printed), target=1, direction="max").warnings
    assert "line 3" in warning and "6 digits" in warning
    assert read_runs(write(printed), target=1, tolerance=1e-3, direction="max").warnings == ()


def test_several_objectives_need_a_choice(write, ends):
    book, printed = logbook([1, 9], wrap=lambda x: np.array([50, x]))
    for source in (book, write(printed)):
        with pytest.raises(InputError, match=r"--fitness-column.*'max\.1'"):
            read_runs(source, **GOAL)
        assert ends(read_runs(source, target=8, fitness_column="max.1")) == [(True, 1)]


@pytest.mark.parametrize("folder", ["ecj-koza", "ecj-short"])
def test_ecj_samples(samples, ends, folder):
    runs = read_runs(samples / folder)
    assert ends(runs) == [(1, 13), (0, 15), (1, 9), (1, 4), (1, 13), (0, 15)]


def test_ecj_hits_and_both_forms(samples, ends):
    path = samples / "ecj-koza" / "job.3.out.stat"
    assert ends(read_runs(path, fitness_column="hits", target=52)) == [(True, 2)]
    with pytest.raises(InputError, match="the same runs"):
        read_runs([path, samples / "ecj-short"])


@pytest.mark.slow
@given(scores=SCORES, koza=st.booleans())
def test_ecj_long(write, ends, scores, koza):
    def individual(score):
        fitness = f"Standardized={9.0 - score} Adjusted={1 / (10 - score)} Hits={score}"
        return f"Evaluated: true\nFitness: {fitness if koza else float(score)}\nTree 0:\n (a b)\n"

    text = ""
    for run in scores:
        for generation, score in enumerate(run):
            text += f"\nGeneration: {generation}\nBest Individual:\n"
            text += f"Subpopulation 0:\n{individual(0)}Subpopulation 1:\n{individual(score)}"
        text += f"\nBest Individual of Run:\nSubpopulation 0:\n{individual(9)}"
    assert ends(read_runs(write(text, "out.stat"), target=1 if koza else 8)) == expected(scores)


@pytest.mark.slow
@given(scores=SCORES, timed=st.booleans(), sized=st.booleans(), killed=st.booleans())
def test_ecj_short(write, ends, scores, timed, sized, killed):
    extra = "100 150 " * timed + "7.5 7.25 9.0 11.0 " * sized
    text = "".join(
        f"{g} {extra}0.0 {float(score)} {float(max(run[: g + 1]))} \n"
        for run in scores
        for g, score in enumerate(run)
    )
    runs = read_runs(write(text + "9 " * killed, "out.stat"), target=8)
    assert ends(runs) == expected(scores)
    assert [r.seconds for r in runs] == [(r.generation + 1) / 4 if timed else None for r in runs]
    assert {run.metrics.get("size") for run in runs} == {11 if sized else None}


def ioh_folder(folder, runs, function="f1", maximization=True):
    """Each run is its rows of (evaluation, value), and has 100 evaluations."""
    data = f"data_{function}/IOHprofiler_{function}_DIM2.dat"
    (folder / data).parent.mkdir(parents=True)
    (folder / data).write_text(
        "".join("evaluations raw_y\n" + "".join(f"{n} {y}\n" for n, y in run) for run in runs)
    )
    index = {
        "function_name": function,
        "maximization": maximization,
        "algorithm": {"name": "GA"},
        "scenarios": [{"dimension": 2, "path": data, "runs": [{"evals": 100}] * len(runs)}],
    }
    (folder / f"IOHprofiler_{function}.json").write_text(json.dumps(index))
    return folder


@pytest.mark.slow
@given(scores=SCORES, sign=st.sampled_from([1, -1]), offset=st.integers(1, 10))
def test_ioh(tmp_path_factory, scores, sign, offset):
    rows = [[(10 * g + offset, sign * score) for g, score in enumerate(run)] for run in scores]
    folder = ioh_folder(tmp_path_factory.mktemp("ioh"), rows, maximization=sign > 0)
    runs = read_runs(folder, target=8 * sign, population=10)
    assert [(run.solved, run.generation, run.evaluations) for run in runs] == [
        (True, end, 10 * end + offset) if solved else (False, 9, 100)
        for solved, end in expected(scores)
    ]


def test_ioh_set_ups_are_never_pooled(tmp_path, ends):
    ioh_folder(tmp_path, [[(1, 2), (61, 9)]], "f1")
    ioh_folder(tmp_path, [[(1, 2), (35, 9)]], "f2")
    with pytest.raises(InputError, match="--target"):
        read_runs(tmp_path)
    with pytest.raises(InputError, match="no generations: give --population"):
        read_runs(tmp_path, target=8, unit="generations")
    with pytest.raises(InputError, match="--group-by"):
        read_runs(tmp_path, target=8, population=10)
    groups = read_groups(tmp_path, "function", target=8, population=10, horizon=5)
    assert [(g.name, ends(g)) for g in groups] == [("f1", [(False, 5)]), ("f2", [(True, 3)])]
    assert [run.best for run in groups[0]] == [2]


@pytest.mark.parametrize(
    "prefix", ["2024-01-02 10:11:12,123 INFO ", "0: ", " 4%|#| 1/22 [1.2it/s]", "saving..."]
)
def test_a_logbook_behind_other_output(write, ends, prefix):
    lines = ["gen\tnevals\tmax", "0  \t30    \t3  ", "1  \t20    \t5  ", "2  \t25    \t8  "]
    for marked in {0}, {3}, {0, 1, 2, 3}:
        text = "".join(
            f"{prefix * (number in marked)}{line}\n" for number, line in enumerate(lines)
        )
        assert ends(read_runs(write(text, "run.log"), **GOAL)) == [(True, 2)]


def test_output_that_runs_into_a_generation_is_refused(write):
    with pytest.raises(InputError, match="line 3: other output"):
        read_runs(write("gen\tnevals\tmax\n0\t30\t3\nsaved-71\t20\t8\n"), **GOAL)


def test_a_direction_that_makes_every_run_start_solved_and_get_worse_is_asked_for(write, ends):
    path = write("run,gen,max\n1,0,9\n1,1,4\n1,2,0\n")
    with pytest.raises(InputError, match="--direction min"):
        read_runs(path, target=0)
    assert ends(read_runs(path, target=0, direction="min", fitness_column="max")) == [(True, 2)]


def test_one_long_log_settles_what_a_short_ones_times_mean(write):
    short = write("gen,time,max\n0,1.0,1\n1,1.25,2\n2,1.5,8\n")
    long = write("gen,time,max\n0,1.0,1\n1,1.5,2\n2,1.25,3\n3,1.0,8\n")
    assert "--no-cumulative" in read_runs(short, **GOAL).warnings[0]
    both = read_runs([short, long], **GOAL)
    assert ([run.seconds for run in both], both.warnings) == ([3.75, 4.75], ())


def test_runs_named_in_their_first_row_only(write):
    runs = read_runs(write("run,gen,max\na,0,1\n,1,8\n,2,8\nb,0,1\n,1,2\n,2,3\n"), **GOAL)
    assert [(r.id, r.solved, r.generation) for r in runs] == [("a", True, 1), ("b", False, 2)]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("gen\tavg\tmin\n7\t2\t1\n8\t1\t0\n", "line 2: The run's log starts late"),
        ("gen,min\n0,0.5\n1,0.3\n2,0.", "line 4: The last row is shorter"),
    ],
)
def test_a_log_without_its_beginning_or_end_is_pointed_out(write, text, warning):
    assert warning in read_runs(write(text), target=0).warnings[0]


def test_long_logs_are_each_read_by_their_own_evidence(write):
    def log(count):
        return write("gen,max,evaluations\n" + "".join(f"{g},0,{count(g)}\n" for g in range(21)))

    logs = log(lambda g: 100 * (g + 1)), log(lambda g: 100), log(lambda g: 100 * (g % 15 + 1))
    runs = read_runs(logs, **GOAL)
    assert [run.evaluations for run in runs][:2] == [2100, 2100]
    assert [str(logs[2]) in text and "was reset" in text for text in runs.warnings] == [True]


@pytest.mark.parametrize(
    "summary", ["Run 0\t400\t30", "Run 2\t400\t30", "seed: 40\t1.52\t31", "run0\t4\t30"]
)
def test_a_line_of_results_between_logbooks_is_no_row(write, ends, summary):
    logbook = "gen\tnevals\tmax\n0\t30\t3\n1\t20\t{}\n"
    text = f"{logbook.format(8)}{summary}\n{logbook.format(7)}{summary}\n"
    assert ends(read_runs(write(text, "runs.log"), **GOAL)) == [(True, 1), (False, 1)]


@pytest.mark.parametrize(
    ("ending", "outcome"), [("Best Individual of Run:\n", "gave_up"), ("", "capped")]
)
def test_a_log_that_is_plainly_unfinished_holds_no_failure(write, ending, outcome):
    rows = (f"Generation: {g}\nBest Individual:\nFitness: {g + 0.5}\n" for g in range(3))
    (run,) = read_runs(write("".join(rows) + ending), target=9, direction="max", horizon=50)
    assert run.outcome == outcome
