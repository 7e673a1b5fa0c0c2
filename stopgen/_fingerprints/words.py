"""Which names and texts are no part of a set-up, and how the rest are written down."""

import hashlib
import math
import re
from fractions import Fraction
from functools import lru_cache

from stopgen._passwords import without_passwords

# From the name of each part to its value as text, or to None if that differs from run to run.
Fingerprint = dict[str, str | None]

_DIGEST, _LONGEST_TEXT = "#", 200

# These say which run it is, how long or where it runs, or what it shows.
_INCIDENTAL = re.compile(
    r"(\w+_)?(seeds?|rng|random_state|horizon|budget|workers|verbose|verbosity|progress|quiet|debug"
    r"|timeout|executor|runner|logger|timestamp)"
    r"|(seed|verbose|progress|debug|print|show|save|plot|checkpoint)_\w+"
    r"|(n|num|max|n_max)_?(gens?|generations?|iters?|iterations|f?evals?|evaluations|seconds|time"
    r"|runs|jobs|procs|processes|threads|cpus|cores)"
    r"|(job|task|run|array|worker)_?(id|index|number)"
    r"|generations|gens|runs|jobs|processes|threads|termination|disp|job|pid|t0|start_time"
    r"|log_(every|level|interval)"
)
_OF_A_PLACE_OR_A_SECRET = re.compile(
    r"(\w+_)?(store|db|url|host|out|output|results?|log|checkpoint|ckpt|cache|tmp|temp)"
    r"(_?(file|path|name|dir))*|\w*(dir|directory|folder)"
    r"|\w*(password|passwd|secret|token|credential)\w*|(\w+_)?(pass|pwd?|auth|\w+_key|apikey)"
)
_LOCATION = re.compile(r"[/~]\S|[a-z]:[\\/]|\w+://|.*\.(db|sqlite3?)$", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"-?[0.]*[1-9][\d.]{8,}(e-\d\d)?")
_LIKE_A_KEY = re.compile(r"(?=[\w+=-]*\d)[\w+=-]{16}|passw|secret|token|key\b|bearer", re.I)


@lru_cache(maxsize=4096)
def is_incidental(name: str, is_text: bool = False) -> bool:
    """Whether a value of this name can change while the set-up stays the same."""
    name = name.lower().strip("_")
    return bool(
        _INCIDENTAL.fullmatch(name) or (is_text and _OF_A_PLACE_OR_A_SECRET.fullmatch(name))
    )


def is_a_location(text: str) -> bool:
    """Whether it names a store, a URL or an absolute path, as those differ among machines."""
    return bool(_LOCATION.match(text))


def fit_to_keep(text: str) -> str:
    """The text without passwords, or its digest if it is long or may hold a secret."""
    text = without_passwords(text)
    is_clear = len(text) <= _LONGEST_TEXT and text.isprintable() and not _LIKE_A_KEY.search(text)
    return text if is_clear else digest(text)


def digest(data: str | bytes) -> str:
    encoded = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return _DIGEST + hashlib.sha256(encoded).hexdigest()[:12]


def looks_drawn(text: str | None) -> bool:
    """Whether it is a number that nobody would type, and no simple ratio or the root of one."""
    if not _LONG_NUMBER.fullmatch(text or ""):
        return False
    powers = float(text or 0), float(text or 0) ** 2
    return not any(
        math.isclose(x, Fraction(x).limit_denominator(10_000), rel_tol=2e-11) for x in powers
    )


def changes(stored: Fingerprint, given: Fingerprint) -> dict[str, str]:
    """Each part that both know and that differs, with its change in words."""
    return {
        name: f"{name} has changed"
        if old.startswith(_DIGEST) or new.startswith(_DIGEST)
        else f"{name} was {old} and is now {new}"
        for name, new in given.items()
        if new is not None and (old := stored.get(name)) is not None and old != new
    }
