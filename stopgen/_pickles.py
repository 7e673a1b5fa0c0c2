"""Keeps users' pickles and checkpoints loadable, wherever the classes behind them move.

A pickle names no class of ours. It calls `load` with a kind, such as "stopgen.tracker", a version
and plain data. So this module's path, `load` and the kinds' names must never change.

A campaign, a record, a curve and an estimator have data of their own, made below. The data of any
other kind is its attributes: if you rename or add one, give the kind an entry in `_UPGRADES`.
"""

import copyreg
import sys
from collections.abc import Callable
from dataclasses import fields, replace
from functools import lru_cache, partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

from stopgen._campaign.campaign import Campaign, coordinator_of, copy_of_campaign
from stopgen._criteria.criterion import StoppingCriterion
from stopgen._criteria.own_rule import Stagnation
from stopgen._curves.curve import Curve
from stopgen._errors import StopgenError
from stopgen._kit.adapter import Adapter, LatestRun
from stopgen._kit.starting import NoOffset
from stopgen._kit.target import NoTarget, Objectives, Target
from stopgen._kit.tracker import Tracker
from stopgen._persistence.settings import Settings
from stopgen._programs.program import Program
from stopgen._runs.record import Outcome, RunRecord, old_stop_rule
from stopgen._statistics.counts import Counts
from stopgen._statistics.estimator import Estimator, estimator_of, parts_of
from stopgen._statistics.stops import Stops
from stopgen._statistics.types import Interval
from stopgen._units import Unit

Data = dict[str, Any]

# Raise it when an earlier release would misread the data. Keys that it can pass over need nothing.
VERSION = 1

# The paths that the pickles of 0.1.0 and 0.2.0 name, and the kind in the same package that stands
# for each today. A row stays as it is when its class moves or is renamed.
OLD_PATHS: dict[str, dict[str, str]] = {
    "stopgen._adapting": {"Latest": "latest_run", "Target": "target"},
    "stopgen._campaign.campaign": {"Campaign": "campaign", "_same_campaign": "old_campaign"},
    "stopgen._campaign.record": {"Outcome": "outcome", "RunRecord": "record"},
    "stopgen._campaign.settings": {"Settings": "attributes"},
    "stopgen._criteria.criterion": {"StoppingCriterion": "criterion"},
    "stopgen._criteria.decision": {"Decision": "attributes"},
    "stopgen._criteria.stagnation": {"Stagnation": "stagnation"},
    "stopgen._curves.curve": {"Curve": "curve"},
    "stopgen._kit.adapter": {"Adapter": "adapter", "LatestRun": "latest_run"},
    "stopgen._kit.objectives": {"Objectives": "objectives"},
    "stopgen._kit.starting": {"NoOffset": "no_offset"},
    "stopgen._kit.target": {"NoTarget": "no_target", "Target": "target"},
    "stopgen._kit.tracker": {"Tracker": "tracker"},
    "stopgen._persistence.settings": {"Settings": "attributes"},
    "stopgen._programs.program": {"Program": "program"},
    "stopgen._runs.record": {"Outcome": "outcome", "RunRecord": "record"},
    "stopgen._statistics.counts": {"Counts": "counts"},
    "stopgen._statistics.estimator": {"Estimator": "estimator", "estimator_of": "old_estimator"},
    "stopgen._statistics.stops": {"Stops": "stops"},
    "stopgen._statistics.types": {"Interval": "interval"},
    "stopgen._statistics.weighted": {"Distribution": "attributes"},
    "stopgen._summary.results": {"Results": "attributes"},
    "stopgen._summary.summary": {"Summary": "attributes"},
    "stopgen._units": {"Unit": "unit"},
    "stopgen_deap._attach": {"AttachedLoop": "loop"},
    "stopgen_deap._indicator": {"Indicator": "indicator"},
    "stopgen_deap._monitor": {"Monitor": "monitor"},
    "stopgen_deap._reporter": {"Reporter": "reporter"},
    "stopgen_gplearn": {"AttachedFit": "fit"},
    "stopgen_gplearn._attach": {"AttachedFit": "fit"},
    "stopgen_gplearn._estimator": {"StopgenEstimator": "estimator"},
    "stopgen_pygad": {"AttachedRun": "run", "Solution": "solution"},
    "stopgen_pymoo._attach": {"AttachedMinimize": "minimize"},
    "stopgen_pymoo._display": {"ReportingDisplay": "display"},
    "stopgen_pymoo._evaluations": {
        "Evaluations": "evaluations",
        "_Advance": "advance",
        "_AfterEvaluating": "after_evaluating",
    },
    "stopgen_pymoo._hooks": {"StopgenCallback": "callback", "StopgenTermination": "termination"},
    "stopgen_pymoo._judge": {"Judge": "judge"},
    "stopgen_pymoo._watch": {"Brief": "adapter", "Watch": "display"},
}

