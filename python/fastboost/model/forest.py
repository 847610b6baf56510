"""An ensemble of trees as flat arrays, and back."""

from collections.abc import Mapping

import numpy as np

from fastboost import _core
from fastboost.arrays import Array

_NODE_FIELDS = _core.NODE.names or ()
_SIZES = ("tree_nodes", "tree_width", "tree_categories")


def ensemble_to_arrays(ensemble: _core.Ensemble) -> dict[str, Array]:
    return {
        **dict(zip(_SIZES, ensemble.sizes.T.copy(), strict=True)),
        "tree_output": ensemble.outputs.astype(np.int64),
        "tree_weight": ensemble.weights,
        **{f"node_{name}": own for name, own in ensemble.node_fields().items()},
        "values": ensemble.values,
        "categories": ensemble.categories,
    }


def ensemble_from_arrays(arrays: Mapping[str, Array], features: int, width: int) -> _core.Ensemble:
    """The engine checks each tree, so the arrays need not be trusted."""
    fields = {name: arrays[f"node_{name}"] for name in _NODE_FIELDS}
    ensemble, sizes = _core.Ensemble(features, width), np.column_stack([arrays[name] for name in _SIZES])
    ensemble.extend(
        fields, arrays["values"], arrays["categories"], sizes, arrays["tree_output"], arrays["tree_weight"]
    )
    return ensemble
