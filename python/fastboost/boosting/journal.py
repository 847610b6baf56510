"""Checkpoints. The file lists the trees in the order grown, and a resumed fit runs from the start with those
trees handed back to it. Whatever the recipe, all its other state then comes out as it was."""

import hashlib
import json
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array
from fastboost.callbacks import Checkpoint
from fastboost.data.peers import Peers
from fastboost.formats import container
from fastboost.model.forest import ensemble_from_arrays, ensemble_to_arrays

_ANY = 2**31 - 1  # features or outputs: stages differ in their derived features


def fingerprint(parts: Iterable[Any]) -> str:
    """Of arrays, sparse matrices, lists of them, and what JSON can hold."""
    digest = hashlib.sha256()

    def add(part: Any) -> None:
        if isinstance(part, list):
            for item in part:
                add(item)
        elif hasattr(part, "indptr"):
            add([part.format, part.indptr, part.indices, part.data])
        elif isinstance(part, np.ndarray) and part.dtype != object:
            for start in range(0, len(part), 8192):
                digest.update(part[start : start + 8192].tobytes())
        else:
            digest.update(
                json.dumps(part.tolist() if isinstance(part, np.ndarray) else part, default=str).encode()
            )

    add(list(parts))
    return digest.hexdigest()


@dataclass
class _CheckpointFile:
    checkpoint: Checkpoint
    seed: int
    initial_identity: str
    compute_identity: Callable[[], str]


def _read_checkpoint(checkpoint: Checkpoint, identity: str) -> tuple[dict[str, Any], dict[str, Array]]:
    header, arrays = container.read(checkpoint.path, "checkpoint")
    if header["version"] != container.VERSION:
        raise ValueError(
            f"{checkpoint.path} is a checkpoint from an earlier release of fastboost, which grew other trees: "
            "remove it, or finish the fit with that release"
        )
    if identity not in (header.get("initial_identity"), header.get("final_identity")):
        raise ValueError(
            f"{checkpoint.path} is the checkpoint of a fit with other data or parameters: remove it. The code of "
            "a custom objective or metric, and the variables that it reads, count as parameters"
        )
    return header, arrays


class Journal:
    """`arrays` are those of an earlier attempt at the same fit."""

    def __init__(self, arrays: Mapping[str, Array] | None = None) -> None:
        self._trees = (
            _core.Ensemble(_ANY, _ANY) if arrays is None else ensemble_from_arrays(arrays, _ANY, _ANY)
        )
        self._recalled = 0
        self._file: _CheckpointFile | None = None
        self._saved_at = time.monotonic()

    def __len__(self) -> int:
        return len(self._trees)

    def arrays(self) -> dict[str, Array]:
        return ensemble_to_arrays(self._trees)

    def keep_in(
        self, checkpoint: Checkpoint, compute_identity: Callable[[], str], seed: int, peers: Peers
    ) -> int:
        """Takes up the file, which only the first worker touches.

        Returns the file's seed, so that a fit with random_state=None resumes too.
        """
        saved = None
        identity = compute_identity() if peers.rank == 0 else ""
        if peers.rank == 0 and Path(checkpoint.path).exists():
            saved = _read_checkpoint(checkpoint, identity)
        if (saved := peers.from_first(saved)) is not None:
            with container.reporting_damage(checkpoint.path):
                seed, trees = int(saved[0]["seed"]), ensemble_from_arrays(saved[1], _ANY, _ANY)
            self._trees = max(self._trees, trees, key=len)
        if peers.rank == 0:
            initial_identity = identity if saved is None else saved[0].get("initial_identity", identity)
            self._file = _CheckpointFile(checkpoint, seed, initial_identity, compute_identity)
        if saved is None:
            self._write()  # a path that cannot be written fails the fit before any work
        return seed

    def recall(self, count: int) -> list[_core.Tree]:
        """The next round's trees, or none once all have been handed back."""
        if self._recalled + count > len(self._trees):
            self._trees.truncate(self._recalled)
            return []
        self._recalled += count
        return [self._trees[t] for t in range(self._recalled - count, self._recalled)]

    def record(self, trees: list[_core.Tree]) -> None:
        for tree in trees:
            self._trees.add(tree, 0, 1.0)
        self._recalled += len(trees)
        if self._file is not None and time.monotonic() - self._saved_at >= self._file.checkpoint.seconds:
            self._save(is_final=False)

    def save_on_exit(self, error_type: Any, error: BaseException | None, traceback: Any) -> None:
        """An exit callback for the fit, whose `error` is None if it has finished."""
        self._save(is_final=True, fit_error=error)

    def _save(self, is_final: bool, fit_error: BaseException | None = None) -> None:
        """A failure neither ends the fit nor replaces its exception."""
        try:
            self._write(is_final)
        except (OSError, MemoryError) as error:
            message = f"the checkpoint could not be updated, and keeps its earlier contents: {error!s}"
            if fit_error is None:
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            else:
                fit_error.add_note(message)
        self._saved_at = time.monotonic()

    def _write(self, is_final: bool = False) -> None:
        if self._file is None:
            return
        header = {"seed": self._file.seed, "initial_identity": self._file.initial_identity}
        if is_final:
            # A fit can change its functions' variables, such as a metric's history. Repeating the fit in the
            # same process starts from those values, and in a new process from the initial ones.
            header["final_identity"] = self._file.compute_identity()
        container.write(self._file.checkpoint.path, "checkpoint", header, self.arrays())
