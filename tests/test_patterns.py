import math
import re

import pytest

from stopgen._patterns import Parser, Patterns

ONE_LINE = r"gen (?P<generation>\S+): err (?P<best>\S+)"
HEADER, TOTAL = r"generation (?P<generation>\d+)", r"Total: (?P<best>\S+)"


def read(patterns, text, direction=None):
    parser = Patterns(patterns).parser(direction)
    ended = [parser.feed(line) for line in text.splitlines(keepends=True)]
    return [each for each in (*ended, parser.current) if each]


def curve(patterns, text, direction=None):
    return [(each.number, each.best) for each in read(patterns, text, direction)]


def test_every_group_has_its_place():
    pattern = r"(?P<generation>\d+) (?P<best>\S+) (?P<median>\S+) (?P<evaluations>\S+) "
    pattern += r"(?P<solved>\w+) (?P<size>\d+) (?P<tree>.*)"
    first, second = read(pattern, "banner\n0 4 9 500 false 7 x + x\r\n1 0 2.5 1,000 true 3 x\n")
    assert (first.line, first.median, first.evaluations, first.solved) == (2, 9, 500, False)
    assert (second.number, second.best, second.evaluations, second.solved) == (1, 0, 1000, True)
    assert first.metrics == {"size": 7, "tree": "x + x"}


def test_a_long_seed_stays_exact_and_minus_one_is_unknown():
    pattern = r"(?P<generation>\d) (?P<best>\d) (?P<evaluations>\S+) (?P<seed>\d+)"
    (only,) = read(pattern, f"0 1 -1 {2**64 - 1}\n" * 2)
    assert (only.evaluations, only.metrics, only.mentions) == (None, {"seed": 2**64 - 1}, 2)


def test_a_generation_may_be_spread_over_lines():
    log = "generation 0\nTotal: 12\nSize: 9\ngeneration 1\nTotal: 0\n\nSUCCESS at generation 1\n"
    first, second = read([HEADER, TOTAL, "(?P<solved>SUCCESS)", r"Size: (?P<size>\d+)"], log)
    assert (first.best, first.solved, first.metrics) == (12, False, {"size": 9})
    assert (second.number, second.best, second.solved) == (1, 0, True)


def test_the_number_may_come_after_the_fitness():
    log = "Total: 5\nTotal: 7\ngeneration 0\nTotal: 3\ngeneration 1\nTotal: 1\n"
    assert curve([TOTAL, HEADER], log, "min") == [(0, 5), (1, 3)]


@pytest.mark.parametrize(
    ("patterns", "log"),
    [([HEADER, TOTAL], "Total: 5\ngeneration 0"), ([TOTAL, HEADER], "generation 0\nTotal: 5")],
)
def test_patterns_in_the_wrong_order_do_not_shift_the_curve(patterns, log):
    with pytest.raises(ValueError, match="in the order of their lines"):
        read(patterns, log)


def test_the_best_island_counts():
    log = "gen 0: err 5\ngen 0: err 3\ngen 0: err 4\ngen 1: err nan\ngen 1: err 2\n"
    assert curve(ONE_LINE, log, "min") == [(0, 3), (1, 2)]
    assert curve(ONE_LINE, log, "max") == [(0, 5), (1, 2)]
    with pytest.raises(ValueError, match="give the direction"):
        read(ONE_LINE, log)


@pytest.mark.parametrize(
    ("generations", "complete"), [([0, 1, 2], [False, True, True]), ([0, 0, 1, 1], [False] * 4)]
)
def test_a_generation_is_complete_early_only_if_no_more_lines_are_due(generations, complete):
    parser, seen = Parser(Patterns(ONE_LINE)), []
    for generation in generations:
        parser.feed(f"gen {generation}: err 1")
        seen.append(parser.is_complete)
    assert seen == complete


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1e-3,", 0.001), ("[0.5]", 0.5), ("0,5", 0.5), ("1,234.5", 1234.5), ("1/4", 0.25)],
        *[("12N", 12), ("1.5D-1", 0.15), ("-Infinity", -math.inf), ("0.5.", 0.5), ("−2", -2)],
        *[("\x1b[1;32m7\x1b(B\x1b[m", 7), ("-nan", math.nan), ("n/a", math.nan)],
    ],
)
def test_numbers_as_programs_print_them(text, value):
    assert read(ONE_LINE, f"gen 0: err {text}")[0].best == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize(
    "line",
    ["gen 0: err 1,234", "gen 0: err low", "gen 0: err 1_2", "gen 0: err 1/0", "gen 4/2: err 1"],
)
def test_what_is_no_number_is_never_guessed(line):
    with pytest.raises(ValueError, match=r"^(best|generation) is '"):
        read(ONE_LINE, line)


