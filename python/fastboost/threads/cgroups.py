"""Reads the CPU quotas of this process's Linux control groups, version 1 or 2."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _read_lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines()


def _iterate_cgroup_directories(process_directory: Path) -> Iterator[Path]:
    """The directory of each cgroup that can limit the CPU time of the process, and its visible ancestors."""
    cgroup_by_filesystem = {}
    for line in _read_lines(process_directory / "cgroup"):
        _, controllers, cgroup = line.split(":", 2)
        if not controllers:
            cgroup_by_filesystem["cgroup2"] = Path(cgroup)
        elif "cpu" in controllers.split(","):
            cgroup_by_filesystem["cgroup"] = Path(cgroup)
    for line in _read_lines(process_directory / "mountinfo"):
        mount_fields, _, filesystem_fields = line.partition(" - ")
        cgroup_path = cgroup_by_filesystem.get(filesystem_fields.split(" ")[0])
        if cgroup_path is None:
            continue
        # A container mounts only its subtree of the hierarchy, which starts at `mount_root`.
        mount_root, mount_point = mount_fields.split(" ")[3:5]
        for ancestor in (cgroup_path, *cgroup_path.parents):
            if ancestor.is_relative_to(mount_root):
                yield mount_point / ancestor.relative_to(mount_root)


def _read_quota(directory: Path) -> float:
    """In CPUs. It is infinite for a cgroup without a quota."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError):
            quota, period = " ".join((directory / name).read_text() for name in names).split()
            return math.inf if quota in ("max", "-1") else int(quota) / int(period)
    return math.inf


def read_cpu_quotas(process_directory: Path = Path("/proc/self")) -> dict[int, float]:
    """Each quota that applies to the process, in CPUs, by the inode number that identifies its cgroup."""
    quotas = {}
    with suppress(OSError):  # a system without cgroups
        for directory in _iterate_cgroup_directories(process_directory):
            quota = _read_quota(directory)
            if quota < math.inf:
                quotas[directory.stat().st_ino] = quota
    return quotas
