"""Logs that are read by patterns: the user's own, and the output of real packages."""

import re
from pathlib import Path

import cma
import numpy as np
import pytest
from gplearn.genetic import SymbolicRegressor
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from stopgen import InputError, read_runs, report
from stopgen._cli.main import main

TWO_LINES = Path(__file__).parent / "awkward" / "two-line-log.txt"
PATTERN = r"gen (?P<generation>\d+): err (?P<best>\S+)"
ZERO = {"target": 0, "direction": "min"}


def test_a_generation_on_several_lines():
    patterns = [
        r"at generation (?P<generation>\d+)",
        r"Total: (?P<best>\S+)",
        r"Size: (?P<size>\d+)",
    ]
    runs = read_runs(TWO_LINES, pattern=patterns, **ZERO)
    assert [(r.solved, r.generation, r.metrics) for r in runs] == [(True, 1, {"size": 7})]
    assert ([list(run.curve.best) for run in runs], runs.warnings) == ([[12, 0]], ())


def test_every_analysis_takes_patterns(write, capsys):
    path = write("gen 0: err 5\ngen 1: err 0\nnext\ngen 0: err 4\ngen 1: err 3\n", "ga.log")
    assert report(path, pattern=re.compile(PATTERN), **ZERO).to_dict()["runs"] == 2
    flags = ["--pattern", r"gen (?P<generation>\d+)", "--pattern", r"err (?P<best>\S+)"]
    main(["export", str(path), *flags, "--target=0", "--direction=min", f"--output={path}.csv"])
    assert [run.solved for run in read_runs(f"{path}.csv")] == [True, False]


def test_groups_have_the_meanings_of_columns(write):
    text = "run a\n0 5 9 10 1.5 no\n1 4 8 20 2.5 yes\nrun b\n0 5 7 10 1 no\n1 5 6 20 2 no\n"
    groups = ("generation", "best", "median", "evaluations", "seconds", "solved")
    patterns = [r"run (?P<run>\w+)", " ".join(rf"(?P<{name}>\S+)" for name in groups)]
    runs = read_runs(write(text), pattern=patterns, cumulative=True)
    assert [(r.id, r.solved, r.evaluations, r.seconds, r.curve.median[-1]) for r in runs] == [
        ("a", True, 20, 2.5, 8),
        ("b", False, 20, 2, 6),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello\nepoch 0\n", "no line matches the --pattern.*'hello', 'epoch 0'"),
        ("gen 0: err 4\ngen 1: err oops\n", "line 2: best is 'oops'"),
        ("gen 1: err 4\ngen 2: err 0\n", "--first-generation"),
    ],
)
def test_what_a_pattern_cannot_read(write, text, message):
    with pytest.raises(InputError, match=message):
        read_runs(write(text), pattern=PATTERN, **ZERO)


def test_a_bad_pattern_is_refused_before_any_file_is_opened():
    with pytest.raises(ValueError, match="needs a group"):
        read_runs("nowhere.log", pattern=r"(?P<best>\d+)")


def test_a_run_that_ends_where_the_next_begins_is_pointed_out(write):
    runs = read_runs(write("gen 0: err 0\ngen 0: err 4\ngen 1: err 3\n"), pattern=PATTERN, **ZERO)
    assert "Generation 0 is printed twice" in runs.warnings[0]


@pytest.mark.parametrize(
    ("fitness", "options"),
    [
        (["Standardized=3.0 Adjusted=0.25 Hits=1", "Standardized=0.0 Adjusted=1.0 Hits=4"], {}),
        (["3.0", "9.0"], {}),
        (["3.0", "9.0"], {"target": 8}),
    ],
)
def test_ecjs_console(write, ends, fitness, options):
    best = [f"Subpop 0 best fitness of generation Fitness: {each}\n" for each in fitness]
    start = "| ECJ\nSeed: 4357\nJob: 0\nSetting up\nInitializing Generation 0\n"
    run = f"{start}{best[0]}Generation 1\tEvaluations So Far 1024\n"
    text = f"{run}{best[1]}Found Ideal Individual\n{run}{best[0]}"
    assert ends(read_runs(write(text, "ecj.out"), **options)) == [(True, 1), (False, 1)]


