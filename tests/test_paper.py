"""The example that reproduces the paper, its page, and the paper's four problems."""

import importlib
import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from deap import algorithms, gp
from matplotlib.figure import Figure
from matplotlib.image import imread

from simulation import ROOT

EXAMPLES = ROOT / "examples"
PAGE = ROOT / "docs" / "paper.md"

# n, k, SR, μ and σ of the recorded runs, cut at generation 50, worked out without stopgen.
MOMENTS_FITS = {
    "Santa Fe ant": "2,315 322 0.139 2.780 0.567",
    "6-multiplexer": "3,000 2,889 0.963 2.479 0.434",
    "Even-4-parity*": "637 227 0.356 3.305 0.366",
    "Quartic regression": "1,462 426 0.291 2.296 0.431",
}

KOZAS_ANT = (
    "if_food_ahead(move, progn3(left,"
    " progn2(if_food_ahead(move, right), progn2(right, progn2(left, right))),"
    " progn2(if_food_ahead(move, left), move)))"
)
XOR = "and_(or_({0}, {1}), nand({0}, {1}))"
ODD_LOW, ODD_HIGH = XOR.format("d0", "d1"), XOR.format("d2", "d3")
SOLUTIONS = {
    "ant": KOZAS_ANT,
    "multiplexer": "if_(a1, if_(not_(a0), d2, d3), or_(and_(a0, d1), and_(not_(a0), d0)))",
    "parity": f"or_(and_({ODD_LOW}, {ODD_HIGH}), nor({ODD_LOW}, {ODD_HIGH}))",
    "quartic": "mul(add(x, mul(x, x)), add(div(x, x), mul(x, x)))",
}


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


@pytest.fixture(scope="module")
def reproduction(tmp_path_factory):
    """What the example prints, and the folder that it made for its figures."""
    folder = tmp_path_factory.mktemp("paper") / "new"
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "reproduce_paper.py", folder],
        env={**os.environ, "PYTHONUTF8": "1"},
        encoding="utf-8",
    )
    return output, folder


def score(problem, expression):
    (value,) = problem.toolbox.evaluate(
        gp.PrimitiveTree.from_string(expression, problem.primitives)
    )
    return value


@pytest.mark.slow
@pytest.mark.parametrize("title", MOMENTS_FITS)
def test_the_moments_fit_has_the_expected_values(reproduction, title):
    output, _ = reproduction
    row = re.search(rf"^{re.escape(title)} +paper.*\n +moments fit(.*)", output, re.M)
    assert row[1].split() == MOMENTS_FITS[title].split()


