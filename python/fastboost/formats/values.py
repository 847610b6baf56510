"""Parameters and labels as strict JSON. What JSON lacks is written as {"type": ..., "value": ...}."""

import datetime
import decimal
import fractions
import math
import sys
import uuid
import zoneinfo
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from fastboost.checks import is_list

_MOST_CHARACTERS = 2**26  # in an array of text, whose items all take the room of the longest

# In order: a datetime is a date too.
_TAGGED: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "fraction": (
        fractions.Fraction,
        lambda v: [v.numerator, v.denominator],
        lambda v: fractions.Fraction(*v),
    ),
    "complex": (complex, repr, complex),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "datetime": (datetime.datetime, lambda v: v.isoformat(), datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda v: [v.days, v.seconds, v.microseconds],
        lambda v: datetime.timedelta(*v),
    ),
    "tuple": (tuple, lambda v: to_json(list(v)), lambda v: tuple(from_json(v))),
    "frozenset": (frozenset, lambda v: sorted(map(to_json, v), key=repr), lambda v: frozenset(from_json(v))),
    "numpy_time": (
        np.datetime64 | np.timedelta64,
        lambda v: _array_to_json(np.array([v])),
        lambda v: _array_from_json(*v)[0],
    ),
    "dict": (Mapping, lambda v: to_json([list(item) for item in v.items()]), lambda v: dict(from_json(v))),
    "array": (np.ndarray, lambda v: _array_to_json(v), lambda v: _array_from_json(*v)),
}

# The same for pandas's scalars, by class name. They come first, because a Timestamp is a datetime too.
_PANDAS_TAGGED: dict[str, tuple[Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "Interval": (lambda v: [v.left, v.right, v.closed], lambda cls, *arguments: cls(*arguments)),
    "Period": (lambda v: [v.ordinal, v.freqstr], lambda cls, ordinal, freq: cls(ordinal=ordinal, freq=freq)),
    "Timedelta": (lambda v: [v.to_timedelta64()], lambda cls, duration: cls(duration)),
    "Timestamp": (
        lambda v: [v.to_datetime64(), _get_time_zone(v)],
        lambda *arguments: _make_timestamp(*arguments),
    ),
}


def _get_time_zone(timestamp: Any) -> str | datetime.timedelta | None:
    """Its IANA name, or else its offset from UTC."""
    zone: str | datetime.timedelta | None = getattr(timestamp.tzinfo, "key", None) or timestamp.utcoffset()
    return zone


def _make_timestamp(cls: Any, utc_time: np.datetime64, zone: str | datetime.timedelta | None) -> Any:
    if zone is None:
        return cls(utc_time)
    time_zone = zoneinfo.ZoneInfo(zone) if isinstance(zone, str) else datetime.timezone(zone)
    return cls(utc_time, tz="UTC").tz_convert(time_zone)


def _array_to_json(array: Any) -> list[Any]:
    if array.dtype.kind == "T":
        return ["T", to_json(array.tolist())]
    items = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return [array.dtype.str[:2] if array.dtype.kind in "SU" else array.dtype.str, to_json(items.tolist())]


def _array_from_json(dtype: str, items: Any) -> Any:
    if np.dtype(dtype).kind == "O":
        return np.fromiter(from_json(items), object)
    if np.dtype(dtype).itemsize > 16:
        raise ValueError(f"an array has the type {dtype}")
    values = from_json(items)
    if np.dtype(dtype).kind in "SU":
        cells = np.array(values, object).ravel()
        if len(cells) * max(map(len, cells), default=0) > _MOST_CHARACTERS:
            raise ValueError(f"an array of text is over the limit of {_MOST_CHARACTERS:,} characters")
    return np.array(values, dtype)


def to_json(value: Any) -> Any:
    """Raises TypeError for a value that only pickle could hold."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    class_name = type(value).__name__
    if class_name in _PANDAS_TAGGED and type(value) is getattr(sys.modules.get("pandas"), class_name, None):
        return {"type": class_name, "value": to_json(_PANDAS_TAGGED[class_name][0](value))}
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {"type": tag, "value": write(value)}
    if is_list(value):
        return [to_json(item) for item in value]
    raise TypeError(f"a model file cannot hold {value!r}, of type {type(value).__name__}")


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag = value["type"]
    if tag in _PANDAS_TAGGED:
        return _PANDAS_TAGGED[tag][1](getattr(import_module("pandas"), tag), *from_json(value["value"]))
    return _TAGGED[tag][2](value["value"])


def check_labels_round_trip(labels: Any) -> None:
    """Raises TypeError unless loading a model file gives back labels that equal these."""
    advice = "Fit on labels that are strings or numbers, or use pickle"
    try:
        loaded = from_json(to_json(labels))
    except (TypeError, ValueError) as error:
        raise TypeError(f"classes_ cannot be saved: {error}. {advice}") from error
    for label, loaded_label in zip(labels.tolist(), loaded.tolist(), strict=True):
        if label != loaded_label:
            raise TypeError(f"classes_ cannot be saved: {label!r} would load as {loaded_label!r}. {advice}")
