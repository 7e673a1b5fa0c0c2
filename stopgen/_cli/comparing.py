"""The commands that set campaigns side by side: compare and plot."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stopgen._analysis.compare import compare
from stopgen._cli.options import (
    Commands,
    add_command,
    add_input_options,
    given_options,
    load,
    probability,
)
from stopgen._cli.results import SOURCES, add_analysis, show
from stopgen._errors import warn
from stopgen._persistence.journal import campaign_names
from stopgen._readers.options import OPTION_NAMES
from stopgen._readers.read import Source, read_runs
from stopgen._stores import is_server, is_store, resolve

_STUDY_PLOTS = "convergence", "success-curves"
_SINGLE_PLOTS = "success", "histogram", "epsilon", "effort", "history", "best", "final-fitness"


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "compare",
        "make a study's table by a factor, or set each SOURCE or group against the first",
        "stopgen compare study.db --by tournament --within problem --format latex",
    )
    add_analysis(parser, _compare, "cap metric baseline confidence z per_step")
    add = _add_factors(parser).add_argument
    add("--control", metavar="LEVEL", help="test each level against this one (default: all pairs)")
    add("--alpha", type=probability, metavar="N", help="the level after Holm's correction (0.05)")

    parser = add_command(
        commands,
        "plot",
        "draw a figure for a paper",
        "stopgen plot convergence study.db --by tournament --within problem -o convergence.pdf",
    )
    parser.add_argument(
        "kind",
        choices=_STUDY_PLOTS + _SINGLE_PLOTS,
        metavar="KIND",
        help=f"{' or '.join(_STUDY_PLOTS)}; for a single set-up, {', '.join(_SINGLE_PLOTS)}",
    )
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCES)
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="ending in .pdf, .svg or .png"
    )
    _add_factors(parser)
    add_input_options(parser)
    parser.set_defaults(command=_plot)


def _add_factors(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group(
        "set-ups", "A factor is a key of the campaigns' config, or a column of a table."
    )
    group.add_argument(
        "--campaigns", nargs="+", metavar="NAME", help="which of a store's, and in what order (all)"
    )
    for option, meaning in (
        ("--by", "the factor whose levels are compared"),
        ("--within", "those whose levels are kept apart, such as the problem (a study's others)"),
    ):
        group.add_argument(option, nargs="+", action="extend", metavar="FACTOR", help=meaning)
    return group


def _compare(args: argparse.Namespace) -> None:
    options = {**given_options(args), "control": args.control, "alpha": args.alpha}
    if args.by is not None or args.within is not None:
        source, study = _study(args)
        return show([compare(source, **study, **options)], args, as_list=False)
    # `compare` recounts the runs itself, as it may need their curves.
    options["unit"] = args.unit
    reading = {**vars(args), "unit": None if args.horizon is None else args.unit}
    campaigns = [
        (source, runs)
        for source in args.sources
        for name in args.campaigns or _names_in(source, args.name)
        for runs in load([source], argparse.Namespace(**{**reading, "name": name}))
    ]
    names = [runs.name for _, runs in campaigns]
    named = [
        replace(runs, name=source) if names.count(runs.name) > 1 and not is_server(source) else runs
        for source, runs in campaigns
    ]
    show([compare(*named, **options)], args, as_list=False)


def _plot(args: argparse.Namespace) -> None:
    from stopgen import plots  # first, as it explains a missing Matplotlib

    # isort: split
    from matplotlib.figure import Figure

    figure, draw = (
        Figure((4.8, 3.2), layout="constrained"),
        getattr(plots, args.kind.replace("-", "_")),
    )
    if args.kind in _STUDY_PLOTS:
        source, study = _study(args)
        draw(source, figure, **study)
    elif args.by or args.within or args.campaigns or args.group_by:
        raise ValueError(
            f"{args.kind} shows one set-up: for several, plot {' or '.join(_STUDY_PLOTS)}"
        )
    else:
        (runs,) = load(args.sources, args)
        for warning in runs.warnings:
            warn(warning)
        draw(runs, figure.add_subplot())
    figure.savefig(args.output, dpi=200)


def _study(args: argparse.Namespace) -> tuple[Source, dict[str, Any]]:
    """The source, and the keywords to read and arrange it with."""
    if args.group_by is not None:
        raise ValueError("name the columns with --by and --within, in place of --group-by")
    options = {name: getattr(args, name) for name in OPTION_NAMES}
    options |= {
        name: factors and ",".join(factors)
        for name, factors in (("by", args.by), ("within", args.within))
    }
    if args.campaigns is None:
        return args.sources, options
    return [read_runs(args.sources, name=name) for name in args.campaigns], options


def _names_in(source: str, name: str | None) -> Sequence[str | None]:
    """A store stands for all its campaigns, unless one is named."""
    if name is None and is_store(location := resolve(source)):
        return campaign_names(location)
    return [name]
