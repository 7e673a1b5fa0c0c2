"""What is particular to DEAP."""

import operator
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base, gp, tools

from adapter_drivers import Objective
from adapter_drivers.for_deap import (
    PRIMITIVES,
    STOCK_LOOPS,
    Tree,
    Vector,
    generate_update_arguments,
    random_state,
    simple_arguments,
    snapshot,
    tree_search,
    vector_search,
)
from stopgen import Campaign, StopgenWarning, run_campaign
from stopgen_deap import Monitor, attach

each_loop = pytest.mark.parametrize("driver", STOCK_LOOPS, ids=lambda driver: driver.name)


def scored(*values, weights=(-1.0,)):
    individual = Vector(fitness=type("Fitness", (base.Fitness,), {"weights": weights}))
    individual.fitness.values = values
    return individual


def tree(text, evaluate, primitives=PRIMITIVES):
    result = Tree.from_string(text, primitives)
    result.fitness.values = evaluate(result)
    return result


def error_from_square(individual):
    function = gp.compile(individual, PRIMITIVES)
    return (sum(abs(function(x) - x * x) for x in range(-3, 4)),)


def metrics_of(individual, evaluate, target=0):
    with Monitor(Campaign(horizon=5), target=target, prune_with=evaluate) as monitor:
        monitor.report(0, [individual])
    return monitor.run.record.metrics


@each_loop
def test_prints_and_logs_as_the_stock_loop_does(driver, capsys):
    def output(loop, last):
        stats = tools.MultiStatistics(
            fitness=tools.Statistics(lambda one: one.fitness.values), size=tools.Statistics(len)
        )
        stats.register("mean", np.mean)
        _, logbook = loop(*driver.arguments(Objective(), 1, last), stats=stats, verbose=True)
        return capsys.readouterr().out, logbook, logbook.chapters, logbook.buffindex

    attached = attach(driver.loop, Campaign(horizon=9, frozen_cap=4), target=-1)
    assert output(attached, 9) == output(driver.loop, 4)


@each_loop
def test_the_warning_names_the_ngen_to_use(driver):
    ngen = 10 if driver.loop is algorithms.eaGenerateUpdate else 9
    with pytest.warns(StopgenWarning, match=f"generation 8,.*use ngen={ngen}$"):
        driver.adapted(Campaign(horizon=9), Objective(), 1, 8, target=1e9)


def test_takes_keywords_and_updates_the_population_in_place():
    population, toolbox = vector_search(Objective(), 1)
    ea_simple = attach(algorithms.eaSimple, Campaign(horizon=3), target=-1)
    returned, logbook = ea_simple(
        toolbox=toolbox, population=population, cxpb=0.5, mutpb=0.2, ngen=np.int64(3), verbose=False
    )
    assert returned is population
    assert logbook.select("gen") == [0, 1, 2, 3]


def test_uses_the_users_map_and_operators_that_change_mid_run():
    def evolve(loop):
        population, toolbox = vector_search(Objective(), 1)
        batches = []
        toolbox.register("map", lambda f, items: batches.append(len(items)) or map(f, items))
        own_map, stats = toolbox.map, tools.Statistics()
        stats.register(
            "anneal", lambda _: toolbox.register("mutate", tools.mutShuffleIndexes, indpb=1)
        )
        loop(population, toolbox, 0.5, 0.5, 4, stats, verbose=False)
        assert toolbox.map is own_map
        return snapshot(population), batches

    attached = attach(algorithms.eaSimple, Campaign(horizon=4), target=-1)
    assert evolve(attached) == evolve(algorithms.eaSimple)


@pytest.mark.parametrize("loop", [algorithms.eaMuPlusLambda, algorithms.eaMuCommaLambda])
def test_sees_a_success_that_selection_drops(loop):
    objective = Objective(lambda number, value: -1.0 if number == 12 else value)
    population, toolbox = vector_search(objective, 1)
    toolbox.register("select", tools.selWorst)
    attached = attach(loop, Campaign(horizon=5), target=-1)
    attached(population, toolbox, 10, 14, 0.5, 0.5, 5, verbose=False)
    assert (attached.run.record.outcome, attached.run.record.generation) == ("solved", 1)
    assert attached.winner not in population


def test_sees_a_success_that_came_with_its_fitness():
    population, toolbox = vector_search(Objective(), 1)
    population[3].fitness.values = (-1.0,)
    ea_simple = attach(algorithms.eaSimple, Campaign(horizon=5), target=-1)
    ea_simple(population, toolbox, 0.5, 0.2, 5, verbose=False)
    assert (ea_simple.run.record.generation, ea_simple.run.record.evaluations) == (0, 9)


