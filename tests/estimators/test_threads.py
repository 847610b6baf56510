"""The default thread count, and fits in a process that cannot create threads."""

import os
import subprocess
import sys

import pytest

from fastboost import threads
from fastboost.threads import CpuResources
from fastboost.threads.cgroups import read_cpu_quotas

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux affinity and limits")
needs_two_cpus = pytest.mark.skipif(threads.thread_limit(None) < 2, reason="needs two CPUs")


def run_program(program, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    return subprocess.check_output(
        [sys.executable, "-c", program], env=environment | variables, text=True
    ).split()


@needs_two_cpus
@pytest.mark.parametrize("first_import", ["os", "sklearn.ensemble"])
@pytest.mark.parametrize("variables", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}], ids=str)
def test_openmp_binding_keeps_all_cpus(first_import, variables):
    program = f"""
import os, threading, {first_import}
from fastboost.threads import team_for, thread_limit
barrier = threading.Barrier(2, timeout=60)
cpus = set()
def record_cpus(task):
    barrier.wait()
    cpus.update(os.sched_getaffinity(0))
with team_for(10**9, 2) as team:
    team.for_each(2, record_cpus)
print(thread_limit(None), len(cpus))
"""
    thread_count, used_cpu_count = map(int, run_program(program, **variables))
    assert thread_count >= threads.thread_limit(None)
    assert used_cpu_count == 2


@needs_two_cpus
def test_threadpool_limits_apply_around_the_first_call():
    program = """
import fastboost, threadpoolctl
with threadpoolctl.threadpool_limits(1):
    from fastboost.threads import thread_limit
    print(thread_limit(None))
print(thread_limit(None) > 1)
"""
    assert run_program(program) == ["1", "True"]


@needs_two_cpus
def test_thread_count_follows_changes_of_affinity():
    program = """
import os
cpus = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, cpus[:1])
from fastboost.threads import thread_limit
for count in (1, 2, 1):
    os.sched_setaffinity(0, cpus[:count])
    print(thread_limit(None))
"""
    assert run_program(program) == ["1", "2", "1"]


def test_thread_count_follows_the_smallest_quota():
    program = """
from fastboost import threads
threads.read_cpu_quotas = lambda: {1: 8.0, 2: 0.5}
print(threads.thread_limit(None), threads.thread_limit(3))
"""
    assert run_program(program) == ["1", "3"]


@pytest.mark.parametrize(
    ("cgroup", "mount_root", "filesystem", "files", "expected"),
    [
        (
            "0::/jobs/42/step",
            "/",
            "cgroup2",
            {
                "jobs/cpu.max": "800000 100000",
                "jobs/42/cpu.max": "75000 50000",
                "jobs/42/step/cpu.max": "max 100000",
            },
            [1.5, 8],
        ),
        ("0::/", "/", "cgroup2", {"cpu.max": "200000 100000", "other/cpu.max": "100000 100000"}, [2]),
        (
            "3:cpuset:/other\n2:cpu,cpuacct:/docker/a1/worker\n0::/",
            "/docker/a1",
            "cgroup",
            {
                "cpu.cfs_quota_us": "300000",
                "cpu.cfs_period_us": "100000",
                "worker/cpu.cfs_quota_us": "-1",
                "worker/cpu.cfs_period_us": "100000",
            },
            [3],
        ),
    ],
    ids=["version 2, nested", "version 2, container", "version 1, container"],
)
def test_quotas_are_read_from_every_ancestor_cgroup(
    tmp_path, cgroup, mount_root, filesystem, files, expected
):
    (tmp_path / "cgroup").write_text(f"{cgroup}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:9 {mount_root} {tmp_path}/mount rw shared:4 - {filesystem} none rw\n"
    )
    for name, contents in files.items():
        path = tmp_path / "mount" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{contents}\n")
    assert sorted(read_cpu_quotas(tmp_path).values()) == expected


def test_system_without_cgroups_has_no_quota(tmp_path):
    assert read_cpu_quotas(tmp_path) == {}


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        ([CpuResources(set(range(16)), {})] * 4, 4),
        ([CpuResources(set(range(64)), {7: 8.0})] * 4, 2),
        ([CpuResources(set(range(64)), {7: 8.0}), CpuResources(set(range(64)), {9: 8.0})], 8),
        ([CpuResources({0, 1, 2}, {}), CpuResources({3, 4, 5}, {})], 3),
        ([CpuResources({0}, {7: 0.5})] * 3, 1),
    ],
)
def test_ranks_divide_only_the_resources_that_they_share(ranks, expected):
    assert ranks[0].compute_thread_share(ranks) == expected


@pytest.mark.parametrize(
    ("spare_megabytes", "variables"), [(6, {}), (400, {}), (900, {"OMP_STACKSIZE": "200M"})]
)
def test_team_continues_with_the_threads_that_it_can_create(spare_megabytes, variables):
    program = f"""
import resource
from fastboost import _core
used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + {spare_megabytes} * 2**20, resource.RLIM_INFINITY))
tasks = []
_core.Team(500).for_each(1000, tasks.append)
print(sorted(tasks) == list(range(1000)))
"""
    assert run_program(program, **variables) == ["True"]
