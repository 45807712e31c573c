"""The limits that containers and Slurm set, as their files and variables give them."""

import os

import pytest

import jbp
from jbp import machine

GB = 2**30


@pytest.fixture
def limits(tmp_path, monkeypatch):
    """A machine with 64 cores, whose control groups and Slurm variables the test lays out."""

    def lay_out(membership="", files=(), **slurm):
        for name, text in {"membership": membership, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        for name, value in slurm.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        return machine.memory(), machine.cores()

    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    for cached in ("_memory_limits", "_core_limits"):
        monkeypatch.setattr(machine, cached, getattr(machine, cached).__wrapped__)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    return lay_out


def test_a_parents_limit_binds_in_version_2(limits):
    files = {
        "job/step/memory.max": "max\n",
        "job/memory.max": f"{GB}\n",
        "job/step/cpu.max": "250000 100000\n",
    }
    assert limits("0::/job/step\n", files) == (GB, 3)


def test_a_container_sees_its_own_group_at_the_root_in_version_1(limits):
    files = {
        "memory/memory.limit_in_bytes": f"{GB}\n",
        "cpu,cpuacct/cpu.cfs_quota_us": "200000\n",
        "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    }
    assert limits("4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n", files) == (GB, 2)


def test_no_limit_leaves_the_whole_machine(limits):
    whole = limits()
    assert whole[1] == 64
    assert limits("0::/\n", {"memory.max": "max\n", "cpu.max": "max 100000\n"}, MEM_PER_NODE=0) == whole


def test_slurms_allowance_binds(limits):
    assert limits(MEM_PER_CPU=256, CPUS_ON_NODE=4, CPUS_PER_TASK=2) == (GB, 2)


def test_the_memory_guard_counts_the_optimisers_state(limits):
    limits(MEM_PER_NODE=50)
    network, patterns = jbp.mlp([30, 100, 1]), jbp.Patterns([[0] * 30], [0])  # 13 kB of weights
    run = jbp.train(network, patterns, jbp.momentum(), subjects=300, epochs=0)
    with pytest.raises(ValueError, match="GB of memory"):
        jbp.train(network, patterns, jbp.lbfgs(), subjects=300, epochs=0)
    with pytest.raises(ValueError, match="GB of memory"):
        run.then(epochs=0, rule=jbp.lbfgs())
