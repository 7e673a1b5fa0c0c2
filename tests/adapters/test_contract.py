"""Every adapter, and every example of one, keeps the contract."""

from adapter_drivers import DRIVERS
from stopgen.testing import contract_tests

TestContract = contract_tests(*DRIVERS)
