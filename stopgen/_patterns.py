"""Turns lines of text into generations, by regular expressions with named groups.

A running program and a saved log are read alike, one line at a time.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from stopgen._errors import warn

NAMED: dict[str, tuple[str, ...]] = {
    "ecj": (
        r"^(?:Initializing )?Generation (?P<generation>\d+)(?:\s+Evaluations So Far \d+)?\s*$",
        r"^Subpop \d+ best fitness of generation.*?Fitness: (?:Standardized=|Raw=)?(?P<best>\S+)",
        r"(?:Found Ideal Individual|has an ideal fitness)(?P<solved>)",
        r"^Total Evaluations (?P<evaluations>\d+)",
    ),
}
_ECJ_COUNT = re.compile(r"^Generation \d+\s+Evaluations So Far (\d+)")
_ECJ_IDEAL = re.compile(r"^Individual (\d+) .* has an ideal fitness")

_EXAMPLE = r"'gen (?P<generation>\d+): err (?P<best>\S+)'"
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[(0-~]B?)")
_AROUND_A_NUMBER = " \t,;:|()[]{}\"'"
_NO_NUMBER = frozenset({"", "-", "na", "n/a", "none", "null", "nil", "-nan(ind", "nan(ind"})
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_REST_OF_A_NUMBER = re.compile(r"(?<=\d)(?:\.\d*[1-9]|\.?\d*[eE][+-]?\d+)")
_SIGN = re.compile(r"(?<![\w-])-(?=\.?\d)")
_SOLVED_GROUP = re.compile(r"\(\?P<solved>((?:\\.|[^\\()\[|])*)\)")  # if it offers no choice
_YES = frozenset({"true", "t", "yes", "y", "solved", "success"})
_NO = frozenset({"false", "f", "no", "n", "nil", "unsolved", "failure", "failed"})


@dataclass
class Generation:
    """What the lines of one generation said.

    Attributes:
        number: As printed, so the first may be 1.
        line: Where it began, counting from 1.
        best, median: NaN if not printed.
        evaluations: As printed. None if they are not, or are given as -1.
        solved: Whether any of its lines said so.
        metrics: Every other group, as a number where it is one, but for "solution".
        matches: Where each of those was found.
        mentions: How many lines named its number, by the first pattern that has one.
    """

    number: int
    line: int
    best: float = math.nan
    median: float = math.nan
    evaluations: int | None = None
    solved: bool = False
    metrics: dict[str, float | str] = field(default_factory=dict)
    matches: dict[str, re.Match[str]] = field(default_factory=dict, compare=False, repr=False)
    mentions: int = 0


class Patterns:
    """A user's patterns, checked: one or several, in the order in which their lines are printed.

    A key of `NAMED` stands for its patterns.

    Attributes:
        each: The compiled patterns.
        groups: The names of all their groups.
        place: The group that says how far a run has got. If the log `is_saved`, a cost will do.
    """

    def __init__(
        self,
        patterns: str | re.Pattern[str] | Iterable[str | re.Pattern[str]],
        is_saved: bool = False,
    ) -> None:
        given = patterns if isinstance(patterns, list | tuple) else [patterns]
        self.each = tuple(pattern for one in given for pattern in _compiled(one))
        self.is_ecj = "ecj" in given
        self.groups = frozenset(name for pattern in self.each for name in pattern.groupindex)
        clocks = sorted(name for name in self.groups if name.partition("_")[0] == "time")
        places = ("generation", "evaluations", "seconds", *clocks) if is_saved else ("generation",)
        self.place = next((name for name in places if name in self.groups), "")
        for needed in places, ("best", "solved"):
            if self.groups.isdisjoint(needed):
                raise ValueError(
                    f"the pattern needs a group (?P<{needed[0]}>...), as in {_EXAMPLE}: it has "
                    f"{', '.join(sorted(self.groups)) or 'none'}"
                )

    def parser(self, direction: str | None = None) -> "Parser":
        return (_EcjParser if self.is_ecj else Parser)(self, direction)


class Parser:
    """Gathers lines into generations. One ends where a line names another, higher or lower.

    A line that names no generation belongs to the one named before it, or, if its pattern comes
    before the generation's, to the one named after it. Of several values for one generation, as
    from islands, the best `best` counts, and otherwise the last.

    Attributes:
        current: The generation under way. At the end of the text, it is the last one.
        line: How many lines have been fed.
        last_used: The last of those lines that went into a generation.
    """

    def __init__(self, patterns: Patterns, direction: str | None = None) -> None:
        self.current: Generation | None = None
        self.line = self.last_used = 0
        self._patterns, self._direction, self._place_name = patterns.each, direction, patterns.place
        self._numbering, self._scoring = (
            next((i for i, each in enumerate(patterns.each) if name in each.groupindex), None)
            for name in (patterns.place, "best")
        )
        self._held: dict[int, re.Match[str]] = {}  # lines that wait for their generation's number
        self._matched: set[int] = set()
        self._has_ended_one = self._has_repeated = False

    @property
    def is_complete(self) -> bool:
        """Whether `current` has had all its lines, to judge by the generations before it."""
        has_all = len(self._matched) == len(self._patterns)
        return has_all and self._has_ended_one and not self._has_repeated

    @property
    def is_scored(self) -> bool:
        """Whether `current` has had its line with `best`, if there is to be one."""
        return self._scoring is None or self._scoring in self._matched

    def feed(self, line: str) -> Generation | None:
        """Take in a line, and return the generation that it ends, if any.

        A ValueError says what is wrong with the line, and the caller adds where it is.
        """
        self.line += 1
        line, before = without_codes(line).rstrip("\r\n"), self.current
        for index, pattern in enumerate(self._patterns):
            if match := pattern.search(line):
                self._place(index, match)
        return None if self.current is before else before

    def _place(self, index: int, match: re.Match[str]) -> None:
        if (text := match.groupdict().get(self._place_name)) is not None:
            is_numbered = self._place_name == "generation"  # if not, each such line begins one
            self._begin(_count("generation", text) if is_numbered else self.line)
            self._held[index] = match
        elif index < (self._numbering or 0):
            self._hold(index, match)
            return
        elif self.current is not None:
            self._take(self.current, index, match)
            return
        elif index == self._scoring:
            raise _out_of_order("best", self._place_name)
        while self._held and self.current is not None:
            self._take(self.current, *self._held.popitem())

    def _hold(self, index: int, match: re.Match[str]) -> None:
        if (earlier := self._held.get(index)) and "best" in match.re.groupindex:
            old, new = (_number("best", each["best"] or "") for each in (earlier, match))
            match = earlier if self._better(old, new) == old else match
        self._held[index] = match

    def _begin(self, number: int) -> None:
        if self.current is None:
            scoring = self._scoring
            if scoring is not None and scoring < (self._numbering or 0) and not self._held:
                raise _out_of_order(self._place_name, "best")
        elif number == self.current.number:
            return
        self._has_ended_one = self.current is not None
        self.current, self._matched = Generation(number, self.line), set()

    def _take(self, generation: Generation, index: int, match: re.Match[str]) -> None:
        self._has_repeated |= index in self._matched
        self._matched.add(index)
        self.last_used = self.line
        generation.mentions += index == self._numbering
        for name, text in match.groupdict().items():
            if text is None or name == "generation":
                continue
            if name in ("best", "median"):
                _check_is_whole(name, match)
            if name == "best":
                earlier = generation.best
                generation.best = self._better(earlier, _number(name, text))
                if generation.best != earlier == earlier:  # a better island's solution is to come
                    generation.metrics.pop("solution", None)
            elif name == "median":
                generation.median = _number(name, text)
            elif name == "evaluations":
                generation.evaluations = None if _metric(text) == -1 else _count(name, text)
            elif name == "solved":
                generation.solved |= _says_solved(text, match.re.pattern)
            elif name != "solution":
                generation.metrics[name], generation.matches[name] = _metric(text), match
        if solution := (match.groupdict().get("solution") or "").strip():
            generation.metrics.setdefault("solution", solution)

    def _better(self, old: float, new: float) -> float:
        if math.isnan(old) or math.isnan(new) or old == new:
            return new if math.isnan(old) else old
        if self._direction is None:
            raise ValueError(
                f"one generation has two values of best, {old:g} and {new:g}: give the direction, "
                "or a pattern that matches only one"
            )
        return min(old, new) if self._direction == "min" else max(old, new)


class _EcjParser(Parser):
    """Adds what patterns cannot say of ECJ's console.

    A heading counts the evaluations before its generation. A single-state search prints only every
    so many generations, so only the total at its end tells where that came.
    """

    _count, _pace, _skips = 0, 0.0, False  # at the last heading, and since the one before
    _least_size = 0  # of the population, once there is an ideal individual
    _has_total = False

    @property
    def is_complete(self) -> bool:
        return self._has_total

    def feed(self, line: str) -> Generation | None:
        ended, current = super().feed(line), self.current
        if current is None or self.last_used < self.line:
            return ended
        if heading := _ECJ_COUNT.match(line):
            step = current.number - ended.number if ended else 0
            if ended and step > 0:
                self._pace = (int(heading[1]) - self._count) / step
                ended.evaluations = self._count + round(self._pace)
            self._count, self._skips = int(heading[1]), step > 1 or current.number == 0
        elif ideal := _ECJ_IDEAL.match(line):
            self._least_size = int(ideal[1]) + 1
        self._has_total = current.evaluations is not None
        return self._move_to_the_end(current) if self._has_total and self._skips else ended

    def _move_to_the_end(self, last: Generation) -> Generation | None:
        """Returns the last printed generation, if the run went on from it."""
        pace, self._skips = self._pace or self._least_size, False
        later = round(((last.evaluations or 0) - self._count) / pace) - 1 if pace else 0
        if later < 1:
            return None
        if not self._pace:
            warn(
                "ECJ succeeded before its second report, so the success is dated as late as it "
                "can have come: let ECJ print more generations"
            )
        self.current = replace(last, number=last.number + later, line=self.line)
        return replace(last, solved=False, evaluations=self._count + round(pace))

    def _take(self, generation: Generation, index: int, match: re.Match[str]) -> None:
        super()._take(generation, index, match)
        if index == self._scoring:
            is_koza = match.string[match.start("best") - 1] == "="
            if self._direction == ("max" if is_koza else "min"):
                kind = "lower standardized" if is_koza else "higher"
                raise ValueError(f"in ECJ a {kind} fitness is better: give the other direction")
            generation.solved |= is_koza and generation.best == 0  # ECJ says so only if it quits


def without_codes(line: str) -> str:
    """The line without a terminal's codes for colours, titles and the cursor."""
    return _TERMINAL_CODES.sub("", line) if "\x1b" in line else line