@pytest.mark.parametrize(
    ("problem", "algorithm"),
    [
        pytest.param("sphere", GA, marks=pytest.mark.slow),
        pytest.param("sphere", PSO, marks=pytest.mark.slow),
        ("g1", GA),
    ],
)
def test_pymoo(write, capsys, problem, algorithm):
    histories = []
    for seed in 1, 2:
        result = minimize(
            get_problem(problem),
            algorithm(20),
            ("n_gen", 25),
            seed=seed,
            verbose=True,
            save_history=True,
        )
        print("finished, answer", result.F)
        histories.append(
            [
                (a.opt[0].F[0] if a.opt[0].feas else np.inf, a.evaluator.n_eval)
                for a in result.history
            ]
        )
    target = max(history[-1][0] for history in histories) + 1e-3
    firsts = [
        next((g, n) for g, (f, n) in enumerate(history) if f <= target) for history in histories
    ]
    runs = read_runs(write(capsys.readouterr().out, "pymoo.log"), target=target)
    assert [(run.generation, run.evaluations) for run in runs if run.solved] == firsts


def test_pymoos_words_and_restarts(write, ends):
    head = "n_gen  |  n_eval  | n_nds | eps | indicator\n"
    log = write(head + "1 | 20 | 5 | - | -\n2 | 40 | 8 | 0.3 | nadir\n3 | 60 | 9 | 0.01 | f\n")
    assert ends(read_runs(log, target=0.1, fitness_column="eps", direction="min")) == [(True, 2)]
    log = write("n_gen  |  n_eval  | f_min | run\n1 | 7 | 5 | 1\n2 | 14 | 4 | 2\n3 | 28 | 1 | 3\n")
    (run,) = read_runs(log, target=2)
    assert (run.solved, run.generation, run.metrics) == (True, 2, {"restart": 3})


def test_pymoo_with_several_objectives(write, capsys):
    result = minimize(get_problem("zdt1"), NSGA2(10), ("n_gen", 4), seed=1, verbose=True)
    path = write(capsys.readouterr().out, "pymoo.log")
    with pytest.raises(InputError, match=r"--fitness-column.*'igd'"):
        read_runs(path, target=0)
    (run,) = read_runs(path, direction="min", fitness_column="igd")
    assert (run.generation, run.evaluations, run.metrics["n_nds"]) == (3, 40, len(result.opt))


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "best"), [("mse", min), ("pearson", max)])
def test_gplearn(write, capsys, metric, best):
    x = np.random.default_rng(0).normal(size=(30, 3))
    model = SymbolicRegressor(
        population_size=40,
        generations=5,
        metric=metric,
        stopping_criteria=float(best is max),
        verbose=1,
        random_state=0,
    )
    scores = model.fit(x, x[:, 0] ** 3 - x[:, 1] * x[:, 2] + 1).run_details_["best_fitness"]
    path = write(capsys.readouterr().out, "gplearn.log")
    (run,) = read_runs(path, target=best(scores), tolerance=1e-4)
    assert (run.solved, run.generation) == (
        True,
        np.isclose(scores, best(scores), 0, 1e-4).argmax(),
    )
    assert run.best == pytest.approx(best(scores), abs=2e-4)


@pytest.mark.parametrize("restarts", [0, 2])
def test_pycma(tmp_path, restarts):
    settings = {"seed": 1, "maxiter": 6, "verb_disp": 0, "verb_filenameprefix": f"{tmp_path}/"}
    _, strategy = cma.fmin2(
        cma.ff.sphere, [1, 1], 1, settings, restarts=restarts, eval_initial_x=False
    )
    rows = np.loadtxt(tmp_path / "fit.dat", comments="%")
    (run,) = read_runs(tmp_path, target=-1)
    assert (run.generation, run.best) == (6 * (restarts + 1) - 1, rows[-1, 4])
    assert run.evaluations == pytest.approx(strategy.countevals, abs=1)  # it tries the mean last


