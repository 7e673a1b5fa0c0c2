"""Every adapter, and every example of one, keeps the contract."""

import pytest

from adapter_drivers import DRIVERS
from stopgen.testing import contract_tests

# One for each adapter. The other drivers vary the algorithm, or the way that it is called.
QUICK = {"deap-eaMuPlusLambda", "deap-Monitor-1", "pygad-elitist", "gplearn-seeded"}
QUICK |= {"pymoo-attach-minimize-GA", "pymoo-termination-ask_and_tell-Trickle"}
QUICK |= {"pymoo-callback-minimize-GA", "cma-serial"}

TestContract = contract_tests(*(driver for driver in DRIVERS if driver.name in QUICK))
TestOtherDrivers = pytest.mark.slow(
    contract_tests(*(driver for driver in DRIVERS if driver.name not in QUICK))
)
