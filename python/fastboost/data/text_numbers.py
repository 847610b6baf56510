"""Reads text that holds one number in a constant template, such as '$1,200.50' or '850 sq ft'."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, TypeAlias

PLAIN_NUMBER = r"[+-]?[0-9]{1,15}(?:\.[0-9]{1,20})?"
"""A pattern that means the same to Python and to RE2, which ONNX uses."""

_NUMBER_IN_TEXT = re.compile(
    r"(\D*?)((?:(?<![^\W\d])[.,])?[0-9](?:[., ]*[0-9]|['\u2019][0-9]{3})*(?:[eE][+-]?[0-9]{1,3})?)(.*)"
)
_LATER_NUMBER = re.compile(r"(?<![mt](?=[23]\b))[0-9][0-9.,]*")  # except for the exponent in 'm2'
_LABEL_SUFFIX = re.compile(r"[ /].*|(?![-_.:@])\D*|\D*/.*")
_NON_ASCII_DIGIT = re.compile(r"(?![0-9])\d")
_DASHES = dict.fromkeys([*range(0x2010, 0x2015), 0x2212], "-")
_NUMBER_BY_DECIMAL_MARK = {
    decimal_mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[{group_mark}'\u2019 ][0-9]{{3}})+|[1-9][0-9]?(?:{group_mark}[0-9]{{2}})+"
        rf"{group_mark}[0-9]{{3}})(?:[{decimal_mark}]([0-9]+))?([eE].+)?"
    )
    for decimal_mark, group_mark in ((".", ","), (",", r"\."))
}
_GROUP_MARKS = str.maketrans("", "", ".,'\u2019 ")
_SIGN = re.compile(r"^[-+]|(?<!\w)[-+]$")
_CURRENCY_NAME = re.compile(
    r"USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|BRL|MXN|ZAR|KRW|IDR|AED"
    r"|ARS|BDT|CLP|COP|EGP|ILS|KES|MYR|NGN|PHP|PKR|RON|SAR|THB|TWD|UAH|VND|Rs|Rp|kr|z\u0142|K\u010d|\u5143|\u5186"
)
_UNIT = re.compile(
    r"[%\u2030\u00b0].*|['\"dghklmstxKMBLVW]"
    r"|(?i:(?:sq\.? ?)?(?:[kcm]?m|ft|feet|in|inch|inche|yd|mi|mile|meter|metre)[23]?|acre|ha|[km]g|gram|lb|oz|ton"
    r"|[mc]l|cc|liter|litre|gal|ms|sec|second|min|minute|hr|hour|day|week|month|yr|year|[kmgt]i?b|[kmg]bp|byte"
    r"|[kmg]?hz|[km]wh?|mah|b?hp|k?cal|k?pa|psi|mph|mpg|rpm|mn|bn|thousand|million|billion|lakh|crore|cr)(?:/.+)?"
)
_DECIMAL_DIGITS = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_MAX_EXACT_DIGITS = 15
_MIN_WELL_FORMED_SHARE = 0.9
_MAX_UNKNOWN_UNITS = 3  # more distinct suffixes are names, as in '1.6 TDI'
_MAX_CATEGORICAL_INTEGERS = 8
_PLACEHOLDER = "#"

TemplateKind: TypeAlias = Literal["plain", "currency", "unit", "compound", "labeled", "other"]
"""A "compound" is an amount followed by further numbers, as in '$10-$20'. Its suffix has placeholders for them.

"labeled" has any other text that is set off from the number, and "other" is that of an identifier, as in 'c123'.
"""


class Template(NamedTuple):
    """The text around a number, without its sign, spacing or plural."""

    prefix: str
    suffix: str
    kind: TemplateKind


class NumberText(NamedTuple):
    template: Template
    sign: int
    digits: str  # with any separators and exponent
    raw_prefix: str
    raw_suffix: str


@dataclass(frozen=True)
class LabelSummary:
    """What a column's labels are like, besides their numbers."""

    are_recurring: bool  # nearly every row shares its label with another
    is_enumeration: bool  # they are recurring, and few
    has_null_text: bool
    has_other_text: bool


def _is_currency(text: str) -> bool:
    has_symbol = any(unicodedata.category(character) == "Sc" for character in text)
    return has_symbol or _CURRENCY_NAME.fullmatch(text) is not None


def _normalize_unit(suffix: str) -> str:
    if len(suffix) <= 1 or _is_currency(suffix):
        return suffix
    return suffix.lower().removesuffix("s") if len(suffix) > 2 else suffix.lower()


