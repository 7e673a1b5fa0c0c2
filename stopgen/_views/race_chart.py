"""The figure of a race: a line for each set-up, which ends where it got no more seeds."""

from itertools import cycle

from stopgen._analysis.design import in_words, label, level_of
from stopgen._races.result import RaceResult, RaceRow
from stopgen._races.rules import Standing
from stopgen._text import printable
from stopgen._views.chart import SET_UP_COLOURS, Axis, Chart, Layer, Panels, Style

_LINES: dict[Standing, Style] = {"leads": "plain", "contends": "faint", "behind": "faint"}
_ENDS: dict[Standing, Style] = {"leads": "bold", "contends": "faint", "behind": "cross"}
_COLOURS: dict[Standing, str] = {"leads": "blue", "contends": "gold", "behind": "soft"}


def race_panels(result: RaceResult) -> Panels:
    """A few set-ups have a colour each. More are coloured by their standing."""

    def name_of(row: RaceRow) -> str:
        return printable(label(level_of(row.factors, result.by)))

    names = [*dict.fromkeys(map(name_of, result.rows))]
    own = dict(zip(names, cycle(SET_UP_COLOURS))) if len(names) <= len(SET_UP_COLOURS) else {}
    x = Axis("Seeds", 0.95, 1.1 * result.seeds, "log")
    y, charts = Axis("Share of runs beaten", 0, 1, "percent"), list[Chart]()
    for block, rows in result.blocks().items():
        lines, ends = [], []
        for row in reversed(rows):  # the leader on top
            name, standing = name_of(row), row.standing
            seeds, shares = [*row.path], [*row.path.values()]
            look = name if own else standing.title(), own.get(name, _COLOURS[standing])
            lines.append(Layer("line", *look, seeds, shares, style=_LINES[standing], names=[name]))
            end = seeds[-1:], shares[-1:]
            ends.append(Layer("points", "", look[1], *end, style=_ENDS[standing], names=[name]))
        leader = in_words(rows[0].factors, result.by)
        title = "\n".join(map(printable, filter(None, [block, f"{leader} leads"])))
        charts.append(Chart(f"race-{len(charts)}", title, x, y, [*lines, *ends]))
    key = [
        Layer("points", word.title(), "ink" if own else _COLOURS[word], style=style, shape=0)
        for word, style in _ENDS.items()
    ]
    levels = [Layer("line", name, colour) for name, colour in own.items()]
    return Panels(charts, ", ".join(result.by), levels, key)
