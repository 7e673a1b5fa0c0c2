"""Seeded campaigns. `random.Random` draws their runs, as its stream is the same everywhere."""

import math
import random
from itertools import groupby

from stopgen import Campaign, replay

HORIZON, RUNS = 100, 150

RULES = {
    f"{goal} {method}": {"goal": goal, "method": method}
    for goal in ("keep", "restart")
    for method in ("guarded", "lognormal", "paper")
}
RULES |= {
    f"absolute {method}": {"method": method, "error": "absolute", "epsilon": 0.45}
    for method in ("guarded", "lognormal", "paper")
}
CAMPAIGNS = RULES | {
    f"{goal} {name}": {"goal": goal, **options}
    for goal in ("keep", "restart")
    for name, options in {
        "observed": {"observe": True},
        "with give-ups": {"mishaps": ["gave_up"]},
        "with cuts": {"mishaps": ["budget", "interrupted", "crashed"]},
        "six in flight": {"in_flight": 6, "mishaps": ["gave_up", "crashed"]},
        "with a floor": {"min_cap": 35},
    }.items()
}
REPLAYS = ["keep guarded", "keep paper", "restart guarded", "absolute lognormal"]


def played(store=None, *, runs=RUNS, in_flight=1, mishaps=(), draws=1, **settings):
    """A campaign in which 70% of runs can succeed, and a fifth meet one of the `mishaps`."""
    campaign, rng = Campaign(store, horizon=HORIZON, seed=7, **settings), random.Random(draws)
    waiting, running = [_run(campaign, number, rng, mishaps) for number in range(runs)], []
    while waiting or running:
        while waiting and len(running) < in_flight:
            running.append(waiting.pop(0))
        running = [run for run in running if next(run, False)]
    return campaign


def _run(campaign, number, rng, mishaps):
    """Yields True after each generation but the last."""
    success = int(rng.lognormvariate(2.8, 0.5)) if rng.random() < 0.7 else math.inf
    end = int(5 + 40 * rng.random()) if mishaps and rng.random() < 0.2 else math.inf
    run, size = campaign.start_run(number), int(5 + 30 * rng.random())
    for generation in range(HORIZON + 1):
        solved, evaluations = generation == success, 50 + 40 * generation
        if run.report(generation, solved, evaluations=evaluations, best=0 if solved else size / 8):
            break
        if generation == end:
            run.finish(mishaps[number % len(mishaps)])
            break
        yield True
    run.log(size=size)


def caps(name):
    """Each run's cap in start order. "30*4" is four runs capped at 30, and "!" marks an audit."""
    campaign = played(**CAMPAIGNS[name])
    records, summary = campaign.records(), campaign.summary()
    figures = {
        "live_cap": summary.live_cap.cap,
        "standalone_cap": summary.standalone_cap.cap,
        "generations": summary.generations,
        "successes": summary.successes,
    }
    for field in ["cap", "proposed_cap"] if summary.observe else ["cap"]:
        marks = groupby(f"{getattr(record, field)}{'!' * record.audit}" for record in records)
        figures[field] = " ".join(f"{m}*{len([*same])}".removesuffix("*1") for m, same in marks)
    return figures


def full_length_runs():
    return played(runs=50, frozen_cap=HORIZON, mishaps=["gave_up", "crashed"])


def replayed(runs, name):
    return replay(runs, seed=3, **RULES[name]).to_dict()