def _classify_template(prefix: str, suffix: str, is_delimited: bool) -> TemplateKind:
    if not prefix and not suffix:
        return "plain"
    if prefix[:1] in ("<", ">", "\u2264", "\u2265") or suffix.startswith("+"):
        return "labeled"  # a bound, not a value in the unit
    if (
        not prefix
        and _UNIT.fullmatch(suffix)
        and not (suffix[0] == "\u00b0" and _LATER_NUMBER.search(suffix))
    ):
        return "unit"
    unit, *remainder = _LATER_NUMBER.split(suffix, maxsplit=1)
    if _is_currency(prefix) or _is_currency(unit):
        return "compound" if remainder else "currency"
    if not prefix and remainder and _UNIT.fullmatch(_normalize_unit(unit.strip(" -/(,"))):
        return "compound"
    return "labeled" if is_delimited else "other"


@lru_cache(maxsize=256)
def _parse_template(raw_prefix: str, raw_suffix: str, has_separator: bool) -> tuple[Template, int]:
    """With the sign, which can be a minus, before or after the number, or an accountant's parentheses."""
    prefix = raw_prefix.strip()
    suffix = raw_suffix.strip()
    is_negative = False
    if "(" in prefix and ")" in suffix and not prefix.partition("(")[0][-1:].islower():
        is_negative = True
        prefix = prefix.replace("(", "")
        suffix = suffix.replace(")", "")
    elif sign := _SIGN.search(prefix):
        is_negative = sign[0] != "+"
        prefix = _SIGN.sub("", prefix)
    elif suffix == "-" or (
        suffix[:1] == "-" and not prefix and _is_currency(suffix[1:].strip()) and len(suffix) <= 5
    ):
        is_negative = True
        suffix = suffix[1:]
    prefix = prefix.strip(" .")
    suffix = _normalize_unit(suffix.strip(" ."))
    is_identifier_prefix = bool(prefix) and (raw_prefix[-1].isalpha() or raw_prefix[-1] in "#-_./:")
    is_delimited = (has_separator or not is_identifier_prefix) and bool(_LABEL_SUFFIX.fullmatch(raw_suffix))
    kind = _classify_template(prefix, suffix, is_delimited)
    if kind == "compound":
        suffix = _LATER_NUMBER.sub(_PLACEHOLDER, suffix)
    return Template(prefix, suffix, kind), -1 if is_negative else 1


def split_number(key: str) -> NumberText | None:
    """The first number in `key` and the text around it, or None if there is no digit."""
    if not key.isascii():
        key = unicodedata.normalize("NFKC", key).translate(_DASHES)
        key = _NON_ASCII_DIGIT.sub(lambda digit: str(int(digit[0])), key)
    match = _NUMBER_IN_TEXT.fullmatch(key)
    if match is None:
        return None
    raw_prefix, digits, raw_suffix = match.groups()
    template, sign = _parse_template(raw_prefix, raw_suffix, not digits.isdigit())
    return NumberText(template, sign, digits, raw_prefix, raw_suffix)


def _parse_digits(digits: str, decimal_mark: str) -> float | None:
    if digits.isdigit():
        return float(digits)
    match = _NUMBER_BY_DECIMAL_MARK[decimal_mark].fullmatch(digits)
    if match is None:
        return None
    integer, fraction, exponent = match.groups("")
    return float(f"{integer.translate(_GROUP_MARKS)}.{fraction}{exponent}")


def _is_formatted_number(text: NumberText | None) -> bool:
    """Whether `text` has a currency or thousands separators, which codes do not have."""
    if text is None or text.template.kind == "currency":
        return text is not None
    return "," in text.digits and _parse_digits(text.digits, ".") is not None


@dataclass(frozen=True)
class CodeFormat:
    """Numbers that could be codes, so that the column is categorical too. Any other text has no number."""

    prefix: str = ""
    suffix: str = ""
    allows_other_notations: bool = True  # fit saw numbers such as '1,200' or '$5'
    allows_other_text = True
    keeps_categories = True  # the labels that have a number are categories too

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(f"(?:{re.escape(self.prefix)})?({PLAIN_NUMBER})(?:{re.escape(self.suffix)})?")

    def parse(self, key: str) -> float | None:
        """None for other text. A number in a notation that fit did not see raises ValueError."""
        if match := self._pattern.fullmatch(key):
            return float(match[1])
        if not self.allows_other_notations and _is_formatted_number(split_number(key)):
            raise ValueError(
                f"its numbers were plain digits at fit, but it now holds {key!r}. Convert the column to numbers"
            )
        return None


