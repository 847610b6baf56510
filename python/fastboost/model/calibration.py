"""What `calibrate` learns from held-out rows."""

import math
from dataclasses import dataclass

import numpy as np

from fastboost.arrays import Floats


@dataclass(frozen=True)
class Rescaling:
    """A classifier's scores, times `slope` plus `shift`, give its calibrated probabilities."""

    slope: float
    shift: Floats


@dataclass(frozen=True)
class Conformal:
    """The held-out errors, ascending, each as a multiple of the spread predicted for its row (Lei et al., 2018)."""

    errors: Floats
    floor: float  # added to the predicted spread

    def reach(self, coverage: float) -> float:
        rank = math.ceil((len(self.errors) + 1) * coverage - 1e-9)
        if rank > len(self.errors):
            raise ValueError(f"coverage={coverage} needs more rows than calibrate was given")
        return float(self.errors[max(rank, 1) - 1])

    def spread(self, predicted: Floats) -> Floats:
        return np.maximum(predicted, 0) + self.floor
