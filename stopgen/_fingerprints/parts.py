"""Takes the fingerprint of the user's function, or of what an adapter sees.

It looks into the user's own code and objects, and into the objects of a framework whose adapter is
loaded. Of anything else it notes only the name. A fault here leaves parts unseen, and ends no run.
"""

import argparse
import dataclasses
import inspect
import sys
import sysconfig
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import lru_cache, partial
from pathlib import Path
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from stopgen._errors import logger
from stopgen._fingerprints.code import Code, read_code
from stopgen._fingerprints.words import (
    Fingerprint,
    digest,
    fit_to_keep,
    is_a_location,
    is_incidental,
)

_DEEPEST, _MOST_ITEMS, _MOST_PARTS, _MOST_NUMBERS = 8, 64, 1000, 100_000
THE_FUNCTION = "the function"


def of_function(function: Any) -> Fingerprint:
    """The code, arguments and constants of a run's function, and of the helpers that it names."""
    inner, bound = function, dict[str, Any]()
    while isinstance(inner, partial):
        bound = inner.keywords | bound
        inner = inner.func
    return _Walk(_package(inner), bound).through({THE_FUNCTION: function})


def of_optimiser(parts: Mapping[str, object]) -> Fingerprint:
    """The same for an adapter's parts. Arrays count by shape, as many are drawn for each run."""
    return _Walk(home=None, bound={}).through(parts)