def _compiled(pattern: object) -> list[re.Pattern[str]]:
    if not isinstance(pattern, str | re.Pattern):
        raise TypeError(f"a pattern must be text, as in {_EXAMPLE}, got {pattern!r}")
    if isinstance(pattern, str) and pattern in NAMED:
        return list(map(re.compile, NAMED[pattern]))
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        is_at_a_group = error.pos and str(pattern).startswith("(?", error.pos - 1)
        advice = "; a group is written (?P<name>...)" if is_at_a_group else ""
        raise ValueError(
            f"the pattern '{pattern}' is no regular expression: {error}{advice}"
        ) from None
    if not compiled.groupindex:
        raise ValueError(
            f"the pattern '{compiled.pattern}' has no named group, as in {_EXAMPLE}, and is not "
            f"the name of one ({', '.join(NAMED)})"
        )
    return [compiled]


def _out_of_order(first: str, second: str) -> ValueError:
    return ValueError(
        f"{first} is printed before any {second}: give the patterns in the order of their lines"
    )


def _check_is_whole(name: str, match: re.Match[str]) -> None:
    """A group of digits and points would take 0.5 for 0, 2e+05 for 2, or -3 for 3."""
    start, end = match.span(name)
    rest = _REST_OF_A_NUMBER.match(match.string, end)
    is_meant = f"-(?P<{name}>" in match.re.pattern
    sign = None if is_meant or not start else _SIGN.match(match.string, start - 1)
    if lost := rest or sign:
        raise ValueError(
            f"{name} is {match[name][:60]!r}, cut off from its {lost[0][:60]!r}: let its group "
            "match the whole number, as \\S+ does"
        )


