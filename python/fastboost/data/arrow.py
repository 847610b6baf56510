"""Arrow's encoded and extension types, as plain arrays or as labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastboost import _core
from fastboost.arrays import Array
from fastboost.data.columns import Labels, LazyLevels, read_objects

STRING_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_PANDAS_EXTENSIONS = ("pandas.period", "pandas.interval")
_UUID_EXTENSION = "arrow.uuid"
# Types that lack kernels such as `take`, each with an equivalent type that has them.
_EQUIVALENT_TYPES = {
    "string_view": pa.large_string(),
    "binary_view": pa.large_binary(),
    "halffloat": pa.float32(),
}


def _get_extension_name(values: Any) -> str:
    return str(getattr(values.type, "extension_name", ""))


def is_pandas_extension(values: Any) -> bool:
    return _get_extension_name(values) in _PANDAS_EXTENSIONS


def is_pandas_dictionary(values: Any) -> bool:
    """Whether the type is a dictionary of pandas intervals or periods."""
    is_dictionary = pa.types.is_dictionary(values.type)
    return is_dictionary and getattr(values.type.value_type, "extension_name", "") in _PANDAS_EXTENSIONS


def _decode_array(array: Any) -> Any:
    if pa.types.is_dictionary(array.type):
        return _decode_array(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        # `run_ends` and `values` ignore the offset of a slice.
        row_indices = np.arange(array.offset, array.offset + len(array))
        run_indices = np.searchsorted(array.run_ends.to_numpy(), row_indices, side="right")
        return _decode_array(array.values).take(run_indices)
    extension_name = _get_extension_name(array)
    if extension_name in (*_PANDAS_EXTENSIONS, _UUID_EXTENSION):
        return array
    if extension_name == "arrow.bool8":
        return array.storage.cast(pa.bool_())
    if extension_name:
        return _decode_array(array.storage)
    if pa.types.is_decimal(array.type) and array.type.bit_width < 128:
        return array.cast(pa.decimal128(array.type.precision, array.type.scale))
    equivalent_type = _EQUIVALENT_TYPES.get(str(array.type))
    return array if equivalent_type is None else array.cast(equivalent_type)


def convert_to_chunked_array(values: Any) -> Any:
    """Of an Arrow array, or of a pandas Series, Index or array that is backed by Arrow."""
    if isinstance(values, pa.Array):
        return pa.chunked_array([values])
    if isinstance(values, pa.ChunkedArray):
        return values
    return getattr(values, "array", values).__arrow_array__()


def _get_chunks(column: Any) -> list[Any]:
    """At least one chunk, so that an empty column keeps its type."""
    return column.chunks or [pa.nulls(0, column.type)]


def decode_column(column: Any) -> Any:
    """A chunked array of the same values, without dictionary or run-end encoding.

    An extension type becomes its storage type, unless that would change what its values mean.
    """
    if pa.types.is_primitive(column.type) and not pa.types.is_float16(column.type):
        return column
    return pa.chunked_array([_decode_array(chunk) for chunk in _get_chunks(column)])


def _convert_to_objects(array: Any) -> list[Any]:
    objects: list[Any] = array.to_pandas().tolist() if is_pandas_extension(array) else array.to_pylist()
    return objects


def convert_to_numpy(column: Any) -> Array:
    """With None, NaN or NaT for each null, which Arrow's own conversion of a dictionary column loses."""
    column = decode_column(column)
    if _get_extension_name(column):
        return np.fromiter(_convert_to_objects(column), object, len(column))
    return np.asarray(column)


def _convert_codes(indices: Any) -> Array:
    codes = indices.cast(pa.int32())
    return np.asarray(codes.fill_null(-1) if codes.null_count else codes)


def _read_levels(dictionary: Any) -> LazyLevels:
    def read_subset(codes: Array) -> list[Any]:
        if str(dictionary.type) in _EQUIVALENT_TYPES:
            return [dictionary[code].as_py() for code in codes.tolist()]
        return _convert_to_objects(dictionary.take(codes))

    return LazyLevels(lambda: _convert_to_objects(dictionary), read_subset)


def read_labels(column: Any) -> Labels:
    """Of a chunked array that `decode_column` would leave unchanged, or of any string type."""
    if column.type in STRING_TYPES:
        return Labels(*_core.code_strings(column))
    is_extension = bool(_get_extension_name(column))
    storage = column.cast(column.type.storage_type) if is_extension else column
    if pa.types.is_nested(storage.type) or column.null_count == len(column):
        return read_objects(_convert_to_objects(column))
    encoded = storage.dictionary_encode().combine_chunks()
    dictionary = column.type.wrap_array(encoded.dictionary) if is_extension else encoded.dictionary
    return Labels(_convert_codes(encoded.indices), _convert_to_objects(dictionary))


def _find_common_order(dictionaries: Sequence[Any]) -> list[Any] | None:
    """The levels of the longest dictionary, if every other lists a subset of them in the same order."""
    level_lists = [
        [level for level in _convert_to_objects(dictionary) if level is not None]
        for dictionary in dictionaries
    ]
    longest = max(level_lists, key=len)
    for levels in level_lists:
        remaining = iter(longest)
        if not all(level in remaining for level in levels):
            return None
    return longest


def read_dictionary_column(column: Any) -> Labels:
    """Ordered chunks whose dictionaries do not agree on one order give an unordered column."""
    chunks = _get_chunks(column)
    dictionaries = [chunk.dictionary for chunk in chunks]
    if all(dictionary.equals(dictionaries[0]) for dictionary in dictionaries[1:]):
        codes = _convert_codes(pa.chunked_array([chunk.indices for chunk in chunks]))
        return Labels(codes, _read_levels(dictionaries[0]), declared=True, ordered=column.type.ordered)
    decoded = read_labels(decode_column(column))
    levels = _find_common_order(dictionaries) if column.type.ordered else None
    if levels is None:
        return Labels(decoded.codes, decoded.labels, declared=True)
    code_by_level = {level: code for code, level in enumerate(levels)}
    new_codes = np.array([*(code_by_level.get(label, -1) for label in decoded.labels), -1], np.int32)
    return Labels(new_codes[decoded.codes], levels, declared=True, ordered=True)
