"""Sets up what one fit works with: its threads, seed, reporter and checkpoint."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from fastboost.arrays import Params
from fastboost.boosting.code_digest import compute_code_digest
from fastboost.boosting.journal import Journal, fingerprint
from fastboost.boosting.monitor import Reporter
from fastboost.boosting.problem import Means, Problem
from fastboost.callbacks import Checkpoint
from fastboost.data.matrix import Parts, cell_count, row_hashes
from fastboost.data.rows import Rows
from fastboost.formats.values import to_json
from fastboost.threads import team_for

_CELLS_PER_FEATURE = 32  # the work of searching its bins, however few rows have it


def draw_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(63)
    return random_state if isinstance(random_state, int) else int.from_bytes(random_state.bytes(7), "little")


def _contents(rows: Rows) -> list[Any]:
    """On the first worker, they do not depend on how the rows are divided."""
    in_parts = isinstance(rows.matrix, Parts) or not rows.spread.is_local
    features, whole = rows.spread.whole(row_hashes(rows.matrix)) if in_parts else rows.matrix, rows.whole
    return [] if whole is None else [features, whole.y, whole.weight, whole.offset, whole.qid]


def decisive(params: Params, includes_data: bool = False) -> Params:
    """The parameters that can change the model, as JSON, with a digest in place of each function or object.

    Without `includes_data`, the digests omit arrays and global variables, which may differ between workers.
    """
    described = {}
    for name, value in params.items():
        if name in ("callbacks", "n_jobs", "verbose"):
            continue
        if name == "random_state" and not isinstance(value, int):
            value = None  # a checkpoint stores the seed that was drawn
        try:
            described[name] = to_json(value)
        except TypeError:
            described[name] = compute_code_digest(value, includes_data)
    return described


def _compute_data_fingerprint(problem: Problem) -> str:
    """Of everything but the parameters that decides which trees are grown."""
    parts: list[Any] = [problem.task, problem.dataset.schema.to_json()]
    for rows in (problem.rows, problem.validation):
        parts += [] if rows is None else _contents(rows)
    if problem.start is not None:
        header, arrays = problem.start.to_parts()
        parts += [header, *arrays.values()]
    return fingerprint(parts)


def _compute_identity(data_fingerprint: str, params: Params) -> str:
    return fingerprint([data_fingerprint, decisive(params, includes_data=True)])


@contextmanager
def means_for(problem: Problem, params: Params, journal: Journal | None = None) -> Iterator[Means]:
    peers = problem.dataset.peers
    cells = cell_count(problem.rows.matrix)
    cells += _CELLS_PER_FEATURE * min(len(problem.dataset.schema), cells)  # empty columns are not searched
    with ExitStack() as stack:
        team = stack.enter_context(team_for(cells * problem.outputs, params["n_jobs"]))
        seed = peers.from_first(draw_seed(params["random_state"]))
        means = Means(team, Reporter(params, peers), seed, problem.dataset.reducer(), journal)
        stack.callback(means.reporter.close)
        checkpoints = [own for own in params.get("callbacks") or () if isinstance(own, Checkpoint)]
        if len(checkpoints) > 1:
            raise ValueError("callbacks may hold only one Checkpoint")
        for checkpoint in peers.from_first(checkpoints):
            means.journal = Journal() if journal is None else journal
            compute_identity = partial(_compute_identity, _compute_data_fingerprint(problem), params)
            means.seed = means.journal.keep_in(checkpoint, compute_identity, seed, peers)
            stack.push(means.journal.save_on_exit)
        yield means
