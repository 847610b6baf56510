"""A model as an ONNX graph in doubles, from its raw columns to its predictions. See docs/exporting.md."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from fastboost.arrays import Array
from fastboost.data.table import read_table
from fastboost.data.targets import check_offset, read_offset
from fastboost.extras import require
from fastboost.formats.exported import encoded, plain_labels
from fastboost.formats.flat_trees import flatten
from fastboost.formats.onnx_columns import Columns, Layout
from fastboost.model.linear import LinearTerms, count_categories
from fastboost.model.model import Model

if TYPE_CHECKING:
    from fastboost.formats.onnx_graph import Graph


def _add_linear(graph: "Graph", columns: Columns, model: Model, terms: LinearTerms, scores: str) -> str:
    schema, op = model.schema, graph.op
    blank = [position for position, own in schema.special.items() if own.kind == "blank"]
    scores = op("Add", scores, terms.weights[:, blank] @ terms.means[blank])
    measured = [position for position in columns.places if schema[position].kind not in ("category", "blank")]
    if measured:
        numbers = op("Gather", columns.numbers, [columns.places[position] for position in measured], axis=1)
        message = "X contains infinity, which booster='linear' cannot weigh"
        numbers = graph.unless(op("IsInf", numbers), numbers, np.float64, message)
        sources = list(map(schema.get_column_index, measured))
        filled = op("Where", op("IsNaN", numbers), terms.means[sources], numbers)
        scores = op("Add", scores, op("MatMul", filled, terms.weights[:, sources].T))
    for position in schema.categorical:
        if schema[position].ordered:
            source = schema.get_column_index(position)
            ranks = np.append(np.arange(len(schema[position].categories)), terms.means[source])
            scores = op(
                "Add", scores, columns.by_category(position, np.outer(ranks, terms.weights[:, source]))
            )
    first = schema.input_count
    for position, count in count_categories(schema).items():
        table = np.pad(terms.weights[:, first : first + count].T, [(0, 1), (0, 0)])
        scores = op("Add", scores, columns.by_category(position, table))
        first += count
    return scores


def _scores(graph: "Graph", layout: Layout, model: Model) -> str:
    """Rows by outputs, after any calibration."""
    from fastboost.formats.onnx_trees import TreeWriter

    flat, columns, outputs = flatten(model, "ONNX"), Columns(graph, layout), len(model.intercept)
    writer = TreeWriter(graph, flat, *columns.for_trees(model, flat.feature))
    scores = graph.op(
        "Add", writer.median() if model.combine == "median" else writer.sum(outputs), model.intercept
    )
    if model.needs_offset:
        scores = graph.op("Add", scores, graph.input(layout.offset, np.float64, 1 if outputs == 1 else None))
    if model.linear is not None:
        scores = _add_linear(graph, columns, model, model.linear, scores)
    if model.rescaling is not None:
        scores = graph.op("Add", graph.op("Mul", scores, float(model.rescaling.slope)), model.rescaling.shift)
    return scores


def _softplus(graph: "Graph", scores: str) -> str:
    """max(s, 0) + log(1 + e), for e = exp(-|s|). ONNX has no log1p, so what 1 + e rounds away is added back."""
    op = graph.op
    small = op("Exp", op("Neg", op("Abs", scores)))
    total = op("Add", small, 1.0)
    lost = op("Div", op("Sub", small, op("Sub", total, 1.0)), total)
    return op("Add", op("Max", scores, 0.0), op("Add", op("Log", total), lost))


def _linked(graph: "Graph", link: str, scores: str, width: int) -> str:
    """In nodes of their own, because onnxruntime mishandles the trees' `post_transform`."""
    match link:
        case "identity":
            return scores
        case "log":
            return graph.op("Exp", scores)
        case "logit" | "half_logit":
            # onnxruntime's Sigmoid rounds the smallest probabilities to zero.
            against = graph.op("Exp", graph.op("Mul", scores, -1.0 if link == "logit" else -2.0))
            return graph.op("Reciprocal", graph.op("Add", against, 1.0))
        case "softmax":
            return graph.op("Softmax", scores, axis=1)
        case "signed_square":
            return graph.op("Mul", scores, graph.op("Abs", scores))
        case "softplus":
            return _softplus(graph, scores)
        case "sorted":
            return graph.sorted(scores, width)[0]
    raise ValueError(f"the link {link!r} cannot be exported to ONNX")


def to_onnx(model: Model, classes: Array | None) -> Any:
    """An `onnx.ModelProto`. `classes` are a classifier's."""
    require("onnx", "onnx")
    from fastboost.formats.onnx_graph import Graph

    layout, width = Layout.of(model.schema), len(model.intercept)
    graph = Graph([*layout.names.values(), layout.offset])
    scores = _scores(graph, layout, model)
    graph.describe("columns", json.dumps(layout.describe()))
    if classes is None:
        predictions = _linked(graph, model.link, scores, width)
        if width == 1:
            graph.output("prediction", graph.op("Squeeze", predictions, [1]), np.float64)
        else:
            graph.output("prediction", predictions, np.float64, width)
        return graph.proto
    if width == 1:
        scores = graph.beside([graph.op("Neg", scores), scores])
    labels = plain_labels(classes)
    winners = graph.op("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.op("Gather", labels, winners), labels.dtype)
    graph.output("probabilities", _linked(graph, model.link, scores, len(labels)), np.float64, len(labels))
    graph.describe("classes", json.dumps(labels.tolist()))
    return graph.proto


def onnx_inputs(estimator: Any, X: Any, *, offset: Any = None) -> dict[str, Array]:
    """The inputs of `estimator.to_onnx()`, by name, for any X that `predict` takes."""
    model: Model = estimator._model
    table = read_table(X)
    matrix = encoded(model, table)
    offsets = read_offset(offset, X, len(matrix), "offset")
    check_offset(offsets, len(model.intercept), "offset")
    if model.needs_offset != (offsets is not None):
        raise ValueError("the graph takes an offset if, and only if, the model was fitted with one")
    layout = Layout.of(model.schema)
    return layout.feed(matrix, table) | ({} if offsets is None else {layout.offset: offsets})
