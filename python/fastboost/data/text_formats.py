"""Decides whether a text column holds numbers or times, and in which format."""

import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, TypeAlias

from fastboost.data.labels import MISSING_KEY
from fastboost.data.text_numbers import (
    CodeFormat,
    LabelSummary,
    NumberFormat,
    NumberText,
    infer_number_format,
    split_number,
)
from fastboost.data.text_times import (
    TimeFormat,
    TimeText,
    infer_time_format,
    make_ambiguity_error,
    parse_time,
)

TextFormat: TypeAlias = CodeFormat | NumberFormat | TimeFormat

_FORMAT_TYPES: dict[str, type[TextFormat]] = {"code": CodeFormat, "number": NumberFormat, "time": TimeFormat}
_NULL_TEXT = re.compile(
    r"<?n/?a>?|n\.a\.?|na[nt]|null|none|nil|missing|unknown|\\n|[-\u2013\u2014?.*]+|#[\w/]+[!?]?|0000-00-00[ 0:]*",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_MAX_ENUMERATION_SIZE = 20
_MAX_PLAIN_NUMBERS_AMONG_TIMES = 4  # distinct ones, such as 0 and -1 for missing values
_MAX_TEMPLATES = 8
_MAX_AFFIX_LENGTH = 60
_SAMPLE_SIZE = 200
_AFFIX_TOKEN = re.compile(r"[^\W\d_]+|.", re.DOTALL)


def is_null_text(key: str) -> bool:
    """Whether `key` is a common marker of a missing value, such as 'NA', '?' or '#DIV/0!'."""
    return key == MISSING_KEY or (
        (key[0] != "#" or not key[1:].isalnum()) and bool(_NULL_TEXT.fullmatch(key))
    )


def format_to_json(text_format: TextFormat) -> dict[str, Any]:
    (name,) = (name for name, format_type in _FORMAT_TYPES.items() if isinstance(text_format, format_type))
    return {"type": name, **asdict(text_format)}


def format_from_json(saved: Mapping[str, Any]) -> TextFormat:
    fields = {name: value for name, value in saved.items() if name != "type"}
    if not all(
        isinstance(value, bool if name.startswith("allows_") else str) for name, value in fields.items()
    ):
        raise ValueError("a text format of its schema is not valid")
    return _FORMAT_TYPES[saved["type"]](**fields)


def _find_numbers(keys: Sequence[str]) -> dict[str, NumberText]:
    return {key: text for key in keys if (text := split_number(key)) and text.template.kind != "other"}


def _find_times(keys: Sequence[str], prefix: str = "", suffix: str = "") -> dict[str, TimeText]:
    return {key: time for key in keys if (time := parse_time(key.removeprefix(prefix).removesuffix(suffix)))}


def _count_readable_dates(times: Mapping[str, TimeText]) -> int:
    return sum(bool(time.seconds_by_layout) and time.kind.endswith("datetime") for time in times.values())


def _find_common_prefix(keys: Sequence[str]) -> str:
    """The whole words and the punctuation that begin every key, up to the first digit."""
    prefix = ""
    for tokens in zip(*(_AFFIX_TOKEN.findall(key[:_MAX_AFFIX_LENGTH]) for key in keys), strict=False):
        if len(set(tokens)) > 1 or tokens[0].isdigit():
            break
        prefix += tokens[0]
    return prefix


def _find_date_affixes(keys: Sequence[str], times: Mapping[str, TimeText]) -> tuple[str, str]:
    """The constant text before and after dates that cannot be read with it. `times` were parsed with it."""
    prefix = _find_common_prefix(keys)
    suffix = _find_common_prefix([key[::-1] for key in keys])[::-1]
    if (prefix or suffix) and 2 * _count_readable_dates(times) < len(keys):
        for affixes in dict.fromkeys([(prefix, ""), ("", suffix), (prefix, suffix)]):
            if _count_readable_dates(_find_times(keys, *affixes)) == len(keys):
                return affixes
    return "", ""


def _check_no_plain_numbers(keys: Sequence[str], times: Mapping[str, TimeText]) -> None:
    """Numbers among times, such as a spreadsheet's serial dates, have no known unit or origin."""
    plain_keys = sorted(key for key in keys if key not in times and CodeFormat().parse(key) is not None)
    if len(plain_keys) > _MAX_PLAIN_NUMBERS_AMONG_TIMES:
        raise make_ambiguity_error("it mixes them with plain numbers", [min(times), *plain_keys])


def _sample_keys(keys: Sequence[str]) -> Sequence[str]:
    """The sample does not depend on the order of `keys`, so that a table and its parts agree."""
    step = len(keys) // _SAMPLE_SIZE
    if step < 2:
        return keys
    return [key for key in keys if zlib.crc32(key.encode(errors="replace")) % step == 0]


def infer_text_format(all_counts: Mapping[str, int]) -> TextFormat | None:
    """The format of a text column, from the row count of each key, or None if it is only categorical.

    A column whose order or unit is ambiguous raises ValueError.
    """
    digit_keys = list(filter(_DIGIT.search, all_counts))
    sample = _sample_keys(digit_keys)
    sample_numbers = _find_numbers(sample)
    sample_times = _find_times(sample)
    prefix, suffix = _find_date_affixes([key for key in sample if not is_null_text(key)], sample_times)
    if prefix or suffix:
        sample_times = _find_times(sample, prefix, suffix)
    template_counts = Counter(text.template for text in sample_numbers.values())
    number_count = sum(count for _, count in template_counts.most_common(_MAX_TEMPLATES))
    if 3 * max(number_count, len(sample_times)) <= len(sample):
        return None
    counts = {key: count for key, count in all_counts.items() if not is_null_text(key)}
    digit_keys = [key for key in digit_keys if key in counts]
    singleton_count = sum(count == 1 for count in counts.values())
    are_recurring = singleton_count <= max(4, sum(counts.values()) // 10)
    is_enumeration = are_recurring and len(counts) <= _MAX_ENUMERATION_SIZE

    def is_majority(keys: Mapping[str, Any]) -> bool:
        """Words such as 'Refused' may outnumber the values either in labels or in rows."""
        has_most_rows = 2 * sum(counts[key] for key in keys) > sum(counts.values())
        return len(keys) > max(1, len(digit_keys) // 2) and (has_most_rows or 2 * len(keys) > len(counts))

    # '5 days' is both a duration and a number. In one unit, it is read as a number.
    units = {text.template for key, text in sample_numbers.items() if key in sample_times}
    is_one_unit = len(units) == 1 and sample_times.keys() <= sample_numbers.keys()
    is_duration = all(time.kind == "duration" for time in sample_times.values())
    if 3 * len(sample_times) > len(sample) and not (is_duration and is_one_unit):
        times = _find_times(digit_keys, prefix, suffix)
        is_partial_enumeration = is_enumeration and len(times) < len(digit_keys)
        if is_majority(times) and not is_partial_enumeration:
            _check_no_plain_numbers(digit_keys, times)
            return replace(infer_time_format(times), prefix=prefix, suffix=suffix)
    numbers = _find_numbers(digit_keys)
    if not is_majority(numbers):
        return None
    has_null_text = any(key != MISSING_KEY for key in all_counts.keys() - counts.keys())
    summary = LabelSummary(
        are_recurring, is_enumeration, has_null_text, has_other_text=len(numbers) < len(counts)
    )
    return infer_number_format(numbers, summary)
