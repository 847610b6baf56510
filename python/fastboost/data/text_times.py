"""Reads dates, clock times and durations that are written as text."""

import datetime
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from fastboost.data.columns import Kind, measure

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: month
    for month, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_ISO_TIMESTAMP = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,]*(?: UTC|[\d:+Z-]*))?|\d{8}T\d{6}[\d.+Z-]*"
)
_YEAR = r"(?:1[6-9]|2[01])\d\d|9999"
_MONTH_NAME = "|".join(sorted(_MONTHS, key=len, reverse=True))
# Offsets in minutes. Abbreviations with several meanings, such as CST, IST and BST, are left out.
_ZONE_OFFSETS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 60, "cet": 60, "cest": 120, "eet": 120, "eest": 180,
    "jst": 540, "kst": 540, "aest": 600, "aedt": 660,
    "edt": -240, "est": -300, "mdt": -360, "mst": -420, "pdt": -420, "pst": -480,
}  # fmt: skip
_IDEOGRAPHIC_SEPARATOR = re.compile(
    r"(?<=\d)[\u5e74\u6708\u65e5\u6642\u65f6\u5206\u79d2\ub144\uc6d4\uc77c\uc2dc\ubd84\ucd08] ?"
)
# After a complete date, the fields of a clock time can have any separator or none, as in file names.
_DATE_AND_CLOCK_FIELDS = re.compile(
    rf"(?P<date>(?:{_YEAR})(?:[-/.: ]\d\d?[-/.: ]\d\d?|\d{{4}})|\d\d?[-/.]\d\d?[-/.](?:{_YEAR})"
    rf"|\d\d?[-/. ]?(?:{_MONTH_NAME})[-/. ]?(?:\d\d){{1,2}})[-t, ]+(?P<meridiem>[ap]m )?"
    r"(?P<hour>\d\d|\d(?!\d))(?:[-.:h]?(?P<minute>\d\d)(?:(?:(?<!:\d\d)[-.]?|:)(?P<second>\d\d(?:[.,]\d+)?))?)?(?P<rest>[^\d:].*|)"
)
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?(?![:\d])|(?=\s?[ap]m\b))"
    r"(?:\s?(?P<meridiem>[ap])\.?m\b\.?)?"
    r"(?P<zone>\s?(?:utc|gmt)?(?P<offset>[+-]\d\d?)(?::?(?P<offset_minute>\d\d))?(?: utc| ?[(\[].*)?(?![:\d])"
    rf"|\s?(?P<abbreviation>{'|'.join(_ZONE_OFFSETS)})\b)?"
)
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|at|of)\b|(?<=\d)(?:st|nd|rd|th|t)\b|\(\D*\)"
)
_DATES = [
    re.compile(pattern.format(year=f"(?P<year>{_YEAR})", name=f"(?P<name>{_MONTH_NAME})", gap="[-/., ']*"))
    for pattern in (
        r"{year}(?:[-/.:]|\. )(?P<month>\d\d?)(?:[-/.:]|\. )(?P<day>\d\d?)",
        r"{year} (?P<month>\d\d) (?P<day>\d\d)",
        r"(?:(?P<day>\d\d?){gap})?{name}{gap}{year}",
        r"{name}{gap}(?P<day>\d\d?)\b{gap}{year}",
        r"{year}{gap}{name}(?:{gap}(?P<day>\d\d?))?",
        r"(?P<day>\d\d?){gap}{name}{gap}(?P<year>\d\d)",
        r"{name}{gap}(?P<day>\d\d?)\b{gap}(?P<year>\d\d)",
        r"{year}[-/m](?P<month>\d\d|\d(?=-))-?",
        r"(?P<month>\d\d|\d(?!\.))[-/.]{year}",
        r"{year}[-/ ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[-/ ]?{year}",
        r"{year}[- ]?w(?P<week>\d\d)(?:-?(?P<day>[1-7]))?",
        r"(?:w|week )(?P<week>\d\d?)[-/, ]+{year}",
    )
]
_UNORDERED_DATE = re.compile(rf"(\d\d?)([-/ ]|\. ?)(\d\d?)\2({_YEAR}|\d\d)")
_UNREADABLE_DATE = re.compile(
    rf"(?:{_MONTH_NAME})[-/., ']+\d\d?|\d\d?[-/. ]+(?:{_MONTH_NAME})"  # no year, or no day
    rf"|\d\d?[-/. ]+(?:de )?[^\W\d]{{3,}}[-/., ]+(?:de )?(?:{_YEAR})"  # a month in another language
    r"|\d{4}-\d\d-\d\d[/ ].+"
)
_DURATION_CLOCK = re.compile(
    r"(?:([+-]?\d{1,4})(?: ?d(?:ays?)?,? \+?|[-.: ](?=[0-2]\d:\d\d:)))?(-?)(\d+):([0-5]\d)(?::([0-5]\d))?(\.\d+)?"
)
_DURATION_PART = r"(?:(\d+(?:\.\d+)?) ?(?:{})[, ]*(?:and )?)?".format
_DURATION_UNITS = {
    "y|yrs?|years?": 31_557_600,
    r"mos?|months?|(?<=y\d)m|(?<=y \d)m|(?<=y\d\d)m|(?<=y \d\d)m": 2_629_800,
    "w|wks?|weeks?": 604_800,
    "d|days?": 86_400,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms": 1e-3,
    r"[u\u00b5\u03bc]s": 1e-6,
    "ns": 1e-9,
}
_DURATION = re.compile("(-?)" + "".join(map(_DURATION_PART, _DURATION_UNITS)))
_ISO_DURATION = re.compile(r"-?P(?=\d+[YWD]|T\d)(?:\d+Y)?(?:\d+M)?(?:\d+W)?(?:\d+D)?(?:T[\d.HMS]+)?")
_ISO_INTERVAL = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")  # as pandas writes a weekly period
_CLOCK_RANGE = re.compile(r"\d\d?(?::\d\d)? ?(?:[ap]m)? ?-\d\d?(?::\d\d)?")
_ANY_LAYOUT = ""