class _Walk:
    """Collects the parts that can be reached from some values.

    Args:
        home: The package of the user's function, which is theirs even if it is installed. None
            for an adapter, whose parts get names that those of a function cannot have.
        bound: That function's keywords, such as a study's levels.
    """

    def __init__(self, home: str | None, bound: Mapping[str, Any]) -> None:
        self._home, self._bound = home, bound
        self._parts: Fingerprint = {}
        self._entered: dict[int, object] = {}  # holding each, so that no id is used twice
        self._labels: dict[tuple[int, str], str] = {}  # by a name and what holds it
        self._uses: Counter[str] = Counter()
        self._attributes: set[str] = set()  # that the code so far names
        self._namespaces: list[tuple[str, dict[str, Any]]] = []

    def through(self, values: Mapping[str, object]) -> Fingerprint:
        for name, value in values.items():
            self._add(name, name, value)
        # Of a module or of parsed options, only that counts which the code asks for.
        while due := [
            (f"{label}.{name}", name, unseen.pop(name))
            for label, unseen in self._namespaces
            for name in sorted(self._attributes & unseen.keys())
        ]:
            for each in due:
                self._add(*each)
        return self._parts

    def _add(self, label: str, name: str, value: Any, depth: int = 0) -> None:
        if depth > _DEEPEST or len(self._parts) >= _MOST_PARTS or label in self._parts:
            return
        try:
            if is_incidental(name, isinstance(value, str)) or _is_a_place(value):
                return
            if (text := self._plain(value)) is not None:
                self._parts[label] = fit_to_keep(text)
            else:
                self._look_into(label, value, depth + 1)
        except Exception as error:  # the user's objects may do anything when they are looked at
            logger.debug("%s is left out of the fingerprint: %r", label, type(error))

    def _plain(self, value: Any, depth: int = 0) -> str | None:
        """Data as text. None for anything that has parts of its own."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Enum):
            return value.name
        if isinstance(value, float):
            return f"{value:.12g}"  # machines differ in the last digits
        if _is_a_place(value):
            return "a location"
        if value is None or isinstance(value, (int, complex, str, bytes, range)):
            return ascii(value)
        if isinstance(value, np.ndarray):
            is_seen = self._home is not None and not value.dtype.hasobject
            return _digest_of(value) if is_seen else f"an array of shape {value.shape}"
        if not isinstance(value, (list, tuple, set, frozenset)) or depth > _DEEPEST:
            return None
        if hasattr(value, "_fields"):
            return None
        if len(value) > _MOST_NUMBERS / 100 ** (depth + 1) and isinstance(value, list | tuple):
            value = [len(value), *value[:: len(value) // _MOST_ITEMS + 1]]
        texts = [text for each in value if (text := self._plain(each, depth + 1)) is not None]
        if len(texts) < len(value):
            return None
        return f"[{', '.join(texts if isinstance(value, list | tuple) else sorted(texts))}]"

    def _look_into(self, label: str, value: Any, depth: int) -> None:
        if isinstance(value, partial):
            self._add_call(label, value.func, value.args, value.keywords, depth)
        elif isinstance(value, ModuleType | argparse.Namespace):
            is_read = not isinstance(value, ModuleType) or self._is_own(value.__name__)
            if is_read and self._enter(value):
                self._namespaces.append((label, dict(vars(value))))
        elif isinstance(value, Mapping | list | tuple) and not hasattr(value, "_fields"):
            items = value if isinstance(value, Mapping) else dict(enumerate(value[:_MOST_ITEMS]))
            for key in list(items)[: _MOST_PARTS // 4] if self._enter(value) else ():
                name = key.__name__ if isinstance(key, type) else key  # as in a primitive set
                if isinstance(name, str | int | float) and not str(name).startswith("__"):
                    self._add(f"{label}[{fit_to_keep(ascii(name))}]", str(name), items[key], depth)
        elif inspect.isroutine(value) or hasattr(value, "__wrapped__") or label == THE_FUNCTION:
            self._add_call(label, value, (), {}, depth)
        else:
            self._add_object(label, value, depth)

    def _add_call(
        self, label: str, target: Any, args: tuple[Any, ...], given: dict[str, Any], depth: int
    ) -> None:
        """A function with what is bound to it. An argument has one name, however it is given."""
        if isinstance(target, partial):
            both = (*target.args, *args), target.keywords | given
            return self._add_call(label, target.func, *both, depth)
        if isinstance(target, MethodType):
            if self._is_own(target.__func__.__module__):
                self._add(f"{label}'s object", "", target.__self__, depth)
            target, args = target.__func__, (None, *args)
        if self._home is None or _is_decorated_by_a_framework(target):
            self._add_decorators(label, target, depth)
        if not self._is_own_function(target):
            target = inspect.unwrap(target)  # as from a cache or a compiler
        names: tuple[str, ...] = ()
        if self._is_own_function(target):
            names = target.__code__.co_varnames[: target.__code__.co_argcount]
            defaults = dict(zip(names[::-1], (target.__defaults__ or ())[::-1], strict=False))
            given = defaults | (target.__kwdefaults__ or {}) | given
            self._add_code(label, target)
        elif inspect.isroutine(target):
            self._parts[label] = target.__name__
        else:
            self._add_object(label, target, depth)
        places = [*names, *map(str, range(len(names) + 1, len(args) + 1))]
        owner = "" if label == THE_FUNCTION else f"{label}: "
        for name, value in (given | dict(zip(places, args, strict=False))).items():
            self._add(f"{owner}argument {name}", name, value, depth)
        return None

    def _add_decorators(self, label: str, target: Any, depth: int) -> None:
        """A framework's decorators, such as a limit on the height of trees, with their numbers."""
        count = 0
        while _is_decorated_by_a_framework(target):
            count += 1
            for name, value in inspect.getclosurevars(target).nonlocals.items():
                if not callable(value):
                    self._add(f"{label}: decorator {count}'s {name}", name, value, depth)
            target = target.__wrapped__
        self._parts[f"{label}: decorators"] = str(count)

    def _add_code(self, label: str, function: FunctionType) -> None:
        code = read_code(function.__code__, function.__code__.co_filename)
        if code.digest is not None:
            self._parts[label] = code.digest
        if not self._enter(function):
            return
        self._attributes |= code.attributes
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            with suppress(Exception):  # a cell may be empty
                if name in code.cells:
                    self._add_named(function, name, cell.cell_contents, code)
        for name in code.globals:
            if name in function.__globals__:
                self._add_named(function.__globals__, name, function.__globals__[name], code)

    def _add_named(self, holder: object, name: str, value: object, code: Code) -> None:
        """Of a dict in which the code only looks up its own level, no other entry counts."""
        if (label := self._labels.get((id(holder), name))) is None:
            kind = (
                "class"
                if isinstance(value, type)
                else "function"
                if callable(value)
                else "constant"
            )
            label = f"{kind} {name}" if self._home is not None else f"the optimiser's {kind} {name}"
            self._uses[label] += 1  # two modules or closures may use one name
            label += f" ({self._uses[label]})" * (self._uses[label] > 1)
            self._labels[id(holder), name] = label
        level = self._bound.get(code.lookups.get(name, ""))
        if isinstance(value, Mapping) and isinstance(level, str | int | float) and level in value:
            value = {level: value[level]}
        self._add(label, name, value)

    def _add_object(self, label: str, value: Any, depth: int) -> None:
        """A class or an instance: its name, its own code, and its fields if they can be trusted."""
        kind = value if isinstance(value, type) else type(value)
        own = [base for base in kind.__mro__ if self._is_own(base.__module__)]
        is_adapted = _has_an_adapter(_package(kind))
        is_a_program = callable(value) and dataclasses.is_dataclass(value)
        is_open = own or is_adapted or is_a_program or kind is SimpleNamespace
        if is_open or callable(value):
            self._parts[label] = getattr(value, "__name__", kind.__name__)
        for base in filter(self._enter, own):
            for name, member in vars(base).items():
                method = getattr(member, "__func__", None) or getattr(member, "fget", member)
                is_code = isinstance(method, FunctionType) and name not in ("__repr__", "__str__")
                is_default = name in getattr(base, "__dataclass_fields__", ()) and value is not kind
                if is_code or not (name.startswith("_") or is_default):
                    self._add(f"{base.__name__}.{name}{self._suffix}", name, method, depth)
        if is_adapted and value is kind and "func" in vars(kind):  # DEAP's ephemeral constant
            self._add(f"{label}.func", "func", kind.func, depth)
        if is_open and value is not kind and self._enter(value):
            for name, field in _fields(value).items():
                if not name.endswith("_") and (own or not name.startswith("_")):
                    self._add(f"{label}.{name}", name, field, depth)

    @property
    def _suffix(self) -> str:
        return " of the optimiser" if self._home is None else ""

    def _enter(self, value: object) -> bool:
        """Whether this is the first visit."""
        is_new = id(value) not in self._entered
        self._entered[id(value)] = value
        return is_new

    def _is_own_function(self, value: object) -> bool:
        if not isinstance(value, FunctionType):
            return False
        module, file = value.__globals__.get("__name__"), value.__code__.co_filename
        is_generated = file == "<string>" and value.__name__.startswith("__")  # by a dataclass
        return not is_generated and self._is_own(str(module), file)

    def _is_own(self, module: str, file: str | None = None) -> bool:
        package = module.partition(".")[0]
        if package.partition("_")[0] == "stopgen" or package in sys.stdlib_module_names:
            return False
        file = file or getattr(sys.modules.get(module), "__file__", None)
        return package in (self._home, "__main__") or not (file is None or _is_installed(file))