@pytest.mark.parametrize("weight", [1.0, 0.1, -1.0, -0.7])
def test_the_target_is_raw_and_the_weight_gives_its_side(weight):
    for target in range(-50, 50):  # dividing the weight out again spoils some of these
        short = target - np.sign(weight) / 2
        monitor = Monitor(Campaign(horizon=5), target=target)
        assert not monitor.report(0, [scored(short, weights=(weight,))])
        assert monitor.report(1, [scored(target, weights=(weight,))])


def test_one_individual_must_meet_every_objectives_target():
    weights = (1.0, -1.0)
    monitor = Monitor(Campaign(horizon=5), target=(10, 3))
    assert not monitor.report(0, [scored(99, 4, weights=weights), scored(9, 0, weights=weights)])
    assert monitor.report(1, [scored(99, 4, weights=weights), scored(10, 3, weights=weights)])
    assert monitor.winner.fitness.values == (10, 3)


def test_a_lone_number_is_refused_for_several_objectives():
    campaign = Campaign(horizon=5)
    with pytest.raises(ValueError, match="2 objective"), Monitor(campaign, target=1) as monitor:
        monitor.report(0, [scored(1, 1, weights=(1.0, -1.0))])
    assert campaign.records() == []


@pytest.mark.filterwarnings("ignore:this run can only reach")
def test_a_loop_resumed_from_a_checkpoint_is_one_run(tmp_path):
    whole = Objective()
    expected, _ = algorithms.eaSimple(*simple_arguments(whole, 1, 7), verbose=False)

    population, toolbox = vector_search(Objective(), 1)
    first = Campaign(tmp_path / "runs.db", horizon=10, frozen_cap=7)
    ea_simple = attach(algorithms.eaSimple, first, target=-1)
    ea_simple(population, toolbox, 0.6, 0.4, 4, verbose=False, run_id="a")
    checkpoint = pickle.dumps((population, random.getstate()))
    first.unfreeze()

    reopened = Campaign(tmp_path / "runs.db", horizon=10)
    population, state = pickle.loads(checkpoint)
    random.setstate(state)
    ea_simple = attach(algorithms.eaSimple, reopened, target=-1)
    ea_simple(population, toolbox, 0.6, 0.4, 6, verbose=False, run_id="a", offset=4)
    (record,) = reopened.records()
    assert (record.outcome, record.generation) == ("capped", 7)
    assert (record.evaluations, record.best) == (len(whole.values), min(whole.values))
    assert snapshot(population) == snapshot(expected)


@pytest.mark.parametrize(("offset", "evaluations", "best"), [(0, 1, 5), (2, 3, 1)])
def test_a_resumed_run_continues_its_counts_unless_it_starts_again(offset, evaluations, best):
    campaign = Campaign(horizon=9)
    Monitor(campaign, target=0, run_id=1, budget=2).report(2, [scored(1), scored(2)])
    monitor = Monitor(campaign, target=0, run_id=1, offset=offset)
    monitor.report(0, [scored(5)])
    record = monitor.run.record
    assert (record.generation, record.evaluations, record.best) == (offset, evaluations, best)


def test_stop_iteration_from_the_statistics_is_giving_up():
    patience = iter(range(2))
    stats = tools.Statistics()
    stats.register("patience", lambda _: next(patience))
    ea_simple = attach(algorithms.eaSimple, Campaign(horizon=5), target=-1)
    with pytest.raises(StopIteration):
        ea_simple(*simple_arguments(Objective(), 1, 5), stats, verbose=False)
    assert (ea_simple.run.record.outcome, ea_simple.run.record.generation) == ("gave_up", 2)


def test_a_crash_before_the_first_report_is_recorded():
    campaign = Campaign(horizon=5)
    with pytest.raises(OSError, match="no data"), Monitor(campaign, target=0):
        raise OSError("no data")
    assert [(one.outcome, one.generation) for one in campaign.records()] == [("crashed", None)]


def test_each_thread_sees_its_own_run():
    ea_simple = attach(algorithms.eaSimple, Campaign(horizon=2), target=-1)
    both_done = threading.Barrier(2, timeout=60)

    def evolve(name):
        ea_simple(*simple_arguments(Objective(), 1, 2), verbose=False, run_id=name)
        both_done.wait()
        return ea_simple.run.id

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(evolve, "ab")) == ["a", "b"]
    with pytest.raises(AttributeError, match="no run yet"):
        _ = ea_simple.run