@dataclass(frozen=True)
class NumberFormat:
    """Measurements in one unit."""

    prefix: str = ""
    suffix: str = ""
    decimal_mark: Literal[".", ","] = "."
    allows_other_text: bool = False  # fit saw text that is not a number

    def __post_init__(self) -> None:
        if self.decimal_mark not in _NUMBER_BY_DECIMAL_MARK:
            raise ValueError(f"decimal_mark must be '.' or ','; got {self.decimal_mark!r}")

    @property
    def keeps_categories(self) -> bool:
        """Whether the labels that have a number are categories too, because it is only the first of several."""
        return _PLACEHOLDER in self.suffix

    @cached_property
    def _is_unit_optional(self) -> bool:
        """Whether a bare number is in the same unit: '12' is beside '$7', but not beside '7k' or '7%'."""
        return all(not affix or _is_currency(affix) for affix in (self.prefix, self.suffix))

    def parse(self, key: str) -> float | None:
        """None for text that is not a number. A number in another unit or notation raises ValueError."""
        text = split_number(key)
        if text is None:  # The accounting format of a spreadsheet writes zero as '$ -'.
            return 0.0 if "-" in key and key.strip("- ") == self.prefix + self.suffix != "" else None
        prefix, suffix, kind = text.template
        is_same_template = prefix == self.prefix and suffix == self.suffix
        if not is_same_template and (kind in ("compound", "labeled", "other") or self.keeps_categories):
            return None
        value = _parse_digits(text.digits, self.decimal_mark)
        if value is None and all(_parse_digits(text.digits, mark) is None for mark in ".,"):
            return None
        is_same_unit = is_same_template or value == 0 or (kind == "plain" and self._is_unit_optional)
        if value is None or not is_same_unit:
            example = f"{self.prefix} 1234{self.decimal_mark}5 {self.suffix}".strip()
            raise ValueError(
                f"its numbers are written as {example!r}, but {key!r} has another unit or decimal mark. "
                "Convert the column to numbers in one unit"
            )
        return text.sign * value


def _make_ambiguity_error(problem: str, samples: Sequence[str]) -> ValueError:
    return ValueError(
        f"it holds numbers as text, but {problem}: {', '.join(map(repr, samples[:4]))}. "
        "Convert it to numbers in one unit, or list it in categorical_features if these are codes"
    )


def _select_template(numbers: dict[str, NumberText], summary: LabelSummary) -> Template | None:
    """The template of most keys, if any. Measurements in several units raise ValueError, unless they are few."""
    keys_by_template = defaultdict(list)
    for key, text in numbers.items():
        keys_by_template[text.template].append(key)
    templates = sorted(keys_by_template, key=lambda template: (-len(keys_by_template[template]), template))

    def has_fraction(template: Template) -> bool:
        return any(not numbers[key].digits.isdigit() for key in keys_by_template[template])

    def count_keys(selected: Sequence[Template]) -> int:
        return sum(len(keys_by_template[template]) for template in selected)

    units = [template for template in templates if template.kind in ("currency", "unit")]
    words = [
        template
        for template in templates
        if template.kind == "labeled" and not template.prefix and template.suffix[0].isalpha()
    ]
    if not summary.are_recurring and len(words) <= _MAX_UNKNOWN_UNITS:
        units += filter(has_fraction, words)
    unit_key_count = count_keys(units)
    bare_keys = [key for key in keys_by_template[Template("", "", "plain")] if key.strip("0.,")]
    # 'B' is not a unit beside '12A' and '12C'.
    letter_key_count = count_keys([template for template in words if len(template.suffix) == 1])
    is_measured = any(map(has_fraction, units)) or (
        10 * unit_key_count >= len(numbers) and unit_key_count > 10 * letter_key_count
    )
    if not is_measured or 2 * (unit_key_count + len(bare_keys)) <= len(numbers):
        return templates[0] if 2 * count_keys(templates[:1]) > len(numbers) else None
    samples = [min(keys_by_template[template]) for template in units]
    if not NumberFormat(units[0].prefix, units[0].suffix)._is_unit_optional:
        samples += sorted(bare_keys)[:1]
    if len(samples) == 1:
        return units[0]
    currencies = {
        affix for template in units for affix in template[:2] if _is_currency(affix) and " " not in affix
    }
    if summary.is_enumeration and len(currencies) < 2:
        return None
    raise _make_ambiguity_error("their units differ", samples)


