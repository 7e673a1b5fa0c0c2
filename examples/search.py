"""Search for ten points in a unit square that lie as far apart as can be. The best is 0.42128.

Give the seconds to spend. Run it again, and the search goes on.
"""

import sys

import cma
import numpy as np
from scipy.spatial.distance import pdist

import stopgen
import stopgen_cma


def points(x):
    return np.sin(x).reshape(-1, 2) ** 2


def crowding(x):
    return -pdist(points(x)).min()


def evolve(campaign, seed):
    start = np.random.default_rng(seed).uniform(0, np.pi, 20)
    fmin = stopgen_cma.attach(cma.fmin2, campaign, keep=points)
    fmin(crowding, start, 0.3, {"seed": seed + 1, "verbose": -9})


if __name__ == "__main__":
    campaign = stopgen.Campaign("packing.db", horizon=500, goal="restart")
    stopgen.run_campaign(campaign, evolve, timeout=float(sys.argv[1]) if sys.argv[1:] else 30)
    print(campaign.summary())
