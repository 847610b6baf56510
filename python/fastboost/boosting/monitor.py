"""What happens after each round: callbacks and the progress bar."""

import sys
import time
from typing import Any

import numpy as np

from fastboost.arrays import Params
from fastboost.callbacks import Progress
from fastboost.data.peers import ALONE, Peers

_SECONDS_BEFORE_BAR = 2.0


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Reporter:
    """Tells the callbacks and the progress bar about the rounds of every stage of one fit."""

    def __init__(self, params: Params, peers: Peers = ALONE) -> None:
        """Among several workers, only the first reports."""
        self._callbacks = list(params.get("callbacks") or ()) if peers.rank == 0 else []
        self._listeners = peers if peers.from_first(bool(self._callbacks)) else ALONE
        verbose = params["verbose"] if peers.rank == 0 else False
        shown = _is_watched() if verbose == "auto" else bool(verbose)
        delay = _SECONDS_BEFORE_BAR if verbose == "auto" else 0
        self._show_at = time.monotonic() + delay if shown else None
        self._bar: Any = None
        self._stage = -1
        self.stopped = False

    def unheard(self) -> "Reporter":
        """For a stage that the user need not know of."""
        return Reporter({"verbose": False})

    def report(self, iteration: int, rounds: int, metrics: dict[str, float]) -> None:
        self._stage += iteration == 1
        if self._show_at is not None and time.monotonic() >= self._show_at:
            self._show(iteration, rounds, metrics)
        for callback in self._callbacks:
            answer = callback(Progress(iteration, rounds, metrics, self._stage))
            self.stopped |= isinstance(answer, bool | np.bool_) and bool(answer)
        self.stopped = self._listeners.from_first(self.stopped)

    def _show(self, iteration: int, rounds: int, metrics: dict[str, float]) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(
                desc="fastboost",
                total=rounds,
                initial=iteration - 1,
                unit="round",
                leave=False,
                postfix=metrics,
            )
        elif iteration == 1:
            self._bar.reset(rounds)
        self._bar.set_postfix(metrics, refresh=False)
        self._bar.update()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Monitor:
    """Reports the iterations of a stage that has no validation rows, all of which are kept."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self.best_round = 0

    def should_stop(self, finished: int, rounds: int) -> bool:
        self.best_round = finished
        self._reporter.report(finished, rounds, {})
        return self._reporter.stopped
