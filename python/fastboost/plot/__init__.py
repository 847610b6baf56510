"""Pictures of a fitted model. They need the `plot` extra, which is imported when one is drawn."""

from fastboost.plot.charts import importance, learning_curve
from fastboost.plot.effects import dependence
from fastboost.plot.trees import tree

__all__ = ["dependence", "importance", "learning_curve", "tree"]
