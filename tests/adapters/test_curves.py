"""The direction and the median, where the contract suite's one plain objective cannot show them."""

import math

import cloudpickle
import numpy as np
import pytest
from deap import algorithms, base, tools
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.indicators.hv import HV
from pymoo.indicators.igd import IGD
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen_deap
import stopgen_pygad
import stopgen_pymoo
from adapter_drivers import DRIVERS, Objective
from adapter_drivers.for_deap import Vector, vector_search
from adapter_drivers.for_pygad import small_ga
from stopgen import (
    Campaign,
    Curve,
    SetupMismatchError,
    Stagnation,
    StopgenWarning,
    Tracker,
    read_runs,
)
from stopgen._curves.recorder import marks
from stopgen.testing._contract import StopAt, waiting_run

NAN, INF = math.nan, math.inf
ZDT = get_problem("zdt1", n_var=4)


@pytest.mark.parametrize(
    ("values", "median"),
    [
        ([9, 1, 2], 2),
        ([NAN, 9, 1, NAN, 2, 4], 3),
        ([1, INF, INF], INF),
        ([1e308, 1.5e308], 1.25e308),
        (np.array([[3], [5]], np.float32), 4),
    ],
)
def test_the_median_of_awkward_values(values, median):
    tracker = Tracker(Campaign(horizon=9), target=0)
    run = tracker.start("min")
    tracker.report(0, values)
    assert run.record.curve.median.tolist() == [median]


@pytest.mark.parametrize(
    ("rule", "reported", "read"),
    [
        (None, range(501), marks(500)),
        (None, range(0, 501, 10), range(0, 501, 10)),
        (StopAt(-1), range(501), range(501)),
    ],
    ids=["at the marks", "where the run skips", "for your own rule"],
)
def test_the_population_is_read_only_when_its_median_has_a_use(rule, reported, read):
    def population(generation):
        seen.append(generation)
        yield 7.0

    tracker, seen = Tracker(Campaign(horizon=500, rule=rule), target=0), []
    run = tracker.start("min")
    for generation in reported:
        tracker.report(generation, [3.0], population=population(generation))
    assert seen == list(read)
    assert set(run.record.curve.median) == {7}


def test_a_direction_that_comes_late_serves_the_curve_and_the_rule():
    campaign = Campaign(horizon=9, rule=Stagnation(2))
    tracker = Tracker(campaign, target=9, run_id=waiting_run(campaign, audit=False))
    run = tracker.start()
    assert not tracker.report(0, [])
    tracker.start("max")
    assert [tracker.report(generation, [5]) for generation in (1, 2, 3)] == [False, False, True]
    assert run.record.curve.direction == "max"


def one_run_each_way(campaign):
    for direction in "min", "max":
        tracker = Tracker(campaign, solved=lambda value: False)
        with tracker.start(direction):
            tracker.report(0, [1, 2])
            tracker.report(1, [0, 3])


def test_a_campaign_that_reads_no_curves_takes_both_directions(tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=9)
    one_run_each_way(campaign)
    curves = [(one.curve.direction, one.curve.best.tolist()) for one in campaign.records()]
    assert (curves, campaign.direction) == ([("min", [1, 0]), ("max", [2, 3])], None)
    sequel = Campaign(horizon=9)
    sequel.add_pilot(campaign.records()[:1])
    sequel.add_pilot(read_runs(tmp_path / "runs.db"))
    one_run_each_way(sequel)
    with pytest.raises(SetupMismatchError, match="direction was 'max'"):
        Campaign(tmp_path / "runs.db", horizon=9, method="curves", direction="min")


def test_an_adapter_gives_no_direction_to_another_loops_curve():
    campaign = Campaign(horizon=9)
    tracker = Tracker(campaign, solved=bool)
    tracker.start("min")
    tracker.report(0, [1])
    with campaign.start_run() as run:
        run.report(0, best=1)
        run.report(1, best=2)
    assert run.record.curve == Curve([0, 1], [1, 2])


