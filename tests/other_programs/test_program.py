import pickle
import re
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from programs import missing
from shell_programs import PATTERN, WAIT, is_alive, pids, printing, shell, whole_run
from stopgen import Campaign, Program, StopgenError, StopgenWarning, Study, run_campaign
from stopgen._programs import listener

COUNTED = PATTERN + r" (?P<evaluations>\d+)"


def one_run(program, horizon=10, **options):
    return program(Campaign(horizon=horizon, **options), 0)


def ending(record):
    return str(record.outcome), record.generation


def failing(program, message, campaign=None):
    """The record of a run whose error matches."""
    campaign = campaign or Campaign(horizon=10)
    with pytest.raises(StopgenError, match=message):
        program(campaign, 0)
    return campaign.record(0)


def after_a_good_run():
    campaign = Campaign(horizon=10, config={"program": "any"})
    shell(printing(0))(campaign, 1)
    return campaign


@pytest.mark.parametrize(
    ("options", "seeds"),
    [
        ({"horizon": 15_000, "unit": "evaluations", "frozen_cap": 2_950}, 4),
        pytest.param(
            {"horizon": 150, "method": "curves", "epsilon": 0.3}, 20, marks=pytest.mark.slow
        ),
        pytest.param({"horizon": 150, "goal": "best", "epsilon": 0.3}, 20, marks=pytest.mark.slow),
    ],
    ids=["cap", "curves", "no target"],
)
def test_a_c_program_is_stopped_where_a_loop_of_its_generations_would_be(ga, options, seeds):
    def loop(campaign, seed):
        with campaign.start_run() as run:
            for generation, error in [*enumerate(whole_run(ga, seed, 150)), (150, 0)]:
                count = 100 * (generation + 1)
                if run.report(generation, error == target, best=error, evaluations=count):
                    break

    target = None if "goal" in options else 0
    program = shell(f"{ga} --seed $0; echo gen 150: err 0", target=target, population=100)
    live, looped = (Campaign(direction="min", seed=1, **options) for _ in range(2))
    run_campaign(live, program, seeds, progress=False)
    run_campaign(looped, loop, seeds, progress=False)
    found, expected = (
        [(*ending(each), each.best, each.evaluations) for each in campaign.records()]
        for campaign in (live, looped)
    )
    assert found == expected
    assert {"capped", "stopped"} & {outcome for outcome, *_ in found}


def test_a_c_program_that_never_flushes_is_heard_at_once():
    if shutil.which("gcc") is None:
        missing("gcc")
    source = """
        #include <stdio.h>
        #include <unistd.h>
        int main(void) { puts("gen 0: err 2"); puts("gen 1: err 0"); sleep(600); }
    """
    subprocess.run(["gcc", "-xc", "-", "-o", "slow"], input=source, text=True, check=True)
    program = Program(
        ["./slow", "{seed}"], PATTERN, target=0, direction="min", timeout=60, grace=0.1
    )
    assert ending(one_run(program)) == ("solved", 1)


def test_all_groups_reach_the_record():
    pattern = PATTERN + r" (?P<median>\d+) (?P<evaluations>\d+) (?P<size>\d+)"
    record = one_run(shell(printing("5 9 10 7", "3 8 25 6", "4 6 31 2"), pattern), horizon=2)
    assert (*ending(record), record.best, record.evaluations) == ("horizon", 2, 3, 31)
    assert record.metrics == {"size": 2}
    assert (list(record.curve.best), list(record.curve.median)) == ([5, 3, 3], [9, 8, 6])


@pytest.mark.parametrize(
    "script",
    [
        r"printf 'gen 0: err 2\ngen 1: err 0\n' >&2",
        rf"printf '\rgen 0: err 2\rgen 1: err 0\r'; {WAIT}",
        r"printf '\033]0;ga\007gen 0: err \033[31m2\033[0m\r\ngen 1: err \033[32m0\033[0m\r\n'",
        r"printf '\357\273\277gen 0: err 2 \377\376\000\ngen 1: err 0'",
        r"printf 'gen 0: err 2\ngen 1: e'; sleep 0.2; printf 'rr 0\n'",
        "read answer; cat; " + printing(2, 0),
        "echo gen 0: err 2; seq 30000; echo gen 1: err 0; exit 3",
    ],
    ids=["stderr", "progress bar", "colours", "bytes", "torn line", "stdin", "still buffered"],
)
def test_output_as_programs_print_it(script):
    assert ending(one_run(shell(script, grace=0.1))) == ("solved", 1)


