"""What every picture starts from: a fitted model, and axes."""

from typing import TYPE_CHECKING, Any

from fastboost.estimators.base import Estimator
from fastboost.extras import require
from fastboost.model.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#2b6cb0"
GREY = "#8c8c8c"


def model_of(estimator: Any, needs_trees: bool = True) -> Model:
    require("matplotlib", "plot")
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be one of fastboost's; got {type(estimator).__name__}")
    if needs_trees and estimator._model.linear is not None:
        raise ValueError("this picture needs trees, and a model with booster='linear' has none")
    return estimator._model


def axes_for(ax: "Axes | None", width: float, height: float) -> "Axes":
    """The user's, or else those of a new figure of this many inches."""
    from matplotlib.axes import Axes

    if ax is None:
        import matplotlib.pyplot as plt

        return plt.figure(figsize=(width, height), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes; got {type(ax).__name__}")
    return ax


def output_names(estimator: Any) -> list[str]:
    """What each of the raw scores is of."""
    outputs = len(estimator._model.intercept)
    if hasattr(estimator, "classes_"):
        return [f"class {label}" for label in estimator.classes_[-outputs:]]
    return [f"output {k}" for k in range(outputs)] if outputs > 1 else [""]
