"""The size of a GP tree without the code that does not change its fitness."""

import math
import random
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

Evaluate = Callable[[Any], Any]


def pruned_size(tree: Any, evaluate: Evaluate) -> int:
    """Replace subtrees by their descendants, greedily, for as long as the fitness stays."""
    fitness = _fitness(deepcopy(tree), evaluate)
    size = None
    while size != len(tree):
        size, index = len(tree), 0
        while index < len(tree):
            same = (one for one in _hoisted(tree, index) if _scores(one, fitness, evaluate))
            tree = next(same, tree)
            index += 1
    return len(tree)


def _hoisted(tree: Any, index: int) -> Iterator[Any]:
    """Copies in which a descendant stands in for the subtree at `index`, smallest first."""
    place, wanted = tree.searchSubtree(index), _type_wanted(tree, index)
    descendants = [
        tree[tree.searchSubtree(start)]
        for start in range(index + 1, place.stop)
        if issubclass(tree[start].ret, wanted)
    ]
    for descendant in sorted(descendants, key=len):
        candidate = deepcopy(tree)
        candidate[place] = descendant
        yield candidate


def _type_wanted(tree: Any, index: int) -> type:
    wanted: list[type] = [tree.root.ret]
    for node in tree[:index]:
        wanted.pop()
        if node.arity:
            wanted.extend(reversed(node.args))
    return wanted[-1]


def _scores(tree: Any, fitness: list[float], evaluate: Evaluate) -> bool:
    try:
        with np.errstate(all="ignore"):
            values = _fitness(tree, evaluate)
    except Exception:  # the part that was cut out guarded the rest, so it is needed
        return False
    return all(
        math.isclose(value, wanted, rel_tol=1e-9, abs_tol=1e-12)
        for value, wanted in zip(values, fitness, strict=True)
    )


def _fitness(tree: Any, evaluate: Evaluate) -> list[float]:
    """Every tree gets the same random numbers, and the user's next run gets them too."""
    del tree.fitness.values
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        return [float(np.asarray(value).item()) for value in evaluate(tree)]
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