def test_a_success_that_is_told_after_the_last_generation_counts():
    script = "for g in 0 1 2; do echo gen $g; echo err 4; done; sleep 0.1; echo Eureka"
    pattern = [r"gen (?P<generation>\d+)", r"err (?P<best>\d+)", "(?P<solved>Eureka)"]
    assert ending(one_run(shell(script, pattern, target=None), horizon=2)) == ("solved", 2)


@pytest.mark.slow
def test_in_seconds_a_success_is_dated_by_its_own_line():
    campaign, began = Campaign(horizon=600, unit="seconds"), time.monotonic()
    record = shell(f"sleep 0.2; {printing(0)} sleep 2; {printing(0, first=1)}")(campaign, 0)
    assert ending(record) == ("solved", 0)
    assert 0.1 < record.seconds < time.monotonic() - began - 1


def test_a_program_may_print_no_fitness():
    pattern = r"(?P<generation>\d+) (?P<solved>\w+)"
    program = shell("echo 0 no; echo 1 no; echo 2 yes", pattern, target=None, direction=None)
    assert ending(one_run(program)) == ("solved", 2)


def test_the_last_generation_counts_without_a_fitness():
    pattern = [r"(?P<generation>\d+)", "(?P<solved>Eureka)"]
    assert ending(one_run(shell("seq 0 10", pattern, target=None))) == ("horizon", 10)


def test_a_heading_alone_is_no_generation():
    pattern = [r"gen (?P<generation>\d+)", r"err (?P<best>\d+)"]
    program = shell("echo gen 9; echo err 4; echo gen 10; exit 1", pattern)
    assert ending(failing(program, "status 1")) == ("crashed", 9)


def test_a_program_that_is_stopped_from_outside_has_not_given_up():
    script = f"trap exit TERM; {printing(2, 1)} kill $PPID; while :; do sleep 0.01; done"
    assert ending(failing(shell(script), "signal 15")) == ("crashed", 1)


def test_the_last_island_is_heard_before_the_cap():
    script = "for g in 0 1 2; do echo gen $g: err 5; echo gen $g: err $((2 - g)); done"
    assert ending(one_run(shell(script), horizon=2)) == ("solved", 2)


def test_counting_from_1():
    program = shell(printing(3, 2, 0, first=1), population=50)
    record = one_run(replace(program, first_generation=1))
    assert (record.generation, record.evaluations) == (2, 150)
    assert one_run(replace(program, first_generation=0)).generation == 3
    with pytest.warns(StopgenWarning, match="first generation is 1"):
        assert one_run(program).generation == 3


def test_a_program_that_ends_has_given_up_or_reached_its_budget():
    program = shell(printing(3, 2, 1))
    with pytest.warns(StopgenWarning, match="counts as giving up"):
        assert ending(one_run(program)) == ("gave_up", 2)
    assert ending(one_run(replace(program, budget=2))) == ("budget", 2)


@pytest.mark.parametrize(
    ("end", "note"),
    [
        ("exit 3", "exited with status 3: gen 0: err 3 | gen 1: err 2 | no memory | gen 2: err 0"),
        ("kill -SEGV $$", "signal 11 (Segmentation fault"),
    ],
)
def test_a_crash_keeps_its_last_lines_and_believes_no_half_line(end, note):
    script = f"{printing(3, 2)} echo no memory >&2; printf 'gen 2: err 0'; {end}"
    record = failing(shell(script), re.escape(note))
    assert ending(record) == ("crashed", 1) and note in record.note


def test_a_silent_program_times_out():
    program = shell(f"echo $$ > pids; {WAIT}", timeout=0.3)
    assert failing(program, "no generation for 0.3 s", after_a_good_run()).outcome == "crashed"
    assert not any(map(is_alive, pids()))


def test_a_total_may_stand_still_while_nothing_improves():
    record = one_run(shell(printing("5 1", "5 1", "5 1", "4 1", "0 2"), COUNTED))
    assert (*ending(record), record.evaluations) == ("solved", 4, 2)
    with pytest.warns(StopgenWarning, match="evaluations stay at 50"):
        assert one_run(shell(printing(*["5 50"] * 31), COUNTED), horizon=30).generation == 30


