"""A campaign of pymoo PSO runs on Rastrigin's function, where a swarm can settle in a wrong dip."""

from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_pymoo

HORIZON, RUNS = 80, 50

campaign = stopgen.Campaign(horizon=HORIZON, method="curves", planned_runs=RUNS, seed=1)
solve = stopgen_pymoo.attach(minimize, campaign, target=0.1)

problem = get_problem("rastrigin", n_var=2)
swarm = PSO(pop_size=12, w=0.4, c1=1.0, c2=1.5, adaptive=False, pertube_best=False)
for seed in range(RUNS):
    solve(problem, swarm, ("n_gen", HORIZON + 1), seed=seed)  # pymoo counts generations from 1
    if solve.run.record.outcome == "stopped":
        print(f"seed {seed}", solve.run.record.note)

print(campaign.summary())
