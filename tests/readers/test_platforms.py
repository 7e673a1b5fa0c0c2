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
