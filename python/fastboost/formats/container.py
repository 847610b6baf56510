"""Our own file: a zip of one JSON header and NumPy arrays. docs/serving.md describes it."""

import hashlib
import io
import json
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from fastboost.arrays import Array
from fastboost.formats.atomic_write import write_atomically

VERSION = 3
FilePath: TypeAlias = str | os.PathLike[str]

_HEADER = "header.json"
_CHECKSUMS = "SHA256SUMS"
_MOST_EXPANSION = 250  # the fastest deflation reaches 230 on zeros alone
_SMALL = 2**26  # bytes
_UNREADABLE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


class Refusal(ValueError):
    """A file is sound, but holds something that cannot be used."""


def _checksums(members: Mapping[str, bytes]) -> bytes:
    return "".join(
        f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in sorted(members.items())
    ).encode()


def write(path: FilePath, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """The same contents give the same bytes."""
    stamped = {"format": f"fastboost {kind}", "version": VERSION, **header}
    members = {_HEADER: json.dumps(stamped, allow_nan=False, indent=1).encode()}
    for name, array in arrays.items():
        stream = io.BytesIO()
        np.lib.format.write_array(stream, np.ascontiguousarray(array), version=(1, 0), allow_pickle=False)
        members[f"{name}.npy"] = stream.getvalue()
    members[_CHECKSUMS] = _checksums(members)

    def write_archive(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)

    write_atomically(path, write_archive)


def _array(data: bytes) -> Array:
    """Unlike np.load, this never allocates more than the file holds."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)


def _members(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise ValueError("a member has an unknown compression")
        if sum(entry.compress_size for entry in entries) > len(content):
            raise ValueError("its members overlap")
        if sum(entry.file_size for entry in entries) > max(_SMALL, _MOST_EXPANSION * len(content)):
            raise ValueError(f"it would expand to over {_MOST_EXPANSION} times its size")
        # Without a size, zipfile inflates whatever there is before it checks how much there should be.
        return {entry.filename: archive.open(entry).read(entry.file_size) for entry in entries}


@contextmanager
def reporting_damage(path: FilePath) -> Iterator[None]:
    """Whatever goes wrong in making sense of a file is that file's fault."""
    try:
        yield
    except Refusal:
        raise
    except _UNREADABLE as error:
        raise ValueError(f"{os.fspath(path)} is damaged or has been altered: {error}") from error


def read(path: FilePath, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    name = os.fspath(path)
    content = Path(path).read_bytes()
    if not b"PK\x03\x04".startswith(content[:4]):
        raise ValueError(f"{name} is not a fastboost {kind} file")
    if not content[-22:].startswith(b"PK\x05\x06") or len(content) < 22:
        raise ValueError(f"{name} is truncated: its end is missing or damaged")
    with reporting_damage(path):
        members = _members(content)
        header = json.loads(members.get(_HEADER, b"{}"))
        ours = header.get("format") == f"fastboost {kind}"
        newer = ours and header["version"] > VERSION
    if not ours:
        raise ValueError(f"{name} is not a fastboost {kind} file")
    if newer:
        raise ValueError(
            f"{name} is from a newer fastboost: it has format version {header['version']}, "
            f"and this release reads up to {VERSION}"
        )
    with reporting_damage(path):
        if members.pop(_CHECKSUMS) != _checksums(members):
            raise ValueError("its checksums do not match")
        return header, {key.removesuffix(".npy"): _array(members[key]) for key in members if key != _HEADER}
