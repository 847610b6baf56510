"""Writes a file so that neither a failure nor a killed process damages the one that it replaces."""

import fcntl
import io
import os
import re
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeAlias

_Writer: TypeAlias = Callable[[IO[bytes]], None]
_TEMPORARY_NAME = re.compile(r"\.fastboost-[0-9a-f]{16}\.tmp")


def _remove_abandoned_files(directory: Path) -> None:
    """A save locks its temporary file, so an unlocked one was left by a process that was killed."""
    with suppress(OSError):
        for name in filter(_TEMPORARY_NAME.fullmatch, os.listdir(directory)):
            with (
                suppress(OSError),
                open(os.open(directory / name, os.O_RDONLY | os.O_NONBLOCK), "rb") as file,
            ):
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                (directory / name).unlink()


def _try_replace(target: Path, write_contents: _Writer) -> bool:
    """Returns False if a concurrent save removed the temporary file before the lock was visible to it."""
    temporary_path = target.with_name(f".fastboost-{secrets.token_hex(8)}.tmp")
    with temporary_path.open("xb") as file:
        try:
            with suppress(OSError):  # a file system without locks, where no save removes files either
                fcntl.flock(file, fcntl.LOCK_EX)
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary_path)
            write_contents(file)
            file.flush()
            os.fsync(file.fileno())
            temporary_path.replace(target)
        except FileNotFoundError:
            return False
        finally:
            temporary_path.unlink(missing_ok=True)
    return True


def write_atomically(path: str | os.PathLike[str], write_contents: _Writer) -> None:
    """Calls `write_contents` with a seekable file. A pipe or a device at `path` is written to, not replaced."""
    try:
        target = Path(path).resolve()
        if os.path.exists(path) and not target.is_file():
            buffer = io.BytesIO()
            write_contents(buffer)
            Path(path).write_bytes(buffer.getbuffer())
            return
        _remove_abandoned_files(target.parent)
        while not _try_replace(target, write_contents):
            pass
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
