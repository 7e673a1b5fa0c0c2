"""What worker processes do in tests and benchmarks. It lives here so that they can import it."""

import itertools
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import stopgen

NEVER = 10**9


def first_success(seed):
    rng = random.Random(seed)
    return int(rng.lognormvariate(3, 0.5)) if rng.random() < 0.5 else NEVER


def one_run(campaign, seed, run_id=None):
    solved_at = first_success(seed)
    with campaign.start_run(run_id) as run:
        generation = min(solved_at, run.cap)
        run.report(generation, solved=generation == solved_at, evaluations=10 * (generation + 1))
    return run.cap


def curved_run(campaign, seed):
    """A run whose error falls by fits and starts, and may get to its target."""
    rng, error = random.Random(seed), 1.0
    chance = rng.uniform(0, 0.3)
    with campaign.start_run() as run:
        for generation in itertools.count():
            if rng.random() < chance:
                error *= rng.uniform(0.4, 1)
            if run.report(generation, error < 0.01, best=error, median=error + rng.random()):
                return run.record


def many_runs(campaign, seeds):
    if isinstance(campaign, str):
        campaign = stopgen.Campaign(campaign, horizon=200, seed=1)
    for seed in seeds:
        one_run(campaign, seed, run_id=seed)


def hang_from_seed_3(campaign, seed):
    if seed < 3:
        return one_run(campaign, seed)
    with campaign.start_run() as run:
        while True:
            run.report(1)
            time.sleep(0.02)


def die_once_at_seed_5(marker, campaign, seed):
    if seed == 5 and not Path(marker).exists():
        Path(marker).touch()
        campaign.start_run()
        os.kill(os.getpid(), signal.SIGKILL)
    return one_run(campaign, seed)


def fail_once(marker, campaign, seed):
    if not Path(marker).exists():
        Path(marker).touch()
        raise OSError("once")
    return one_run(campaign, seed)


def report_and_die(campaign, run_id, best=None):
    run = campaign.start_run(run_id)
    time.sleep(0.55)  # long enough for the report to be published
    run.report(7, best=best)
    os.kill(os.getpid(), signal.SIGKILL)


def write_until_killed(store, first_seed, pipe):
    campaign = stopgen.Campaign(store, horizon=200)
    for seed in itertools.count(first_seed):
        one_run(campaign, seed, run_id=seed)
        os.write(pipe, b"%d\n" % seed)


def kill_writers(store, kills, at_once=4):
    """SIGKILL writers at random moments, and return the runs whose report had returned True."""
    fork, rng, confirmed = multiprocessing.get_context("fork"), random.Random(0), set()
    for batch in range(0, kills, at_once):
        writers = []
        for number in range(batch, batch + at_once):
            reading, writing = os.pipe()
            process = fork.Process(target=write_until_killed, args=(store, number * 10**6, writing))
            process.start()
            os.close(writing)
            writers.append((process, os.fdopen(reading)))
        for _, lines in writers:
            confirmed.add(lines.readline().strip())
        for process, lines in writers:
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
            process.join()
            with lines:
                confirmed.update(lines.read().split())
    return confirmed