def _number(name: str, text: str) -> float:
    """Also as Clojure (1/3, 12N), Fortran (1D-3) and other locales (0,5) print it."""
    bare = text.strip(_AROUND_A_NUMBER).replace("−", "-").removesuffix(".")
    if bare.lower() in _NO_NUMBER:
        return math.nan
    if _TWO_READINGS.fullmatch(bare):
        raise ValueError(f"{name} is {text!r}, whose comma has two readings: print it without")
    bare = bare.replace(",", "" if _THOUSANDS.fullmatch(bare) else ".")
    above, is_ratio, below = re.sub(r"(?<=\d)N$", "", bare).partition("/")
    try:
        if "_" not in bare:  # float() would take 1_2 for 12
            return int(above) / int(below) if is_ratio else float(re.sub("[dD]", "e", above))
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(f"{name} is {text[:60]!r}, which is no number: let its group match only that")


def _count(name: str, text: str) -> int:
    bare = text.strip(_AROUND_A_NUMBER)
    value = _number(name, bare.replace(",", "") if _THOUSANDS.fullmatch(bare) else bare)
    if "/" in bare or not (0 <= value < 2**53 and value.is_integer()):
        raise ValueError(f"{name} is {text[:60]!r}, which is no count: match it with \\d+")
    return int(value)


def _metric(text: str) -> float | str:
    if re.fullmatch(r"-?\d{1,40}", text):  # a float would round a 64-bit seed
        return int(text)
    try:
        value = _number("it", text)
    except ValueError:
        return text.strip()
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _says_solved(text: str, pattern: str) -> bool:
    """A yes, a number above 0, or words that the pattern spells out, as in (?P<solved>Eureka)."""
    word = text.strip(_AROUND_A_NUMBER + ".").lower()
    if not word:
        return "(?P<solved>)" in pattern
    if word in _YES or word in _NO:
        return word in _YES
    if not isinstance(count := _metric(word), str):
        return count > 0
    group = _SOLVED_GROUP.search(pattern)  # of (?P<solved>hit|miss), either might be the success
    if group and word in re.sub(r"\\[A-Za-z]?", "", group[1]).lower():
        return True
    raise ValueError(
        f"solved is {text[:60]!r}, which is neither yes nor no: spell out only what a success "
        "prints, as in (?P<solved>SUCCESS)?, or (?:this|that)(?P<solved>) for several"
    )
