"""Parses the parameter values of other libraries. Each function raises for a value that it cannot convert."""

import numbers
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

_BOOLEANS = {"true": True, "+": True, "1": True, "false": False, "-": False, "0": False}


def parse_boolean(value: Any) -> bool:
    return _BOOLEANS[str(value).lower()]


def parse_number(value: Any) -> Any:
    """LightGBM and XGBoost also accept numbers as strings."""
    if isinstance(value, str):
        with suppress(ValueError):
            return int(value)
        return float(value)
    if not isinstance(value, numbers.Real):
        raise TypeError(f"expected a number; got {value!r}")
    return value


def parse_list(value: Any, parse_item: Callable[[str], Any]) -> list[Any]:
    """The items of a sequence, or of a string such as '(1,0,-1)'."""
    if isinstance(value, numbers.Real):
        return [value]
    if not isinstance(value, str):
        return list(value)
    return [parse_item(item.strip()) for item in value.strip("()[] ").split(",") if item.strip()]


def parse_monotone_constraints(value: Any) -> dict[Any, int] | None:
    """Directions by column. A mapping, unlike our list form, may omit trailing columns as XGBoost and CatBoost do."""
    if isinstance(value, Mapping):
        return dict(value) or None
    if isinstance(value, str) and ":" in value:
        entries = (item.rpartition(":") for item in parse_list(value, str))
        return {column: int(direction) for column, _, direction in entries}
    return dict(enumerate(parse_list(value, int))) or None


def convert_limit(value: Any) -> Any:
    """Zero or a negative value means no limit."""
    return value if value > 0 else None


def convert_thread_count(value: Any) -> Any:
    """Outside LightGBM's scikit-learn wrappers, every value below 1 means all threads."""
    return value if value > 0 or value == -1 else None
