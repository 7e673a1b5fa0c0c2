"""Reads a function's code: what it does, whatever its layout, and which outside names it uses."""

import ast
import dis
import linecache
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

from stopgen._fingerprints.words import digest, is_a_location, is_incidental

_IMPORTED_AT = time.time()

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_WITHOUT_EFFECT = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}
_PRINTING = {"print", "pprint", "debug", "info", "warning"}
_DYING = {"kill", "_exit", "abort"}  # such a call decides only whether there is a result
_COLLECTING = {"append", "extend", "add", "insert", "setdefault", "update"}
_LISTING = {None, "range", "len", "enumerate", "zip", "sorted", "items"}
_OF_THE_MOMENT = {
    *("time", "time_ns", "monotonic", "perf_counter", "process_time", "now", "today", "strftime"),
    *("getpid", "gethostname", "cpu_count", "uuid4", "token_hex", "mkdtemp"),
}


@dataclass(frozen=True)
class Code:
    """What is known of one function.

    Attributes:
        digest: Of its syntax tree. None if it has no source.
        globals, cells, attributes: The names that it reads, less those that it plainly changes.
        lookups: The names that it reads only as in `RATES[variant]`, each with that parameter.
    """

    digest: str | None
    globals: tuple[str, ...]
    cells: frozenset[str]
    attributes: frozenset[str]
    lookups: Mapping[str, str] = field(default_factory=dict)


@lru_cache(maxsize=1024)
def read_code(code: CodeType, file: str) -> Code:
    """`file` is the code's own. Equal code in two files may differ in its defaults."""
    steps = [step for each in _nested(code) for step in dis.get_instructions(each)]
    read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    read -= {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    attributes = frozenset(name for each in _nested(code) for name in each.co_names)
    module = _module_of(code, file)
    if module is None or not (nodes := module.functions.get((code.co_name, code.co_firstlineno))):
        return Code(None, tuple(sorted(read)), frozenset(code.co_freevars), attributes)
    used: set[str] = set()
    # Its name is left out, and its defaults are seen as values. Lambdas on one line count as one.
    form = [[_parameters(node.args), _form(node.body, used)] for node in nodes]
    used -= {name for node in nodes for name in _changed_in(node)} | module.of_the_moment
    cells = frozenset(used.intersection(code.co_freevars))
    lookups = {} if nodes[1:] else _lookups(nodes[0])
    return Code(digest(ascii(form)), tuple(sorted(read & used)), cells, attributes, lookups)


def _lookups(function: Any) -> dict[str, str]:
    keys: dict[ast.AST, str] = {}
    for node in ast.walk(function):
        match node:
            case (
                ast.Subscript(value=name, slice=ast.Name(id=key))
                | ast.Call(func=ast.Attribute(value=name, attr="get"), args=[ast.Name(id=key), *_])
            ):
                keys[name] = key
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    fixed = {*_parameters(function.args)} - {n.id for n in names if isinstance(n.ctx, ast.Store)}
    uses = {(name.id, keys.get(name)) for name in names}
    ways = Counter(name for name, _ in uses)
    return {name: key for name, key in uses if key in fixed and ways[name] == 1}


class _Module:
    """A file's functions by name and first line, and the names that it sets by the clock."""

    def __init__(self, source: str) -> None:
        self.functions: dict[tuple[str, int], list[Any]] = {}
        self.of_the_moment: set[str] = set()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has given them already
            self.tree = ast.parse(source)
        for node in ast.walk(self.tree):
            if isinstance(node, _FUNCTIONS):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
                key = getattr(node, "name", "<lambda>"), first
                self.functions.setdefault(key, []).append(node)
            elif isinstance(node, ast.Assign) and any(map(self._varies, ast.walk(node.value))):
                self.of_the_moment |= {one.id for one in node.targets if isinstance(one, ast.Name)}

    def _varies(self, node: ast.AST) -> bool:
        return _called(node) in _OF_THE_MOMENT or getattr(node, "id", None) in self.of_the_moment

    def is_source_of(self, code: CodeType) -> bool:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compiled = compile(self.tree, code.co_filename, "exec", dont_inherit=True)
        return code in _nested(compiled)


_parsed = lru_cache(maxsize=32)(_Module)


def _module_of(code: CodeType, file: str) -> _Module | None:
    """None without a source, or if the file has been edited since this code was loaded."""
    for is_read_again in False, True:
        if is_read_again:
            linecache.checkcache(file)
        with suppress(SyntaxError, ValueError):
            module = _parsed("".join(linecache.getlines(file)))
            if not _is_edited(file) or module.is_source_of(code):
                return module
    return None


def _is_edited(file: str) -> bool:
    try:
        return Path(file).stat().st_mtime > _IMPORTED_AT
    except OSError:  # as for a notebook's cell
        return False


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _parameters(node: ast.arguments) -> list[str]:
    every = *node.posonlyargs, *node.args, node.vararg, *node.kwonlyargs, node.kwarg
    return [each.arg for each in every if each and not is_incidental(each.arg)]


def _form(node: Any, used: set[str]) -> Any:
    """The tree as lists, alike in every Python version. The names in it are added to `used`."""
    match node:
        case list():
            return [_form(each, used) for each in node if not _is_left_out(each)]
        case ast.Constant(value=str(text)) if is_a_location(text):
            return "a location"
        case ast.Constant(value=value):
            return [value]
        case ast.Name(id=name):
            used.add(name)
            return name
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            return _form(ast.Assign([target], value), used)
        case ast.Tuple(elts=[ast.Constant(value=str(name)), _]) if is_incidental(name):
            return name  # such as ("n_gen", 200)
        case ast.JoinedStr(values=values):  # Python 3.12 adds empty pieces
            return [_form(each, used) for each in values if getattr(each, "value", None) != ""]
        case ast.AST():
            fields = ((k, v) for k, v in ast.iter_fields(node) if k not in _WITHOUT_EFFECT)
            forms = {key: _form(value, used) for key, value in fields}
            return [type(node).__name__, {k: v for k, v in forms.items() if v not in (None, [])}]
    return node


def _is_left_out(node: object) -> bool:
    """Whether it only documents, prints, checks or dies, or sets an incidental name plainly."""
    match node:
        case ast.Expr(value=value):
            return isinstance(value, ast.Constant) or _called(value) in _PRINTING | _DYING
        case ast.Assert():
            return True
        case ast.If(body=body, orelse=others):
            return all(map(_is_left_out, body + others))
        case ast.For(iter=items, body=body, orelse=[]):
            return {*map(_called, ast.walk(items))} <= _LISTING and all(map(_is_left_out, body))
        case (
            ast.keyword(arg=str(name), value=value)
            | ast.Assign(targets=[ast.Name(id=name)], value=value)
        ):
            is_text = isinstance(getattr(value, "value", None), str)
            return is_incidental(name, is_text) and not any(map(_called, ast.walk(value)))
    return False


def _called(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def _changed_in(function: ast.AST) -> Iterator[str]:
    """The outside names in which it counts or collects."""
    for node in ast.walk(function):
        match node:
            case ast.Nonlocal(names=names):
                yield from names
            case ast.Subscript(ctx=ast.Store()):
                yield from _container_of(node)
            case ast.Attribute(value=value, attr=method) if method in _COLLECTING:
                yield from _container_of(value)


def _container_of(node: ast.expr) -> Iterator[str]:
    """The name in `results`, `results[seed]` or `results[variant][seed]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id
