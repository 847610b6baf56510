"""Declares parameters, each with its default, range and description, and checks them."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, cast

import numpy as np

from fastboost.arrays import Params

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MIN_TYPO_LENGTH = 5  # shorter names are one edit away from unrelated words

Spellings = Mapping[str, str | tuple[str, ...]]
"""Our parameter name by another library's, or several names where the libraries disagree about its meaning."""


@dataclass(frozen=True)
class Allowed:
    """A set of values, with the words that describe it."""

    words: str
    holds: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.words}, or {other.words}", lambda v: self.holds(v) or other.holds(v))

    def check(self, name: str, value: Any) -> None:
        if not self.holds(value):
            raise ValueError(f"{name} must be {self.words}; got {value!r}")


def _is(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(low: int, high: int = 2**31 - 1) -> Allowed:
    words = f"an integer of at least {low}" if high == 2**31 - 1 else f"an integer from {low} to {high}"
    return Allowed(words, lambda v: _is(numbers.Integral, v) and low <= v <= high)


def real(low: float, high: float = math.inf, ends: str = "[)") -> Allowed:
    def holds(v: Any) -> bool:
        if not _is(numbers.Real, v):
            return False
        return bool(low < v < high or (v == low and ends[0] == "[") or (v == high and ends[1] == "]"))

    return Allowed(f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", holds)


def one_of(*options: str) -> Allowed:
    return Allowed(", ".join(map(repr, options)), lambda v: isinstance(v, str) and v in options)


def is_list(value: Any) -> bool:
    """Whether a value is any collection of items, other than text or a mapping."""
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping | np.generic)


def list_of(item: Allowed, words: str) -> Allowed:
    return Allowed(words, lambda v: is_list(v) and all(map(item.holds, v)))


def dict_of(item: Allowed, words: str) -> Allowed:
    return Allowed(words, lambda v: isinstance(v, Mapping) and all(map(item.holds, v.values())))


AUTO = one_of("auto")
NONE = Allowed("None", lambda v: v is None)
FLAG = Allowed("True or False", lambda v: isinstance(v, bool | np.bool_))
FUNCTION = Allowed("a function", callable)
SHARE = real(0, 1, "(]")
POSITIVE = real(0, ends="()")


def parameter(default: Any, allowed: Allowed, description: str) -> Any:
    return field(default=default, metadata={"allowed": allowed, "description": description})


def checked_params(estimator: Any) -> Params:
    """The estimator's parameters by name, with NumPy scalars as Python's."""
    params = {}
    for declared in fields(estimator):
        value = getattr(estimator, declared.name)
        declared.metadata["allowed"].check(declared.name, value)
        params[declared.name] = value.item() if isinstance(value, np.generic) else value
    return params


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_within_one_edit(first: str, second: str) -> bool:
    """An edit inserts, deletes or replaces one character, or transposes two adjacent ones."""
    while first and first[:1] == second[:1]:
        first = first[1:]
        second = second[1:]
    is_transposition = first[:2] == second[1::-1] and first[2:] == second[2:]
    return is_transposition or first[1:] in (second, second[1:]) or first == second[1:]


def _is_typo(name: str, parameter_name: str) -> bool:
    """Whether the names differ only by case, by underscores, by one edit, or by one edit in each word.

    A shared word is no evidence of a typo: `random_strength` is unrelated to `random_state`.
    """
    words = name.lower().split("_")
    parameter_words = parameter_name.lower().split("_")
    letters = "".join(words)
    parameter_letters = "".join(parameter_words)
    if min(len(letters), len(parameter_letters)) < _MIN_TYPO_LENGTH:
        return letters == parameter_letters
    if _is_within_one_edit(letters, parameter_letters):
        return True
    return len(words) == len(parameter_words) and all(map(_is_within_one_edit, words, parameter_words))


def _find_equivalents(name: str, known: Collection[str], spellings: Spellings) -> list[str]:
    """The `known` parameters that mean what `name` means in another library, or in another of our estimators."""
    meaning = spellings.get(name, name)
    if isinstance(meaning, tuple):
        return [candidate for candidate in meaning if candidate in known]
    return [candidate for candidate in known if meaning in (candidate, spellings.get(candidate))]


def _format_names(names: Iterable[str]) -> str:
    return " or ".join(map(repr, names))


def refuse_unknown(names: Iterable[str], known: Iterable[str], spellings: Spellings, error: type) -> None:
    """Raises `error` for the first unknown name. It suggests only an equivalent, or the correction of a typo."""
    known_names = list(known)
    for name in names:
        if name in known_names:
            continue
        suggestions = _find_equivalents(name, known_names, spellings)
        if not suggestions and name not in spellings:
            suggestions = [candidate for candidate in known_names if _is_typo(name, candidate)]
        advice = f": use {_format_names(suggestions)}" if suggestions else ""
        raise error(f"unknown parameter {name!r}{advice}")


def explains_unknown(
    function: _Function, spellings: Spellings, of_constructor: Collection[str] = ()
) -> _Function:
    """Makes a function's error for an unknown keyword name the right one, or the constructor's that was meant."""
    known = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in known and (equivalents := _find_equivalents(name, of_constructor, spellings)):
                raise TypeError(
                    f"{function.__name__} takes no {name!r}: give {_format_names(equivalents)} to the constructor"
                )
        refuse_unknown(kwargs, known, spellings, TypeError)
        return function(*args, **kwargs)

    return cast(_Function, checked)