def test_campaigns_of_opposite_adapters_can_be_pooled():
    campaigns = Campaign(horizon=9), Campaign(horizon=9)
    for campaign, direction in zip(campaigns, ("min", "max"), strict=True):
        tracker = Tracker(campaign, solved=bool)
        tracker.start(direction)
        tracker.report(0, [1])
    assert len(read_runs(list(campaigns))) == 2


def test_a_median_too_large_for_a_float_is_unknown():
    tracker = Tracker(Campaign(horizon=9), target=0)
    run = tracker.start("min")
    tracker.report(0, [1, 10**400, 10**400])
    assert run.record.curve == Curve([0], [1], direction="min")


@pytest.mark.parametrize("form", ["attach", "callback"])
def test_pymoos_short_budget_warning_points_at_the_users_line(form):
    campaign, arguments = Campaign(horizon=80), (get_problem("sphere"), GA(4), ("n_gen", 2))
    with pytest.warns(StopgenWarning, match='"n_gen", 81') as caught:
        if form == "attach":
            stopgen_pymoo.attach(minimize, campaign, target=-1)(*arguments)
        else:
            minimize(*arguments, callback=stopgen_pymoo.StopgenCallback(campaign, target=-1))
    assert [one.filename for one in caught if one.category is StopgenWarning] == [__file__]


@pytest.mark.parametrize("options", [{"direction": "min"}, {"method": "curves"}], ids=str)
def test_one_predicate_cannot_serve_both_directions(options):
    campaign = Campaign(horizon=9, **options)
    Tracker(campaign, solved=bool).start("min")
    with pytest.raises(SetupMismatchError, match=r"direction is 'min'.*a higher fitness"):
        Tracker(campaign, solved=bool).start("max")


@pytest.mark.parametrize("weights", [(-2.0,), (0.5,), (-2.0, 1.0), (3.0, -1.0)], ids=str)
@pytest.mark.parametrize("loop", [algorithms.eaSimple, algorithms.eaMuCommaLambda])
def test_deap_gives_the_survivors_raw_median_of_the_first_objective(loop, weights):
    population, toolbox = vector_search(None, 1, type("F", (base.Fitness,), {"weights": weights}))
    toolbox.register("evaluate", lambda one: one[: len(weights)])
    stats = tools.Statistics(lambda one: one.fitness.values[0])
    stats.register("median", np.median)
    campaign, sizes = Campaign(horizon=5), () if loop is algorithms.eaSimple else (10, 14)
    attached = stopgen_deap.attach(loop, campaign, solved=lambda one: False)
    _, logbook = attached(population, toolbox, *sizes, 0.5, 0.4, 5, stats=stats, verbose=False)
    assert campaign.direction == ("max" if weights[0] > 0 else "min")
    assert attached.run.record.curve.median == pytest.approx(logbook.select("median"))


def test_a_deap_monitor_can_be_shown_the_whole_population():
    population = [Vector() for _ in range(3)]
    for individual, value in zip(population, (1, 2, 7), strict=True):
        individual.fitness.values = (value,)
    with stopgen_deap.Monitor(Campaign(horizon=9), target=0) as monitor:
        monitor.report(0, population[::2])
        monitor.report(1, population[2:], population=population)
    assert monitor.run.record.curve.median.tolist() == [4, 2]


def test_pygad_gives_the_median_of_the_first_objective():
    ga = small_ga(
        Objective(),
        1,
        3,
        fitness_func=lambda ga, genes, index: genes[:2].tolist(),
        parent_selection_type="nsga2",
    )
    attached = stopgen_pygad.attach(ga.run, Campaign(horizon=3), target=(99, 99))
    attached()
    expected = np.median(ga.last_generation_fitness[:, 0])
    assert attached.run.record.curve.median[-1] == pytest.approx(expected)


