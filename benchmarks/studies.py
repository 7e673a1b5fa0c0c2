"""What a run costs in a large study, over what it costs in a small one."""

import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import stopgen
from measuring import check, finish

OPTIONS = {"horizon": 20, "direction": "min"}


def evolve(campaign, seed, level=0):
    with campaign.start_run() as run:
        for generation in range(21):
            if run.report(generation, generation == 5 + seed % 30, best=seed + 30 - generation):
                break
    return time.process_time()


def gaps(results, set_ups):
    """The CPU time from one run's end to the next, once each set-up has had a run."""
    ends = sorted(end for by_seed in results.values() for end in by_seed.values())[set_ups:]
    return [later - earlier for earlier, later in pairwise(ends)]


def in_a_spawned_worker(folder):
    earlier = stopgen.Campaign(**OPTIONS)
    stopgen.run_campaign(earlier, evolve, 500, progress=False)

    def cost(set_ups):
        study = stopgen.Study(folder / f"w{set_ups}.db", {"level": range(set_ups)}, **OPTIONS)
        for campaign in study:
            campaign.add_pilot(earlier.records())
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results = study.run(evolve, range(500, 505), executor=pool, workers=1, progress=False)
        return statistics.median(gaps(results, set_ups))

    compare("A run in a spawned worker, 40 set-ups over 10", cost(40), cost(10))


def among_many(folder):
    def cost(set_ups, studies):
        times = []
        for number in range(studies):
            store = folder / f"{set_ups}-{number}.db"
            study = stopgen.Study(store, {"level": range(set_ups)}, **OPTIONS)
            times += gaps(study.run(evolve, 2), set_ups)
        return statistics.mean(times)

    compare("A run in a study, 2,000 set-ups over 10", cost(2000, 1), cost(10, 20))


def compare(label, large, small):
    check(f"{label}: {1000 * large:.1f} ms over {1000 * small:.1f}", large / small, at_most=1.25)


MEASURES = {"worker": in_a_spawned_worker, "many": among_many}

if __name__ == "__main__":
    in_memory = Path("/dev/shm")  # a slow disk would hide what the study itself costs
    with tempfile.TemporaryDirectory(dir=in_memory if in_memory.is_dir() else None) as scratch:
        for name in sys.argv[1:] or MEASURES:
            MEASURES[name](Path(scratch))
    finish()
