"""stopgen's exceptions, and the one way in which it warns."""

import inspect
import logging
import warnings

from stopgen._passwords import without_passwords

logger = logging.getLogger("stopgen")
logger.addHandler(logging.NullHandler())


class StopgenError(Exception):
    """Base of the errors that are stopgen's own. Bad arguments raise ValueError or TypeError."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_passwords(a) if isinstance(a, str) else a for a in args))


class NotEnoughDataError(StopgenError, ValueError):
    """The runs so far cannot answer the question. The message says what is missing."""


class RunFinishedError(StopgenError, ValueError):
    """The run has already been recorded, and a run counts once."""


class SetupMismatchError(StopgenError, ValueError):
    """The campaign holds runs of another target, configuration or a longer horizon."""


class StoreError(StopgenError):
    """The store cannot be opened, read or written."""


class InputError(StopgenError, ValueError):
    """A table or log cannot be read as it is. The message says where, and which option helps."""


class CannotRunError(StopgenError, ValueError):
    """Other seeds would fail alike, so the campaign ends even under on_error="continue".

    Its message may have several lines, each fit to print.
    """


class StopgenWarning(UserWarning):
    """Something went wrong that does not stop a run."""


def warn(message: str) -> None:
    """Tell both the person at the terminal and whatever collects the logs."""
    message = without_passwords(message)
    logger.warning("%s", message)
    warnings.warn(message, StopgenWarning, stacklevel=_level_of_the_user())


def _level_of_the_user() -> int:
    """The nearest caller that is not stopgen, an adapter, or the framework that one adapts."""
    frame, level, passed_over = inspect.currentframe(), 0, {"stopgen", "contextlib"}
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package.startswith("stopgen_"):
            passed_over.add(package.removeprefix("stopgen_"))
        elif package not in passed_over:
            break
        frame, level = frame.f_back, level + 1
    return level