_KINDS: dict[str, Any] = {}  # the class of each, or the function that an old pickle calls
_MAKERS: dict[str, Callable[..., Any]] = {}


def load(kind: str, version: int, *data: Any) -> Any:
    """Make the object that a pickle describes. Pickle then gives it any attributes."""
    if kind not in _MAKERS:
        import_module(kind.rpartition(".")[0])  # which registers its kinds
    if version > VERSION or kind not in _MAKERS:
        raise StopgenError(
            f"this pickle comes from a newer version ({kind}, in pickle format {version}): "
            f"upgrade stopgen and its adapters to load it"
        )
    return _MAKERS[kind](*data)


def stable_pickles(package: str, **classes: type) -> None:
    """Have these classes pickled under names of your choice, so that you can move or rename them.

    Call it at the end of your package's `__init__.py`. A pickle holds each object's attributes, or
    what its `__getstate__` gives, as usual. Subclasses are not affected.

    Args:
        package: Its import name. Loading a pickle imports it.
        classes: Each under a name that will never change.

    >>> import pickle
    >>> class Hook:
    ...     pass
    >>> stable_pickles("my_adapter", hook=Hook)
    >>> b"my_adapter.hook" in pickle.dumps(Hook())
    True
    """
    for name, cls in classes.items():
        if not isinstance(cls, type) or _has_its_own_way(cls):
            raise TypeError(f"{name} must be a class that pickle saves by its attributes: {cls!r}")
        kind = f"{package}.{name}"
        _register(kind, cls, partial(cls.__new__, cls), partial(_by_attributes, kind))
    _provide_old_paths(package)


def _has_its_own_way(cls: type) -> bool:
    methods = "__reduce__", "__reduce_ex__", "__getnewargs_ex__"
    return any(getattr(cls, name, None) is not getattr(object, name, None) for name in methods)


def _by_attributes(kind: str, thing: object) -> tuple[Any, ...]:
    """The usual way, but for the class. Attributes come second, as they may refer back to it."""
    usual: Any = thing.__reduce_ex__(2)
    _, (_, *for_new), *attributes = usual
    return load, (kind, VERSION, *for_new), *attributes


def _by_data(
    name: str, cls: Any, data_of: Callable[[Any], Any], make: Callable[[Any], Any] | None = None
) -> None:
    kind = f"stopgen.{name}"
    _register(kind, cls, make or cls, lambda thing: (load, (kind, VERSION, data_of(thing))))


def _register(kind: str, cls: Any, make: Callable[..., Any], reduce: Callable[..., Any]) -> None:
    _KINDS[kind], _MAKERS[kind] = cls, make
    copyreg.pickle(cls, reduce)
    if upgrade := _UPGRADES.get(kind):
        cls.__setstate__ = lambda thing, state: thing.__dict__.update(upgrade(state))


def _provide_old_paths(package: str) -> None:
    for path, names in OLD_PATHS.items():
        if path.partition(".")[0] == package:
            found = vars(_module_or_stand_in(path))
            for name, kind in names.items():
                found.setdefault(name, _KINDS[f"{package}.{kind}"])


