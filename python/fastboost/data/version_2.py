"""Reads columns as they were read for models of file format versions 1 and 2, whose categories depend on it."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from fastboost.data.columns import Column, read_array, read_objects
from fastboost.data.containers import get_library
from fastboost.data.table import Table


def wrap_table(table: Table, non_text_categorical: Collection[int]) -> Table:
    """A Series in a mapping goes through NumPy, and Arrow dictionaries of pandas types give their storage values.

    `non_text_categorical` has the indices of the categorical columns whose labels were not text.
    """
    names = table.names or ()
    is_mapping = isinstance(table.container, Mapping)

    def read_column(index: int) -> Column:
        if not is_mapping and index not in non_text_categorical:
            return table.column(index)
        values = table.container[names[index]]
        library = get_library(values)
        if is_mapping:
            is_series = library in ("pandas", "polars", "pyarrow") and hasattr(type(values), "__array__")
            if is_series and (array := np.asarray(values)).ndim == 1:
                return read_array(array)
        elif library == "pyarrow" or (library == "pandas" and hasattr(values.dtype, "pyarrow_dtype")):
            from fastboost.data import arrow

            column = arrow.convert_to_chunked_array(values)
            if arrow.is_pandas_dictionary(column):
                return read_objects([None if value is None else str(value) for value in column.to_pylist()])
        return table.column(index)

    return replace(table, column=read_column)
