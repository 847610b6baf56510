"""Names for the types that the layers pass to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]

Matrix: TypeAlias = Any
"""What the engine reads: a float32 or float64 matrix, a list of such columns, or a SciPy sparse array."""

Params: TypeAlias = dict[str, Any]