def _module_or_stand_in(path: str) -> ModuleType:
    if parent := path.rpartition(".")[0]:
        _module_or_stand_in(parent)
    try:
        return import_module(path)
    except ModuleNotFoundError as error:
        if error.name != path:
            raise
        return sys.modules.setdefault(path, ModuleType(path))


# The kinds with data of their own. Settings have the keys that they have in a store.


_as_stored = lru_cache(maxsize=16)(Settings.to_dict)  # a campaign goes to a worker with each task


def _campaign_data(campaign: Campaign) -> Data:
    c = coordinator_of(campaign)
    where = {"origin": c.origin, "location": c.location, "name": c.name, "phase": c.phase}
    return where | {
        "settings": _as_stored(replace(c.settings, rule=None)),
        "rule": c.settings.rule,
        "cap": c.last_known_cap,
        "guard": (c.guard.on_change, c.guard.edition, c.guard.held),
    }


def _campaign(data: Data) -> Campaign:
    def settings() -> Settings:
        return replace(Settings.from_dict(data["settings"]), rule=data["rule"])

    where = data["origin"], data["location"], data["name"]
    campaign = copy_of_campaign(*where, settings, data["phase"], data["cap"])
    if "guard" in data:
        coordinator_of(campaign).guard.follow(*data["guard"])
    return campaign


_RECORD_KEYS = [each.name for each in fields(RunRecord)]


def _record_data(record: RunRecord) -> Data:
    return {key: value for key in _RECORD_KEYS if (value := getattr(record, key)) is not None}


def _record(data: Data) -> RunRecord:
    data = {"generation": None, **data}
    return RunRecord(**{key: data[key] for key in _RECORD_KEYS if key in data})


_CURVE_KEYS = "generations", "best", "median", "direction", "resolution", "unit"
_COUNT_KEYS = "solved", "censored", "cut_short", "gave_up", "stopped", "went_on", "sums"


def _estimator_data(estimator: Estimator) -> Data:
    counts, horizon, unit, parts = parts_of(estimator)
    whole, *each = (
        dict(zip(_COUNT_KEYS, map(dict, c.parts()), strict=True)) for c in (counts, *parts)
    )
    return {"horizon": horizon, "unit": str(unit), **whole, "parts": each}


def _estimator(data: Data) -> Estimator:
    parts = [*map(_counts, data.get("parts", ()))]
    return estimator_of(_counts(data), data["horizon"], Unit(data["unit"]), parts)


def _counts(data: Data) -> Counts:
    counts = Counts()
    for key, counter in zip(_COUNT_KEYS, counts.parts(), strict=True):
        counter.update(data[key])
    return counts


# Upgrades turn the state in an older pickle into today's, and leave today's as it is.


def _old_campaign(
    origin: str, location: str | None, name: str, settings: Any, phase: float, cap: int | None
) -> Campaign:
    stored = vars(settings) | {"criterion": vars(settings.criterion)}
    where = {"origin": origin, "location": location, "name": name, "phase": phase}
    return _campaign(where | {"settings": stored, "rule": stored.get("rule"), "cap": cap})


# Up to 0.2.0 a record's values were listed in this order. 0.1.0 had only those up to "updated".
_OLD_RECORD_KEYS = """
    id outcome generation cap reason audit budget proposed_cap evaluations seconds best metrics note
    started updated proposed_stop audit_rate stop_risk curve last_generation last_outcome
    last_evaluations last_seconds resumed_from abandoned unit reported_generation
    last_reported_generation earlier_horizon
"""


def _fill_old_record(blank: RunRecord, values: list[Any]) -> None:
    data = dict(zip(_OLD_RECORD_KEYS.split(), values, strict=False))
    record = _record(data | {"stop_rule": old_stop_rule(data["reason"], data.get("audit_rate"))})
    for name in _RECORD_KEYS:
        object.__setattr__(blank, name, getattr(record, name))


def _deap_loop(state: Data) -> Data:
    if "_new_monitor" in state:  # 0.1.0
        adapter = Adapter(state["_campaign"], **state["_new_monitor"].keywords)
        state = vars(adapter) | {"_prune": state["_prune"], "_loop": state["_loop"].__name__}
    return {"_indicator": None} | {key: v for key, v in state.items() if key != "_signature"}


