"""The entry point. It exits with 0, with 1 if the input or the store fails, and 2 for bad usage."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from importlib.metadata import version

from stopgen._cli import analyses, running
from stopgen._errors import CannotRunError, StopgenError
from stopgen._passwords import safe_location, without_passwords
from stopgen._text import printable


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="stopgen",
        description="Budgets and statistics for campaigns of evolutionary runs.",
        epilog="Exit codes: 0 on success, 1 if the input or the store fails, 2 for bad usage.",
    )
    parser.add_argument("--version", action="version", version=f"stopgen {version('stopgen')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    analyses.add_commands(commands)
    running.add_commands(commands)
    _survive_narrow_encodings()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with redirect_stderr(io.StringIO()) as bad_usage:
            args = parser.parse_args(arguments)
    finally:
        sys.stderr.write(_safe(bad_usage.getvalue(), arguments))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
            args.command(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `head`: not an error, and nothing more can be said
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except CannotRunError as error:
        print(f"stopgen: {error}", file=sys.stderr)
        return 1
    except (StopgenError, ValueError, OSError, ImportError) as error:
        _complain(_safe(str(error), arguments))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _safe(message: str, arguments: Sequence[str]) -> str:
    """The message without passwords. In a whole argument, even one with spaces can be found."""
    for argument in arguments:
        message = message.replace(argument, safe_location(argument))
    return without_passwords(message)


def _complain(message: str) -> None:
    print(f"stopgen: {printable(message)}", file=sys.stderr)


def _survive_narrow_encodings() -> None:
    """Files and pipes get UTF-8, even on Windows, and a terminal what it can show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