def test_only_words_that_the_pattern_spells_out_mean_success():
    spelled = r"(?P<generation>\d) (?P<solved>Eureka!)?"
    assert [each.solved for each in read(spelled, "0 running\n1 Eureka!")] == [False, True]
    several = r"(?P<generation>\d) (?:(?:hit|found)(?P<solved>))?"
    assert [each.solved for each in read(several, "0 miss\n1 found")] == [False, True]


@pytest.mark.parametrize(
    ("group", "word"),
    [
        (r"\w+", "running"),
        ("hit|miss", "miss"),
        ("(?:not )?found", "not found"),
        (r"\w", "w"),
        (r"\w+", "best"),
    ],
)
def test_a_word_that_may_mean_failure_is_no_success(group, word):
    with pytest.raises(ValueError, match="neither yes nor no"):
        read(rf"(?P<generation>\d) (?P<solved>{group}) (?P<best>\d)", f"0 {word} 5")


@pytest.mark.parametrize(
    ("group", "text"), [(r"\d+", "0.05"), (r"[\d.]+", "1.2e+05"), (r"\d+", "2.0E-7")]
)
def test_a_group_that_cuts_a_number_short_is_refused(group, text):
    pattern = rf"(?P<generation>\d) (?P<best>{group})"
    with pytest.raises(ValueError, match="cut off from"):
        read(pattern, f"0 {text}")
    assert curve(pattern, "0 7.00\n1 6errors") == [(0, 7), (1, 6)]


def test_a_minus_sign_is_dropped_only_on_purpose():
    skipping = r"(?P<generation>\d)\D*(?P<best>\d+)"
    with pytest.raises(ValueError, match="cut off from its '-'"):
        read(skipping, "0 best=-3")
    assert curve(skipping, "0 best-3\n1 --2") == [(0, 3), (1, 2)]
    assert curve(r"(?P<generation>\d) -(?P<best>\d+)", "0 -3") == [(0, 3)]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"(?<generation>\d+)", "a group is written (?P<name>...)"),
        ("(?P<generation>", "no regular expression"),
        ("ejc", "not the name of one (ecj"),
        (r"(?P<gen>\d+) (?P<best>\S+)", "needs a group (?P<generation>...)"),
        (HEADER, "needs a group (?P<best>...)"),
        ([], "it has none"),
    ],
)
def test_a_bad_pattern_says_what_to_change(pattern, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        Patterns(pattern)


@pytest.mark.parametrize(
    ("fitness", "counter", "ideal"),
    [
        (" Fitness: Standardized={} Adjusted=0.5 Hits=3", "", "Found Ideal Individual"),
        (": Fitness: Raw={} Adjusted=0.5 Hits=3", "", "Found Ideal Individual"),
        (
            " Fitness: {}",
            "\tEvaluations So Far 200",
            "Individual 5 of subpopulation 0 has an ideal fitness.",
        ),
    ],
)
def test_ecjs_console(fitness, counter, ideal):
    best = f"Subpop 0 best fitness of generation{fitness}"
    lines = ["Setting up", "Initializing Generation 0", best.format("2.5E-5")]
    lines += [f"Generation 1{counter}", best.format("0.0"), ideal]
    lines += ["Subpop 0 best fitness of run: Fitness: 9"]
    found = [(each.number, each.best, each.solved) for each in read("ecj", "\n".join(lines))]
    assert found == [(0, 2.5e-5, False), (1, 0, True)]
