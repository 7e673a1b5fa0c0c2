"""Real runs, recorded once without stopgen, and then played to one stopping rule after another.

A recording has a row for each generation up to the run's success or the horizon: the best fitness
so far, the population's median, whether it is solved, and the CPU seconds spent so far. A recorder
may add columns of its own.
"""

import statistics
import time
from contextlib import suppress

import numpy as np
import optuna

import stopgen

BEST, MEDIAN, SOLVED, SECONDS = range(4)

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Solved(Exception):
    """Ends a stock loop at its success."""


class Recorder:
    """Serves as DEAP's statistics or as pymoo's callback. Its own time is left out."""

    def __init__(self, direction, bound):
        self.fields = []  # DEAP's logbook asks for them
        self.sign, self.bound = 1 if direction == "min" else -1, bound
        self.rows, self.error, self.seconds, self.since = [], np.inf, 0.0, time.process_time()

    def compile(self, population):
        self.add(one.fitness.values[0] for one in population)
        return {}

    def __call__(self, algorithm):
        self.add(one.F.item() for one in algorithm.pop)

    def add(self, values):
        self.seconds += time.process_time() - self.since
        values = list(values)
        self.error = min(self.error, *(self.sign * value for value in values))
        solved = self.error <= self.sign * self.bound
        self.rows.append((self.sign * self.error, statistics.median(values), solved, self.seconds))
        if solved:
            raise Solved
        self.since = time.process_time()


def record(run, direction, bound):
    """The recording of `run(recorder)`, which succeeds at a fitness of `bound` or better."""
    recorder = Recorder(direction, bound)
    with suppress(Solved):
        run(recorder)
    return np.array(recorder.rows)


def of_seeds(recording, count, folder):
    """`recording(seed)` for each of the first seeds. Those that are in `folder` are reused."""
    recordings = []
    for seed in range(count):
        file = folder and folder / f"{seed}.npy"
        if file and file.exists():
            rows = np.load(file)
        else:
            rows = recording(seed)
            if file:
                folder.mkdir(parents=True, exist_ok=True)
                np.save(file, rows)
        recordings.append(rows.tolist())
    return recordings


# Each rule takes one campaign's recordings, and gives the generation at which each run ends.


def by_stopgen(recordings, horizon, direction, seed, **options):
    options.setdefault("planned_runs", len(recordings))
    campaign = stopgen.Campaign(horizon=horizon, direction=direction, seed=seed, **options)
    for rows in recordings:
        run = campaign.start_run()
        for generation, (best, median, solved, *_) in enumerate(rows):
            if run.report(generation, bool(solved), best=best, median=median):
                break
        yield generation


def by_stagnation(recordings, horizon, direction, seed, patience):
    for rows in recordings:
        stuck = (g for g in range(patience, len(rows)) if rows[g][BEST] == rows[g - patience][BEST])
        yield next(stuck, len(rows) - 1)


def by_optuna(recordings, horizon, direction, seed, pruner=optuna.pruners.MedianPruner, **options):
    """A run is a trial that reports its best at each generation, and is complete once solved."""
    study = optuna.create_study(
        direction=f"{direction}imize",
        sampler=optuna.samplers.RandomSampler(seed),
        pruner=pruner(**options),
    )
    for rows in recordings:
        trial = study.ask()
        for generation, row in enumerate(rows):
            trial.report(row[BEST], generation)
            if generation == len(rows) - 1:
                study.tell(trial, row[BEST])
            elif trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        yield generation


def spent(recordings, ends):
    """The generations, CPU seconds and successes of runs that end at these generations."""
    last = [rows[end] for rows, end in zip(recordings, ends, strict=True)]
    seconds, successes = (sum(row[column] for row in last) for column in (SECONDS, SOLVED))
    return np.array([sum(ends) + len(ends), seconds, successes])


def in_full(recordings):
    return spent(recordings, [len(rows) - 1 for rows in recordings])


def under(rule, recordings, horizon, direction, seed):
    """Where a rule ends the runs, and what they have `spent`, with the rule's own CPU time."""
    start = time.process_time()
    ends = list(rule(recordings, horizon, direction, seed))
    own_seconds = time.process_time() - start
    return ends, np.add(spent(recordings, ends), [0, own_seconds, 0])
