"""Runs whose first success is known beforehand, so that the true cost of any cap is too."""

import csv
from pathlib import Path

import numpy as np

import stopgen
from stopgen._statistics.log_rank import LogRank

NEVER = 10**9
ROOT = Path(__file__).parent.parent
DATA = ROOT / "examples" / "data"


def lognormal_times(rng, runs, mu=3.0, sigma=0.5, rate=0.5):
    times = np.floor(rng.lognormal(mu, sigma, runs)).astype(int)
    return np.where(rng.random(runs) < rate, times, NEVER)


def recorded_times(name):
    with (DATA / f"{name}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return np.array([int(row["generation"]) if row["solved"] == "1" else NEVER for row in rows])


def estimator_for(times, caps):
    estimator = stopgen.Estimator()
    estimator.update_many(np.minimum(times, caps), np.asarray(times) <= caps)
    return estimator


def play_run(campaign, time, run_id=None):
    with campaign.start_run(run_id) as run:
        assert run.report(min(time, run.cap), solved=time <= run.cap)
    return run


def play(campaign, times):
    """Play the runs one after another, and return their caps."""
    return np.array([play_run(campaign, time).cap for time in times])


def true_loss(pool, horizon, caps):
    """The share of the pool's successes that these caps cut off, in expectation."""
    successes = np.sort(pool[pool <= horizon])
    return 1 - np.mean(successes.searchsorted(caps, side="right")) / len(successes)


def true_cost(pool, caps):
    """The mean generations of a run under these caps."""
    values, counts = np.unique(caps, return_counts=True)
    return np.average([np.minimum(pool, cap).mean() + 1 for cap in values], weights=counts)


def campaign_of(times, caps, horizon=100, name="default", population=None, metrics=()):
    """A campaign whose runs had exactly these caps. `metrics` maps names to one value a run."""
    campaign = stopgen.Campaign(horizon=horizon, name=name)
    for row, (time, cap) in enumerate(zip(times, np.broadcast_to(caps, len(times)), strict=True)):
        campaign.freeze(cap)
        end = min(time, cap)
        campaign.start_run().report(
            end,
            solved=time <= cap,
            evaluations=population and population * (end + 1),
            metrics={key: values[row] for key, values in dict(metrics).items()},
        )
    return campaign


def log_rank(first, second):
    return next(LogRank([(first, second)]).results())
