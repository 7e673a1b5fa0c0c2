"""Checks that an adapter's framework is installed, and recent enough."""

import re
from importlib import import_module


def require(package: str, oldest: str, remedy: str | None) -> None:
    needs = f"this stopgen adapter needs {package} {oldest} or later"
    remedy = remedy or f'run `pip install "{package}>={oldest}"`'
    try:
        found = import_module(package).__version__  # of the copy in use, however it was installed
    except ModuleNotFoundError as error:
        raise ImportError(f"{needs}: {remedy}") from error
    if _release(found) < _release(oldest):
        raise ImportError(f"{needs}, and {found} could give wrong records: {remedy}")


def _release(version: str) -> list[int]:
    """The leading numbers without final zeros, so that 1.4, 1.4.0 and 1.4rc1 are equal."""
    leading = re.split(r"[^\d.]", version)[0]
    return [int(part) for part in re.sub(r"(\.0*)+$", "", leading).split(".") if part]
