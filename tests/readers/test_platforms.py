"""Logs as COCO and IOHprofiler really write them."""

import json
import subprocess
import sys

import cocoex
import ioh
import numpy as np
import pytest

from stopgen import InputError, read_groups, read_runs

TARGETS = [10.0, 1.0, 1e-2, 1e-8]

# Importing cocopp would fetch the lists of its online archives, so that module is replaced.
COCOPP = """
import json, sys
from unittest.mock import MagicMock
def offline(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        raise SystemExit("cocopp reached for the network")
sys.addaudithook(offline)
sys.modules["cocopp.archiving"] = MagicMock(**{"official_archives.bbob.find.return_value": []})
from cocopp.pproc import DataSetList
sets = DataSetList(sys.argv[1])
print(json.dumps({f"{s.funcId}, {s.dim}": list(s.detERT(json.loads(sys.argv[2]))) for s in sets}))
"""


def experiment(suite, problems):
    """A (1+1) evolution strategy. Its logs go below the working directory."""
    observer = cocoex.Observer(cocoex.default_observers()[suite], "algorithm_name: ES")
    for problem in cocoex.Suite(suite, "", f"{problems} instance_indices:1-4"):
        problem.observe_with(observer)
        random, parent, least, step = np.random.default_rng(problem.index), 0.0, np.inf, 1.0
        while problem.evaluations < 200 and not problem.final_target_hit:
            child = parent + step * random.standard_normal(problem.dimension)
            violation = (
                problem.constraint(child).clip(0).sum() if problem.number_of_constraints else 0
            )
            value = np.sum(problem(child)) + 1e3 * violation
            parent, least, step = (
                (child, value, step * 1.5) if value < least else (parent, least, step * 0.9)
            )
        problem.free()
    return observer.result_folder


def ert(runs):
    solved = sum(run.solved for run in runs)
    return sum(run.evaluations for run in runs) / solved if solved else np.inf


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suite", "problems"),
    [
        ("bbob", "function_indices:1,3 dimensions:2,3"),
        ("bbob-constrained", "function_indices:1 dimensions:2"),
        ("bbob-biobj", "function_indices:1 dimensions:2"),
    ],
)
def test_coco_gives_cocopps_expected_running_time(tmp_path, monkeypatch, suite, problems):
    monkeypatch.chdir(tmp_path)
    folder = experiment(suite, problems)
    command = [sys.executable, "-c", COCOPP, folder, json.dumps(TARGETS)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = json.loads(done.stdout.splitlines()[-1])
    assert np.isfinite(list(expected.values())).any()
    for position, target in enumerate(TARGETS):
        groups = read_groups(folder, "function,dimension", target=target)
        found = {runs.name: ert(runs) for runs in groups}
        assert found == pytest.approx({name: erts[position] for name, erts in expected.items()})


def test_cocos_set_ups_are_never_pooled_and_its_index_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / experiment("bbob", "function_indices:1 dimensions:2,3")
    (index,), (data,) = folder.glob("*.info"), folder.glob("*/*DIM2.dat")
    with pytest.raises(InputError, match="algorithm ES, function 1, dimension 3"):
        read_runs(index, target=1)
    assert len(read_runs(data, target=1)) == 4
    data.write_text(data.read_text().rpartition("% f evaluations")[0])
    with pytest.raises(InputError, match="holds 3 runs, but its index file lists 4"):
        read_runs(data, target=1)


def test_a_run_that_ioh_leaves_out_of_its_index(tmp_path):
    problem = ioh.get_problem(1, 1, 2)
    problem.enforce_bounds(weight=np.inf, how=ioh.ConstraintEnforcement.HARD)
    logger = ioh.logger.Analyzer(root=str(tmp_path))
    problem.attach_logger(logger)
    for points in [1, 1, 1, 1], [9, 8, 7], [9, 1, 0, 3, 3]:
        for point in points:
            problem([point, point])
        problem.reset()
    logger.close()
    runs = read_runs(tmp_path, target=2)
    assert [(run.solved, run.evaluations) for run in runs] == [(False, 4), (False, 1), (True, 3)]


def logged(folder, problem, points):
    """Two runs of a problem of IOHprofiler's."""
    logger = ioh.logger.Analyzer(root=str(folder))
    problem.attach_logger(logger)
    for run in points, points[:2]:
        for point in run:
            problem(point)
        problem.reset()
    logger.close()
    return folder


def test_an_index_whose_direction_is_not_that_of_its_log(tmp_path):
    himmelblau = ioh.get_problem(1104, 1, 2, ioh.ProblemClass.CEC2013)
    folder = logged(tmp_path, himmelblau, [[0, 0], [2, 2], [3, 2], [5, 5]])
    with pytest.raises(InputError, match=r"distance to the optimum.*--direction min"):
        read_runs(folder, target=199)
    runs = read_runs(folder, target=1e-8, direction="min")
    assert [(run.solved, run.evaluations) for run in runs] == [(True, 3), (False, 2)]


@pytest.mark.parametrize(
    ("column", "options", "found"),
    [
        ("test_loss", {"fitness_column": "test loss"}, [(True, 3), (False, 9)]),
        ("accuracy", {"fitness_column": "accuracy"}, [(True, 1), (True, 1)]),
        ("F2", {}, [(False, 9), (True, 2)]),  # an index has no best of several objectives
    ],
)
def test_any_column_of_an_ioh_log(tmp_path, column, options, found):
    header = f"evaluations raw_y {column}\n"
    (tmp_path / "data").mkdir()
    (tmp_path / "data/f.dat").write_text(f"{header}1 7 5\n3 4 0.5\n{header}1 8 4\n2 0.5 6\n4 3 2\n")
    runs = [{"evals": 9, "best": {"y": best}} for best in (4, 3)]
    index = {"function_name": "f", "maximization": False, "algorithm": {"name": "GA"}}
    index["scenarios"] = [{"dimension": 2, "path": "data/f.dat", "runs": runs}]
    (tmp_path / "IOHprofiler_f1.json").write_text(json.dumps(index))
    runs = read_runs(tmp_path, target=1, **options)
    assert [(run.solved, run.evaluations) for run in runs] == found
    with pytest.raises(InputError, match=f"--fitness-column.*'raw_y', '{column}'"):
        read_runs(tmp_path, target=1, fitness_column="size")


@pytest.mark.parametrize("parameters", ["", ' "No parameters"'])
@pytest.mark.parametrize(
    ("stated", "options"), [("", {"direction": "max"}), ('maximization = "T", ', {})]
)
def test_older_releases_of_iohprofiler(tmp_path, parameters, stated, options):
    header = f'"function evaluation" "current f(x)" "best-so-far f(x)"{parameters}\n'
    (tmp_path / "data_f1").mkdir()
    (tmp_path / "data_f1/f1.dat").write_text(f"{header}1 2 2\n30 8 8\n{header}1 3 3\n7 5 5\n")
    index = f"funcId = 1, DIM = 8, {stated}algId = 'EA'\n%\ndata_f1/f1.dat, 1:90|8.0, 1:90|5.0"
    (tmp_path / "IOHprofiler_f1.info").write_text(index)
    runs = read_runs(tmp_path, target=8, **options)
    assert [(run.outcome, run.evaluations) for run in runs] == [("solved", 30), ("horizon", 90)]
