"""A campaign of pymoo PSO runs on Rastrigin's function, where a swarm can settle in a wrong dip."""

from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_pymoo

HORIZON = 80

campaign = stopgen.Campaign(horizon=HORIZON, epsilon=0.1, seed=1)
solve = stopgen_pymoo.attach(minimize, campaign, target=0.1)

problem = get_problem("rastrigin", n_var=2)
swarm = PSO(pop_size=12, w=0.4, c1=1.0, c2=1.5, adaptive=False, pertube_best=False)
for seed in range(100):
    solve(problem, swarm, ("n_gen", HORIZON + 1), seed=seed)  # pymoo counts generations from 1

print(campaign.summary())
