"""However a script ends, its runs are recorded and no worker is left."""

import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress

import pytest

from simulation import ROOT
from stopgen import Campaign, run_campaign
from workloads import one_run

SCRIPT = """
import multiprocessing, os, signal, time, stopgen, stopgen._running.workers
from workloads import hang_from_seed_3
campaign = stopgen.Campaign({store!r}, horizon=200)
options = dict(workers={workers}, progress=False)
{prelude}
try:
    stopgen.run_campaign(campaign, hang_from_seed_3, 9, **options)
finally:
    print("cleaned up")
"""

SWALLOWING = """
def hang_from_seed_3(campaign, seed, hang=hang_from_seed_3):
    try:
        hang(campaign, seed)
    except KeyboardInterrupt:
        {then}
"""
STUBBORN = "stopgen._running.workers.GRACE_SECONDS = 0.5" + SWALLOWING.format(
    then="time.sleep(600)"
)


def slow(*values):
    """A case for the slow tests, as each script takes a second to start."""
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def campaign(tmp_path):
    return Campaign(
        tmp_path / "runs.db", horizon=200, on_change="keep"
    )  # a script makes its first runs


@contextmanager
def hanging_script(campaign, workers, prelude=""):
    """A script in which every worker is in the middle of a run."""
    code = SCRIPT.format(store=campaign._coordinator.location, workers=workers, prelude=prelude)
    with subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=ROOT / "tests",
        start_new_session=True,
        stdout=subprocess.PIPE,
    ) as script:
        try:
            deadline = time.monotonic() + 120
            for seed in range(3, 3 + workers):
                while not (record := campaign.record(seed)) or record.generation is None:
                    assert time.monotonic() < deadline and script.poll() is None
                    time.sleep(0.05)
            yield script
        finally:
            with suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)


def whole_output(script):
    """It ends only when the script and all its workers have."""
    return script.communicate(timeout=120)[0].decode()


def unfinished(campaign):
    return [record.outcome for record in campaign.records() if int(record.id) >= 3]


@pytest.mark.parametrize(
    ("workers", "send", "number"),
    [
        (1, os.kill, signal.SIGTERM),
        (2, os.kill, signal.SIGINT),
        slow(1, os.kill, signal.SIGINT),
        slow(2, os.kill, signal.SIGTERM),
        slow(2, os.killpg, signal.SIGINT),
        slow(2, os.killpg, signal.SIGTERM),
    ],
)
def test_ctrl_c_and_sigterm_leave_a_clean_state(campaign, workers, send, number):
    with hanging_script(campaign, workers) as script:
        send(script.pid, number)
        assert whole_output(script) == "cleaned up\n"
    assert script.returncode == {signal.SIGINT: -2, signal.SIGTERM: 143}[number]
    assert unfinished(campaign) == ["interrupted"] * workers
    assert list(run_campaign(campaign, one_run, 9, progress=False)) == list(range(3, 9))


@pytest.mark.slow
def test_sigterm_to_a_whole_job_reaches_the_processes_of_the_users_executor(campaign):
    prelude = "import concurrent.futures as f; options['executor'] = f.ProcessPoolExecutor(2)"
    with hanging_script(campaign, 2, prelude) as script:
        os.killpg(script.pid, signal.SIGTERM)
        assert whole_output(script) == "cleaned up\n"
    assert (script.returncode, unfinished(campaign)) == (143, ["interrupted"] * 2)


def test_a_terminated_worker_fails_its_seed_and_not_the_script(campaign):
    with pytest.raises(BrokenExecutor):
        run_campaign(campaign, terminating_itself, [3], workers=2, progress=False)
    assert unfinished(campaign) == ["interrupted"]


def terminating_itself(campaign, seed):
    with campaign.start_run():
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(120)


@pytest.mark.parametrize("start_method", ["fork", slow("forkserver")])
def test_workers_record_their_runs_and_end_when_the_parent_is_killed(campaign, start_method):
    prelude = f"multiprocessing.set_start_method({start_method!r})"
    with hanging_script(campaign, 2, prelude) as script:
        script.kill()
        assert whole_output(script) == ""
    assert unfinished(campaign) == ["interrupted"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("workers", "number"), [(1, signal.SIGTERM), (2, signal.SIGKILL)])
def test_a_run_that_will_not_end_is_ended(campaign, workers, number):
    with hanging_script(campaign, workers, STUBBORN) as script:
        script.send_signal(number)
        assert whole_output(script) == ""


@pytest.mark.slow
def test_no_seed_starts_after_a_run_swallowed_sigterm(campaign):
    with hanging_script(campaign, 1, SWALLOWING.format(then="pass")) as script:
        script.terminate()
        assert whole_output(script) == "cleaned up\n"
    assert (script.returncode, unfinished(campaign)) == (143, ["interrupted"])


def test_the_users_own_handler_stays_and_no_other_is_left(campaign):
    def handlers(campaign, seed):
        one_run(campaign, seed)
        return signal.getsignal(signal.SIGTERM)

    assert run_campaign(campaign, handlers, [0], progress=False)[0] is not signal.SIG_DFL
    assert signal.signal(signal.SIGTERM, print) is signal.SIG_DFL
    try:
        assert run_campaign(campaign, handlers, [1], progress=False) == {1: print}
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def test_a_process_that_a_run_forks_still_dies_of_sigterm(campaign):
    def with_a_child(campaign, seed):
        one_run(campaign, seed)
        ready, told = os.pipe()
        if not (child := os.fork()):
            try:
                os.write(told, b".")
                time.sleep(120)
            finally:
                os._exit(0)
        select.select([ready], [], [], 120)
        os.kill(child, signal.SIGTERM)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert run_campaign(campaign, with_a_child, 1, progress=False) == {0: -signal.SIGTERM}
