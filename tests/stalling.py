"""Runs whose fitness stalls at a known generation, and which may still jump to a success."""

import numpy as np

import stopgen
from simulation import NEVER

HORIZON = 60


def stalling_runs(rng, runs, early=0.4, late=0.2):
    """Each run's generation of success and of its last gain. A late success ends a long stall."""
    kind = rng.choice(3, runs, p=[early, late, 1 - early - late])
    times = np.choose(kind, [rng.integers(3, 12, runs), rng.integers(25, 50, runs), NEVER])
    return list(zip(times.tolist(), rng.integers(4, 9, runs).tolist(), strict=True))


def play_stalling(campaign, runs):
    for time, last_gain in runs:
        run = campaign.start_run()
        for g in range(campaign.horizon + 1):
            best = 0 if g == time else 20 - min(g, last_gain)
            if run.report(g, g == time, best=best, median=best + 1, evaluations=10 * (g + 1)):
                break
    return campaign


def stagnating(runs, patience=10, seed=0, store=None, **options):
    """A campaign of these runs under the user's own rule."""
    rule = stopgen.Stagnation(patience)
    campaign = stopgen.Campaign(
        store, horizon=HORIZON, direction="min", rule=rule, seed=seed, **options
    )
    return play_stalling(campaign, runs)
