"""Under every adapter, a run that `timeout=` ends returns as after any stop."""

from copy import deepcopy

import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen_pymoo
from adapter_drivers import DRIVERS
from stopgen import Campaign, run_campaign
from stopgen._campaign.seed import CURRENT_SEED
from stopgen.testing._contract import HORIZON, NEVER, Objective, adapted, first_evaluation_of, stock


def pass_the_deadline():
    seed = CURRENT_SEED.get()
    seed.deadline = seed.state.deadline = 0


@pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.name)
def test_the_optimiser_returns_what_it_had(driver):
    def tamper(number, value):
        if number == first_evaluation_of(driver, 2):
            pass_the_deadline()
        return value

    def evolve(campaign, _):
        return adapted(driver, campaign, Objective(tamper), target=NEVER)[0]

    expected, campaign = stock(driver, 2)[0], Campaign(horizon=HORIZON)
    first_evaluation_of(driver, 2)  # which runs the optimiser, so not from within its objective
    assert run_campaign(campaign, evolve, 1, timeout=600, progress=False) == {0: expected}
    assert (campaign.record(0).outcome, campaign.record(0).generation) == ("interrupted", 2)


def test_pymoos_checkpoint_goes_on_in_the_next_call():
    def evolve(campaign, seed):
        algorithm = saved[0] if saved else GA(10, callback=late_after_3)
        solve = stopgen_pymoo.attach(minimize, campaign, target=-1)
        solve(get_problem("sphere"), algorithm, ("n_gen", 99), seed=seed, copy_algorithm=False)
        saved.append(deepcopy(algorithm))
        return str(solve.run.record.outcome), solve.run.record.generation

    campaign, saved = Campaign(horizon=9, on_change="keep"), []
    ends = [run_campaign(campaign, evolve, 1, progress=False)[0] for _ in range(2)]
    assert ends == [("interrupted", 3), ("horizon", 9)]


def late_after_3(algorithm):
    if algorithm.n_gen == 3:
        pass_the_deadline()
