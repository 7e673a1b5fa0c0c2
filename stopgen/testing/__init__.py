"""The tests that every adapter must pass, for your own adapter too. They run under pytest."""

import sys
from importlib import import_module

from stopgen.testing._driver import Driver

__all__ = ["Driver", "contract_tests"]


def contract_tests(*drivers: Driver) -> type:
    """Make the pytest tests that check an adapter against stopgen's contract.

    Args:
        drivers: One for each way of using the adapter.

    Returns:
        A test class. Give it a name that starts with `Test`, in a file that pytest collects.

    >>> class MyDriver(Driver):
    ...     stock = adapted = value_of = reaches = ...  # see Driver
    >>> TestContract = contract_tests(MyDriver())
    >>> hasattr(TestContract, "test_stops_at_the_cap")
    True
    """
    if not drivers or not all(isinstance(driver, Driver) for driver in drivers):
        raise TypeError(f"contract_tests takes one or more Driver objects, got {drivers!r}")
    import pytest

    if (module := f"{__name__}._contract") not in sys.modules:
        pytest.register_assert_rewrite(module)  # so that a failure shows its values
    found = vars(import_module(module)).items()
    tests = {name: staticmethod(test) for name, test in found if name.startswith("test_")}
    each_driver = pytest.mark.parametrize("driver", drivers, ids=lambda driver: driver.name)
    return each_driver(type("AdapterContract", (), tests))
