"""What makes two category labels the same."""

import datetime
import decimal
import numbers
import re
import unicodedata
from typing import Any

import numpy as np

MISSING_KEY = ""
_BOOLEANS = {"False": 0.0, "True": 1.0}
_NUMBERS, _NEVER_NUMBERS = (numbers.Real, decimal.Decimal, np.bool_), (str, np.timedelta64)
_INTEGER = re.compile(r"[+-]?\d+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?")


def is_null(label: Any) -> bool:
    """None, NaN, NaT or pandas's NA."""
    if label is None:
        return True
    differs = label != label
    return bool(differs) if isinstance(differs, bool | np.bool_) else type(label).__name__ == "NAType"


def is_period(label: Any) -> bool:
    """Whether `label` is a pandas Period, which stands for its start, as in a column of that dtype."""
    return type(label).__name__ == "Period"


def is_number(label: Any) -> bool:
    return not isinstance(label, _NEVER_NUMBERS) and isinstance(label, _NUMBERS)


def _number_key(number: Any) -> str:
    if abs(float(number)) < 1e30 and number == int(number):
        return str(int(number))
    return repr(float(number))


def label_key(label: Any) -> str:
    """The text that stands for a label of any type. Missing values and blank text give ''."""
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, str):
        return unicodedata.normalize("NFC", label.strip())
    if is_null(label):
        return ""
    if isinstance(label, bool | np.bool_):
        return str(bool(label))
    if is_number(label):
        return _number_key(label)
    if is_period(label):
        label = label.start_time
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = label.astype(f"{label.dtype.kind}8[us]").item()
    if isinstance(label, datetime.datetime):
        moment = label.astimezone(datetime.UTC) if label.tzinfo else label
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    return _number_key(label.total_seconds()) + "s" if isinstance(label, datetime.timedelta) else str(label)


def key_to_float(key: str) -> float:
    """The number that a key stands for, or NaN unless a double tells it from its neighbours."""
    try:
        number = float(key)
    except ValueError:
        return _BOOLEANS.get(key, np.nan)
    return number if _number_key(number) == key and not 2**53 <= abs(number) < 1e30 else np.nan


def loose_key(key: str) -> str | None:
    """The number that a key spells, if any: what is left of '007', True or 0.1 after a change of type."""
    if key.lower() in ("true", "false"):
        return str(int(key.lower() == "true"))
    if _INTEGER.fullmatch(key):
        return str(int(key[:100]))
    try:
        number = float(key)
    except ValueError:
        return None
    return _number_key(number) if number.is_integer() else f"{number:.6g}"


def is_iso_date(key: str) -> bool:
    return _ISO_DATE.fullmatch(key) is not None
