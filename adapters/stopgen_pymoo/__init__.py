"""stopgen for pymoo: `attach` for `minimize`, and a callback and a termination for ask/tell."""

from stopgen._adapting import missing_framework as _missing_framework

try:
    import pymoo as _pymoo  # noqa: F401
except ModuleNotFoundError as error:
    raise _missing_framework("pymoo", "pymoo") from error

from stopgen_pymoo._attach import attach
from stopgen_pymoo._hooks import StopgenCallback, StopgenTermination

__all__ = ["StopgenCallback", "StopgenTermination", "attach"]