class TimeText(NamedTuple):
    kind: Kind
    seconds_by_layout: Mapping[str, float]  # empty for text that looks like a date but cannot be read


def _count_seconds(timestamp: datetime.datetime) -> tuple[Kind, float]:
    measurement = measure(timestamp)
    assert measurement is not None
    return measurement


def _make_date(year: str, month: int, day: int) -> datetime.date:
    """Raises ValueError for an invalid date, and for a two-digit year that is as likely in either century."""
    full_year = int(year)
    if len(year) <= 2:
        if 50 <= full_year < 69 or len(year) == 1:
            raise ValueError(f"the century of the year {year} is ambiguous")
        full_year += 2000 if full_year < 50 else 1900
    return datetime.date(full_year, month, day)


def _parse_ordered_date(fields: Mapping[str, str]) -> datetime.date:
    if fields.get("week"):
        return datetime.date.fromisocalendar(
            int(fields["year"]), int(fields["week"]), int(fields.get("day") or 1)
        )
    if fields.get("quarter"):
        month = 3 * int(fields["quarter"]) - 2
    else:
        month = _MONTHS[fields["name"]] if fields.get("name") else int(fields["month"])
    return _make_date(fields["year"], month, int(fields.get("day") or 1))


@lru_cache(maxsize=2**14)
def _parse_date(text: str) -> Mapping[str, datetime.date] | None:
    """The date under each layout that fits. The result is None unless `text` looks like a date."""
    for pattern in _DATES:
        if match := pattern.fullmatch(text):
            with suppress(ValueError):
                return {_ANY_LAYOUT: _parse_ordered_date(match.groupdict())}
            return {} if len(match["year"]) == 2 else None
    match = _UNORDERED_DATE.fullmatch(text)
    if match is None:
        return {} if _UNREADABLE_DATE.fullmatch(text) else None
    first, separator, second, third = match.groups()
    if separator == "." and len(third) == 2 and len(first + second) < 4:
        return None  # a version number
    if separator == " " and len(third) == 2:
        return None
    if min(int(first), int(second)) > 12 or int(second) == 0:
        return None
    dates = {}
    for layout, (year, month, day) in {
        "day/month/year": (third, second, first),
        "month/day/year": (third, first, second),
        "year/month/day": (first, second, third),
    }.items():
        with suppress(ValueError):
            dates[layout] = _make_date(year, int(month), int(day))
    return dates


