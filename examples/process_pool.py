"""One campaign on local processes. Stop it at any time, and run it again to carry on."""

from deap import algorithms

import stopgen
import stopgen_deap
from problems import quartic


def one_run(campaign, seed):
    ea_simple = stopgen_deap.attach(
        algorithms.eaSimple, campaign, target=quartic.TARGET, tolerance=quartic.TOLERANCE
    )
    quartic.evolve(ea_simple, seed, ngen=campaign.horizon)


if __name__ == "__main__":
    campaign = stopgen.Campaign("quartic.db", horizon=100, seed=1)
    stopgen.run_campaign(campaign, one_run, seeds=60, workers=2)
    print(campaign.summary())
