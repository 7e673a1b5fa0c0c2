"""Each example runs as its reader would run it."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import stopgen
from simulation import ROOT

EXAMPLES = ROOT / "examples"
PROOF = ROOT / "benchmarks" / "proof.py"


def run(script, folder, *arguments, **environment):
    command = [sys.executable, script, *arguments]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


def timeless(text):
    return re.sub(r"[\d.]+ s$", "", text, flags=re.M)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "hand_written_loop",
        "pygad_ga",
        "gplearn_regression",
        "process_pool",
        "dask_cluster",
    ],
)
def test_a_cap_takes_hold(name, tmp_path):
    assert re.search(r"Runs .* \d+ capped", run(EXAMPLES / f"{name}.py", tmp_path))


def test_stuck_swarms_stop_with_a_reason(tmp_path):
    output = run(EXAMPLES / "pymoo_pso.py", tmp_path)
    reasons = re.findall(r"^seed \d+ stopped at \d+: .+", output, re.M)
    assert reasons and re.search(rf"Runs .* {len(reasons)} stopped", output)


@pytest.mark.slow
def test_the_held_out_rows_score_the_winner_and_decide_nothing(tmp_path):
    example = EXAMPLES / "deap_without_target.py"
    spoiled = tmp_path / "spoiled.py"
    spoiled.write_text(
        f"import runpy, sys; sys.path.append({str(EXAMPLES)!r})\n"
        "from problems import diabetes\n"
        "diabetes.TEST.outcome *= -1\n"
        f"runpy.run_path({str(example)!r})"
    )
    (campaign, score), (spoiled_campaign, spoiled_score) = (
        timeless(run(script, tmp_path)).split("Held-out R²:") for script in (example, spoiled)
    )
    assert re.search(r"Runs .* [1-9]\d* stopped", campaign)
    assert campaign == spoiled_campaign
    assert float(spoiled_score) < 0 < float(score)


def test_a_job_array_task_runs_its_seed_once(tmp_path):
    for task in "4", "9", "4":
        assert f"id='{task}'" in run(EXAMPLES / "slurm_job.py", tmp_path, SLURM_ARRAY_TASK_ID=task)
    assert [record.id for record in stopgen.read_runs(tmp_path / "quartic-runs")] == ["4", "9"]


@pytest.mark.slow
def test_the_demo_shows_stops_and_a_race_says_how_to_watch_and_leaves_a_report(tmp_path):
    output = run(EXAMPLES / "demo.py", tmp_path, "30", "3")
    assert len(re.findall(r"^run +\d+ ", output, re.M)) == 30
    assert re.search(r"stopped at \d+: no improvement", output)
    assert "stopgen watch" in output and "30 of 30" in output
    assert "<canvas" in (tmp_path / "demo" / "report.html").read_text(encoding="utf-8")
    assert len(re.findall(r"^ +\d+, \d .* (leads\*|contends|behind)$", output, re.M)) == 12
    assert (tmp_path / "demo" / "race.png").stat().st_size


@pytest.mark.slow
def test_the_proof_prints_a_row_for_each_problem_and_strategy(tmp_path):
    output = run(PROOF, tmp_path, "--scale", "0.005")
    tables = [block for block in output.split("\n\n") if block.startswith("|")]
    assert [len(table.splitlines()) - 2 for table in tables] == [5 * 6, 2, 7 * 7, 7, 3 * 5]


@pytest.mark.slow
def test_the_proofs_replay_is_checked_against_a_live_campaign(tmp_path):
    options = ["--only=curves", "--rules=curves", "--problems=Quartic", "--scale=0.1"]
    options += ["--recordings", "kept"]
    stopped = re.search(r"^\| Quartic \| (\d+) of 30 ", run(PROOF, tmp_path, *options), re.M)
    assert int(stopped[1]) > 0

    kept = tmp_path / "kept" / "Quartic"
    shutil.copy(kept / "1.npy", kept / "0.npy")
    result = subprocess.run([sys.executable, PROOF, *options], cwd=tmp_path, capture_output=True)
    assert result.returncode == 1 and b"differs from its replay" in result.stderr


@pytest.mark.slow
def test_the_replay_without_a_target_is_checked_against_a_live_campaign(tmp_path):
    options = ["--only=best", "--scale=0.02", "--recordings", "kept"]
    assert re.search(r"^Live, [1-9]\d* of 20 runs stopped", run(PROOF, tmp_path, *options), re.M)

    kept = tmp_path / "kept" / "Diabetes"
    shutil.copy(kept / "1.npy", kept / "0.npy")
    result = subprocess.run([sys.executable, PROOF, *options], cwd=tmp_path, capture_output=True)
    assert result.returncode == 1 and b"differs from its replay" in result.stderr


def test_a_budget_pays_only_for_the_generations_that_fit_in_it(monkeypatch):
    monkeypatch.syspath_prepend(PROOF.parent)
    from equal_compute import spend

    def recording(training, held_out):
        """Each generation takes a second."""
        return [(best, 0, 0, seconds, held_out) for seconds, best in enumerate(training, 1)]

    recordings = [
        recording([0.1, 0.2, 0.6], held_out=0.9),  # a top run, stopped short
        recording([0.1, 0.1, 0.2], held_out=0.8),  # stopped short, but no top run
        recording([0.5, 0.5, 0.501], held_out=0.7),  # a top run, stopped within the tolerance
        recording([0.1, 0.55, 0.9], held_out=0.3),  # the budget ends in its last generation
        recording([1.0, 1.0, 1.0], held_out=1.0),
    ]
    found = spend(6.9, recordings, ends=iter([1, 0, 0, 2, 2]), bar=0.5)
    assert (found.training, found.held_out) == (0.55, 0.3)
    assert (found.runs, found.top_runs, found.lost, found.out_of_seeds) == (4, 2, 1, False)


@pytest.mark.slow
def test_stuck_gp_runs_stop_and_the_others_find_the_quartic(tmp_path):
    output = run(EXAMPLES / "deap_gp.py", tmp_path)
    assert "15 solved, 7 stopped, 8 at the horizon" in output
    assert "Smallest solution: add(x, mul(x, add(mul(x, add(mul(x, x), x)), x)))" in output


@pytest.mark.slow
def test_the_race_names_a_leader_and_draws_its_figure(tmp_path):
    output = run(EXAMPLES / "race.py", tmp_path, "6", MPLBACKEND="agg")
    assert re.search(r"population = \d+, tournament = \d leads", output)
    assert (tmp_path / "race.png").exists()


@pytest.mark.slow
def test_a_search_ends_on_time_with_its_best_packing(tmp_path):
    assert re.search(
        r"Best +-0\.\d+ in run .*Solution +\[\[", run(EXAMPLES / "search.py", tmp_path, "3"), re.S
    )


@pytest.mark.slow
def test_the_replay_of_searches_is_checked_against_a_live_campaign(tmp_path):
    output = run(PROOF.with_name("searches.py"), tmp_path, "--scale=0.01", "--only=Sound")
    assert output.count("| Sound wave") == 5
