"""What a column's name says about its meaning."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from stopgen._curves.curve import DIRECTIONS, Direction
from stopgen._readers.options import Options
from stopgen._readers.table import RawTable, listed, shown
from stopgen._runs.run_set import METRIC_PREFIX

RUN_ON_FIELDS = ("last_generation", "last_outcome", "last_evaluations", "last_seconds")

_STEP = "(generation|gen|iteration|iter|update)s?"
_HIT = "(first)?(solution|target)?(found|solved|success|solution|solve|hit|reached)"
_OF_SUCCESS = f"{_STEP}(of|to|at|until)?{_HIT}|{_HIT}(at|in)?{_STEP}|{_HIT}at|firstsuccess"
_MEANINGS = {
    "success": _OF_SUCCESS,  # a generation of success only, as "solved_at" is
    "end": (  # how far each run went or could go, as "max_gen" says
        f"(max|maximum|last|final|end|stop|total|n|num)?{_STEP}(run|done|completed|used|limit|max)?"
        f"|(stopped|ended|terminated)(at{_STEP}|at|{_STEP})"
    ),
    "set-up": "treatment|algorithm|method|config(uration)?|setup|condition|problem|variant",
    "setting": "dims?|(pop|population|tourn(ament)?)(size)?|(mutation|crossover)(rate|prob.*)",
    "problem": "(problem|benchmark|instance|dataset|function|dimension)(name|id)?",
    "circumstance": (  # of a run, and not of its set-up
        ".*(reason|status|outcome|result|terminat|stop|exit|message|note|comment|host|node|machine"
        "|worker|best|final|solution).*|(start|end)?(date|day|time|timestamp)|fold|batch|pid|[cg]pu"
    ),
    "restart": "(is|n|num)?restart(s|ed)?(id|no|nr|num|number|count|index|idx)?",
    "value": ".*value|val|score|measurement",  # which does not say of what
    "indicator": ".*(indicator|metric|measure|statistic|variable)(name|id|type)?|key|stat|qi",
    "measure": (
        "i?gd(plus)?|hv|hypervolume|eps(ilon)?|spread|spacing|best|mean|avg|min|max"
        "|.*(precision|recall|error|loss|acc|accuracy|mse|mae|r2|f1|auc|fitness|time|size)"
    ),
}
_STATISTICS = ("min", "max", "avg", "mean", "std", "median", "med")
_TIME_UNITS = {
    1e-9: "ns nsec nanos nanoseconds",
    1e-6: "us μs usec micros microseconds",
    1e-3: "ms msec msecs millis millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "day days",
}
SECONDS_IN = {word: seconds for seconds, words in _TIME_UNITS.items() for word in words.split()}
_PLAIN_REMARK = "cpu|wall|clock|real|user|total|cumulative|elapsed|in|per|gen|generation|run"
_SCALE = r"\d+|k|m|thousands?|millions?|log"
_TIME = "(?:total)?(?:(?:cpu|wall|wallclock|elapsed|run)?time|elapsed|duration)"
_TIME_UNIT = f"(?:in)?({'|'.join(SECONDS_IN)})"
_JOINED = re.compile(f"(?:{_TIME}|wall|cpu|used|spent){_TIME_UNIT}")

# For each role, patterns from the surest down. Only the first that matches any column counts.
_PATTERNS = {
    "run": (
        "run(id|no|nr|num|number|index|idx|name)?",
        "(trial|replicate|replication|repetition|repeat|rep|execution)(id|no|nr|num|number)?",
        "(random|rng)?seed",
        "job(id)?|id",
    ),
    "generation": (
        f"(last|final|end)?(generation|gen)(no|nr|num|number)?|{_OF_SUCCESS}",
        "generations|gens",
        "iterations?|iter|(n|num)(gen|generation)s?",
    ),
    "solved": (
        "(is|was)?(solved|success|successful|succeeded)|solutionfound|foundsolution",
        "found|hit|target(reached|hit|met)|(reached|hit)target",
        "outcome",
        "status|result",
    ),
    "fitness": (
        "best|best(sofar)?(fitness|fit|f|value|score|objective)(sofar)?|bestsofar|fopt",
        "fitness|fit",
        "(best)?(error|loss)",
    ),
    "evaluations": (
        "(total|cumulative)(evaluations|evals)",
        "(n|num|fitness|function|f)?(evaluations|evals)|neval|nfev|nfe",
    ),
    "seconds": ("(cpu|wall|elapsed|total)?(seconds|secs)", f"{_TIME}(?:{_TIME_UNIT})?"),
}
_ROLES = {role: [re.compile(p) for p in patterns] for role, patterns in _PATTERNS.items()}
_TELLING_WORDS: tuple[tuple[Direction, set[str]], ...] = (
    ("min", {"error", "loss", "standardized"}),
    ("max", {"adjusted", "hits", "accuracy"}),
    ("min", {"min", "minimum"}),
    ("max", {"max", "maximum"}),
)
_REMARK = re.compile(r"[(\[][^()\[]*[)\]]$")
_BEST = re.compile("best(sofar)?|(min|max)(imum)?")
_NUMBERED = {
    "run": re.compile(r"(.*?)(?:run|trial|rep(?:eat|licate|etition)?|seed|execution)(\d+)(.*)"),
    "generation": re.compile(rf"(.*?)(?:{_STEP.replace('(', '(?:')}|step|^g)(\d+)(.*)"),
}


@lru_cache(4096)
def key(name: str) -> str:
    """The name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(4096)
