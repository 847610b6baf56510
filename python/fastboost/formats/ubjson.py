"""Reads Universal Binary JSON (ubjson.org), as far as XGBoost writes it. Typed arrays become NumPy's."""

import struct
from typing import Any

import numpy as np

_NUMBERS = {ord(marker): struct.Struct(f">{code}") for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)}
_TYPES = {marker: np.dtype(number.format) for marker, number in _NUMBERS.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_TEXT, _ARRAY, _ARRAY_END, _OBJECT, _OBJECT_END, _TYPED, _COUNTED = b"S[]{}$#"


class _Reader:
    """Every value takes at least a byte, so the work is bounded by the size of the data."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def _skips(self, marker: int) -> bool:
        found = self.data[self.at] == marker
        self.at += found
        return found

    def _length(self) -> int:
        number = _NUMBERS[self.data[self.at]]
        (length,) = number.unpack_from(self.data, self.at + 1)
        self.at += 1 + number.size
        if not (isinstance(length, int) and 0 <= length <= len(self.data) - self.at):
            raise ValueError("a length runs past the end")
        return length

    def _text(self) -> str:
        length = self._length()
        self.at += length
        return self.data[self.at - length : self.at].decode()

    def _array(self) -> Any:
        if self._skips(_TYPED):
            dtype = _TYPES[self.data[self.at]]
            self.at += 1
            if not self._skips(_COUNTED):
                raise ValueError("a typed array has no length")
            length = self._length()
            array = np.frombuffer(self.data, dtype, length, self.at)
            self.at += array.nbytes
            return array
        if self._skips(_COUNTED):
            return [self.value() for _ in range(self._length())]
        items = []
        while not self._skips(_ARRAY_END):
            items.append(self.value())
        return items

    def value(self) -> Any:
        marker = self.data[self.at]
        self.at += 1
        if marker == _ARRAY:
            return self._array()
        if marker == _TEXT:
            return self._text()
        if marker == _OBJECT:
            members = {}
            while not self._skips(_OBJECT_END):
                key = self._text()
                members[key] = self.value()
            return members
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        number = _NUMBERS[marker]
        self.at += number.size
        return number.unpack_from(self.data, self.at - number.size)[0]


def is_ubjson(data: bytes) -> bool:
    """Whether it starts as an object does, with the length of a key where JSON has a quote or a space."""
    return len(data) > 1 and data[0] == _OBJECT and data[1] in _NUMBERS


def loads(data: bytes) -> Any:
    reader = _Reader(data)
    try:
        value = reader.value()
    except (LookupError, struct.error) as error:
        raise ValueError(f"its UBJSON ends or goes wrong near byte {reader.at:,}") from error
    if reader.at != len(data):
        raise ValueError("there is more after the end of its UBJSON")
    return value
