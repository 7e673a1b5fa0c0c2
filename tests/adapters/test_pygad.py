"""What the PyGAD adapter does beyond the contract."""

import time
from contextlib import nullcontext

import numpy as np
import pygad
import pytest

from adapter_drivers import Objective
from adapter_drivers.for_pygad import small_ga, snapshot
from stopgen import Campaign, StopgenWarning, run_campaign
from stopgen_pygad import attach

HORIZON, SEED, NEVER = 6, 3, 1.0


def new_ga(last=HORIZON, **options):
    return small_ga(Objective(), SEED, last, **options)


def stock(last, **options):
    ga = new_ga(last, **options)
    ga.run()
    return ga


def record_of(ga, campaign=None, **call):
    attached = attach(ga.run, campaign or Campaign(horizon=HORIZON), target=NEVER)
    attached(**call)
    return attached.run.record


@pytest.mark.parametrize(("verdict", "expected"), [("stop", [1]), (True, [1, 2, 3])])
def test_pygad_skips_generation_0_and_stops_only_for_the_word(verdict, expected):
    seen = []
    stock(3, on_generation=lambda ga: seen.append(ga.generations_completed) or verdict)
    assert seen == expected


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"stop_criteria": "saturate_1"}, "gave_up"),
        ({"stop_criteria": ["reach_-1000", "evaluations_1000", "time_1000"]}, "gave_up"),
        ({"stop_criteria": "evaluations_20"}, "budget"),
        ({"stop_criteria": "time_0"}, "budget"),
        ({"stop_criteria": "time_0", "on_generation": lambda ga: "STOP"}, "gave_up"),
    ],
)
def test_own_rules_end_the_run_where_they_would_without_stopgen(options, outcome):
    ga = new_ga(30, **options)
    record = record_of(ga, Campaign(horizon=30))
    assert (record.outcome, record.generation) == (outcome, ga.generations_completed)
    assert snapshot(ga) == snapshot(stock(30, **options))


def test_finishing_the_run_from_a_callback_stops_the_ga():
    ga = new_ga(on_generation=lambda ga: attached.run.finish())
    attached = attach(ga.run, Campaign(horizon=HORIZON), target=NEVER)
    attached()
    assert (attached.run.record.outcome, ga.generations_completed) == ("gave_up", 1)


