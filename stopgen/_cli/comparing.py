"""The command that sets campaigns side by side."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from stopgen._analysis.compare import compare
from stopgen._cli.inputs import load
from stopgen._cli.options import Commands, add_command, given_options
from stopgen._cli.results import add_analysis, show
from stopgen._persistence.follower import campaign_names
from stopgen._stores import is_server, is_store, resolve


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands,
        "compare",
        "set campaigns side by side, one for each SOURCE or group",
        "stopgen compare before.csv after.csv --metric size",
    )
    add_analysis(parser, _compare, "cap metric baseline confidence z per_step")
    parser.add_argument(
        "--campaigns", nargs="+", metavar="NAME", help="which of a store's, and in what order (all)"
    )


def _compare(args: argparse.Namespace) -> None:
    campaigns = [
        (source, runs)
        for source in args.sources
        for name in args.campaigns or _names_in(source, args.name)
        for runs in load([source], argparse.Namespace(**{**vars(args), "name": name}))
    ]
    names = [runs.name for _, runs in campaigns]
    named = [
        replace(runs, name=source) if names.count(runs.name) > 1 and not is_server(source) else runs
        for source, runs in campaigns
    ]
    show([compare(*named, **given_options(args))], args, as_list=False)


def _names_in(source: str, name: str | None) -> Sequence[str | None]:
    """A store stands for all its campaigns, unless one is named."""
    if name is None and is_store(location := resolve(source)):
        return campaign_names(location)
    return [name]
