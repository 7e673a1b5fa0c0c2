import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import stopgen
from shell_programs import PATTERN, WAIT, is_alive, pids, printing, wait_until, whole_run
from stopgen._cli.main import main

BASICS = ["--horizon", "60", "--direction", "min", "--pattern", PATTERN]
STOPGEN_RUN = [sys.executable, "-m", "stopgen", "run", "runs.db", *BASICS, "--target", "0"]


def run(options, *command):
    return main(["run", "runs.db", *BASICS, "--quiet", *options.split(), "--", *command])


def records():
    return sorted(stopgen.Campaign("runs.db", horizon=60).records(), key=lambda each: int(each.id))


@pytest.mark.slow
def test_a_campaign_of_a_c_program_under_a_narrow_encoding(ga):
    command = [*STOPGEN_RUN, "--seeds", "4", "--workers", "2", "--output", "logs/{seed}.txt"]
    result = subprocess.run(
        [*command, "--", ga, "--seed", "{seed}"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    expected = [whole_run(ga, seed, 60) for seed in range(4)]
    found = [(record.generation, record.best) for record in records()]
    assert found == [(len(errors) - 1, errors[-1]) for errors in expected]
    solved = f"{sum(errors[-1] == 0 for errors in expected)} solved".encode()
    assert solved in result.stdout and solved in result.stderr
    assert Path("logs/3.txt").read_text().startswith(f"gen 0: err {expected[3][0]} ")


def test_seeds_are_listed_and_none_is_run_twice():
    command = ["sh", "-c", "echo {seed} >> seeds; " + printing(0)]
    assert run("--target 0 --seeds 3-4,9", *command) == 0
    assert run("--target 0 --until-successes 7", *command) == 0
    assert Path("seeds").read_text().split() == list("3490125")


@pytest.mark.parametrize("seeds", ["0", "5-3", "1..3", "0-99999999999999999999"])
def test_bad_seeds_are_bad_usage(seeds):
    with pytest.raises(SystemExit, match="2"):
        run(f"--seeds {seeds}", "true")


@pytest.mark.parametrize(
    ("options", "outcome", "generation"),
    [
        ("--target 0 --frozen-cap 7", "capped", 7),
        ("--target 0 --budget 5", "budget", 5),
        ("--target 0 --tolerance 3", "solved", 0),
        ("--goal best --tolerance 0.5", "horizon", 60),
        ("--target 0 --patience 4 --audit-seed 0 --observe", "horizon", 60),
    ],
)
def test_options_reach_the_run(options, outcome, generation):
    assert run(f"{options} --seeds 1", "sh", "-c", printing(*[3] * 70), "{seed}") == 0
    (record,) = stopgen.read_runs("runs.db")
    assert (record.outcome, record.generation) == (outcome, generation)


def test_the_command_keeps_its_own_options_and_dashes():
    command = ["sh", "-c", 'echo "$@" > words; ' + printing(0), "sh", "--", "--seeds", "{seed}"]
    assert main(["run", *BASICS, "--target=0", "--seeds=1", "runs.db", "--", *command]) == 0
    assert Path("words").read_text() == "-- --seeds 0\n"


def test_a_pattern_that_matches_nothing_shows_the_output(capsys):
    assert run("--target 0 --seeds 50", "printf", r"Hello\a\nstep {seed}\n") == 1
    assert capsys.readouterr().err.endswith("output began:\n    Hello\\x07\n    step 0\n")
    assert len(records()) == 1


@pytest.mark.filterwarnings("default::stopgen.StopgenWarning")
def test_a_crash_is_told_and_the_campaign_goes_on(capsys):
    script = printing(2, 1) + "[ {seed} = 1 ] && echo no disk && exit 4; " + printing(0, first=2)
    assert run("--target 0 --seeds 3", "sh", "-c", script) == 0
    assert [str(record.outcome) for record in records()] == ["solved", "crashed", "solved"]
    assert "no disk" in capsys.readouterr().err


@pytest.mark.filterwarnings("default::stopgen.StopgenWarning")
def test_a_campaign_of_nothing_but_crashes_has_failed(capsys):
    assert run("--target 0 --seeds 2", "sh", "-c", printing(2) + "exit {seed}1") == 1
    assert "every run crashed" in capsys.readouterr().err


@pytest.mark.parametrize("workers", [1, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "number",
    [
        pytest.param(signal.SIGINT, marks=pytest.mark.slow),
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
        signal.SIGKILL,
    ],
)
def test_no_program_outlives_stopgen(number, workers):
    script = f"trap '' TERM HUP INT; {WAIT} & {printing(2, 1)} echo $! $$ >> pids; wait"
    options = ["--seeds", "9", "--workers", str(workers), "--grace", "0.3", "--quiet"]
    command = [*STOPGEN_RUN, *options, "--", "sh", "-c", script, "{seed}"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            wait_until(lambda: len(pids()) == 2 * workers)
        finally:  # a terminal's Ctrl-C goes to the whole group
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    if number == signal.SIGKILL:
        wait_until(lambda: not any(map(is_alive, pids())))
    else:
        assert process.returncode == 128 + number and not any(map(is_alive, pids()))
        assert [str(record.outcome) for record in records()] == ["interrupted"] * workers


@pytest.mark.parametrize("limit", ["--time-limit 1 --timeout 60", "--timeout 1"])
def test_a_silent_program_is_ended_on_time(limit, recwarn):
    assert run(f"--target 0 {limit}", "sh", "-c", f"echo $$ > pids; {WAIT} # {{seed}}") == 0
    assert [record.outcome for record in records()] == ["interrupted"]
    assert not any(map(is_alive, pids()))


def test_beside_seeds_a_timeout_is_for_one_generation():
    assert run("--target 0 --seeds 1 --timeout 0.2", "sh", "-c", f"{WAIT} # {{seed}}") == 1
    assert [record.outcome for record in records()] == ["crashed"]
