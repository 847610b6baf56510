"""The CPUs that this process may use. Importing this module loads the engine and its OpenMP runtime.

Under OMP_PROC_BIND or OMP_PLACES, an OpenMP runtime binds the thread that loads it to one place. That thread's
affinity then no longer describes the process, and a runtime that loads later finds only that place.
"""

import ctypes
import os
from importlib import import_module

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")
_HAS_AFFINITY = hasattr(os, "sched_getaffinity")


def _find_place_cpus() -> set[int]:
    """The CPUs in the places of all loaded OpenMP runtimes. It is empty unless they bind threads."""
    cpus: set[int] = set()
    if not (_HAS_AFFINITY and any(name in os.environ for name in _BINDING_VARIABLES)):
        return cpus
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    for controller in ThreadpoolController().select(user_api="openmp").lib_controllers:
        runtime = controller.dynlib
        if not runtime.omp_get_proc_bind():
            continue
        for place in range(runtime.omp_get_num_places()):
            cpu_ids = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, cpu_ids)
            cpus.update(cpu_ids)
    return cpus


def _load_engine() -> None:
    """Lets the engine's runtime see all the places of those loaded before it, such as scikit-learn's."""
    place_cpus = _find_place_cpus()
    if not place_cpus:
        import_module("fastboost._core")
        return
    bound_cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, place_cpus)
    try:
        import_module("fastboost._core")
    finally:
        os.sched_setaffinity(0, bound_cpus)


_load_engine()
_PLACE_CPUS = _find_place_cpus()


def get_available_cpus() -> set[int]:
    if _PLACE_CPUS:
        return _PLACE_CPUS
    return os.sched_getaffinity(0) if _HAS_AFFINITY else set(range(os.cpu_count() or 1))
