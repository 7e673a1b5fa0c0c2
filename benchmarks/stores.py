"""The speed of each store, beside Optuna's matching one, and 200 writers killed at random."""

import itertools
import random
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend

import stopgen
from measuring import CURVE_STOPS, check, fastest, finish, peak_memory
from stopgen._stores import open_store

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import workloads
from programs import Postgres

on_the_clock = partial(fastest, clock=time.perf_counter)  # waiting for a disk or a server counts
seeds = itertools.count()


def record(campaign, runs):
    for seed in itertools.islice(seeds, runs):
        workloads.one_run(campaign, seed)


def optuna_study(location):
    if location.startswith("postgresql"):
        storage = location.replace("postgresql", "postgresql+psycopg")
    elif location.endswith(".db"):
        storage = f"sqlite:///{location}"
    else:
        storage = optuna.storages.JournalStorage(JournalFileBackend(location))
    return optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler())


def against_optuna(kind, new_location):
    campaign, study = stopgen.Campaign(new_location(), horizon=200), optuna_study(new_location())
    record(campaign, 300)
    ours, theirs = on_the_clock(
        lambda: record(campaign, 200), lambda: [study.tell(study.ask(), 0.0) for _ in range(200)]
    )
    check(f"{kind}: recording a run over Optuna's ask and tell", ours / theirs, at_most=1)


def reporting(kind, new_location):
    def report(location):
        with stopgen.Campaign(location, horizon=10**7).start_run() as run:
            for generation in range(1_000_000):  # long enough to publish progress
                run.report(generation, evaluations=generation, best=0.5)

    stored, memory = on_the_clock(partial(report, new_location()), partial(report, None), repeats=2)
    check(f"{kind}: a report that ends no run over one in memory", stored / memory, at_most=3)


@cache
def log_of(runs):
    """A real campaign's entries. Copying them in is much quicker than making each run anew."""
    with tempfile.TemporaryDirectory() as folder:
        record(stopgen.Campaign(folder, horizon=200), runs)
        (entries,) = open_store(folder, "default").read_new().streams
        return list(entries)


def reopen(location, times):
    for _ in range(times):
        stopgen.Campaign(location, horizon=200)


def growth(kind, new_location):
    locations = [new_location(), new_location()]
    for location, runs in zip(locations, (10_000, 100_000), strict=True):
        open_store(location, "default").append(log_of(runs), durable=True)
    # Ten small openings a timing, since a short timing finds a quiet spell more easily.
    ten_small, one_large = on_the_clock(
        partial(reopen, locations[0], 10), partial(reopen, locations[1], 1), repeats=3
    )
    check(
        f"{kind}: opening 100,000 runs over opening 10,000", 10 * one_large / ten_small, at_most=12
    )
    young, large = (stopgen.Campaign(at, horizon=200) for at in (new_location(), locations[1]))
    record(young, 1_000)
    early, late = on_the_clock(partial(record, young, 300), partial(record, large, 300))
    check(f"{kind}: a run after 100,000 over one after 1,000", late / early, at_most=1.25)


def run_with_a_long_curve(campaign, seed, reports_fitness):
    """It improves every generation until it is solved or stuck, so its curve is of the largest."""
    rng, error = random.Random(seed), 1.0
    stuck_at = rng.randrange(100, 250)
    with campaign.start_run(seed) as run:
        for generation in itertools.count():
            error *= rng.uniform(0.9, 1) if generation < stuck_at else 1
            fitness = {"best": error, "median": error + rng.random()} if reports_fitness else {}
            if run.report(generation, error < 1e-4, evaluations=10 * generation, **fitness):
                return


@cache
def log_with_curves(label):
    """The entries of 1,000 runs. Without a label they report no fitness."""
    with tempfile.TemporaryDirectory() as folder:
        campaign = opened(folder, label)
        for seed in range(1_000):
            run_with_a_long_curve(campaign, seed, reports_fitness=label is not None)
        (entries,) = open_store(folder, "default").read_new().streams
        return list(entries)


def opened(location, label):
    return stopgen.Campaign(location, horizon=300, direction="min", **CURVE_STOPS.get(label, {}))


def filled(location, label, runs):
    """A store that holds that log again and again, under new ids and keys of their paths."""
    store = open_store(location, "default")
    for copy in range(runs // 1_000):
        entries = log_with_curves(label)
        for key in '"id":"', '"path":"':
            entries = [text.replace(key, f"{key}{copy}-") for text in entries]
        store.append(entries, durable=False)
    store.close()
    return lambda: opened(location, label).start_run().finish("interrupted")


def curves(kind, new_location):
    for runs in (10_000, 100_000):
        plain = filled(new_location(), None, runs)
        plain_memory = peak_memory(plain)
        for label in ("curves kept", *CURVE_STOPS):
            start = filled(new_location(), label, runs)
            without, with_curves = on_the_clock(plain, start, repeats=3)
            name = f"{kind}, {runs:,} runs, {label} over no curves"
            check(f"{name}: time", with_curves / without, at_most=2)
            check(f"{name}: memory", peak_memory(start) / plain_memory, at_most=2)


def kills(kind, new_location):
    location = new_location()
    confirmed = workloads.kill_writers(location, kills=200)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stopgen.StopgenWarning)  # torn lines are expected
        records = stopgen.Campaign(location, horizon=200).records()
    lost = confirmed - {record.id for record in records if record.outcome != "lost"}
    check(f"{kind}: runs lost in 200 kills, of {len(confirmed):,} recorded", len(lost), at_most=0)


MEASURES = {
    "kills": kills,
    "optuna": against_optuna,
    "reporting": reporting,
    "growth": growth,
    "curves": curves,
}

if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, Postgres() as server:
        kinds = {
            "SQLite": lambda: f"{folder}/{next(seeds)}.db",
            "folder": lambda: f"{folder}/{next(seeds)}",
            "PostgreSQL": server.new_database,
        }
        for measure in [MEASURES[name] for name in sys.argv[1:] or MEASURES]:
            for kind, new_location in kinds.items():
                measure(kind, new_location)
    finish()
