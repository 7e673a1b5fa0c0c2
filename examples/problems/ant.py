"""The Santa Fe ant for DEAP: eat the trail's 89 pellets within 600 moves, turns included.

The trail is that of Koza, "Genetic Programming" (1992).
"""

from functools import lru_cache

from . import trees

TARGET = 89  # pellets eaten
TOLERANCE = 0
NODE_LIMIT = 50
MOVES = 600

# A torus. The ant starts in the top left corner, facing east.
TRAIL = """
.###............................
...#............................
...#.....................###....
...#....................#....#..
...#....................#....#..
...####.#####........##.........
............#................#..
............#.......#...........
............#.......#........#..
............#.......#...........
....................#...........
............#................#..
............#...................
............#.......#.....###...
............#.......#..#........
.................#..............
................................
............#...........#.......
............#...#..........#....
............#...#...............
............#...#...............
............#...#.........#.....
............#..........#........
............#...................
...##..#####....#...............
.#..............#...............
.#..............#...............
.#......#######.................
.#.....#........................
.......#........................
..####..........................
................................
"""
SIDE = 32
FOOD = [int(square == "#") for square in "".join(TRAIL.split())]
HEADINGS = [(0, 1), (1, 0), (0, -1), (-1, 0)]  # clockwise from east, in rows and columns


def square_ahead(square, heading):
    (row, column), (down, right) = divmod(square, SIDE), HEADINGS[heading]
    return (row + down) % SIDE * SIDE + (column + right) % SIDE


# A pose is 4 · square + heading, and an action is a table from each pose to the next.
POSES = [divmod(pose, 4) for pose in range(4 * SIDE * SIDE)]
AHEAD = [square_ahead(square, heading) for square, heading in POSES]
MOVE = [4 * square_ahead(square, heading) + heading for square, heading in POSES]
LEFT = [4 * square + (heading - 1) % 4 for square, heading in POSES]
RIGHT = [4 * square + (heading + 1) % 4 for square, heading in POSES]
ACTIONS = {"move": MOVE, "left": LEFT, "right": RIGHT}

# These functions have no value to compute: `add_states` gives them their meaning.
primitives = trees.primitive_set(
    "ant", ACTIONS, {"if_food_ahead": (None, 2), "progn2": (None, 2), "progn3": (None, 3)}
)


def add_states(machine, names, then):
    """Turn the next subtree into states, so that a move costs one look-up and no walk of the tree.

    A state holds two steps, for no food ahead and for food. A step is an action and the index of
    the next state, which is `then` once the subtree is done. The subtree's first state is
    returned, and the others go into `machine`.
    """
    name = next(names)
    if name in ACTIONS:
        step = (ACTIONS[name], then)
        return step, step
    if name == "if_food_ahead":
        with_food, without = add_states(machine, names, then), add_states(machine, names, then)
        return without[False], with_food[True]
    later = range(len(machine), len(machine) + primitives.mapping[name].arity - 1)
    machine += [None] * len(later)
    first, *rest = [add_states(machine, names, following) for following in (*later, then)]
    machine[later.start : later.stop] = rest
    return first


@lru_cache(maxsize=10_000)
def pellets_eaten(names):
    machine = [None]
    machine[0] = add_states(machine, iter(names), then=0)
    food, pose, state, eaten = FOOD.copy(), 0, 0, 0
    for _ in range(MOVES):
        square = AHEAD[pose]
        food_ahead = food[square]
        action, state = machine[state][food_ahead]
        pose = action[pose]
        if food_ahead and action is MOVE:
            food[square] = 0
            eaten += 1
    return eaten


def evaluate(program):
    return (pellets_eaten(tuple([node.name for node in program])),)


toolbox = trees.new_toolbox(
    primitives, evaluate, trees.Maximised, depths=(1, 3), tournament=7, node_limit=NODE_LIMIT
)


def evolve(ea_simple, seed, ngen, population_size=300):
    """One seeded run of `eaSimple`, stock or attached. Returns the population and the logbook."""
    pellets_eaten.cache_clear()  # or a run's time would depend on the runs before it
    return trees.evolve(toolbox, ea_simple, seed, ngen, population_size)
