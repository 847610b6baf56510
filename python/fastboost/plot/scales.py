"""One encoded column as places on an axis, or on a colour bar."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.data.features import Feature
from fastboost.data.labels import MISSING_KEY, loose_key
from fastboost.plot.text import name_ticks, wrapped

_UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_CALENDAR = (-1.5e10, 3e10)  # seconds; matplotlib's dates end at the years 1 and 9999, margins included


@dataclass
class Scale:
    places: Floats  # by row; NaN if missing
    unit: str = ""
    mark: Callable[[Any], None] = lambda axis: None  # gives an axis its ticks
    labels: list[str] | None = None  # of the places 0, 1, ..., if they are categories


def _in_order(label: str) -> tuple[float, str]:
    """Numbers by size, and then text, with c2 before c10."""
    number = float(loose_key(label) or "inf")
    return (np.inf if np.isnan(number) else number), re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)


def encode_keys(feature: Feature, keys: Array) -> tuple[Feature, Floats]:
    """A feature whose categories are the distinct `keys`, in the order of the axis, and their codes."""
    ranks = feature.codes_by_key if feature.ordered else {}
    categories = sorted(
        set(keys) - {MISSING_KEY}, key=lambda key: (ranks.get(key, np.inf), _in_order(key), key)
    )
    axis_feature = Feature("category", tuple(categories))
    return axis_feature, np.array([axis_feature.codes_by_key.get(key, np.nan) for key in keys], np.float64)


def _categories(feature: Feature, codes: Floats, most: int, lines: int) -> Scale:
    """The `most` commonest, then all others as one, and then the missing."""
    known = ~np.isnan(codes)
    counts = np.bincount(codes[known].astype(np.int64), minlength=len(feature.categories))
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    shown = sorted(present[:most])
    labels = [wrapped(feature.categories[code], 22, lines) for code in shown]
    labels += [f"({len(present) - len(shown):,} others)"] * (len(present) > len(shown))
    by_code, places = np.full(len(counts), len(shown)), np.full(len(codes), float(len(labels)))
    by_code[shown] = range(len(shown))
    places[known] = by_code[codes[known].astype(np.int64)]
    labels += ["(missing)"] * (not known.all())
    return Scale(places, mark=partial(name_ticks, places=range(len(labels)), labels=labels), labels=labels)


def _mark_dates(axis: Any) -> None:
    dates = import_module("matplotlib.dates")  # which has no annotations
    locator = dates.AutoDateLocator(tz="UTC", minticks=3, maxticks=8)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz="UTC"))


def scale_of(feature: Feature, values: Floats, most: int, lines: int) -> Scale:
    """`most` and `lines` limit the categories, and their labels."""
    finite = values[np.isfinite(values)]
    if feature.kind == "category":
        return _categories(feature, values, most, lines)
    if feature.kind in ("number", "blank") or len(finite) == 0:
        return Scale(values)
    if feature.kind == "time":
        return Scale(values / _UNITS["hours"], "hour of the day")
    if feature.kind == "duration":
        unit = next((unit for unit, size in _UNITS.items() if np.abs(finite).max() >= 3 * size), "seconds")
        return Scale(values / _UNITS[unit], unit)
    if not _CALENDAR[0] < finite.min() <= finite.max() < _CALENDAR[1]:
        return Scale(1970 + values / (365.2425 * _UNITS["days"]), "year")
    days = values / _UNITS["days"] + import_module("matplotlib.dates").date2num(np.datetime64(0, "s"))
    return Scale(days, "UTC" if feature.kind == "zoned datetime" else "", _mark_dates)