def test_a_used_loop_pickles_into_the_same_campaign(monkeypatch):
    campaign = Campaign(horizon=2)
    ea_simple = attach(algorithms.eaSimple, campaign, target=-1)
    monkeypatch.setattr(algorithms, "eaSimple", ea_simple)
    ea_simple(*simple_arguments(Objective(), 1, 2), verbose=False)
    pickle.loads(pickle.dumps(ea_simple))(*simple_arguments(Objective(), 2, 2), verbose=False)
    assert len(campaign.records()) == 2


def test_the_winner_is_a_copy():
    individual, monitor = scored(0), Monitor(Campaign(horizon=5), target=0)
    monitor.report(0, [individual])
    del individual.fitness.values
    assert monitor.winner.fitness.values == (0,)


def test_pruning_removes_dead_code_from_a_copy():
    text = "add(mul(add(ARG0, sub(ARG0, ARG0)), ARG0), mul(sub(ARG0, ARG0), ARG0))"
    individual = tree(text, error_from_square)
    assert metrics_of(individual, error_from_square) == {"size": 13, "pruned_size": 3}
    assert (str(individual), individual.fitness.values) == (text, (0,))


def test_without_a_winner_the_sizes_are_the_best_trees():
    best = tree("mul(ARG0, add(ARG0, sub(ARG0, ARG0)))", error_from_square)
    with Monitor(Campaign(horizon=5), target=-1, prune_with=error_from_square) as monitor:
        monitor.report(0, [best])
        monitor.report(1, [tree("ARG0", error_from_square)])
    assert monitor.run.record.metrics == {"size": 7, "pruned_size": 3}


def test_pruning_respects_types():
    typed = gp.PrimitiveSetTyped("main", [float], bool)
    typed.addPrimitive(bool, [float], bool, name="nonzero")
    typed.addPrimitive(operator.not_, [bool], bool)

    def evaluate(individual):
        return (float(not gp.compile(individual, typed)(2.0)),)

    individual = tree("not_(not_(nonzero(ARG0)))", evaluate, typed)
    assert metrics_of(individual, evaluate)["pruned_size"] == 2  # ARG0 alone would score the same


def test_pruning_keeps_code_without_which_evaluation_fails():
    def evaluate(individual):
        return (1 / gp.compile(individual, PRIMITIVES)(2) - 1 / (len(individual) - 1),)

    assert metrics_of(tree("add(ARG0, ARG0)", evaluate), evaluate)["pruned_size"] == 3


def test_pruning_is_not_counted_and_leaves_the_random_state():
    def evolve(prune):
        noisy = Objective(lambda _, value: value + random.random() + np.random.random())
        ea_simple = attach(algorithms.eaSimple, Campaign(horizon=3), target=-1, prune=prune)
        population, _ = ea_simple(*tree_search(noisy, 1), 0.5, 0.5, 3, verbose=False)
        record = ea_simple.run.record
        assert (
            ("pruned_size" in record.metrics) == prune == (len(noisy.values) > record.evaluations)
        )
        return snapshot(population), random_state(), record.evaluations, record.metrics["size"]

    assert evolve(prune=True) == evolve(prune=False)


def call(campaign, last=5, prune=False, **keywords):
    ea_simple = attach(algorithms.eaSimple, campaign, target=0, prune=prune)
    ea_simple(*simple_arguments(Objective(), 1, last), **keywords)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (
            lambda campaign: attach(algorithms.varAnd, campaign, target=0),
            "use stopgen_deap.Monitor",
        ),
        (lambda campaign: attach(algorithms.eaSimple, "runs.db", target=0), "stopgen.Campaign"),
        (lambda campaign: call(campaign, last=-1), "ngen must be 0 or more"),
        (lambda campaign: call(campaign, last=2.5), "ngen must be a whole number"),
        (lambda campaign: call(campaign, offset=2), "give its run_id"),
        (lambda campaign: call(campaign, offset=-1, run_id=1), "offset must be 0 or more"),
        (lambda campaign: call(campaign, prune=True), "only a gp.PrimitiveTree"),
        (lambda campaign: call(campaign, generations=3), "unexpected keyword"),
        (lambda campaign: Monitor(campaign, target=0).report(-1, [scored(1)]), "0 or more"),
        (lambda campaign: Monitor(campaign, target=0).report(0, [Vector()]), "after evaluating"),
        (lambda campaign: Monitor(campaign, target=0).report(0, [1.5]), "individuals"),
        (
            lambda campaign: attach(algorithms.eaGenerateUpdate, campaign, target=0)(
                *generate_update_arguments(Objective(), 1, -1)
            ),
            "ngen must be 1 or more",
        ),
    ],
)
def test_misuse_says_what_to_change_and_records_nothing(misuse, message):
    campaign = Campaign(horizon=5)
    with pytest.raises((TypeError, ValueError), match=message):
        misuse(campaign)
    assert campaign.records() == []


