"""What a callback is told, and the callbacks that come with the library."""

from collections.abc import Mapping
from dataclasses import dataclass

from fastboost.formats.container import FilePath


@dataclass(frozen=True)
class Progress:
    """The state of a fit after a round."""

    iteration: int
    """The rounds finished so far in this stage."""

    n_estimators: int
    """The most rounds that this stage will run."""

    metrics: Mapping[str, float]
    """On the validation rows, by name. Empty if this stage has none."""

    stage: int = 0
    """With n_estimators='auto', a fit can have several stages, each of which counts its rounds from 1."""


@dataclass(frozen=True)
class Checkpoint:
    """Saves a fit's progress to `path` every so many `seconds`, and when the fit ends or fails.

    The same fit, started again, resumes from that file and gives the identical model. A file from a fit
    with other data or parameters is refused. If the file cannot be updated, the fit warns and continues.
    """

    path: FilePath
    seconds: float = 60.0

    def __call__(self, progress: Progress) -> None:
        """The fit itself does the saving."""