def _package(value: object) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _has_an_adapter(package: str) -> bool:
    return f"stopgen_{package}" in sys.modules


def _is_decorated_by_a_framework(value: Any) -> bool:
    """A wrapper takes the module of what it wraps, so only its globals tell where it is from."""
    if not (isinstance(value, FunctionType) and hasattr(value, "__wrapped__")):
        return False
    return _has_an_adapter(str(value.__globals__.get("__name__")).partition(".")[0])


@lru_cache(maxsize=1024)
def _is_installed(file: str) -> bool:
    in_a_library = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return in_a_library or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _fields(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "_fields"):
        return dict(value._asdict())
    slots = (name for name in getattr(value, "__slots__", ()) if hasattr(value, name))
    return {name: getattr(value, name) for name in slots} | getattr(value, "__dict__", {})


def _digest_of(array: Any) -> str:
    """From an even sample if it is large, and without the digits in which machines differ."""
    sample = np.asarray(array).flat[:: array.size // _MOST_NUMBERS + 1]
    with np.errstate(all="ignore"):
        numbers = sample.astype("<f4") if array.dtype.kind in "fiu" else sample
    return digest(ascii(array.shape).encode() + numbers.tobytes())


def _is_a_place(value: object) -> bool:
    return is_a_location(value) if isinstance(value, str) else hasattr(type(value), "__fspath__")
