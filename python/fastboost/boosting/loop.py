"""The one loop. Every estimator is a choice of its four parts."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from fastboost.arrays import Array, Floats
from fastboost.boosting.gradients import Gradients
from fastboost.boosting.monitor import Monitor

_Step = TypeVar("_Step")
_Made = TypeVar("_Made", covariant=True)
_Taken = TypeVar("_Taken", contravariant=True)


class Sampler(Protocol):
    def draw(self, gradients: Gradients, seed: int) -> Array | None:
        """Flags the rows in the bag, and may reweight their gradients. None means every row."""


class Learner(Protocol[_Made]):
    def fit(self, gradients: Gradients, in_bag: Array | None, seed: int) -> _Made: ...


class Scheme(Protocol[_Taken]):
    exhausted: bool
    """No further round can help."""

    def scores_to_fit(self, seed: int) -> Floats: ...

    def join(self, step: _Taken) -> None:
        """Adds a round's step to the model."""

    def mark(self) -> None:
        """Notes that the model is the best so far."""

    def finish(self) -> None:
        """Takes the model back to the last mark."""


def round_seed(seed: int, index: int) -> int:
    """Each round's randomness depends on nothing that came before it."""
    return (seed * 0x9E3779B97F4A7C15 + index) % 2**64


def boost(
    objective: Callable[[Floats], Gradients],
    sampler: Sampler,
    learner: Learner[_Step],
    scheme: Scheme[_Step],
    monitor: Monitor,
    rounds: range,
    seed: int,
) -> int:
    """Runs `rounds`, which are numbered after those already in the model. Returns how many of them it keeps."""
    for finished, index in enumerate(rounds, 1):
        own_seed = round_seed(seed, index)
        gradients = objective(scheme.scores_to_fit(own_seed))
        in_bag = sampler.draw(gradients, own_seed)
        scheme.join(learner.fit(gradients, in_bag, own_seed))
        stops = monitor.should_stop(finished, len(rounds))
        if monitor.best_round == finished:
            scheme.mark()
        if stops or scheme.exhausted:
            break
    scheme.finish()
    return monitor.best_round