def test_pymoo_leaves_the_infeasible_out_of_the_curve():
    def note(algorithm):
        values, feasible = algorithm.pop.get("F", "feas")
        shares.append(feasible.mean())
        medians.append(np.median(values[feasible]) if feasible.any() else NAN)

    medians, shares = [], []
    attached = stopgen_pymoo.attach(minimize, Campaign(horizon=25), target=-99)
    attached(get_problem("g1"), GA(pop_size=30), ("n_gen", 26), seed=1, callback=note)
    curve = attached.run.record.curve
    assert shares[0] == 0 and any(0 < share < 1 for share in shares)
    assert curve.median == pytest.approx(medians, nan_ok=True)
    assert np.isnan(curve.best).tolist() == [share == 0 for share in shares]


def test_pymoo_takes_a_fitness_that_was_set_as_a_list():
    problem = get_problem("sphere")
    with stopgen_pymoo.StopgenTermination(Campaign(horizon=9), target=-1) as hook:
        algorithm = GA(pop_size=3).setup(problem, termination=hook, seed=1)
        infills = algorithm.ask()
        for individual, value in zip(infills, (4.0, 1.0, 2.0), strict=True):
            individual.F = [value]
        algorithm.tell(infills=infills)
    assert hook.run.record.curve == Curve([0], [1], [2], "min")


@pytest.mark.parametrize(
    ("indicator", "target", "direction"),
    [(HV(ref_point=np.array([9, 9])), 99, "max"), (IGD(np.array([[0, 0]])), -1, "min")],
    ids=["HV", "IGD"],
)
def test_pymoo_stops_by_an_indicator_which_has_no_median(indicator, target, direction):
    campaign = Campaign(horizon=9, rule=StopAt(4))
    attached = stopgen_pymoo.attach(minimize, campaign, target=target, indicator=indicator)
    result = attached(ZDT, NSGA2(10), ("n_gen", 10), seed=1, run_id=waiting_run(campaign, False))
    record = attached.run.record
    assert (record.outcome, result.algorithm.evaluator.n_eval) == ("stopped", 50)
    assert (record.curve.direction, record.curve.best[-1]) == (direction, record.best)
    assert np.isnan(record.curve.median).all()


def test_pymoo_asks_for_an_indicator_to_stop_several_objectives_by():
    campaign = Campaign(horizon=9, rule=Stagnation(3))
    with pytest.raises(ValueError, match=r"2 objectives.*indicator="):
        stopgen_pymoo.attach(minimize, campaign, target=(0, 0))(ZDT, NSGA2(10), ("n_gen", 10))
    assert (campaign.records(), campaign.direction) == ([], None)


@pytest.mark.parametrize("name", ["deap-eaSimple", "pymoo-attach-minimize-GA", "pygad-elitist"])
def test_the_learned_rule_stops_an_adapters_stuck_runs(name):
    def floored(seed):
        floor = 0 if seed % 2 else 5  # every other run cannot succeed
        return Objective(lambda number, value: max(value, floor))

    (driver,) = (one for one in DRIVERS if one.name == name)
    campaign = Campaign(horizon=20, method="curves", epsilon=0.2, planned_runs=30, seed=1)
    for seed in range(30):
        state, adapter = driver.adapted(campaign, floored(seed), seed, 20, target=1)
        if (record := adapter.run.record).outcome == "stopped":
            assert state == driver.stock(floored(seed), seed, record.generation)
    assert sum(record.outcome == "stopped" for record in campaign.records()[::2]) >= 5


def test_a_pymoo_checkpoint_resumes_with_its_curve_and_its_rule():
    def algorithm():
        campaign = Campaign(horizon=9, rule=StopAt(6))
        hook = stopgen_pymoo.StopgenTermination(
            campaign, target=-1, run_id=waiting_run(campaign, audit=False)
        )
        return campaign, GA(pop_size=8).setup(get_problem("sphere"), termination=hook, seed=1)

    unbroken, first = algorithm()
    first.run()
    broken, second = algorithm()
    for _ in range(3):
        second.next()
    checkpoint, state = cloudpickle.dumps(second), np.random.get_state()
    second.next()  # work that is lost
    np.random.set_state(state)  # older versions of pymoo draw from it
    cloudpickle.loads(checkpoint).run()
    expected, record = unbroken.records()[-1], broken.records()[-1]
    assert (record.outcome, record.generation, record.curve) == ("stopped", 6, expected.curve)