@pytest.mark.filterwarnings("ignore")
def test_pycma_with_constraints_logs_infeasible_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"seed": 1, "maxiter": 5, "verb_disp": 0, "verb_filenameprefix": "log/"}
    cma.fmin_con2(cma.ff.sphere, [0, 0], 0.3, lambda x: [2 - x[0]], options=settings)
    with pytest.raises(InputError, match=r"had constraints.*--fitness-column.*best"):
        read_runs("log", target=3)  # no feasible point is below 4
    assert [run.solved for run in read_runs("log", target=3, fitness_column="best")] == [True]


@pytest.mark.parametrize("order", [sorted, lambda rows: sorted(rows, key=lambda row: row[1])])
def test_runs_that_are_named_never_share_a_generation(write, order):
    errors = {1: [0], 2: [5, 0, 0], 3: [7, 6, 5]}
    rows = order((run, *row) for run, each in errors.items() for row in enumerate(each))
    log = write("".join("run {} gen {}: err {}\n".format(*row) for row in rows), "all.log")
    runs = read_runs(log, pattern=rf"run (?P<run>\d+) {PATTERN}", **ZERO)
    found = sorted((run.id, run.solved, run.generation) for run in runs)
    assert (found, runs.warnings) == ([("1", True, 0), ("2", True, 1), ("3", False, 2)], ())


def test_a_run_may_be_named_on_a_line_of_its_own(write):
    log = write("seed 7\ngen 0: err 0\nseed 8\ngen 0: err 5\ngen 1: err 4\nseed 9\n", "all.log")
    runs = read_runs(log, pattern=[r"seed (?P<run>\d+)", PATTERN], **ZERO)
    assert [(run.id, run.best) for run in runs] == [("7", 0), ("8", 4)]


@pytest.mark.parametrize(
    ("form", "pattern", "times"),
    [
        ("after {} ms", r"after (?P<seconds>\d+)", (900, 1500)),
        ("after {}ms", r"after (?P<seconds>\S+)", (900, 1500)),
        ("after {}", r"after (?P<seconds>[\d.]+)", ("900ms", "1.5s")),
        ("after {} (µs)", r"after (?P<time>\d+)", (900_000, 1_500_000)),
        ("after {} minutes.", r"after (?P<seconds>\S+)", (0.015, 0.025)),
        ("time_ms={}", r"=(?P<seconds>\d+)", (900, 1500)),
        ("elapsed [ms]: {}", r"\]: (?P<seconds>\d+)", (900, 1500)),
        ("after {}", r"after (?P<time_ms>\d+)", (900, 1500)),
        ("time {} min 0.5", r"time (?P<seconds>\S+)", (0.9, 1.5)),
        ("step 7 ms, time {} ms=3", r"time (?P<seconds>\S+)", (0.9, 1.5)),
    ],
)
@pytest.mark.parametrize("generation", [r"(?P<generation>\d)", r"\d"])
def test_a_time_is_in_the_unit_that_its_line_gives(write, form, pattern, times, generation):
    log = write(f"0 err 5 {form.format(times[0])}\n1 err 0 {form.format(times[1])}\n", "ga.log")
    pattern = rf"{generation} err (?P<best>\d).*{pattern}"
    (run,) = read_runs(log, pattern=pattern, unit="seconds", horizon=2, cumulative=True, **ZERO)
    assert (run.solved, run.seconds) == (True, pytest.approx(1.5))


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("1m30s", "line 1: .*several parts.*time_min"),
        ("1 min 30 s", "line 1: .*several parts.*time_min"),
        ("900", "past the --horizon.*time_ms"),
    ],
)
def test_a_time_in_doubt_is_refused(write, time, message):
    pattern = r"err (?P<best>\d) after (?P<seconds>\d+)"
    with pytest.raises(InputError, match=message):
        read_runs(
            write(f"err 0 after {time}\n"), pattern=pattern, unit="seconds", horizon=9, **ZERO
        )
