"""Stand-ins for the parts of a fitted estimator's state that pickle or skops cannot serialize as they are."""

import copy
import io
import pickle
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, SupportsIndex

import cloudpickle

from fastboost.model.model import Model


@dataclass
class OmittedFunction:
    """Replaces a function that could not be serialized with its fitted estimator."""

    parameter: str
    name: str

    def __call__(self, *arguments: Any) -> None:
        message = (
            f"{self.parameter} had {self.name}, which could not be serialized with the fitted estimator: "
            f"pass it again with set_params({self.parameter}=...)"
        )
        if self.parameter != "callbacks":
            raise ValueError(message)
        if arguments[0].iteration == 1:
            warnings.warn(message, stacklevel=2)


class StandIn:
    """An estimator's state holds it in place of `value`. A shallow copy of the estimator shares that value."""

    def __init__(self, value: Any) -> None:
        self.value = value


class ModelStandIn(StandIn):
    """Gives skops, which ignores `Model.__reduce__`, the model's arrays instead of its engine objects."""

    def __getstate__(self) -> dict[str, Any]:
        return {"parts": self.value.to_parts()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.value = Model.from_parts(*state["parts"])


def _try_pickle(value: Any, pickler_class: Any) -> tuple[bytes | None, bool]:
    """The pickle of `value`, or None if that fails, and whether `value` refers to a fitted estimator's functions."""
    nested_stand_ins = []

    def intercept_stand_in(item: Any) -> str | None:
        # A function can refer to its own estimator, which would repeat this attempt without end.
        if not isinstance(item, FunctionStandIn):
            return None
        nested_stand_ins.append(item)
        return "function"

    file = io.BytesIO()
    pickler = type("Pickler", (pickler_class,), {"persistent_id": staticmethod(intercept_stand_in)})(file)
    with suppress(Exception):  # __reduce__ and __getstate__ methods can raise anything
        pickler.dump(value)
        return file.getvalue(), bool(nested_stand_ins)
    return None, False


class FunctionStandIn(StandIn):
    """For a callable or an Objective, which is serialized as usual if the `pickle` module can do so.

    Otherwise pickle stores an objective or a metric by value. It omits a callback, which does not define the model,
    and whose closure often holds data or a tuning study. skops, which must not load code, omits all of them.
    """

    def __init__(self, parameter: str, value: Any) -> None:
        super().__init__(value)
        self.parameter = parameter

    def _is_picklable(self) -> bool:
        return _try_pickle(self.value, pickle.Pickler)[0] is not None

    def __getstate__(self) -> dict[str, Any]:
        if self._is_picklable():
            return {"value": self.value}
        name = getattr(self.value, "__qualname__", type(self.value).__qualname__)
        return {"value": OmittedFunction(self.parameter, name)}

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self.parameter != "callbacks" and not self._is_picklable():
            pickled, is_incomplete = _try_pickle(self.value, cloudpickle.Pickler)
            if pickled is not None and not is_incomplete:
                return pickle.loads, (pickled,)
        return super().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        copied_ids = set(memo)
        try:
            return copy.deepcopy(self.value, memo)
        except TypeError:  # it holds a lock or an open file, so the copy shares it
            for partially_copied_id in memo.keys() - copied_ids - {id(memo)}:
                del memo[partially_copied_id]
            return self.value
