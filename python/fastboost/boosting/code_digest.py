"""Digests a user's function or object by its code and the values that it reads, alike in every process."""

import copyreg
import hashlib
import inspect
import random
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_MAX_DEPTH = 60  # of references, which keeps the traversal within Python's recursion limit
_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes)
# Their state differs between processes unless they are seeded, and changes with every draw.
_RANDOM_TYPES = (np.random.RandomState, np.random.Generator, random.Random)


@cache
def _get_library_directories() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def _is_library(module_name: str | None) -> bool:
    """Whether a module is installed or built in. Its name then identifies its classes and global variables."""
    package_name = (module_name or "").partition(".")[0]
    if package_name == "fastboost" or package_name in sys.stdlib_module_names:
        return True
    path = getattr(sys.modules.get(module_name or ""), "__file__", None) or ""
    return package_name != "__main__" and path.startswith(_get_library_directories())


def _find_names(code: CodeType) -> set[str]:
    """The global and attribute names in `code` and in the functions nested in it."""
    nested = (_find_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested)


def _iterate_variables(namespace: Mapping[str, Any], names: set[str], modules: set[str]) -> Iterator[Any]:
    """The variables with these `names`, including those in the user's modules, such as `config.ALPHA`."""
    for name in sorted(names & namespace.keys()):
        value = namespace[name]
        yield name
        yield value
        if (
            isinstance(value, ModuleType)
            and value.__name__ not in modules
            and not _is_library(value.__name__)
        ):
            yield from _iterate_variables(vars(value), names, modules | {value.__name__})


def _is_definition(name: str, member: Any) -> bool:
    """Excludes what the interpreter and pickle add to a class, such as __module__ and __slotnames__."""
    return not name.startswith("__") or isinstance(member, FunctionType)


class _Digester:
    def __init__(self, includes_data: bool) -> None:
        self._includes_data = includes_data
        self._digests: dict[
            int, tuple[Any, bytes]
        ] = {}  # by id, with the object, so that the id is not reused

    def compute_digest(self, value: Any, depth: int = 0) -> bytes:
        if type(value) in _SCALAR_TYPES:
            return hashlib.sha256(repr(value).encode()).digest()
        if id(value) not in self._digests and depth < _MAX_DEPTH:
            self._digests[id(value)] = (value, b"")  # what a cyclic reference contributes
            digest = hashlib.sha256()
            for component in self._get_components(value, depth):
                digest.update(self.compute_digest(component, depth + 1))
            self._digests[id(value)] = (value, digest.digest())
        return self._digests.get(id(value), (None, b""))[1]

    def _get_components(self, value: Any, depth: int) -> list[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) is dict:
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(self.compute_digest(item, depth + 1) for item in value)
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, FunctionType):
            return self._get_function_components(value)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, type):
            is_importable = getattr(sys.modules.get(value.__module__), value.__qualname__, None) is value
            if is_importable and _is_library(value.__module__):
                return [value.__module__, value.__qualname__]
            return [value.__bases__, *(item for item in sorted(vars(value).items()) if _is_definition(*item))]
        # An object that cannot be serialized, such as a lock or an open file, contributes only its type.
        with suppress(Exception):
            return self._get_instance_components(value)
        return [type(value)]

    def _get_function_components(self, function: FunctionType) -> list[Any]:
        components = [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)]
        names = _find_names(function.__code__)
        closure = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that is not assigned yet
                closure[name] = cell.cell_contents
        components += _iterate_variables(closure, names | closure.keys(), set())
        if self._includes_data and not _is_library(function.__globals__.get("__name__")):
            components += _iterate_variables(function.__globals__, names, set())
        return components

    def _get_instance_components(self, value: Any) -> list[Any]:
        if isinstance(value, _RANDOM_TYPES):
            return []
        if hasattr(type(value), "__array__") and not isinstance(value, np.generic):
            if not self._includes_data:
                return []
            array = np.asarray(value)
            items = array.tolist() if array.dtype.hasobject else hashlib.sha256(array.tobytes()).digest()
            return [array.dtype.str, array.shape, items]
        # Wrappers such as staticmethod, lru_cache and numba's keep caches and ids beside their function.
        if _is_library(type(value).__module__) and inspect.unwrap(value) is not value:
            return [
                type(value),
                value.__wrapped__,
                getattr(value, "args", None),
                getattr(value, "keywords", None),
            ]
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = value.__reduce_ex__(4) if reducer is None else reducer(value)
        if isinstance(reduced, str):
            return [type(value), reduced]
        return [list(item) if isinstance(item, Iterator) else item for item in reduced]


def compute_code_digest(value: Any, includes_data: bool) -> str:
    """Covers bytecode, default arguments, closures and attributes, but no file names or line numbers.

    Global variables and arrays count only with `includes_data`, except for the arrays of a built-in objective.
    """
    is_builtin_objective = type(value).__module__.startswith("fastboost.objectives.")
    return _Digester(includes_data or is_builtin_objective).compute_digest(value).hex()
