"""What the commands that print a result share: their options, and the printing."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stopgen._analysis.tables import CSV_HEADER, Result
from stopgen._cli.options import add_input_options, add_options
from stopgen._text import printable

SOURCES = "a store, table, log file, folder or glob"
_RENDER = {"text": Result.__str__, "markdown": Result.to_markdown, "latex": Result.to_latex}


def add_analysis(
    parser: argparse.ArgumentParser, command: Callable[[argparse.Namespace], None], options: str
) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCES)
    add_options(parser, options)
    output = parser.add_argument_group("output").add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="every figure; a list with --group-by")
    output.add_argument("--format", choices=[*_RENDER, "csv"], default="text")
    output.add_argument(
        "--only", metavar="FIELD", help="one figure, by its JSON path: restarts.runs"
    )
    add_input_options(parser)
    parser.set_defaults(command=command)


def show(results: Sequence[Result], args: argparse.Namespace, as_list: bool) -> None:
    if args.json:
        data = [result.to_dict() for result in results]
        print(json.dumps(data if as_list else data[0], indent=2, allow_nan=False))
    elif args.only:
        for result in results:
            _show_one_figure(result, args.only, labelled=as_list)
    elif args.format == "csv":
        first, *others = (result.to_csv() for result in results)
        print(first, *(text.removeprefix(CSV_HEADER) for text in others), sep="", end="")
    else:
        # With no text between them, LaTeX would run out of room for the tables that wait.
        between = "\n\n\\clearpage\n" if args.format == "latex" else "\n\n"
        print(between.join(_RENDER[args.format](result).rstrip() for result in results))


def _show_one_figure(result: Result, path: str, labelled: bool) -> None:
    """Only the figure goes to standard output, and what its reader should know to the other."""
    figures = dict(_flattened(result.to_dict()))
    unknown = (known for known, value in figures.items() if value is None)
    if any(f"{path}.".startswith(f"{known}.") for known in unknown):
        why = ""
        if path.startswith("patience") and path in figures:
            why = f": {figures['patience_reason'] or 'they have no fitness curves'}"
        raise ValueError(" ".join([f"these runs cannot tell {path}{why}.", *result.warnings]))
    if path not in figures:
        shown = [name for name in figures if not name.rpartition(".")[2].isdecimal()]
        raise ValueError(f"there is no figure {path!r}: choose from {', '.join(shown)}")
    uncapped = path == "cap" and figures["cap"] == figures.get("horizon")
    for note in (figures["cap_reason"], *result.warnings) if uncapped else result.warnings:
        print(f"stopgen: {printable(note)}", file=sys.stderr)
    print(*(printable(str(figures[key])) for key in ["name"] * labelled + [path]), sep="\t")


def _flattened(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(data, dict | list):
        yield path, data
        return
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield from _flattened(value, f"{path}.{key}" if path else str(key))
