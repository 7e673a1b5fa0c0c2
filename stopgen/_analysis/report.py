"""`report`, and the reports of a study's set-ups side by side."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, overload

from stopgen import _checks
from stopgen._analysis.result import Result, data_frame, once_each
from stopgen._analysis.set_up_report import Report, report_on
from stopgen._analysis.tables import Cell, Table
from stopgen._campaign.campaign import Campaign
from stopgen._errors import NotEnoughDataError
from stopgen._measures.results import RANGES
from stopgen._races.answer import stored_race
from stopgen._races.plan import latest_plan
from stopgen._races.result import RaceResult
from stopgen._readers.cells import quote
from stopgen._readers.factors import of_one_set_up
from stopgen._readers.options import ReadOptions
from stopgen._readers.read import read_whole
from stopgen._readers.sources import Source
from stopgen._runs.run_set import Runs, level_cell, level_cells, run_set_of
from stopgen._statistics.types import Interval
from stopgen._statistics.weighted import QUARTILES, Distribution, figure_or_range
from stopgen._text import interval_heading, plural

if TYPE_CHECKING:
    import pandas
    from typing_extensions import Unpack


_Figures = Mapping[str, Cell]


@dataclass(frozen=True)
class SetUpReport:
    """One set-up of a `StudyReport`.

    Attributes:
        name: Its campaign's.
        factors: Its `config`, which for a study holds its level of each factor.
        report: What `report` gives for it alone.
    """

    name: str
    factors: dict[str, Any]
    report: Report


@dataclass(frozen=True)
class StudyReport(Result):
    """What `report` finds in a study, a store of several campaigns, or an export of one.

    Its tables have a row for each set-up, and a column for each factor that tells them apart.

    Attributes:
        set_ups: Those that have runs.
        warnings: Each once, after the set-ups that it is about.
    """

    set_ups: tuple[SetUpReport, ...]
    warnings: tuple[str, ...]

    def to_dataframe(self) -> "pandas.DataFrame":
        """Returns one row a set-up: its name, its factors, and every figure of its report.

        An interval becomes two columns, such as `success_rate_low`. The warnings are in `attrs`.
        """
        header, *rows = self._wide()
        return data_frame(rows, header, self.warnings)

    def to_csv(self) -> str:
        """Returns the table of `to_dataframe`, whose last column has each set-up's warnings."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [quote(cell, formulas=True) if cell and isinstance(cell, str) else cell for cell in row]
            for row in self._wide()
        )
        return text.getvalue()

    def _wide(self) -> list[list[Any]]:
        rows = [dict(_flattened(each.report)) for each in self.set_ups]
        titles = [*dict.fromkeys(title for row in rows for title in row if title != "name")]
        levels = level_cells(self.set_ups, [*titles, "warnings"])
        return [[*levels[0], *titles, "warnings"]] + [
            [*cells.values(), *map(row.get, titles), " ".join(each.report.warnings)]
            for cells, row, each in zip(levels, rows, self.set_ups, strict=True)
        ]

    def _title(self) -> str:
        runs = sum(each.report.runs for each in self.set_ups)
        return f"{plural(len(self.set_ups), 'set-up')}, {plural(runs, 'run')}"

    def _tables(self) -> Iterator[Table]:
        yield from self._table(
            "Success",
            _success,
            "P(H) is the success rate, allowing for caps and stops. The cap is the standalone one.",
        )
        yield from self._table(
            "Cost of a success",
            _cost,
            "The quartiles are of the solved runs. ERT is the expected running time. Koza's E is a "
            "minimum over noisy values, so it is biased low.",
        )
        yield from self._table("Censored fit", _fit, "SR is an extrapolation.")
        yield from self._table("Final fitness", _final_fitness)
        for name in dict.fromkeys(name for each in self.set_ups for name in each.report.metrics):
            yield from self._table(f"{name}, over all finished runs", _metric(name))

    def _table(
        self, title: str, figures_of: Callable[[Report], _Figures], note: str = ""
    ) -> Iterator[Table]:
        """Of the set-ups that have such figures, if any has."""
        names, labels = self._labels()
        found = zip(labels, (figures_of(each.report) for each in self.set_ups), strict=True)
        if rows := [(label, figures) for label, figures in found if figures]:
            header = [*dict.fromkeys(name for _, figures in rows for name in figures)]
            cells = [[*label, *map(figures.get, header)] for label, figures in rows]
            if any(isinstance(f.get(key), Interval) for _, f in rows for key in QUARTILES):
                note = RANGES
            yield Table(title, [*names, *header], cells, note, digits=3, labels=len(names))

    def _labels(self) -> tuple[list[str], list[tuple[str, ...]]]:
        """The factors that it takes to tell the set-ups apart, or else their names."""
        levels = {
            name: [str(level_cell(each.factors.get(name, "–"))) for each in self.set_ups]
            for set_up in self.set_ups
            for name in set_up.factors
        }
        for name in reversed([*levels]):
            others = {other: column for other, column in levels.items() if other != name}
            if self._tell_apart(others):
                levels = others
        if not self._tell_apart(levels):
            levels = {"Set-up": [each.name for each in self.set_ups]}
        return [*levels], [*zip(*levels.values(), strict=True)]

    def _tell_apart(self, levels: Mapping[str, list[str]]) -> bool:
        return len(set(zip(*levels.values(), strict=True))) == len(self.set_ups)


