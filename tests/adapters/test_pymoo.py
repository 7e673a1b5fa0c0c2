"""What is particular to pymoo."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from unittest import mock

import cloudpickle
import numpy as np
import pytest
from pymoo.algorithms.moo.moead import MOEAD
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.rvea import RVEA
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES, SimpleCMAES
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.nelder import NelderAndMeadTermination, NelderMead
from pymoo.constraints.eps import AdaptiveEpsilonConstraintHandling
from pymoo.core.callback import Callback, CallbackCollection
from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination, TerminateIfAll, TerminateIfAny
from pymoo.indicators.hv import HV
from pymoo.indicators.igd import IGD
from pymoo.operators.crossover.nox import NoCrossover
from pymoo.operators.mutation.nom import NoMutation
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.termination import get_termination
from pymoo.termination.default import DefaultSingleObjectiveTermination

from adapter_drivers.for_pymoo import Box, Log, run_pickled, small_ga, snapshot, stop_now
from stopgen import Campaign, RunFinishedError, SetupMismatchError, StopgenWarning, run_campaign
from stopgen_pymoo import StopgenCallback, StopgenTermination, attach

SPHERE, ZDT = get_problem("sphere", n_var=3), get_problem("zdt1", n_var=4)
DIRECTIONS = np.linspace([0.0, 1.0], [1.0, 0.0], 8)
VOLUME = HV(ref_point=np.array([1.5, 8.0]))
DISTANCE = IGD(ZDT.pareto_front())

each_form = pytest.mark.parametrize("form", ["attach", "callback", "termination"])


class Forbidden(Problem):
    """Every point has excellent objectives, and none is feasible."""

    def __init__(self, n_obj):
        super().__init__(n_var=2, n_obj=n_obj, n_ieq_constr=1, xl=0.0, xu=1.0)

    def _evaluate(self, X, out, *args, **kwargs):
        out["F"], out["G"] = np.zeros((len(X), self.n_obj)), 1 + X[:, 0]


class Counter(Callback):
    def notify(self, algorithm):
        self.data[algorithm.n_gen] = True


def adapter_for(form, campaign, callback=None, **target):
    """An adapter, and a `minimize` to the horizon that uses it."""
    budget = ("n_gen", campaign.horizon + 1)
    options = {"seed": 1} if callback is None else {"seed": 1, "callback": callback}
    if form == "attach":
        adapter = attach(minimize, campaign, **target)
        return adapter, partial(adapter, termination=budget, **options)
    if form == "callback":
        adapter = StopgenCallback(campaign, callback=callback, **target)
        return adapter, partial(minimize, termination=budget, seed=1, callback=adapter)
    adapter = StopgenTermination(campaign, **target)
    return adapter, partial(minimize, termination=adapter, **options)


def endings(campaign):
    return [(record.outcome, record.generation) for record in campaign.records()]


@each_form
def test_one_adapter_serves_many_calls_and_all_their_copies(form):
    campaign = Campaign(horizon=6, frozen_cap=4)
    adapter, solve = adapter_for(form, campaign, target=-1)
    algorithm = small_ga()
    for seed in range(3):
        result = solve(SPHERE, algorithm, save_history=True, seed=seed)
        assert (len(result.history), result.algorithm.n_gen) == (5, 6)
        assert adapter.run.record == campaign.records()[-1]
    assert endings(campaign) == [("capped", 4)] * 3
    assert algorithm.problem is None


def test_a_callback_given_to_the_constructor():
    campaign = Campaign(horizon=3)
    callback = StopgenCallback(campaign, target=1e9)
    algorithm = small_ga(callback=callback)
    for seed in range(2):
        result = minimize(SPHERE, algorithm, ("n_gen", 4), seed=seed)
        assert callback.winner.F == result.F
    assert endings(campaign) == [("solved", 0)] * 2


def test_attach_keeps_the_constructors_callback():
    solve = attach(minimize, Campaign(horizon=2), target=-1)
    result = solve(SPHERE, small_ga(callback=Counter()), ("n_gen", 3), seed=1)
    assert list(result.algorithm.callback.data) == [1, 2, 3]


def test_in_a_callback_collection_beside_a_later_stopping_rule():
    class Impatient(Callback):
        def update(self, algorithm):
            if algorithm.n_gen == 3:
                stop_now(algorithm)

    campaign = Campaign(horizon=9)
    both = CallbackCollection(StopgenCallback(campaign, target=-1), Impatient())
    minimize(SPHERE, small_ga(), ("n_gen", 10), seed=1, callback=both)
    assert endings(campaign) == [("gave_up", 2)]


def test_prints_as_the_stock_run_does(capsys):
    minimize(SPHERE, small_ga(), ("n_gen", 4), seed=1, verbose=True)
    expected = capsys.readouterr().out
    solve = attach(minimize, Campaign(horizon=9, frozen_cap=3), target=-1)
    solve(SPHERE, small_ga(), ("n_gen", 10), seed=1, verbose=True)
    assert capsys.readouterr().out == expected


def test_n_gen_equal_to_the_horizon_is_one_short():
    campaign = Campaign(horizon=5)
    with pytest.warns(StopgenWarning, match=r'generation 4,.*use \("n_gen", 6\)'):
        attach(minimize, campaign, target=-1)(SPHERE, small_ga(), ("n_gen", 5), seed=1)
    assert endings(campaign) == [("budget", 4)]


@pytest.mark.parametrize(
    ("termination", "ending"),
    [
        (("n_eval", 24), ("budget", 2)),
        (("time", 1e-9), ("budget", 0)),
        (DefaultSingleObjectiveTermination(n_max_evals=24), ("budget", 2)),
        (TerminateIfAny(NoTermination(), get_termination("n_eval", 24)), ("budget", 2)),
        (TerminateIfAll(get_termination("n_gen", 4), get_termination("n_eval", 9)), ("budget", 3)),
        (("fmin", 1e9), ("gave_up", 0)),
        (NoTermination(), ("horizon", 9)),
    ],
)
def test_limits_censor_and_rules_give_up(termination, ending):
    campaign = Campaign(horizon=9)
    callback = StopgenCallback(campaign, target=-1)
    minimize(SPHERE, small_ga(), termination, seed=1, callback=callback)
    assert endings(campaign) == [ending]


def test_without_a_termination_the_default_one_stays():
    flat = Box(lambda x: 1.0)
    stock = minimize(flat, small_ga(), seed=1).algorithm
    campaign = Campaign(horizon=200)
    result = attach(minimize, campaign, target=0)(flat, small_ga(), seed=1)
    assert snapshot(result.algorithm) == snapshot(stock)
    assert endings(campaign) == [("gave_up", stock.n_gen - 2)]


@each_form
@pytest.mark.parametrize(
    "algorithm",
    [CMAES(tolfun=1.0), small_ga(crossover=NoCrossover(), mutation=NoMutation())],
    ids=["converged", "no offspring"],
)
def test_an_algorithm_that_ends_itself_gives_up(form, algorithm):
    stock = minimize(SPHERE, algorithm, ("n_gen", 201), seed=1).algorithm
    campaign = Campaign(horizon=200)
    adapter_for(form, campaign, target=-1)[1](SPHERE, algorithm)
    assert endings(campaign) == [("gave_up", stock.n_gen - 2)]


def test_terminate_alone_costs_a_generation_which_is_recorded():
    campaign = Campaign(horizon=9)
    _, solve = adapter_for("attach", campaign, lambda one: one.termination.terminate(), target=-1)
    solve(SPHERE, small_ga())
    assert endings(campaign) == [("gave_up", 1)]


@each_form
@pytest.mark.parametrize(
    ("problem", "algorithm"),
    [
        (ZDT, partial(RVEA, DIRECTIONS)),
        (ZDT, partial(NSGA2, pop_size=8)),
        (ZDT, partial(MOEAD, DIRECTIONS, n_neighbors=3)),
        (get_problem("g1"), lambda: AdaptiveEpsilonConstraintHandling(small_ga())),
    ],
    ids=["RVEA", "NSGA2", "MOEAD", "epsilon"],
)
def test_a_cap_leaves_the_budget_that_algorithms_read(form, problem, algorithm):
    stock, log = Log(give_up_at=5), Log()
    minimize(problem, algorithm(), ("n_gen", 21), seed=1, callback=stock)
    campaign = Campaign(horizon=20, frozen_cap=5)
    adapter_for(form, campaign, log, solved=lambda _: False)[1](problem, algorithm())
    assert log == stock
    assert endings(campaign) == [("capped", 5)]
    assert campaign.records()[0].evaluations == 48


@pytest.mark.parametrize(("indicator", "best"), [(VOLUME, max), (DISTANCE, min)], ids=["HV", "IGD"])
@pytest.mark.parametrize("algorithm", [NSGA2(pop_size=8), RVEA(DIRECTIONS)], ids=["NSGA2", "RVEA"])
def test_the_first_hit_of_an_indicator_counts(algorithm, indicator, best):
    history = minimize(ZDT, algorithm, ("n_gen", 11), seed=1, save_history=True).history
    values = [indicator(entry.opt.get("F")) for entry in history]
    target, campaign = best(values[:8]), Campaign(horizon=10)
    adapter, solve = adapter_for("attach", campaign, target=target, indicator=indicator)
    solve(ZDT, algorithm)
    assert endings(campaign) == [("solved", values.index(target))]
    assert adapter.run.record.best == indicator(adapter.winner.get("F")) == target


def test_one_target_for_each_objective():
    adapter, solve = adapter_for("attach", Campaign(horizon=30), target=(0.4, 1.5))
    solve(ZDT, NSGA2(pop_size=8))
    assert adapter.run.record.generation > 0
    assert (adapter.winner.F <= (0.4, 1.5)).all()


def test_another_reference_point_is_another_target():
    campaign = Campaign(horizon=1)
    adapter_for("attach", campaign, target=1, indicator=VOLUME)[1](ZDT, NSGA2(pop_size=8))
    _, solve = adapter_for("attach", campaign, target=1, indicator=HV(ref_point=np.ones(2)))
    with pytest.raises(SetupMismatchError, match=r"\(1.5, 8\).*\(1, 1\)"):
        solve(ZDT, NSGA2(pop_size=8))


@pytest.mark.parametrize(
    ("n_obj", "target"),
    [
        (1, {"target": 1}),
        (1, {"solved": lambda _: True}),
        (2, {"target": (1, 1)}),
        (2, {"solved": lambda _: True}),
        (2, {"target": 10, "indicator": DISTANCE}),
        (2, {"target": 0.1, "indicator": VOLUME}),
    ],
)
def test_an_infeasible_optimum_is_no_success(n_obj, target):
    campaign = Campaign(horizon=2)
    algorithm = small_ga() if n_obj == 1 else NSGA2(pop_size=8)
    adapter_for("attach", campaign, **target)[1](Forbidden(n_obj), algorithm)
    assert [(one.outcome, one.best) for one in campaign.records()] == [("horizon", None)]


def test_the_winner_under_constraints_is_the_best_feasible_solution():
    problem = get_problem("g24")
    reached = minimize(problem, small_ga(), ("n_gen", 11), seed=1).F[0]
    adapter, solve = adapter_for("attach", Campaign(horizon=30), target=reached)
    result = solve(problem, small_ga())
    assert adapter.winner.feas
    assert adapter.winner.F[0] == result.F[0] == adapter.run.record.best == reached


@pytest.mark.filterwarnings("ignore:this run can only reach")
@pytest.mark.parametrize(("n_gen", "ending"), [(10, ("capped", 4)), (3, ("budget", 2))])
def test_asking_on_after_termination_records_once(n_gen, ending):
    campaign = Campaign(horizon=9, frozen_cap=4)
    callback = StopgenCallback(campaign, target=-1)
    algorithm = small_ga().setup(SPHERE, termination=("n_gen", n_gen), callback=callback, seed=1)
    for _ in range(8):
        algorithm.tell(infills=Evaluator().eval(SPHERE, algorithm.ask()))
    assert endings(campaign) == [ending]
    assert callback.run.record.evaluations == 8 * (ending[1] + 1)  # those that it was told


@pytest.mark.filterwarnings("ignore:this run can only reach")
def test_a_run_out_of_budget_goes_on_under_a_larger_one():
    campaign = Campaign(horizon=5)
    callback = StopgenCallback(campaign, target=-1)
    algorithm = minimize(SPHERE, small_ga(), ("n_gen", 3), seed=1, callback=callback).algorithm
    algorithm.termination = get_termination("n_gen", 6)
    minimize(SPHERE, algorithm)
    assert endings(campaign) == [("horizon", 5)]


def test_interleaved_algorithms_are_separate_runs():
    campaign = Campaign(horizon=3)
    callback = StopgenCallback(campaign, target=-1)
    algorithms = [GA(pop_size=size).setup(SPHERE, callback=callback, seed=1) for size in (6, 8)]
    for algorithm in algorithms * 4:
        algorithm.next()
    assert [(one.generation, one.evaluations) for one in campaign.records()] == [(3, 24), (3, 32)]


@pytest.fixture(scope="module")
def new_process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda task: pool.submit(run_pickled, cloudpickle.dumps(task)).result()


@pytest.mark.slow
@each_form
@pytest.mark.parametrize("attached", [False, True], ids=["by minimize", "by attach"])
def test_a_checkpoint_resumes_its_run_in_a_new_process(form, attached, tmp_path, new_process):
    store, checkpoint = tmp_path / "runs.db", tmp_path / "checkpoint"

    def save_then_fail(algorithm):
        if algorithm.n_gen == 3 and not checkpoint.exists():
            checkpoint.write_bytes(cloudpickle.dumps((algorithm, np.random.get_state())))
            raise OSError("power cut")

    def resume():
        solve = attach(minimize, Campaign(store, horizon=9), target=-1) if attached else minimize
        algorithm, state = pickle.loads(checkpoint.read_bytes())
        np.random.set_state(state)  # older versions of pymoo draw from it
        return solve(SPHERE, algorithm).pop.get("X").tolist()

    campaign = Campaign(store, horizon=9, frozen_cap=6)
    adapter, solve = adapter_for(form, campaign, save_then_fail, target=-1)
    with pytest.raises(OSError, match="power cut"):
        solve(SPHERE, small_ga())
    campaign.unfreeze()

    stock = minimize(SPHERE, small_ga(), ("n_gen", 7), seed=1)
    assert new_process(resume) == stock.pop.get("X").tolist()
    with pytest.raises(RunFinishedError):
        new_process(resume)
    (record,) = campaign.records()
    assert (record.id, record.outcome, record.generation) == (adapter.run.id, "capped", 6)
    assert (record.evaluations, record.best) == (stock.algorithm.evaluator.n_eval, stock.F[0])


def test_cmaes_cannot_be_resumed_and_has_not_given_up():
    campaign = Campaign(horizon=9)
    algorithm = CMAES().setup(SPHERE, termination=StopgenTermination(campaign, target=-1), seed=1)
    for _ in range(3):
        algorithm.next()
    minimize(SPHERE, algorithm)
    assert endings(campaign) == [("interrupted", 3)]


def test_the_progress_bar_moves_towards_the_horizon_and_fills_at_the_cap():
    shown = []
    campaign = Campaign(horizon=9, frozen_cap=3)
    _, solve = adapter_for(
        "termination", campaign, lambda one: shown.append(one.termination.perc), target=-1
    )
    solve(SPHERE, small_ga(), progress=True)
    assert shown == [0.1, 0.2, 0.3, 1.0]


def test_a_copy_made_between_steps_resumes_only_in_its_own_campaign():
    campaign = Campaign(horizon=5)
    algorithm = small_ga().setup(
        SPHERE, termination=StopgenTermination(campaign, target=-1), seed=1
    )
    for _ in range(3):
        algorithm.next()
    with pytest.raises(ValueError, match="belongs to"):
        attach(minimize, Campaign(horizon=5), target=-1)(SPHERE, algorithm)
    with pytest.raises(ValueError, match="leave run_id out"):
        attach(minimize, campaign, target=-1)(SPHERE, algorithm, run_id="other")
    deepcopy(algorithm).run()
    assert [(one.outcome, one.evaluations) for one in campaign.records()] == [("horizon", 48)]


@pytest.mark.filterwarnings("ignore:this run can only reach")
def test_a_new_algorithm_carries_a_run_on_from_an_offset():
    campaign = Campaign(horizon=5)
    solve = attach(minimize, campaign, target=-1)
    first = solve(SPHERE, small_ga(), ("n_gen", 3), seed=1, run_id="a")
    solve(SPHERE, small_ga(sampling=first.pop), ("n_gen", 4), seed=2, run_id="a", offset=2)
    assert endings(campaign) == [("horizon", 5)]
    assert solve.run.record.evaluations == 48


def test_the_attached_function_pickles_into_the_same_campaign():
    campaign = Campaign(horizon=2)
    solve = attach(minimize, campaign, target=-1)
    solve(SPHERE, small_ga(), seed=1)
    pickle.loads(pickle.dumps(solve))(SPHERE, small_ga(), seed=1)
    assert len(campaign.records()) == 2


def test_a_saved_result_does_not_hold_the_campaign():
    result = attach(minimize, Campaign(horizon=2, name="far away"), target=-1)(SPHERE, small_ga())
    saved = cloudpickle.dumps(result)
    assert b"far away" not in saved
    assert pickle.loads(saved).F == result.F


@pytest.mark.parametrize(
    ("arguments", "algorithm", "message"),
    [
        ({"target": 1}, NSGA2, "indicator=HV"),
        ({"target": 1, "indicator": len}, NSGA2, "use solved=predicate"),
        ({"target": 1, "indicator": HV(ref_point=np.ones(3))}, NSGA2, "make them match"),
        ({"solved": bool, "indicator": VOLUME}, NSGA2, "needs a target value"),
        ({"target": 1, "indicator": VOLUME}, partial(RVEA, DIRECTIONS), "n_gen or n_eval"),
    ],
)
def test_misuse_says_what_to_change_and_records_nothing(arguments, algorithm, message):
    campaign = Campaign(horizon=5)
    with pytest.raises(Exception, match=message):
        attach(minimize, campaign, **arguments)(ZDT, algorithm())
    assert campaign.records() == []


def test_only_minimize_can_be_attached():
    with pytest.raises(TypeError, match="StopgenCallback"):
        attach(print, Campaign(horizon=5), target=0)


def test_an_algorithm_that_evolved_unseen_is_no_new_run():
    campaign, algorithm = (
        Campaign(horizon=9),
        GA(pop_size=8).setup(SPHERE, termination=("n_gen", 10)),
    )
    for _ in range(3):
        algorithm.next()
    with pytest.raises(ValueError, match="has evolved already"):
        attach(minimize, campaign, target=-1)(SPHERE, algorithm)
    assert campaign.records() == []


def test_one_block_closes_every_run_that_was_left_in_it():
    campaign = Campaign(horizon=9)
    with StopgenCallback(campaign, target=-1) as callback:
        for _ in range(3):
            GA(pop_size=8).setup(SPHERE, termination=("n_gen", 10), callback=callback).next()
    assert [record.outcome for record in campaign.records()] == ["gave_up"] * 3


def test_an_indicators_scale_is_part_of_the_target():
    def solve(nadir):
        scale = {"zero_to_one": True, "ideal": np.zeros(2), "nadir": np.full(2, nadir)}
        volume = HV(ref_point=np.ones(2), norm_ref_point=False, **scale)
        attach(minimize, campaign, target=2, indicator=volume)(ZDT, NSGA2(pop_size=8), ("n_gen", 2))

    campaign = Campaign(horizon=1)
    solve(1)
    with pytest.raises(SetupMismatchError, match=r"to \(1, 1\).*to \(10, 10\)"):
        solve(10)


class Bowls(Problem):
    """Two objectives, and a log of every evaluation."""

    def __init__(self):
        super().__init__(n_var=3, n_obj=2, xl=-2.0, xu=2.0)
        self.log = []

    def _evaluate(self, X, out, *args, **kwargs):
        out["F"] = np.column_stack([((X - centre) ** 2).sum(axis=1) for centre in (0.3, 0.6)])
        self.log += out["F"].tolist()


def told_from_outside(problem, algorithm, termination, seed):
    algorithm.setup(problem, termination=termination, seed=seed)
    while algorithm.has_next():
        algorithm.tell(infills=Evaluator().eval(problem, algorithm.ask()))


def from_a_checkpoint(problem, algorithm, termination, seed):
    algorithm.setup(problem, termination=termination, seed=seed).next()
    algorithm = cloudpickle.loads(cloudpickle.dumps(algorithm))
    algorithm.problem = problem
    minimize(problem, algorithm, copy_algorithm=False)


@pytest.mark.parametrize("loop", [minimize, told_from_outside, from_a_checkpoint])
def test_moead_succeeds_with_an_offspring_that_it_drops(loop):
    def moead():
        return MOEAD(DIRECTIONS, n_neighbors=3)

    def dropped_though_unbeaten(seed):
        problem = Bowls()
        kept = minimize(problem, moead(), ("n_gen", 2), seed=seed).pop.get("F").tolist()
        values = np.array(problem.log)
        alone = [row for row in problem.log[8:-1] if (values <= row).all(axis=1).sum() == 1]
        return [(seed, row) for row in alone if row not in kept]

    seed, target = next(found for seed in range(100) for found in dropped_though_unbeaten(seed))
    campaign = Campaign(horizon=5)
    loop(Bowls(), moead(), StopgenTermination(campaign, target=target), seed=seed)
    assert (endings(campaign), campaign.records()[0].evaluations) == ([("solved", 1)], 16)


@each_form
def test_an_evaluator_that_serves_many_runs_keeps_its_callback_and_charges_each_its_own(form):
    campaign, batches = Campaign(horizon=2), []
    evaluator = Evaluator(callback=batches.append)
    _, solve = adapter_for(form, campaign, target=-1)
    for _ in range(3):
        solve(SPHERE, small_ga(), evaluator=evaluator)
    assert [record.evaluations for record in campaign.records()] == [24] * 3
    assert (len(batches), evaluator.callback) == (9, batches.append)


@pytest.mark.filterwarnings("ignore:this run can only reach")
def test_a_saved_population_without_its_offset_is_refused():
    campaign = Campaign(horizon=12)
    solve = attach(minimize, campaign, target=-1)
    saved = solve(SPHERE, small_ga(), ("n_gen", 10), seed=1, run_id="a").pop
    with pytest.raises(ValueError, match=r"got to generation 9.*offset="):
        solve(SPHERE, small_ga(sampling=saved), ("n_gen", 13), seed=1, run_id="a")
    assert [(one.generation, one.evaluations) for one in campaign.records()] == [(9, 80)]


@pytest.mark.filterwarnings("ignore:this run can only reach")
@pytest.mark.parametrize(
    ("loop", "sampling"),
    [(minimize, np.array), (told_from_outside, lambda points: Population.new(X=points))],
)
def test_a_second_try_from_the_same_points_is_only_warned_of(loop, sampling):
    def twice(campaign, seed):
        for n_gen in 3, 6:
            algorithm = small_ga(sampling=sampling(np.linspace([0.1] * 3, [0.9] * 3, 8)))
            algorithm.callback = StopgenCallback(campaign, target=-1)
            loop(SPHERE, algorithm, ("n_gen", n_gen), seed=seed)

    campaign = Campaign(horizon=5)
    with pytest.warns(StopgenWarning) as caught:
        run_campaign(campaign, twice, 1, progress=False)
    assert sum("got to generation 2" in str(one.message) for one in caught) == 1
    assert endings(campaign) == [("horizon", 5)]


def test_an_evaluated_population_costs_no_evaluations():
    campaign = Campaign(horizon=24, unit="evaluations")
    pop = minimize(SPHERE, small_ga(), ("n_gen", 1), seed=1).pop
    attach(minimize, campaign, target=-1)(SPHERE, small_ga(sampling=pop), seed=1)
    assert endings(campaign) == [("horizon", 3)]


def test_to_the_algorithm_the_termination_is_a_limit_on_evaluations():
    def progress(termination):
        shown = []
        minimize(
            SPHERE, small_ga(), termination, callback=lambda one: shown.append(one.termination.perc)
        )
        return shown

    hook = StopgenTermination(Campaign(horizon=32, unit="evaluations"), target=-1)
    assert progress(hook) == progress(("n_eval", 32)) == [0.25, 0.5, 0.75, 1]
    with pytest.raises(ValueError, match="RVEA must know its generations"):
        minimize(ZDT, RVEA(DIRECTIONS), StopgenTermination(hook.campaign, solved=bool))


@pytest.mark.parametrize("by_volume", [True, False])
def test_a_front_is_stored_as_its_points(by_volume):
    problem, volume = get_problem("zdt1", n_var=4), HV(ref_point=np.array([11.0, 11.0]))
    options = {"target": 999, "indicator": volume} if by_volume else {"target": (-1, -1)}
    solve = attach(
        minimize, Campaign(horizon=4), test=lambda front: {"size": len(front)}, **options
    )
    result = solve(problem, NSGA2(pop_size=10), ("n_gen", 5), seed=1)
    record = solve.run.record
    assert record.metrics == {"size": len(record.solution)}
    if by_volume:
        assert volume(problem.evaluate(np.array(record.solution))) == record.best
    else:
        assert record.solution == result.X.tolist()


@pytest.mark.parametrize(
    ("algorithm", "outcome"),
    [
        (CMAES(maxfevals=100), "budget"),
        (CMAES(maxfevals=300, restarts=3, tolfun=0.1), "budget"),
        (CMAES(maxiter=5), "budget"),
        (CMAES(tolfun=0.1), "gave_up"),
        (SimpleCMAES(opts={"maxfevals": 50}), "budget"),
        (NelderAndMeadTermination(n_max_evals=30), "budget"),
        (NelderAndMeadTermination(f_tol=0.01), "gave_up"),
    ],
)
def test_an_algorithms_own_limit_is_a_budget(algorithm, outcome):
    solve = attach(minimize, Campaign(horizon=999), target=-1)
    if isinstance(algorithm, NelderAndMeadTermination):
        solve(SPHERE, NelderMead(), algorithm, seed=1)
    else:
        solve(SPHERE, algorithm, NoTermination(), seed=1)
    assert solve.run.record.outcome == outcome


@pytest.mark.parametrize(
    ("error", "outcome"), [(KeyboardInterrupt, "interrupted"), (ZeroDivisionError, "crashed")]
)
def test_what_cmaes_swallows_is_not_giving_up(error, outcome):
    hook = StopgenCallback(Campaign(horizon=9), target=-1)
    with (
        mock.patch("cma.CMAEvolutionStrategy.tell", side_effect=error),
        pytest.raises(error) if outcome == "interrupted" else nullcontext(),
    ):
        minimize(SPHERE, CMAES(), ("n_gen", 10), seed=1, callback=hook)
    assert hook.run.record.outcome == outcome
