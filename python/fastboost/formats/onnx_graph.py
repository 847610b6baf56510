"""Builds an ONNX graph from NumPy arrays. Values are known by their names."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx

from fastboost.arrays import Array

ML = "ai.onnx.ml"
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10
_MAX_BYTES = 2**31 - 2**20  # a protocol buffer holds under 2 GiB


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    """An array of int64 is a list of integers, and any other array is a tensor."""
    if not isinstance(value, np.ndarray):
        return onnx.helper.make_attribute(name, value)
    if value.dtype == np.int64:
        # make_attribute would test the type of each item.
        return onnx.AttributeProto(name=name, type=onnx.AttributeProto.INTS, ints=value.tolist())
    return onnx.helper.make_attribute(name, onnx.numpy_helper.from_array(value))


def _declaration(name: str, dtype: Any, shape: Sequence[int | None]) -> onnx.ValueInfoProto:
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_value_info(name, kind, ["rows", *shape])


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        """No value of the graph's own takes a `reserved` name."""
        imports = [onnx.helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        self.proto = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=imports, producer_name="fastboost")
        self._graph, self._names, self._bytes = self.proto.graph, set(reserved), 0
        self._graph.name = "fastboost"

    def fresh(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MAX_BYTES:
            raise ValueError("this model is larger than the 2 GiB that an ONNX model can hold")

    def input(self, name: str, dtype: Any, width: int | None) -> str:
        self._graph.input.append(_declaration(name, dtype, [width]))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        name = self.fresh(name)
        self._graph.node.add(op_type="Identity", input=[value], output=[name])
        self._graph.output.append(_declaration(name, dtype, shape))

    def describe(self, key: str, text: str) -> None:
        self._count(len(text))
        self.proto.metadata_props.add(key=key, value=text)

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), self.fresh(f"constant{len(self._names)}")
        self._count(array.nbytes)
        self._graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    def ops(self, kind: str, results: int, *inputs: Any, domain: str = "", **attributes: Any) -> list[str]:
        """Adds a node. An input that is not a name is a constant."""
        node = self._graph.node.add(
            op_type=kind,
            domain=domain,
            input=[own if isinstance(own, str) else self._constant(own) for own in inputs],
            output=[self.fresh(f"{kind}{len(self._names)}") for _ in range(results)],
        )
        for name, value in attributes.items():
            attribute = _attribute(name, value)
            self._count(attribute.ByteSize())
            node.attribute.append(attribute)
        return list(node.output)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def cast(self, value: str, dtype: Any) -> str:
        return self.op("Cast", value, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def beside(self, matrices: Sequence[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self.op("Concat", *matrices, axis=1)

    def find(self, values: str, keys: Array, codes: Array, default: int) -> str:
        """The code of the key that each value equals."""
        name = "keys_int64s" if keys.dtype == np.int64 else "keys_tensor"
        given = {name: keys, "values_int64s": codes.astype(np.int64), "default_int64": default}
        return self.op("LabelEncoder", values, domain=ML, **given)

    def unless(self, flaws: str, value: str, dtype: Any, message: str) -> str:
        """`value`, but a run fails if any of `flaws`, of the same shape, is true.

        ONNX has no assertion, so a flaw indexes out of range, in a node that has the message for its name.
        """
        zeros = self.op("Gather", np.zeros(1, dtype), self.cast(flaws, np.int64))
        self._graph.node[-1].name = self.fresh(message)
        return self.op("Add", value, zeros)

    def sorted(self, matrix: str, width: int) -> list[str]:
        """Each row ascending, and where its values were."""
        return self.ops("TopK", 2, matrix, [width], axis=1, largest=0)