def test_a_second_try_counts_from_its_own_beginning():
    script = f"if [ -e tried ]; then {printing('7 60', '6 70', first=5)} else touch tried; "
    program = shell(script + printing("2 60", first=5) + "exit 1; fi", COUNTED)
    campaign = Campaign(horizon=6)
    failing(program, "status 1", campaign)
    record = program(campaign, 0)
    assert (record.evaluations, record.best) == (70, 6)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (
            shell("echo Welcome; echo step 0"),
            "`generation` before the program ended.*\n +Welcome\n",
        ),
        (shell("echo 'usage: ga' >&2; exit 2"), "exited with status 2.*\n +usage: ga"),
        (shell("true"), "It printed nothing"),
        (shell("yes step"), r"in [\d,]+ bytes. Its output began:(\n +step){10}$"),
        (shell("seq 0 99", [r"(?P<generation>\d+)", r"err (?P<best>\d)"]), "pattern for `best`"),
        (shell("echo hello", follow="{seed}.txt"), "wrote nothing to 0.txt.*\n +hello"),
        (
            shell("for g in 0 1 2; do echo gen $g: err 5 > $0; sleep 0.4; done", follow="{seed}"),
            "0 was overwritten",
        ),
        (shell(printing("low")), "best is 'low'.*\n +gen 0: err low"),
        (shell(printing(5, 4) + printing(3)), "generation 0 came after 1"),
        (shell(printing(5), first_generation=1), "first generation is not 1"),
        (shell(printing("5 50", "4 50", "3 50"), COUNTED), "stay at 50.*the total so far"),
        (shell(printing("5 50", "4 31"), COUNTED), "from 50 to 31.*the total so far"),
        (replace(shell(""), command=["./none", "{seed}"]), "'./none' cannot start: No such file"),
        (replace(shell(""), command=["/", "{seed}"]), "cannot start: Permission denied"),
        (shell("", direction=None), "lower or a higher"),
        (shell("", target=None), "say what success is"),
        (shell("", output="log.txt"), "put {seed} in output"),
        (shell("", follow="log.txt"), "put {seed} in follow or in cwd"),
        (shell("", follow="{seed}", output="./{seed}"), "are one file"),
    ],
)
def test_what_no_seed_would_mend_ends_the_campaign_at_its_first_run(program, message):
    campaign = Campaign(horizon=10)
    with pytest.raises(StopgenError, match=message):
        run_campaign(campaign, program, 30, on_error="continue", progress=False)
    assert [str(record.outcome) for record in campaign.records()] in ([], ["crashed"])


@pytest.mark.parametrize("script", ["exit 1", printing(5, "garbled")])
def test_trouble_in_a_later_run_is_only_its_crash(script):
    campaign = after_a_good_run()
    program = shell(f"if [ $0 = 2 ]; then {script}\nelse {printing(0)} fi")
    with pytest.warns(StopgenWarning, match="seed 2 failed"):
        run_campaign(campaign, program, [2, 3], on_error="continue", progress=False)
    assert [str(record.outcome) for record in campaign.records()] == ["solved", "crashed", "solved"]


def test_a_long_wait_for_the_first_match_gets_a_hint(monkeypatch):
    monkeypatch.setattr(listener, "_SECONDS_BEFORE_A_HINT", 0)
    with pytest.warns(StopgenWarning, match=r"still waiting.*loading"):
        one_run(shell("echo loading; seq 30000; " + printing(0)))


