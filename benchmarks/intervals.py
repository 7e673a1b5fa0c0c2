"""How often the 90% intervals hold the true value."""

import numpy as np

import stopgen
from promise import played, pools


def censored_fit(campaigns=1000):
    """Real campaigns of 300 lognormal runs, capped by stopgen as they go."""
    truth, covered = (3.0, 0.5, 0.4, 0.4), np.zeros(4)
    for seed in range(campaigns):
        rng = np.random.default_rng(seed)
        times = np.where(rng.random(300) < 0.4, rng.lognormal(3, 0.5, 300).astype(int), 201)
        s = played(times, 200, seed=seed).summary()
        intervals = s.mu_interval, s.sigma_interval, s.asymptotic_success_rate_interval
        limits = np.array([*intervals, s.success_rate_interval])
        covered += (limits[:, 0] <= truth) & (truth <= limits[:, 1])
    for name, share in zip(("μ", "σ", "SR", "P(H)"), covered / campaigns, strict=True):
        print(f"{name}: {share:.1%}", flush=True)


def effort(pool, runs, samples=200):
    with np.errstate(divide="ignore"):
        needed = np.maximum(np.log(0.01) / -np.abs(np.log1p(-pool.solved)), 1)
    truth = np.min(needed * np.arange(1, pool.horizon + 2))
    rng, covered = np.random.default_rng(0), []
    while len(covered) < samples:
        campaign = played(rng.choice(pool.times, runs), pool.horizon, frozen_cap=pool.horizon)
        if given := stopgen.report(campaign).effort:  # none without a success, or after a drift
            low, high = given.interval
            covered.append(low <= truth <= high)
    return np.mean(covered)


def success_rate(pool, campaigns=100):
    """Its coverage, and its mean error, in capped campaigns of 300 recorded runs."""
    covered, errors = [], []
    for seed in range(campaigns):
        estimator = played(
            np.random.default_rng(seed).choice(pool.times, 300), pool.horizon, seed=seed
        ).estimator
        low, high = estimator.success_rate_interval()
        covered.append(low <= pool.solved[-1] <= high)
        if estimator.success_rate is not None:
            errors.append(estimator.success_rate - pool.solved[-1])
    return f"{np.mean(covered):.0%} | {np.mean(errors):+.3f}"


if __name__ == "__main__":
    censored_fit()
    print("| Pool | P(H) | Its mean error | E, 30 runs | E, 100 runs | E, 500 runs |")
    for pool in pools(0.05):
        if not pool.name.startswith("made up"):
            shares = " | ".join(f"{effort(pool, runs):.0%}" for runs in (30, 100, 500))
            print(f"| {pool.name} | {success_rate(pool)} | {shares} |", flush=True)
