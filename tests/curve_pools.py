"""Pools of whole curves, from which campaigns draw, so that the true cost of each stop is known."""

from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np

import stopgen
from simulation import DATA, NEVER
from stopgen._campaign.campaign import coordinator_of


@dataclass(frozen=True, eq=False)
class Pool:
    """Errors by run and generation, and the generation of each run's success."""

    best: np.ndarray
    median: np.ndarray
    solved_at: np.ndarray

    @property
    def horizon(self):
        return self.best.shape[1] - 1

    @property
    def ends(self):
        return np.minimum(self.solved_at, self.horizon)

    def campaign(self, store=None, **options):
        options = {"method": "curves", "direction": "min", "seed": 0, **options}
        return stopgen.Campaign(store, horizon=self.horizon, **options)

    def reports(self, row, draw=0):
        """The first median is nudged by the number of the draw, so that no two are copies."""
        curves = zip(self.best[row].tolist(), self.median[row].tolist(), strict=True)
        for g, (best, median) in enumerate(curves):
            yield {
                "generation": g,
                "solved": g == self.solved_at[row],
                "best": best,
                "median": median * (1 + 1e-12 * draw * (g == 0)),
            }

    def play(self, campaign, rows):
        """The record of each of these runs, made one after another."""
        records, draws = [], count(len(coordinator_of(campaign)._journal.ledger.runs))
        for row in rows:
            run = campaign.start_run()
            assert any(run.report(**report) for report in self.reports(row, next(draws)))
            records.append(run.record)
        return records

    def draw(self, runs, seed=0):
        return np.random.default_rng(seed).integers(len(self.best), size=runs)


def ends_of(records):
    return np.array([record.generation for record in records])


@cache
def quartic():
    """Real runs of DEAP's GP, to generation 100."""
    table = np.loadtxt(DATA / "curves" / "deap-gp-quartic.csv.gz", delimiter=",", skiprows=1)
    run, generation, *values = table[table[:, 1] <= 100].T
    rows = np.unique(run, return_inverse=True)[1]
    best, median = curves = np.full((2, rows.max() + 1, 101), np.nan)
    curves[:, rows, generation.astype(int)] = values
    hit = best <= 1e-9
    return Pool(best, median, np.where(hit.any(axis=1), hit.argmax(axis=1), NEVER))


def plateau(late=0.0, needle=False, size=2000, horizon=50):
    """Errors that level off. Half the runs jump to 0, of which the share `late` do so very late.

    With `needle`, the jump is as likely at one generation as at any other.
    """
    rng, generations = np.random.default_rng(1), np.arange(horizon + 1)
    place = (np.arange(size) + 0.5) / size
    times = np.where(place < 0.5, rng.integers(3, 10, size), NEVER)
    times = np.where(place < 0.5 * late, rng.integers(30, horizon + 1, size), times)
    if needle:
        times = np.where((waits := rng.geometric(0.015, size)) <= horizon, waits, NEVER)
    levels = 1 + rng.random((size, 1)) + 20 * 0.5**generations
    best = np.where(generations >= times[:, None], 0, levels)
    return Pool(best, best + 10 * 0.8**generations, times)