def _select_decimal_mark(numbers: dict[str, NumberText], template: Template) -> Literal[".", ","] | None:
    """None if the digits are not numbers under either mark, as in IP addresses and versions."""
    keys_by_marks = defaultdict(list)
    for key, text in numbers.items():
        if not text.digits.isdigit():
            marks = "".join(mark for mark in ".," if _parse_digits(text.digits, mark) is not None)
            keys_by_marks[marks].append(key)
    if len(keys_by_marks[""]) > (1 - _MIN_WELL_FORMED_SHARE) * len(numbers):
        return None
    if keys_by_marks["."] and keys_by_marks[","]:
        raise _make_ambiguity_error("their decimal marks differ", [min(keys_by_marks[mark]) for mark in ".,"])
    if keys_by_marks["."] or keys_by_marks[","]:
        return "." if keys_by_marks["."] else ","
    # Any separator has three digits after it.
    comma_keys = sorted(key for key in keys_by_marks[".,"] if "," in numbers[key].digits)
    dot_keys = sorted(key for key in keys_by_marks[".,"] if "." in numbers[key].digits)
    if not comma_keys and len(dot_keys) in (0, len(numbers)):
        return "."
    if template.kind == "currency" and not (comma_keys and dot_keys):
        return "." if comma_keys else ","
    raise _make_ambiguity_error("their separator could mark thousands or decimals", comma_keys + dot_keys)


def _infer_code_format(numbers: dict[str, NumberText]) -> CodeFormat | None:
    """None unless most keys are plain digits within one exact prefix and suffix."""
    affix_counts = Counter(
        (text.raw_prefix.rstrip("+-"), text.raw_suffix.lstrip(".")) for text in numbers.values()
    )
    code_format = CodeFormat(*max(sorted(affix_counts), key=affix_counts.__getitem__))
    match_count = sum(code_format.parse(key) is not None for key in numbers)
    return code_format if 2 * match_count > len(numbers) else None


def _is_measured(texts: Sequence[NumberText], decimal_mark: str) -> bool:
    """Whether they have separators, fractions or signs. '1.1' beside '1.10' is a code in spite of that."""
    values = [text.sign * (_parse_digits(text.digits, decimal_mark) or 0.0) for text in texts]
    if decimal_mark == "," or not all(_DECIMAL_DIGITS.fullmatch(text.digits) for text in texts):
        return True
    has_fraction = not all(map(float.is_integer, values))
    return len(set(values)) == len(values) and (has_fraction or sum(value < 0 for value in values) > 1)


def infer_number_format(
    numbers: dict[str, NumberText], summary: LabelSummary
) -> NumberFormat | CodeFormat | None:
    """The format of a column in which most keys are `numbers`, or None if it is only categorical.

    An ambiguous column raises ValueError.
    """
    template = _select_template(numbers, summary)
    if template is None or (template.kind in ("compound", "labeled") and summary.is_enumeration):
        return None
    matching = {key: text for key, text in numbers.items() if text.template == template}
    texts = list(matching.values())
    if 2 * sum(text.digits.isdigit() and len(text.digits) > _MAX_EXACT_DIGITS for text in texts) >= len(
        texts
    ):
        return None  # identifiers
    code_format = None if template.kind == "compound" else _infer_code_format(matching)
    if code_format is not None and not summary.has_other_text:
        code_format = replace(
            code_format, allows_other_notations=any(map(_is_formatted_number, numbers.values()))
        )
    is_name = any(map(str.isalpha, template.prefix)) and summary.are_recurring  # such as 'Store 12'
    has_leading_zero = any(text.digits[0] == "0" and text.digits[1:2].isdigit() for text in texts)
    if code_format is not None and has_leading_zero and template.kind in ("plain", "labeled"):
        return None if is_name or summary.is_enumeration else code_format
    bare_numbers = {key: text for key, text in numbers.items() if text.template.kind == "plain"}
    decimal_mark = _select_decimal_mark(matching | bare_numbers, template)
    if decimal_mark is None:
        return None
    number_format = NumberFormat(template.prefix, template.suffix, decimal_mark)
    if template.kind == "currency" or template.suffix == "%":
        return number_format
    if template.kind == "compound":
        return replace(number_format, allows_other_text=True)
    if _is_measured(texts, decimal_mark):
        # An unknown label can be a unit, or part of a code such as 'v1.2'.
        is_code = template.kind == "labeled" and code_format and None not in map(code_format.parse, matching)
        return code_format if is_code else number_format
    if is_name:
        return None
    if not summary.is_enumeration:
        return number_format if template.kind == "unit" else code_format or number_format
    # A marker such as 'NA' is what made a CSV reader return text. Postal codes have one width.
    is_postal_code = {len(text.digits) for text in texts} in ({5}, {6})
    if summary.has_null_text and not (is_postal_code or summary.has_other_text):
        return number_format
    return code_format if len(texts) > (2 if template.kind == "unit" else _MAX_CATEGORICAL_INTEGERS) else None
