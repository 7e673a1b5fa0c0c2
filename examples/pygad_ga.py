"""A campaign of PyGAD runs on Rastrigin's function. The one change is `attach` around `ga.run`."""

import numpy as np
import pygad

import stopgen
import stopgen_pygad

HORIZON = 80


def fitness(ga, genes, index):
    return -np.sum(genes**2 + 10 * (1 - np.cos(2 * np.pi * genes)))  # PyGAD maximises


campaign = stopgen.Campaign(horizon=HORIZON, epsilon=0.1, seed=1)
for seed in range(100):
    ga = pygad.GA(
        num_generations=HORIZON,
        fitness_func=fitness,
        sol_per_pop=12,
        num_parents_mating=4,
        num_genes=2,
        init_range_low=-2,
        init_range_high=2,
        mutation_num_genes=1,
        random_mutation_min_val=-0.3,  # too small a step to leave a wrong dip
        random_mutation_max_val=0.3,
        random_seed=seed,
    )
    stopgen_pygad.attach(ga.run, campaign, target=0, tolerance=0.1)()

print(campaign.summary())
