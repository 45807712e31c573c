"""The memory and cores that this process may use: the machine's, or less in a container or a Slurm job."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
MEGABYTE = 2**20


def memory() -> int:
    """In bytes."""
    by_slurm = _slurm("MEM_PER_NODE"), _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    limits = [*_memory_limits(), *(megabytes * MEGABYTE for megabytes in by_slurm)]
    return min(limit for limit in limits if limit > 0)


def cores() -> int:
    limits = [os.process_cpu_count() or 1, *_core_limits(), _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")]
    return min(limit for limit in limits if limit > 0)


@cache
def _memory_limits() -> list[int]:
    limits = [psutil.virtual_memory().total]
    for group in _cgroups("memory"):
        limits += _numbers(group / "memory.max", group / "memory.limit_in_bytes")
    return limits


@cache
def _core_limits() -> list[int]:
    limits = []
    for group in _cgroups("cpu"):
        match _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case quota, period:
                limits.append(math.ceil(quota / period))
    return limits


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's Linux control groups and of their parents, whose limits also bind it."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names none
            group = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / each for each in (group, *group.parents))


def _numbers(*paths: Path) -> list[int]:
    """A control group's files say "max" or -1 where there is no limit."""
    return [int(word) for path in paths for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _slurm(name: str) -> int:
    """0 for no limit. Not every cluster enforces its limits through control groups."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0