def test_an_endless_line_takes_bounded_memory():
    script = f"printf 'gen 0: err 25 '; head -c 20000000 /dev/zero; echo; {printing(30, first=1)}"
    tracemalloc.start()
    try:
        record = one_run(shell(script), horizon=1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (*ending(record), record.best) == ("horizon", 1, 25)
    assert peak < 4_000_000


@pytest.mark.parametrize(
    ("last", "options", "outcome"),
    [(0, {}, "solved"), (3, {"budget": 1}, "budget"), (3, {}, "horizon")],
)
def test_a_program_at_its_natural_end_gets_time_to_save(last, options, outcome):
    program = shell(f"{printing(9, last)} sleep 0.1; touch answer", grace=60, **options)
    assert one_run(program, horizon=2 if options else 1).outcome == outcome
    assert Path("answer").exists()


@pytest.mark.parametrize(("errors", "options"), [((9, 0, 0), {}), ((9, 8), {"frozen_cap": 1})])
def test_one_that_goes_on_or_is_capped_is_stopped_at_once(errors, options):
    one_run(shell(f"{printing(*errors)} sleep 30; touch answer", grace=60), **options)
    assert not Path("answer").exists()


@pytest.mark.parametrize("end", ["exit 0", "exit 143", "kill $$"])
def test_a_signal_that_reaches_the_program_first_is_an_interruption(end, monkeypatch):
    def signal_comes(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(
        listener, "time", SimpleNamespace(monotonic=time.monotonic, sleep=signal_comes)
    )
    campaign = Campaign(horizon=10)
    with pytest.raises(KeyboardInterrupt):
        shell(printing(3, 2) + end)(campaign, 0)
    assert ending(campaign.record(0)) == ("interrupted", 1)


def test_a_line_from_the_loader_has_no_effect(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "absent.so")
    script = f"sleep 0.2; {printing(2, 1, 1)} sleep 30; touch late"
    assert ending(one_run(shell(script), horizon=1)) == ("horizon", 1)
    assert not Path("late").exists()


def test_an_exit_status_is_heard_though_sigchld_is_ignored():
    handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        failing(shell(printing(2, 1) + "exit 3"), "status 3")
    finally:
        signal.signal(signal.SIGCHLD, handler)


def test_a_followed_file_may_be_written_whole_each_time():
    rewrite = ": > $0; sleep 0.1; cat all > $0; sleep 0.1"
    script = f"for g in 0 1 2; do echo gen $g: err $((2-g)) >> all; {rewrite}; done"
    assert ending(one_run(shell(script, follow="{seed}"))) == ("solved", 2)


def ecj(fitness, headings, end, **options):
    """Plays ECJ's console. Each heading is a generation and the evaluations before it."""
    lines = ["Initializing Generation 0"]
    for value, heading in zip(fitness, headings, strict=True):
        lines += ["Generation {}\tEvaluations So Far {}".format(*heading)] if heading else []
        lines.append(f"Subpop 0 best fitness of generation Fitness: {value}")
    Path("console").write_text("\n".join([*lines, *end, ""]))
    return shell("cat console", "ecj", target=None, **options)


def test_ecjs_success_counts_though_it_runs_on():
    fitness = [f"Standardized={error}.0 Adjusted=0.5 Hits=3" for error in (2, 0, 0)]
    program = ecj(fitness, [None, (1, 300), (2, 550)], ["Total Evaluations 800"])
    record = one_run(program)
    assert (*ending(record), record.evaluations) == ("solved", 1, 550)
    assert one_run(replace(program, population=7)).evaluations == 14
    failing(replace(program, direction="max"), "lower standardized fitness is better")
    failing(ecj([3.0], [None], []), "higher fitness is better")


def test_ecjs_single_state_search_ends_between_its_reports():
    end = ["Individual 1 of subpopulation 0 has an ideal fitness.", "Total Evaluations 263"]
    program = ecj([21.0, 28.0], [(0, 0), (100, 199)], end, direction="max")
    record = one_run(program, horizon=200)
    assert (*ending(record), record.evaluations) == ("solved", 131, 263)
    assert ending(one_run(program, horizon=120)) == ("horizon", 120)
    with pytest.warns(StopgenWarning, match="as late as it can have come"):
        assert one_run(ecj([21.0], [(0, 0)], end, direction="max"), horizon=200).generation == 131


def test_a_stopped_program_may_print_its_last_words():
    script = (
        f"trap 'seq 50000; echo saved; exit' TERM; {printing(1, 0, 0)} while :; do sleep 0.01; done"
    )
    assert ending(one_run(shell(script, output="logs/{seed}.txt", grace=60))) == ("solved", 1)
    kept = Path("logs/0.txt").read_text()
    assert kept.startswith("gen 0: err 1\ngen 1: err 0\n") and kept.endswith("\n50000\nsaved\n")


@pytest.mark.parametrize(
    "script",
    [
        f"{WAIT} & echo $! $$ > pids; {printing(1, 0)} wait",
        f"trap '' TERM; {WAIT} & echo $! $$ > pids; {printing(1, 0)} yes gen 2: err 0",
        f"{WAIT} & echo $! $$ > pids; {printing(0)}",
        pytest.param(
            f"setsid sh -c 'echo $$ > pids; exec {WAIT}' & until [ -s pids ]; do :; done; "
            + printing(0),
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands it over"),
        ),
    ],
    ids=["child", "deaf", "orphan", "daemon"],
)
def test_nothing_outlives_its_run(script):
    open_files = len(list(Path("/dev/fd").iterdir()))
    assert one_run(shell(script, grace=0.2)).solved
    assert pids() and not any(map(is_alive, pids()))
    assert len(list(Path("/dev/fd").iterdir())) <= open_files


def test_a_file_is_followed_and_an_old_one_is_set_aside():
    Path("work/0").mkdir(parents=True)
    Path("work/0/stats").write_text("gen 0: err 0\n")
    Path("writer").write_text(
        "#!/bin/sh\necho gen 0: err 0; printf 'gen 0: err 3\\ngen 1: err 1' >> stats; sleep 0.2\n"
        f"printf '0\\ngen 2: err 0\\n' >> stats; {WAIT}"
    )
    Path("writer").chmod(0o755)
    program = Program(["./writer"], PATTERN, target=1, follow="stats", cwd="work/{seed}", grace=0.1)
    assert ending(one_run(program, direction="min")) == ("solved", 2)
    assert Path("work/0/stats.old").read_text() == "gen 0: err 0\n"


def test_placeholders_are_filled_and_all_else_reaches_the_program_as_it_is():
    words = {
        "{seed:03d}/{horizon}/{target}/{rate}": "007/10/0.5/$(ls) {seed}",
        '{"seed": {seed}, "of": {"a": 1}}': '{"seed": 7, "of": {"a": 1}}',
        "{print $1} {} ${seed} * ;": "{print $1} {} ${seed} * ;",
    }
    command = ["sh", "-c", 'printf "%s\\n" "$@" > words; echo gen 0: err 0.5', "sh", *words]
    program = pickle.loads(pickle.dumps(Program(command, PATTERN, target=0, direction="min")))
    assert program(Campaign(horizon=10), 7, rate="$(ls) {seed}", target=0.5).solved
    assert Path("words").read_text().splitlines() == list(words.values())


def test_what_the_command_leaves_out_is_noticed():
    program = Program(["echo", "gen 0: err 0"], PATTERN, target=0, direction="min")
    with pytest.raises(ValueError, match=r"no {rate}, so that factor changes nothing"):
        program(Campaign(horizon=10), 0, rate=0.1)
    with pytest.warns(StopgenWarning, match=r"no {seed}"):
        one_run(program)


def test_a_campaign_holds_to_the_first_command_that_works():
    failing(shell("exit 2"), "status 2", Campaign("runs.db", horizon=10))
    shell(printing(1, 0))(Campaign("runs.db", horizon=10), 1)
    campaign = Campaign("runs.db", horizon=10)
    failing(shell(printing(0)), "command was .* and is now", campaign)
    assert shell(printing(1, 0))(campaign, 0).solved


@pytest.mark.parametrize(
    "options",
    [{"command": "./ga -s 1"}, {"command": []}, {"grace": -1}, {"timeout": 0}, {"direction": "up"}],
)
def test_bad_arguments_are_refused_at_once(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        replace(shell(""), **options)


def test_in_a_study_each_factor_fills_its_placeholder(ga):
    study = Study("study.db", {"size": [2, 7]}, horizon=40, target={2: 0, 7: 3})
    program = Program([ga, "--seed", "{seed}", "--tournament", "{size}"], PATTERN, direction="min")
    results = study.run(program, seeds=3, workers=2, progress=False)
    for size, target in (2, 0), (7, 3):
        runs = (whole_run(ga, seed, 40, size) for seed in range(3))
        expected = [min(40, sum(error > target for error in errors)) for errors in runs]
        assert [record.generation for record in results[size,].values()] == expected


@pytest.mark.slow
def test_on_a_dask_cluster(ga, tmp_path):
    from distributed import Client, LocalCluster

    campaign = Campaign(tmp_path / "runs", horizon=60)
    program = Program([ga, "--seed", "{seed}"], PATTERN, target=0, direction="min")
    cluster = LocalCluster(1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        records = run_campaign(campaign, program, 6, executor=client.get_executor(), workers=2)
    assert [(each.generation, each.best) for each in records.values()] == [
        (len(errors) - 1, errors[-1]) for errors in (whole_run(ga, seed, 60) for seed in range(6))
    ]