def _parse_clock(match: re.Match[str]) -> datetime.time:
    hour = int(match["hour"])
    if match["meridiem"] and hour <= 12:
        hour = hour % 12 + (12 if match["meridiem"] == "p" else 0)
    zone = None
    if match["zone"]:
        offset = match["offset"] or "+0"
        minutes = 60 * abs(int(offset)) + int(match["offset_minute"] or 0)
        minutes = _ZONE_OFFSETS.get(match["abbreviation"], -minutes if offset[0] == "-" else minutes)
        zone = datetime.timezone(datetime.timedelta(minutes=minutes))
    clock = datetime.time.fromisoformat(f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}")
    return clock.replace(tzinfo=zone)


def _normalize_timestamp(key: str) -> str:
    """In lower case, with ASCII separators, and with colons in a clock time that follows a date."""
    text = " ".join(_IDEOGRAPHIC_SEPARATOR.sub("-", key).replace("_", "-").lower().split())
    match = _DATE_AND_CLOCK_FIELDS.fullmatch(text)
    if match is None:
        return text
    clock = f"{match['hour']}:{match['minute'] or '00'}:{match['second'] or '00'}"
    return f"{match['date']} {clock}{(match['meridiem'] or '').strip()}{match['rest'].rstrip('-')}"


def _parse_timestamp(text: str) -> TimeText | None:
    clock = datetime.time()
    clock_match = _CLOCK.search(text)
    if clock_match:
        try:
            clock = _parse_clock(clock_match)
        except ValueError:
            return None
        if clock_match[0] == text:
            seconds = _count_seconds(datetime.datetime.combine(datetime.date(1970, 1, 1), clock))[1]
            return TimeText("time", {_ANY_LAYOUT: seconds % 86_400})
        text = f"{text[: clock_match.start()].rstrip(' :_-')} {text[clock_match.end() :].lstrip()}"
    text = _FILLER.sub("", text).strip(" ,.")
    if clock_match and len(text) == 8 and text.isdigit():
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    dates = _parse_date(text) or _parse_date(text.removesuffix("-"))
    if dates is None and clock_match and len(re.findall(r"\d+", text)) in (2, 3) and ":" not in text:
        dates = {} if len(text) <= 30 else None  # such as a zone's abbreviation, or no year
    if dates is None:
        return None
    seconds_by_layout = {
        layout: _count_seconds(datetime.datetime.combine(date, clock))[1] for layout, date in dates.items()
    }
    return TimeText("zoned datetime" if clock.tzinfo else "datetime", seconds_by_layout)


def _parse_duration_clock(match: re.Match[str]) -> TimeText:
    """'12:30' is hours and minutes here. If it is minutes and seconds, the order of a column is the same."""
    days, sign, first, second, third, fraction = match.groups("")
    if fraction and not third:
        seconds = 60 * int(first) + float(second + fraction)
        return TimeText("duration", {_ANY_LAYOUT: -seconds if sign else seconds})
    seconds = 3600 * int(first) + 60 * int(second) + float((third or "0") + fraction)
    if days:
        return TimeText("duration", {_ANY_LAYOUT: 86_400 * int(days) + seconds})
    kind: Kind = "duration" if sign or seconds >= 86_400 else "time"
    return TimeText(kind, {"hh:mm:ss" if third else "hh:mm": -seconds if sign else seconds})


