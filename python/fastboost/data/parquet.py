"""Parquet files as batches."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastboost.extras import require

_BATCH_CELLS = 1 << 23
_BUFFER_BYTES = 1 << 16  # for each column, so that a large row group is never read whole
_METADATA_PREFIXES = ("_", ".")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"-?[0-9]{1,18}")


def _split_pattern(path: Any) -> tuple[Path, Path]:
    """The directory that holds everything that `path` matches, and a glob pattern relative to that directory."""
    absolute_path = Path(os.path.abspath(path))
    if absolute_path.is_dir():
        return absolute_path, Path("*")
    if absolute_path.exists():
        return absolute_path.parent, Path(glob.escape(absolute_path.name))
    parents = (parent for parent in Path(path).parents if glob.escape(str(parent)) == str(parent))
    base_directory = next(parents, Path())
    return Path(os.path.abspath(base_directory)), Path(path).relative_to(base_directory)


def _is_metadata(file: Path, pattern: Path) -> bool:
    """Whether a relative path is that of a checksum, a marker or a hidden file that `pattern` does not ask for."""
    requested = [part for part in pattern.parts if part.startswith(_METADATA_PREFIXES)]
    return file.suffix == ".crc" or any(
        part.startswith(_METADATA_PREFIXES) and not any(fnmatch(part, request) for request in requested)
        for part in file.parts
    )


def _list_files(path: Any) -> tuple[Path, list[Path]]:
    """The base directory of `path` and its data files, in alphabetical order."""
    base_directory, pattern = _split_pattern(path)
    matches = glob.glob(str(pattern), root_dir=base_directory, recursive=True)
    if not matches and not os.path.exists(path):
        raise FileNotFoundError(
            f"paths must be local files, directories or glob patterns; nothing matches {path!r}"
        )
    matches += glob.glob(str(pattern / "**"), root_dir=base_directory, recursive=True)
    files = [
        Path(match) for match in sorted(set(matches)) if os.path.isfile(os.path.join(base_directory, match))
    ]
    return base_directory, [base_directory / file for file in files if not _is_metadata(file, pattern)]


def _parse_partition_keys(directory: Path) -> dict[str, str | None]:
    segments = (part.partition("=") for part in directory.parts if "=" in part)
    return {
        unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, _, value in segments
    }


def parquet_files(paths: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each file with the columns that directories such as `year=2020/` give it, the outermost first.

    Only directories below the one that is common to all `paths` count.
    """
    require("pyarrow", "parquet")
    listings = [_list_files(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    files = [file for _, listed_files in listings for file in listed_files]
    if not files:
        raise ValueError(f"paths holds no Parquet file: {paths!r}")
    root = os.path.commonpath([base_directory for base_directory, _ in listings])
    file_keys = [_parse_partition_keys(file.parent.relative_to(root)) for file in files]
    columns: dict[str, list[Any]] = {}
    for name in dict.fromkeys(chain.from_iterable(file_keys)):
        values = [keys.get(name) for keys in file_keys]
        is_integer = all(value is None or _INTEGER.fullmatch(value) for value in values)
        columns[name] = [int(value) if is_integer and value is not None else value for value in values]
    return [
        (str(file), {name: values[index] for name, values in columns.items()})
        for index, file in enumerate(files)
    ]


def _select_columns(table: Any, names: str | Sequence[str]) -> Any:
    return table[names] if isinstance(names, str) else table.select(list(names))


def parquet_batches(
    files: Sequence[tuple[str, Mapping[str, Any]]], beside: Mapping[str, Any], columns: Sequence[str] | None
) -> Iterator[dict[str, Any]]:
    """`beside` names the columns of y and the like. Without `columns`, all others are features, but a pandas index."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    named = [name for own in beside.values() for name in ([own] if isinstance(own, str) else own)]
    targets = [beside["y"]] if isinstance(beside["y"], str) else beside["y"]
    if leaked := [name for name in targets if columns is not None and name in columns]:
        raise ValueError(f"columns must not hold the target, {leaked[0]!r}")
    for path, keys in files:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=_BUFFER_BYTES) as file:
            stored, index = (
                file.schema_arrow.names,
                (file.schema_arrow.pandas_metadata or {}).get("index_columns", []),
            )
            present = list(dict.fromkeys([*stored, *keys]))
            features = (
                [name for name in present if name not in named and name not in index]
                if columns is None
                else list(columns)
            )
            if absent := [name for name in (*named, *features) if name not in present]:
                raise ValueError(f"{path} has no column {absent[0]!r}")
            wanted = set(named + features)
            for batch in file.iter_batches(
                max(1024, _BATCH_CELLS // len(wanted)), columns=[own for own in stored if own in wanted]
            ):
                table = pa.table(batch)
                for name in wanted.intersection(keys).difference(stored):
                    table = table.append_column(name, pa.repeat(keys[name], len(table)))
                yield {
                    "X": table.select(features),
                    **{argument: _select_columns(table, own) for argument, own in beside.items()},
                }
