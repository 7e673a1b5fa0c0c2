"""Each example runs as its reader would run it."""

import os
import re
import subprocess
import sys

import pytest

import stopgen
from simulation import ROOT

EXAMPLES = ROOT / "examples"


def run(script, folder, *arguments, **environment):
    command = [sys.executable, script, *arguments]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


@pytest.mark.parametrize(
    "name",
    [
        "hand_written_loop",
        "pymoo_pso",
        "pygad_ga",
        "gplearn_regression",
        "process_pool",
        "dask_cluster",
    ],
)
def test_a_cap_takes_hold(name, tmp_path):
    assert re.search(r"Runs .* \d+ capped", run(EXAMPLES / f"{name}.py", tmp_path))


def test_a_job_array_task_runs_its_seed_once(tmp_path):
    for task in "4", "9", "4":
        assert f"id='{task}'" in run(EXAMPLES / "slurm_job.py", tmp_path, SLURM_ARRAY_TASK_ID=task)
    assert [record.id for record in stopgen.read_runs(tmp_path / "quartic-runs")] == ["4", "9"]


def test_the_demo_says_how_to_watch_and_leaves_a_report(tmp_path):
    output = run(EXAMPLES / "demo.py", tmp_path, "12")
    assert "stopgen watch" in output and "12 of 12" in output
    assert "<svg" in (tmp_path / "demo" / "report.html").read_text(encoding="utf-8")


def test_the_proof_prints_a_row_for_each_problem_and_strategy(tmp_path):
    output = run(ROOT / "benchmarks" / "proof.py", tmp_path, "--scale", "0.005")
    assert len(output.splitlines()) == (2 + 7 * 7) + 1 + (2 + 7)


def test_the_readme_shows_the_examples_real_output(tmp_path):
    def timeless(text):
        return re.sub(r"[\d.]+ s$", "", text, flags=re.M)

    output = run(EXAMPLES / "deap_gp.py", tmp_path)
    assert timeless(output) in timeless((ROOT / "README.md").read_text(encoding="utf-8"))