def parse_time(key: str) -> TimeText | None:
    """None unless `key` looks like a date, a clock time or a duration."""
    if _ISO_TIMESTAMP.fullmatch(key):
        with suppress(ValueError):
            kind, seconds = _count_seconds(datetime.datetime.fromisoformat(key.replace(" UTC", "Z")))
            return TimeText(kind, {_ANY_LAYOUT: seconds})
    if len(key) > 80 or key.isdigit():
        return None
    if match := _ISO_INTERVAL.fullmatch(key):
        return parse_time(match[1])
    if match := _DURATION_CLOCK.fullmatch(key):
        return _parse_duration_clock(match)
    if _ISO_DURATION.fullmatch(key):
        date_part, _, time_part = key.replace("P", "").lower().partition("t")
        key = date_part.replace("m", "mo") + time_part.replace("m", "min")
    # A capital letter alone, as in '3M' or '12D', is a multiplier or a code.
    if (match := _DURATION.fullmatch(key.lower() if key[-2:].isalpha() else key)) and any(match.groups()[1:]):
        sign, *amounts = match.groups("0")
        seconds = sum(
            float(amount) * size for amount, size in zip(amounts, _DURATION_UNITS.values(), strict=True)
        )
        return TimeText("duration", {_ANY_LAYOUT: -seconds if sign else seconds})
    text = _normalize_timestamp(key)
    return None if _CLOCK_RANGE.fullmatch(text) else _parse_timestamp(text)


@dataclass(frozen=True)
class TimeFormat:
    kind: Kind
    layout: str = _ANY_LAYOUT  # the order of the fields, where the text does not show it
    allows_other_text: bool = False  # fit saw text that is not a time
    prefix: str = ""
    suffix: str = ""
    keeps_categories = False

    def parse(self, key: str) -> float | None:
        """Seconds, or None for text that is not a time. A time of another kind or layout raises ValueError."""
        time = parse_time(key.removeprefix(self.prefix).removesuffix(self.suffix))
        if time is None:
            return None
        if time.kind != self.kind and {time.kind, self.kind} != {"time", "duration"}:
            raise ValueError(f"it held {self.kind}s at fit, but now holds the {time.kind} {key!r}")
        layouts = [self.layout, _ANY_LAYOUT]
        if self.layout == _ANY_LAYOUT:
            layouts += ["hh:mm:ss", "hh:mm"] if self.kind == "time" else ["hh:mm:ss"]
        for layout in layouts:
            if layout in time.seconds_by_layout:
                return time.seconds_by_layout[layout]
        raise ValueError(
            f"it held {self.kind}s at fit, but now holds {key!r}, which cannot be read as "
            f"{self.layout or 'one without ambiguity'}. Convert the column to a date or time type"
        )


def make_ambiguity_error(problem: str, samples: list[str]) -> ValueError:
    return ValueError(
        f"it holds dates or times as text, but {problem}: {', '.join(map(repr, samples[:3]))}. "
        "Convert it to a date or time type, or list it in categorical_features if these are codes"
    )


def infer_time_format(times: Mapping[str, TimeText]) -> TimeFormat:
    """The one format that fits all of `times`, by key. If there is none, or several, it raises ValueError."""
    key_by_kind: dict[Kind, str] = {}
    key_by_layouts: dict[frozenset[str], str] = {}
    for key in sorted(times):
        key_by_kind.setdefault(times[key].kind, key)
        key_by_layouts.setdefault(frozenset(times[key].seconds_by_layout), key)
    if frozenset() in key_by_layouts:
        raise make_ambiguity_error(
            "their year, month or time zone is ambiguous", [key_by_layouts[frozenset()]]
        )
    if "duration" in key_by_kind:
        key_by_kind.pop("time", None)
    if len(key_by_kind) > 1:
        raise make_ambiguity_error(f"it mixes {'s and '.join(key_by_kind)}s", list(key_by_kind.values()))
    (kind,) = key_by_kind
    key_by_layouts.pop(frozenset([_ANY_LAYOUT]), None)
    if not key_by_layouts:
        return TimeFormat(kind)
    layouts = frozenset.intersection(*key_by_layouts)
    if len(layouts) != 1:
        problem = f"they could be {' or '.join(sorted(layouts))}" if layouts else "their layouts differ"
        raise make_ambiguity_error(problem, list(key_by_layouts.values()))
    return TimeFormat(kind, min(layouts))
