"""A race's answer: its rows, and the same in plain words and as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from stopgen._analysis import latex
from stopgen._analysis.comparison import StudyComparison, noun_of
from stopgen._analysis.design import in_words, label, level_of
from stopgen._analysis.tables import Cell, Marked, Table
from stopgen._curves.curve import Direction
from stopgen._measures.measure import Pair, SetUpRow
from stopgen._races.rules import Standing
from stopgen._races.yardstick import FINAL_FITNESS, TIME_TO_SUCCESS
from stopgen._text import NOT_IN_JSON, plural

if TYPE_CHECKING:
    import pandas

_MOST_NAMED, _MOST_ROWS_BEHIND_THE_LEADER = 6, 60


@dataclass(frozen=True, kw_only=True)
class RaceRow(SetUpRow):
    """One set-up of a race. Its figures only describe: the leader's are flattered by its choice.

    Attributes:
        factors: Its level of each factor in `within` and `by`.
        standing: "leads", "contends" or "behind".
        seeds: How many of its seeds count. `failed` of them gave no result.
        runs, successes, stopped, in_doubt, cap: Of those seeds, as in any comparison.
        median: Of the fitness or the metric, unless the race is across problems.
        effect_size: Vargha and Delaney's A: the chance that its run beats one of the control, or
            else of the leader.
        path: By its seeds so far, the mean share of its block's runs that its runs beat.
    """

    standing: Standing
    seeds: int
    failed: int
    median: float | None
    effect_size: float | None
    path: dict[int, float] = field(repr=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True, kw_only=True)
class RaceResult(StudyComparison):
    """What `Study.race` finds. It prints as the answer in plain words, and one table.

    Attributes:
        rows: A `RaceRow` for each set-up: block by block, and the leader first.
        pairs: With a control, each set-up's test against it. Its `p_value` and `adjusted_p` hold
            however early the race ended. The textbook's would not, and is NaN.
        left_out: The factors of each set-up that has no row, for want of results.
        measure: "time to success", "best" for the final fitness, or the metric's name.
        by, within, across, control, seeds, margin, alpha: As the race was asked.
        joint_alpha: The chance of a wrong claim. It is above `alpha` if the race was continued with
            more seeds or set-ups, as each plan had its own chance to err.
        is_finished: False if a budget, the clock or a break ended it first.
        runs, full_runs: How many it made, and how many the full study would.
        share_spent: Their cost, as an estimated share of the full study's.
        full_leaders: In a replay, the factors of what the full study would choose in each block.
        metrics, metric, metric_is_fitness, confidence, warnings: As in `StudyComparison`.
        effort_unit, unit: Likewise.
        rankings: A race has none.
    """

    rows: tuple[RaceRow, ...]
    left_out: tuple[dict[str, object], ...]
    measure: str
    across: tuple[str, ...]
    seeds: int
    margin: float
    joint_alpha: float
    is_finished: bool
    runs: int
    full_runs: int
    share_spent: float
    full_leaders: tuple[dict[str, object], ...] = ()
    _has_control: bool  # whose level may be None
    _is_of_all: bool  # whether every set-up of the race has a row
    _direction: Direction | None  # as the user gave it

    @property
    def leaders(self) -> list[RaceRow]:
        """The row that leads each block."""
        return [row for row in self.rows if row.standing == "leads"]

    def blocks(self) -> dict[str, list[RaceRow]]:
        """Returns the rows under the name of their block, such as "problem = trap"."""
        blocks: dict[str, list[RaceRow]] = {}
        for row in self.rows:
            blocks.setdefault(in_words(row.factors, self.within), []).append(row)
        return blocks

    def to_latex(self) -> str:
        """Returns the table as a float, whose caption says what the race claims and cost."""
        table = self._table(self.rows)
        table = replace(table, note=f"{self._claim()} {self._cost()} {table.note}")
        return latex.document(
            self._title(), [table], [f"Warning: {text}" for text in self.warnings]
        )

    def to_dataframe(self, table: Literal["rows", "pairs"] = "rows") -> "pandas.DataFrame":
        """Returns `rows` or `pairs` as a pandas DataFrame, with the factors first."""
        frame = super().to_dataframe(table)
        return frame.drop(columns="path").dropna(axis=1, how="all") if table == "rows" else frame

    def _title(self) -> str:
        factors = {"by": self.by, "within": self.within, "across": self.across}
        return " ".join(
            ["Race", *(f"{k} {', '.join(names)}" for k, names in factors.items() if names)]
        )

    def _opening(self) -> str:
        answers = self._answers(_MOST_NAMED if len(self.blocks()) == 1 else 0).items()
        return self._around([f"On {block}: " * bool(block) + text for block, text in answers])

    def _answers(self, most: int) -> dict[str, str]:
        answer = self._verdicts if self._has_control else self._standings
        return {block: answer(rows, most) for block, rows in self.blocks().items()}

    def _around(self, answers: Sequence[str]) -> str:
        """The blocks' answers, with all that holds for the whole race."""
        parts = [] if self.is_finished else ["The race is not over, so this is the answer so far."]
        if self.metric not in (None, FINAL_FITNESS) and self._direction is None:
            parts += [f"A lower {self.metric} counts as better, as no direction was given."]
        parts += answers
        if self.left_out:
            parts += [f"Left out: {some([*map(in_words, self.left_out)], '; ')}."]
        if len(self.full_leaders) == 1:
            parts += [f"The full study would choose {in_words(self.full_leaders[0], self.by)}."]
        elif self.full_leaders:
            same = sum(row.factors in self.full_leaders for row in self.leaders)
            parts += [f"The full study would choose the same in {same} of {len(self.leaders)}."]
        return " ".join([*parts, self._claim(), self._cost()])

    def _cost(self) -> str:
        return (
            f"The race cost about {self.share_spent:.0%} of the full study, with {self.runs:,} of "
            f"its {plural(self.full_runs, 'run')}."
        )

    def _standings(self, rows: Sequence[RaceRow], most: int) -> str:
        leader, *others = rows
        if others and all(row.effect_size == 0.5 and row.path[1] == 0.5 for row in others):
            return "All runs tie, so the leader is only the first of equals."
        name = in_words(leader.factors, self.by)
        parts = [f"{name} leads, after {plural(leader.seeds, 'seed')}."]
        if names := [self._level(row) for row in others if row.standing == "contends"]:
            parts += [f"Still contending: {some(names, most=most)}."]
        if names := [self._with_seeds(row) for row in others if row.standing == "behind"]:
            parts += [f"Behind: {some(names, most=most)}."]
        return " ".join(parts)

    def _verdicts(self, rows: Sequence[RaceRow], most: int) -> str:
        found: dict[str | None, list[str]] = {}
        for row in rows:
            if pair := self._pair_of(row):
                found.setdefault(pair.verdict, []).append(self._with_seeds(row))
        control = f"the control, {label(self.control)}"
        return " ".join(
            f"{f'{verdict.title()} than' if verdict else 'Not shown to differ from'} {control}: "
            f"{some(names, most=most or 1)}."
            for verdict, names in sorted(found.items(), key=lambda each: not each[0])
        )

    def _claim(self) -> str:
        chance = f"at most {100 * self.joint_alpha:g}%"
        if self.joint_alpha > self.alpha:
            chance += f", for all of the race's plans together ({100 * self.alpha:g}% for each)"
        if self._has_control:
            return (
                f"The chance of any verdict on a set-up that equals the control is {chance}. One "
                "without a verdict may still differ."
            )
        best = "The best set-up" if self._is_of_all else "The best of the set-ups in the table"
        return (
            f"{best}{' of each block' * bool(self.within)}, or one that is negligibly worse (by "
            f"{self.margin:g} in A), leads or contends. The chance that this is wrong is {chance}. "
            "Those that contend are only not ruled out."
        )

    def _tables(self) -> Iterator[Table]:
        blocks, most = self.blocks().values(), 1 + _MOST_ROWS_BEHIND_THE_LEADER
        yield self._table(
            [row for rows in blocks for row in rows[: None if self._is_detailed else most]]
        )

    def _all_tables(self) -> Iterator[Table]:
        yield self._table(self.rows)

    def _table(self, rows: Sequence[RaceRow]) -> Table:
        noun = noun_of(self.measure)
        columns: dict[str, list[Cell]] = {"Seeds": [row.seeds for row in rows]}
        if any(row.failed for row in rows):
            columns["No result"] = [row.failed for row in rows]
        if self.measure == TIME_TO_SUCCESS:
            columns["Solved"] = [Marked(row.successes, out_of=row.runs) for row in rows]
            noun += f" in {self.unit}"
        elif not self.across:
            columns["Median"] = [row.median for row in rows]
        if self.measure not in (TIME_TO_SUCCESS, FINAL_FITNESS):
            noun += f", {'higher' if self._direction == 'max' else 'lower'} being better"
        elif len({row.cap for row in rows}) == 1:
            noun += f", up to {self.unit.at(rows[0].cap)}"
        else:
            columns["Up to"] = [row.cap for row in rows]
        columns["A"] = [row.effect_size for row in rows]
        if self._has_control:
            pairs = [*map(self._pair_of, rows)]
            columns["Sequential p"] = [pair.adjusted_p if pair else None for pair in pairs]
            columns["Verdict"] = [pair.verdict or "" if pair else "control" for pair in pairs]
        columns["Standing"] = [Marked(r.standing, is_bold=r.standing == "leads") for r in rows]
        base = "control" if self._has_control else "leader"
        note = (
            f"A is the chance that a run beats one of the {base}, with ties as halves. The race "
            "chose whom to run by these figures, so they flatter the leader and wrong the dropped."
        )
        note += " Each p is after Holm's correction." * self._has_control
        note += " Only the first rows are shown: see details()." * (len(rows) < len(self.rows))
        names = [*self.within, ", ".join(self.by)]
        cells = [
            [*(label(row.factors[name]) for name in self.within), self._level(row, ""), *figures]
            for row, *figures in zip(rows, *columns.values(), strict=True)
        ]
        formats = {"A": ".2f", "Sequential p": ".2g"}
        layout = {"labels": len(names), "formats": formats, "bold": "the leader"}
        return Table(f"Standings by {noun}", [*names, *columns], cells, note, **layout)  # type: ignore[arg-type]

    def _pair_of(self, row: RaceRow) -> Pair | None:
        return self._pairs_by_name.get((in_words(row.factors, self.within), self._level(row, "")))

    @cached_property
    def _pairs_by_name(self) -> dict[tuple[str, str], Pair]:
        return {(in_words(pair.block), label(pair.level)): pair for pair in self.pairs}

    def _with_seeds(self, row: RaceRow) -> str:
        return f"{self._level(row)} after {plural(row.seeds, 'seed')}"

    def _level(self, row: RaceRow, brackets: str = "()") -> str:
        text = label(level_of(row.factors, self.by))
        return text.join(brackets) if brackets and self.by[1:] else text


def race_in_words(race: RaceResult) -> tuple[dict[str, str], str]:
    """The answer in each block, and what holds for the whole race."""
    return race._answers(_MOST_NAMED), f"{race._title()}. {race._around([])}"  # noqa: SLF001


def some(names: Sequence[str], separator: str = ", ", most: int = _MOST_NAMED) -> str:
    """The first few, and how many more there are."""
    if len(names) <= most + 1:
        return separator.join(names)
    return (
        f"{separator.join(names[:most])} and {len(names) - most:,} more"
        if most
        else plural(len(names), "set-up")
    )
