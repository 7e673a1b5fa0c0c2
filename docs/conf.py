"""Builds the manual as a site. `make docs` turns every broken link into an error."""

import dataclasses
import re
import typing
from pathlib import Path

from sphinx.util.docutils import SphinxDirective

import stopgen

project = html_title = "stopgen"
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "code"
napoleon_use_ivar = True
autodoc_member_order = "bysource"
autodoc_typehints = "none"

ROOT = Path(__file__).parents[1]


def parts_of_results():
    """The classes that the fields of public results hold, and that have no public name."""
    public = [getattr(stopgen, name) for name in stopgen.__all__]
    waiting, found = list(public), {}
    while waiting:
        kind = waiting.pop()
        waiting += typing.get_args(kind)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind) and kind not in found:
            found[kind] = None
            waiting += (f.type for f in dataclasses.fields(kind) if not f.name.startswith("_"))
    return sorted((kind for kind in found if kind not in public), key=lambda kind: kind.__name__)


class PartsOfResults(SphinxDirective):
    def run(self):
        text = "".join(
            f".. currentmodule:: {kind.__module__}\n.. autoclass:: {kind.__name__}\n"
            f"   :no-index:\n\n"
            for kind in parts_of_results()
        )
        return self.parse_text_to_nodes(text)


def open_with_readme(app, name, source):
    """The first page is the README, whose links start one folder up."""
    if name == "index":
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        for folder, there in (
            ("docs/", ""),
            ("examples/", "../examples/"),
            ("LICENSE", "../LICENSE"),
            ("CHANGELOG", "../CHANGELOG"),
        ):
            readme = readme.replace(f"]({folder}", f"]({there}")
        source[0] = readme + source[0]


def link_to_outside_pages(app, name, source):
    """A page outside docs/ is offered as a file, as the examples are."""
    source[0] = re.sub(r"\]\((\.\./[^)]+\.md)\)", r"](path:\1)", source[0])


def keep_shared_entries_whole(app, what, name, thing, options, lines):
    """In the entry "low, high", Sphinx would take all before the last space for a type."""
    lines[:] = (re.sub(r"^:ivar [^:]+", lambda m: m[0].replace(", ", "/"), line) for line in lines)


def setup(app):
    app.add_directive("parts-of-results", PartsOfResults)
    app.connect("autodoc-process-docstring", keep_shared_entries_whole, priority=600)
    app.connect("source-read", open_with_readme)
    app.connect("source-read", link_to_outside_pages)
