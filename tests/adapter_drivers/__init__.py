"""One driver for each way of using an adapter. The contract suite runs on all of them."""

from adapter_drivers import for_cma, for_deap, for_examples, for_gplearn, for_pygad, for_pymoo
from stopgen.testing import Driver
from stopgen.testing._contract import Objective

DRIVERS: list[Driver] = [
    *for_deap.DRIVERS,
    *for_pymoo.DRIVERS,
    *for_pygad.DRIVERS,
    *for_gplearn.DRIVERS,
    *for_cma.DRIVERS,
    *for_examples.DRIVERS,
]

__all__ = ["DRIVERS", "Driver", "Objective"]
