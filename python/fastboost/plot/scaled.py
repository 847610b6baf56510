"""Text that keeps its place in a diagram of any size. Importing this imports matplotlib."""

from typing import Any

import numpy as np
from matplotlib.text import Text

POINTS = 9.0
_MOST_GROWTH = 1.4


class ScaledText(Text):
    """For axes whose unit is a point at full size. It shrinks and grows with them, when resized or zoomed."""

    def draw(self, renderer: Any) -> None:
        pixels = np.abs(np.diff(self.get_transform().transform([[0, 0], [1, 1]]), axis=0)).min()
        self.set_fontsize(max(1, POINTS * min(pixels / renderer.points_to_pixels(1), _MOST_GROWTH)))
        super().draw(renderer)