def _deap_monitor(state: Data) -> Data:
    """In 0.1.0, only a monitor whose run had not started could be pickled."""
    if "_reporter" in state:
        return state
    offset, last = state["_offset"], state["_last"]
    tracker = Tracker(
        state["_campaign"], target=state["_target"], run_id=state["_run_id"], offset=offset
    )
    budget = None if last is None else last - offset
    reporter = _KINDS["stopgen_deap.reporter"](tracker, budget, state["_evaluate"])
    return {"_tracker": tracker, "_reporter": reporter}


def _pymoo_adapter(state: Data) -> Data:
    """0.1.0 had three shapes of it."""
    state = dict(state)
    if "_brief" in state:  # a callback or a termination, which held its adapter
        adapter = state.pop("_brief")
        return state | vars(adapter)
    if "_judge" in state:  # an attached minimize
        state["judge"] = state.pop("_judge")
    elif "latest" in state:  # an adapter that was held
        state = {key if key == "judge" else f"_{key}": value for key, value in state.items()}
    else:
        return state
    return state | {"_target": vars(state["judge"])["_target"]}


def _pymoo_display(state: Data) -> Data:
    """In 0.1.0 it had no tracker, and its generation included the offset."""
    if "_briefs" not in state:
        return state
    gone = "_briefs", "_run", "_best", "_earlier_evaluations"
    new = {key: value for key, value in state.items() if key not in gone}
    new |= {"evaluations": _KINDS["stopgen_pymoo.evaluations"](), "_adapters": state["_briefs"]}
    if has_reported := new["_generation"] >= 0:
        new["_generation"] -= new["_offset"]
    if new["_adapters"]:
        tracker = new["_tracker"] = new["_adapters"][-1].track(new["_run_id"], new["_offset"])
        if has_reported:
            tracker.best, tracker.evaluations = state["_best"], state["_earlier_evaluations"]
    return new


_UPGRADES: dict[str, Callable[[Data], Data]] = {
    "stopgen.counts": lambda state: {"stops": Stops()} | state,
    "stopgen_deap.loop": _deap_loop,
    "stopgen_deap.monitor": _deap_monitor,
    "stopgen_gplearn.fit": lambda state: {"_function": type(state["_estimator"]).fit} | state,
    "stopgen_pygad.run": lambda state: {"_function": type(state["_ga"]).run} | state,
    "stopgen_pymoo.adapter": _pymoo_adapter,
    "stopgen_pymoo.display": _pymoo_display,
}

RunRecord.__setstate__ = _fill_old_record  # type: ignore[attr-defined]
_KINDS["stopgen.old_campaign"], _KINDS["stopgen.old_estimator"] = _old_campaign, estimator_of
_KINDS["stopgen.attributes"] = SimpleNamespace  # of a result, or for an upgrade to read

_by_data("campaign", Campaign, _campaign_data, _campaign)
_by_data("record", RunRecord, _record_data, _record)
_by_data("estimator", Estimator, _estimator_data, _estimator)
_by_data(
    "curve",
    Curve,
    lambda curve: {key: getattr(curve, key) for key in (*_CURVE_KEYS, "costs")},
    lambda data: Curve(*(data[key] for key in _CURVE_KEYS), costs=data.get("costs")),
)
for _cls in Campaign, Curve, Estimator:  # a subclass could not be saved by its attributes
    _cls.__reduce__ = copyreg.dispatch_table[_cls]  # type: ignore[assignment, method-assign]
_by_data("outcome", Outcome, str)
_by_data("unit", Unit, str)
_by_data("latest_run", LatestRun, lambda _: None, lambda _: LatestRun())
stable_pickles(
    "stopgen",
    adapter=Adapter,
    counts=Counts,
    criterion=StoppingCriterion,
    interval=Interval,
    no_offset=NoOffset,
    no_target=NoTarget,
    objectives=Objectives,
    program=Program,
    stagnation=Stagnation,
    stops=Stops,
    target=Target,
    tracker=Tracker,
)