@pytest.mark.parametrize(
    ("loop", "arguments"),
    [
        (algorithms.eaSimple, simple_arguments),
        (algorithms.eaGenerateUpdate, generate_update_arguments),
    ],
)
@pytest.mark.filterwarnings("ignore:this run can only reach")
def test_a_loop_called_in_parts_must_be_told_its_offset(loop, arguments):
    def in_two_parts(campaign, seed, **second):
        attached, given = attach(loop, campaign, target=-1), arguments(Objective(), seed, 3)
        attached(*given, verbose=False)
        attached(*given, verbose=False, **second)

    campaign = Campaign(horizon=20)
    with pytest.raises(ValueError, match=r"got to generation 3.*offset="):
        run_campaign(campaign, in_two_parts, 1, progress=False)
    run_campaign(campaign, partial(in_two_parts, offset=0), 1, progress=False)
    assert [(record.outcome, record.generation) for record in campaign.records()] == [("budget", 3)]


def test_a_loop_that_counts_from_1_and_starts_again_counts_from_nothing():
    campaign = Campaign(horizon=20)
    for last in 5, 2:
        with Monitor(campaign, target=-1, run_id="a", budget=last) as monitor:
            for generation in range(1, last + 1):
                monitor.report(generation, [scored(1.0)], nevals=10)
    assert monitor.run.record.evaluations == 20


@pytest.mark.filterwarnings("ignore:this run can only reach")
def test_a_second_try_with_a_mostly_seeded_population_is_only_warned_of():
    ea_simple = attach(algorithms.eaSimple, Campaign(horizon=5), target=-1)
    ea_simple(*simple_arguments(Objective(), 1, 2), verbose=False, run_id="a")
    population, *others = simple_arguments(Objective(), 1, 5)
    population[:7] = [scored(0.5) for _ in range(7)]
    for seeded in population[:7]:
        seeded[:] = [1, 2, 3]
    with pytest.warns(StopgenWarning, match="got to generation 2") as caught:
        ea_simple(population, *others, verbose=False, run_id="a")
    assert (len(caught), ea_simple.run.record.outcome) == (1, "horizon")


def test_a_loop_may_go_back_to_its_checkpoint_of_generation_0():
    campaign = Campaign(horizon=9)
    with Monitor(campaign, target=-1, run_id="a", budget=2) as monitor:
        for generation in range(3):
            monitor.report(generation, [scored(1.0)])
    with Monitor(campaign, target=-1, run_id="a", budget=1) as monitor:
        with pytest.warns(StopgenWarning, match="got to generation 2"):
            monitor.report(0, [scored(1.0)], nevals=0)
        monitor.report(1, [scored(1.0)])
    assert (monitor.run.record.outcome, monitor.run.record.generation) == ("budget", 1)


def test_ngen_may_stand_for_no_limit():
    ea_simple = attach(algorithms.eaSimple, Campaign(horizon=10, unit="evaluations"), target=-1)
    ea_simple(*simple_arguments(Objective(), 1, 2**63 - 1), verbose=False)
    assert (ea_simple.run.record.outcome, ea_simple.run.record.generation) == ("horizon", 0)


@pytest.mark.parametrize("driver", STOCK_LOOPS[:3], ids=lambda driver: driver.name)
def test_a_fitness_that_selection_overwrote_is_no_success(driver):
    def select(individuals, k):
        for one in individuals:
            one.fitness.values = (one.fitness.values[0] - 99,)
        return tools.selTournament(individuals, k, tournsize=3)

    arguments = driver.arguments(objective := Objective(), 3, 6)
    arguments[1].register("select", select)
    attached = attach(driver.loop, Campaign(horizon=6), target=-1)
    attached(*arguments, verbose=False)
    record = attached.run.record
    assert (record.outcome, record.best) == ("horizon", min(objective.values))
    assert Objective()(record.solution) == record.best
