"""How many threads a call may use."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from fastboost.threads.affinity import get_available_cpus  # first, because it loads the engine
from fastboost.threads.cgroups import read_cpu_quotas

from fastboost import _core  # isort: skip

_CELLS_PER_THREAD = 16_000
# OpenMP's default is the CPU count when it loaded. That is not a limit, since the affinity can grow later.
_OPENMP_DEFAULT = None if "OMP_NUM_THREADS" in os.environ else len(get_available_cpus())


@lru_cache(maxsize=1)
def _get_quota_cpu_count(second: int) -> int | None:
    """Reading the quotas takes longer than a small prediction, so it is done at most once for each `second`."""
    return min(map(math.ceil, read_cpu_quotas().values()), default=None)


def thread_limit(n_jobs: int | None) -> int:
    """The most threads that `n_jobs` allows. Negative values count back from all, as in scikit-learn."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    thread_count = len(get_available_cpus())
    openmp_limit = _core.default_threads()
    if openmp_limit != _OPENMP_DEFAULT:
        thread_count = min(thread_count, openmp_limit)
    quota_cpu_count = _get_quota_cpu_count(int(time.monotonic()))
    if quota_cpu_count is not None:
        thread_count = min(thread_count, quota_cpu_count)
    return max(1, thread_count + 1 + (n_jobs or -1))


@dataclass(frozen=True)
class CpuResources:
    """What one process may use, and may have to share with others on its machine."""

    cpus: set[int]
    quotas: dict[int, float]  # in CPUs, by cgroup

    @classmethod
    def read(cls) -> "CpuResources":
        return cls(get_available_cpus(), read_cpu_quotas())

    def compute_thread_share(self, processes: Sequence["CpuResources"]) -> int:
        """An equal share of each resource among the `processes` that have it, which include this one."""
        shares = [len(self.cpus) // sum(not self.cpus.isdisjoint(process.cpus) for process in processes)]
        for cgroup, quota in self.quotas.items():
            shares.append(math.ceil(quota) // sum(cgroup in process.quotas for process in processes))
        return max(1, min(shares))


@contextmanager
def team_for(cells: int, n_jobs: int | None) -> Iterator[_core.Team]:
    """A team no larger than a table of that many cells can keep busy. Its threads end with the block."""
    team = _core.Team(min(thread_limit(n_jobs), 1 + cells // _CELLS_PER_THREAD))
    try:
        yield team
    finally:
        team.stop()