@overload
def report(
    source: Runs | Campaign,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Report: ...


@overload
def report(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Report | StudyReport | RaceResult: ...


def report(
    source: Source,
    *,
    epsilon: float | None = None,
    confidence: float | None = None,
    z: float = 0.99,
    per_step: int | None = None,
    **options: "Unpack[ReadOptions]",
) -> Report | StudyReport | RaceResult:
    """Success rate, fits, effort and metrics of a set of runs, allowing for caps and stops.

    For runs without a target it gives their final fitness instead, as `results`.

    Args:
        source: Anything that `read_runs` takes, or what it returns.
        epsilon, confidence: By default the campaign's own, or else 0.05 and 0.9.
        z: The probability of one success that Koza's effort is for.
        per_step: Individuals in each later generation or steady-state step, if not `population`.
        options: As for `read_runs`. Without `population`, costs follow the evaluations recorded.

    Returns:
        A `Report`, which prints as tables. A `Study`, a store of several campaigns or an export of
        one gives a `StudyReport`, with a row for each set-up, or its `RaceResult` if it was raced.
    """
    found, z = read_whole(source, **options), _checks.probability("z", z)
    if isinstance(found, Runs):
        return report_on(of_one_set_up(run_set_of(found)), epsilon, confidence, z, per_step)
    set_ups, reports, warnings = [*map(run_set_of, found)], [], []
    if plan := latest_plan(set_ups):
        plan.refuse_other_questions(set_ups[0].has_target, None, None, {}, options)
        return stored_race(set_ups, plan)
    for runs in set_ups:
        if runs.estimates.runs:
            own = report_on(runs, epsilon, confidence, z, per_step)
            reports.append(SetUpReport(runs.name, runs.factors, own))
            warnings.append((runs.name, own.warnings))
        else:
            warnings.append((runs.name, ("Left out, for want of runs.",)))
    if not reports:
        raise NotEnoughDataError("no set-up has any runs yet")
    return StudyReport(tuple(reports), tuple(once_each(warnings, "All set-ups: ")))


def _success(r: Report) -> _Figures:
    if r.results is not None or (r.search and not r.successes):
        return {}
    return {
        "Runs": r.runs,
        "Solved": r.successes,
        "Horizon": r.unit.brief(r.horizon),
        "P(H)": r.success_rate,
        interval_heading(r.confidence): r.success_rate_interval,
        "Cap": r.unit.brief(r.cap) if r.cap < r.horizon else "none",
    }


def _cost(r: Report) -> _Figures:
    if not (r.effort and (solved := r.generations_to_success)):
        return {}
    return {
        f"{r.unit.heading} Q1": solved.lower_quartile,
        f"{r.unit.heading} median": solved.median,
        f"{r.unit.heading} Q3": solved.upper_quartile,
        f"ERT, {r.effort.unit}": r.effort.expected_running_time,
        f"E, {r.effort.unit}": r.effort.observed.effort,
    }


def _fit(r: Report) -> _Figures:
    if not (fit := r.censored_fit):
        return {}
    return {
        "μ": fit.mu,
        f"μ, {interval_heading(r.confidence)}": fit.mu_interval,
        "σ": fit.sigma,
        "SR": fit.asymptotic_success_rate if r.identified else "not identified",
    }


def _final_fitness(r: Report) -> _Figures:
    if r.search:
        return {"Runs": r.runs, "Best": r.search.best, "Matched": r.search.matched}
    if not (r.results and r.results.final_fitness):
        return {}
    own: _Figures = {"Stopped": r.results.stopped, "Horizon": r.unit.brief(r.horizon)}
    return {**_quartiles(r.results.final_fitness), "Best": r.results.best, **own}


def _metric(name: str) -> Callable[[Report], _Figures]:
    return lambda r: _quartiles(r.metrics[name].all_runs) if name in r.metrics else {}


def _quartiles(d: Distribution | None) -> _Figures:
    if d is None:
        return {}
    return {"Runs": d.count, **{key: figure_or_range(d, name) for key, name in QUARTILES.items()}}


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each single figure that is known, under its path. Series, such as curves, are left out."""
    if isinstance(value, Interval):
        stem = path.removesuffix("_interval")
        yield from zip((f"{stem}_low", f"{stem}_high"), value, strict=True)
    elif is_dataclass(value) or isinstance(value, Mapping):
        for name, part in (value if isinstance(value, Mapping) else vars(value)).items():
            yield from _flattened(part, f"{path}.{name}" if path else name)
    elif isinstance(value, int | float | str) or path == "success_rate":
        yield path, value.value if isinstance(value, Enum) else value