def stem(name: str) -> str:
    """The key, less a remark in brackets."""
    return "" if name.startswith(METRIC_PREFIX) else key(_REMARK.sub("", name))


def role_of(name: str, options: Options) -> str | None:
    for role, chosen in options.columns.items():
        if key(chosen) == key(name):
            return role
    text = stem(name)
    return next((role for role, ps in _ROLES.items() if any(p.fullmatch(text) for p in ps)), None)


def candidates(names: Iterable[str], role: str) -> list[str]:
    stems = {name: stem(name) for name in names}
    for pattern in _ROLES[role]:
        if found := [name for name, text in stems.items() if pattern.fullmatch(text)]:
            return found
    return []


def statistic(names: Iterable[str], wanted: str) -> list[str]:
    """The columns that hold this statistic of the fitness, and not of the size, say."""
    word = key(wanted)
    forms = {word, *(f for of in ("fitness", "fit", "f") for f in (of + word, word + of))}
    return [name for name in names if stem(name) in forms]


def extremes(names: Collection[str], direction: Direction | None = None) -> list[str]:
    """The columns with the best fitness of a population, in this direction or in either."""
    ways = [direction] if direction else DIRECTIONS
    return [name for way in ways for name in statistic(names, way)]


def median_beside(names: Collection[str], fitness: str) -> str | None:
    """The column with the median of the same quantity, as "median_error" is for "best_error"."""
    own = stem(fitness)
    forms = {_BEST.sub("median", own), f"median{own}", f"{own}median"} - {own}
    found = [name for name in names if stem(name) in forms]
    if not found and (candidates([fitness], "fitness") or extremes([fitness])):
        found = statistic(names, "median") or statistic(names, "med")
    return found[0] if len(found) == 1 else None


def matching(names: Iterable[str], wanted: str) -> list[str]:
    """The columns that a user may mean by a name."""
    names = list(names)
    exact = [name for name in names if name in (wanted, METRIC_PREFIX + wanted)]
    return exact[:1] or [name for name in names if key(name) == key(wanted)]


def named(table: RawTable, wanted: str, flag: str, *other_choices: str) -> str:
    """The column that the user named with a flag."""
    if len(found := matching(table.columns, wanted)) != 1:
        choices = listed([*other_choices, *table.columns])
        raise table.error(f"there is no column {shown(wanted)}: give {flag} one of {choices}")
    return found[0]


def column_for(table: RawTable, role: str) -> str | None:
    """The column that the user named for a role, or else the only one whose name fits."""
    table.options.use(f"{role}_column", role != "solved")  # a target may take its place
    if (wanted := table.options.columns.get(role)) is not None:
        return named(table, wanted, f"--{role}-column")
    taken = {*map(key, (*table.options.columns.values(), *RUN_ON_FIELDS * table.is_export))}
    found = candidates((name for name in table.columns if key(name) not in taken), role)
    if len(found) > 1:
        problem = f"{listed(found)} could each be the {role} column"
        if role in ("run", "generation", "solved") or table.options.target is not None:
            raise table.error(f"{problem}: choose with --{role}-column")
        table.note(f"{problem}, so they are kept as metrics: choose with --{role}-column.")
    return found[0] if len(found) == 1 else None


def tells(name: str, *meanings: str) -> bool:
    """Whether a name has any of these `_MEANINGS`."""
    return any(re.fullmatch(_MEANINGS[meaning], stem(name)) for meaning in meanings)


@lru_cache(4096)
def may_be_fitness(name: str) -> bool:
    return bool(candidates([name], "fitness")) or any(statistic([name], s) for s in _STATISTICS)


def numbered(name: str, role: str) -> tuple[int, str] | None:
    """The run or generation in a name such as "run_3" or "best_gen10", and the rest of the name."""
    match = _NUMBERED[role].fullmatch(key(name)[:100])
    return (int(match[2]), match[1] + match[3] or "fitness") if match else None


def direction_of(name: str) -> Direction | None:
    """Which way is better, if the name of a fitness says so."""
    return next((way for way, words in _TELLING_WORDS if words.intersection(_words(name))), None)


def seconds_in_unit(name: str) -> float | None:
    """By a unit anywhere in the name, though a word as short as "min" only at its end."""
    joined, words = _JOINED.fullmatch(key(name)), _words(name)
    inner = [word for word in words if word in ("ms", "ns") or len(word) > 3]
    words = [joined[1]] if joined else [*_remark(name), *words[-1:], *inner]
    return next((SECONDS_IN[word] for word in words if word in SECONDS_IN), None)


def has_unknown_unit(name: str, role: str) -> bool:
    """Whether a remark in brackets may scale the column, as "(x1000)" and "[ticks]" do."""
    if role == "seconds":
        return not all(w in SECONDS_IN or re.fullmatch(_PLAIN_REMARK, w) for w in _remark(name))
    return any(re.fullmatch(_SCALE, word) for word in _remark(name))


def _remark(name: str) -> list[str]:
    return _words("".join(_REMARK.findall(name)))


def _words(name: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())