@pytest.mark.parametrize("cap", [0, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"mutation_type": "adaptive", "mutation_num_genes": [2, 1]},
        {"fitness_batch_size": 3, "fitness_func": lambda ga, rows, _: -abs(rows).sum(axis=1)},
        {"parallel_processing": ["process", 1], "fitness_func": lambda ga, x, _: -abs(x).sum()},
        {"save_best_solutions": True, "on_fitness": lambda ga, fitness: fitness * 2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_ways_to_evaluate_keep_the_prefix(options, cap):
    ga, expected = new_ga(**options), stock(cap, **options)
    record = record_of(ga, Campaign(horizon=HORIZON, frozen_cap=cap))
    assert snapshot(ga) == snapshot(expected)
    assert record.evaluations == expected.num_fitness_evaluations


def test_several_objectives_must_be_met_by_one_solution():
    def winner(*rows):
        population = [*rows, *[[-1.0, -1.0, 0.0]] * (8 - len(rows))]
        ga = new_ga(
            initial_population=population,
            fitness_func=lambda ga, genes, _: genes[:2].tolist(),
            parent_selection_type="nsga2",
        )
        attached = attach(ga.run, Campaign(horizon=HORIZON, frozen_cap=0), target=(1, 1))
        attached()
        assert attached.run.record.best == 5
        return attached.winner

    assert winner([5, 0, 0], [0, 5, 0]) is None
    found = winner([5, 0, 0], [1, 2, 3])
    assert (found.genes.tolist(), found.fitness.tolist()) == ([1, 2, 3], [1, 2])


def test_a_predicate_can_choose_a_solution_that_is_not_the_best():
    ga = new_ga()
    worst = ga.population[np.argmin(stock(0).last_generation_fitness)].tolist()
    attached = attach(
        ga.run, Campaign(horizon=HORIZON), solved=lambda one: one.genes[0] == worst[0]
    )
    attached()
    ga.population[:] = 0
    assert attached.winner.genes.tolist() == worst


@pytest.mark.parametrize(("cap", "fatal"), [(0, None), (2, None), (2, 0), (2, 10)])
def test_the_ga_keeps_its_own_settings(cap, fatal):
    objective = Objective(lambda number, value: 1 / 0 if number == fatal else value)
    ga = small_ga(objective, SEED, HORIZON, on_generation=lambda ga: None)
    own, campaign = ga.on_generation, Campaign(horizon=HORIZON, frozen_cap=cap)
    with nullcontext() if fatal is None else pytest.raises(ZeroDivisionError):
        record_of(ga, campaign)
    assert (ga.on_start, ga.on_generation, ga.num_generations) == (None, own, HORIZON)
    assert "cal_pop_fitness" not in vars(ga)
    assert [one.outcome for one in campaign.records()] == ["capped" if fatal is None else "crashed"]


def test_the_time_includes_generation_0(monkeypatch):
    objective = Objective()
    monkeypatch.setattr(time, "monotonic", lambda: float(len(objective.values)))
    record = record_of(small_ga(objective, SEED, HORIZON), Campaign(horizon=HORIZON, frozen_cap=1))
    assert record.seconds == len(objective.values)


def test_a_checkpoint_holds_nothing_of_stopgen_and_resumes_its_run(tmp_path):
    name = str(tmp_path / "ga")

    def save_and_die(ga):
        if ga.generations_completed == 2:
            ga.save(name)
            raise KeyboardInterrupt

    campaign = Campaign(horizon=HORIZON)
    with pytest.raises(KeyboardInterrupt):
        record_of(new_ga(on_generation=save_and_die), campaign, run_id="a")
    before = campaign.record("a")
    assert b"stopgen_pygad" not in (tmp_path / "ga.pkl").read_bytes()

    ga = pygad.load(name)
    assert (ga.on_start, ga.on_generation.__name__) == (None, "save_and_die")
    with pytest.raises(ValueError, match="give the run_id"):
        record_of(ga, campaign)
    record = record_of(ga, campaign, run_id="a")
    assert campaign.records() == [record]
    assert (record.outcome, ga.generations_completed) == ("horizon", HORIZON)
    assert record.evaluations == before.evaluations + ga.num_fitness_evaluations


def test_a_new_ga_carries_on_from_a_saved_population():
    campaign, first = Campaign(horizon=HORIZON), new_ga(2)
    with pytest.warns(StopgenWarning, match=f"num_generations={HORIZON}"):
        record_of(first, campaign, run_id="a")
    second = new_ga(initial_population=first.population)
    record = record_of(second, campaign, run_id="a", offset=2)
    assert (record.generation, second.generations_completed) == (HORIZON, HORIZON - 2)


def test_inside_run_campaign():
    def one_run(campaign, seed):
        return record_of(small_ga(Objective(), seed, HORIZON), campaign).id

    campaign = Campaign(horizon=HORIZON, frozen_cap=1)
    assert run_campaign(campaign, one_run, [4, 9], progress=False) == {4: "4", 9: "9"}


def test_only_a_run_method_can_be_attached():
    ga = new_ga()
    for wrong in (ga, ga.save, pygad.GA.run):
        with pytest.raises(TypeError, match=r"attach\(ga.run"):
            attach(wrong, Campaign(horizon=HORIZON), target=0)


def test_one_ga_cannot_serve_many_seeds():
    campaign = Campaign(horizon=HORIZON)
    attached = attach(new_ga().run, campaign, target=NEVER)
    with pytest.raises(ValueError, match="has evolved already"):
        run_campaign(campaign, lambda *_: attached(), 5, progress=False)
    assert len(campaign.records()) == 1


def test_what_a_callback_evaluates_can_succeed():
    def try_the_optimum(ga):
        kept, ga.population[-1] = ga.population[-1].copy(), 0.123
        ga.cal_pop_fitness()
        ga.population[-1] = kept

    attached = attach(
        new_ga(on_generation=try_the_optimum).run, Campaign(horizon=HORIZON), target=0
    )
    attached()
    assert (attached.run.record.generation, attached.winner.genes.tolist()) == (2, [0.123] * 3)


def test_an_assigned_run_is_saved_with_its_ga_and_resumes(tmp_path):
    campaign, ga = Campaign(horizon=HORIZON), new_ga(HORIZON // 2)
    ga.run = attach(ga.run, campaign, target=NEVER)
    with pytest.warns(StopgenWarning, match="short of the horizon"):
        ga.run(run_id="a")
    ga.save(name := str(tmp_path / "ga"))
    pygad.load(name).run(run_id="a")
    assert [(one.outcome, one.generation) for one in campaign.records()] == [("horizon", HORIZON)]


def test_a_subclass_can_attach_the_run_that_it_overrides():
    class Stopped(pygad.GA):
        def run(self):
            attach(super().run, campaign, target=NEVER)()

    campaign, ga = Campaign(horizon=HORIZON, frozen_cap=2), new_ga()
    ga.__class__ = Stopped
    ga.run()
    assert (snapshot(ga), len(campaign.records())) == (snapshot(stock(2)), 1)


@pytest.mark.parametrize("cache", [{}, {"keep_elitism": 0}, {"save_solutions": True}])
def test_a_cached_fitness_that_on_fitness_scaled_is_no_success(cache):
    objective = Objective()
    ga = small_ga(objective, SEED, HORIZON, on_fitness=lambda ga, fitness: fitness + 99, **cache)
    attached = attach(ga.run, Campaign(horizon=HORIZON), target=NEVER)
    attached()
    record = attached.run.record
    assert (record.outcome, record.best) == ("horizon", -min(objective.values))
    assert max(record.curve.median) < 0