@pytest.mark.slow
def test_the_page_shows_the_real_output(reproduction):
    output, _ = reproduction
    assert re.search(r"```text\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1] == output


@pytest.mark.slow
def test_the_three_figures_of_the_page_are_drawn(reproduction):
    _, folder = reproduction
    shown = re.findall(r"\(images/(.+?)\)", PAGE.read_text(encoding="utf-8"))
    assert len(shown) == 3
    assert sorted(path.name for path in folder.iterdir()) == sorted(shown)
    for name in shown:
        pixels = imread(folder / name)
        assert (pixels[..., 0] != pixels[..., 2]).mean() > 0.002  # only the fits are in colour


def test_chi_square_passes_a_lognormal_and_rejects_a_uniform(example):
    paper, rng = example("reproduce_paper"), random.Random(1)

    def share_rejected(draw):
        samples = [[draw() for _ in range(paper.DRAWS)] for _ in range(100)]
        return np.mean([paper.chi_square(sample) > paper.CRITICAL_VALUE for sample in samples])

    assert 0 < share_rejected(lambda: round(rng.lognormvariate(2.3, 0.4)) - 1) < 0.15
    assert share_rejected(lambda: rng.randrange(50)) > 0.95


def test_a_sample_without_successes_is_drawn_without_a_fit(example):
    paper, axes = example("reproduce_paper"), Figure().subplots()
    ant = paper.read_problems()[0]
    paper.draw_sample(axes, ant, [run for run in ant.runs if not run.solved][:25])
    assert [text.get_text() for text in axes.texts] == ["k = 0, no fit"]


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_known_solution_meets_the_target(example, name):
    problem = example(f"problems.{name}")
    assert abs(score(problem, SOLUTIONS[name]) - problem.TARGET) <= problem.TOLERANCE


@pytest.mark.parametrize(
    ("name", "expression", "expected"),
    [
        ("ant", "move", 3),  # the top row, again and again
        ("ant", "left", 0),
        ("multiplexer", "d0", 40),  # right when selected, and half of the other times
        ("multiplexer", "if_(a0, if_(a1, d3, d1), if_(a1, d0, d2))", 48),
        ("parity", "d0", 8),
        ("parity", XOR.format(ODD_LOW, ODD_HIGH), 0),
        ("quartic", f"add({SOLUTIONS['quartic']}, div(x, sub(x, x)))", 1),  # x / 0 is 1
    ],
)
def test_a_wrong_program_misses_the_target(example, name, expression, expected):
    problem = example(f"problems.{name}")
    assert score(problem, expression) == pytest.approx(expected) != problem.TARGET


def test_the_trail_has_89_pellets_on_32_by_32_squares(example):
    trail = example("problems.ant").TRAIL
    assert [len(row) for row in trail.split()] == [32] * 32
    assert trail.count("#") == 89


def pellets_by_walking_the_tree(program, trail):
    """The ant as Koza defines it, with none of the example's short cuts."""
    food = {
        complex(x, y) for y, row in enumerate(trail) for x, cell in enumerate(row) if cell == "#"
    }
    place, heading, moves = 0, 1, 0

    def ahead():
        return complex((place + heading).real % 32, (place + heading).imag % 32)

    def run(index):
        nonlocal place, heading, moves
        node, children = program[index], [index + 1]
        while len(children) < node.arity:
            children.append(program.searchSubtree(children[-1]).stop)
        if node.name == "if_food_ahead":
            run(children[0] if ahead() in food else children[1])
        elif node.arity:
            for child in children:
                run(child)
        elif (moves := moves + 1) <= 600:
            heading *= {"move": 1, "left": -1j, "right": 1j}[node.name]
            place = ahead() if node.name == "move" else place
            food.discard(place)

    while moves < 600:
        run(0)
    return 89 - len(food)


def test_the_ants_state_machine_agrees_with_a_walk_of_the_tree(example):
    ant = example("problems.ant")
    programs = [
        program
        for ngen in (0, 10)
        for program in ant.evolve(algorithms.eaSimple, 1, ngen, population_size=150)[0]
    ]
    walked = [pellets_by_walking_the_tree(program, ant.TRAIL.split()) for program in programs]
    assert [program.fitness.values[0] for program in programs] == walked
    assert len(set(walked)) > 10


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_seed_fixes_a_run_and_selection_moves_towards_the_target(example, name):
    problem = example(f"problems.{name}")

    def population(ngen):
        return problem.evolve(algorithms.eaSimple, 1, ngen, population_size=50)[0]

    def shortfall(programs):
        return np.median([abs(one.fitness.values[0] - problem.TARGET) for one in programs])

    evolved = population(10)
    assert list(map(str, evolved)) == list(map(str, population(10)))
    assert shortfall(evolved) < shortfall(population(0))
    assert max(map(len, evolved)) <= problem.NODE_LIMIT


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_campaign_runs_on_each_problem(example, monkeypatch, capsys, name):
    arguments = [name, "--runs", "3", "--horizon", "4", "--population", "20"]
    monkeypatch.setattr(sys, "argv", ["paper_problems.py", *arguments])
    example("paper_problems").main()
    assert re.search(r"Runs +3\b", capsys.readouterr().out)
