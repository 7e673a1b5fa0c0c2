"""A DEAP loop of your own, with one call to stopgen a generation: OneMax with rare mutation."""

import random

from deap import algorithms, base, creator, tools

import stopgen
import stopgen_deap

BITS, SIZE, HORIZON = 24, 30, 60

creator.create("Ones", base.Fitness, weights=(1.0,))
creator.create("Bits", list, fitness=creator.Ones)

toolbox = base.Toolbox()
toolbox.register("mate", tools.cxUniform, indpb=0.5)
toolbox.register("mutate", tools.mutFlipBit, indpb=0.01)

campaign = stopgen.Campaign(horizon=HORIZON, epsilon=0.1, seed=1)

for seed in range(120):
    random.seed(seed)
    population = [creator.Bits(random.choices((0, 1), k=BITS)) for _ in range(SIZE)]
    with stopgen_deap.Monitor(campaign, target=BITS) as monitor:
        for generation in range(HORIZON + 1):
            changed = [one for one in population if not one.fitness.valid]
            for one in changed:
                one.fitness.values = (sum(one),)
            if monitor.report(generation, changed):
                break  # solved, capped or at the horizon
            parents = tools.selTournament(population, SIZE, tournsize=3)
            population = algorithms.varAnd(parents, toolbox, cxpb=0.6, mutpb=0.01)

print(campaign.summary())
