"""Two processes run host.py under jax.distributed, once, and the checks read what they saw."""

import ipaddress
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jbp
from tests.ensemble.studies import assert_same, results, xor

pytestmark = pytest.mark.slow


def run_hosts(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    options = {"cwd": Path(__file__).parents[2], "env": environment | {"JAX_PLATFORMS": "cpu"}}
    command = [sys.executable, "-m", "tests.backends.host"]
    processes = [subprocess.Popen([*command, str(n), str(port), folder], **options) for n in range(2)]
    try:
        assert [process.wait(timeout=180) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    both = [json.loads((folder / f"seen-{n}.json").read_text()) for n in range(2)]
    return {name: [each.get(name) for each in both] for name in both[1]}


def test_two_processes_train_as_one_does(tmp_path):
    """One test, since each of pytest-xdist's workers would start the processes again."""
    seen = run_hosts(tmp_path)
    assert seen["interrupted"] == [[60, 60]] * 2  # Ctrl-C in one stopped both, and was checkpointed
    assert seen["terminated"] == [[60, 60]] * 2  # and so did SIGTERM
    check_each_trains_half_and_gets_the_whole(seen, tmp_path)
    check_an_error_in_one_is_raised_in_both(seen)
    check_all_sockets_are_on_loopback(seen)


def check_each_trains_half_and_gets_the_whole(seen, folder):
    first, second = seen["shares"]
    assert len(first[0]) == len(second[0]) == 7
    assert len(first[-1]) + len(second[-1]) == 1  # the last subject still learning
    whole = xor()
    for found in (*seen["results"], *seen["vmap"], results(jbp.load(folder / "xor.nc"))):
        assert_same(found, whole)
    np.testing.assert_allclose(seen["outputs"][1], whole.outputs(), rtol=1e-8)
    assert seen["one subject"] == [3, 3]
    assert not list(folder.glob("*.partial"))


def check_an_error_in_one_is_raised_in_both(seen):
    assert "process 1 failed. ZeroDivisionError" in seen["failed"][0]
    assert seen["failed"][1].startswith("ZeroDivisionError")
    for n in range(2):
        assert "seed is 0 in process 0, but 1 in process 1" in seen["other seed"][n]
        assert "the same run: subjects is" in seen["other subjects"][n]
        assert seen["taken"][n].startswith("FileExistsError")
        assert "must name a file in a folder that exists" in seen["no folder"][n]


def check_all_sockets_are_on_loopback(seen):
    # The coordinator listens in the first process, and the collectives in both.
    assert [sum(status == "LISTEN" for status, _ in sockets) for sockets in seen["addresses"]] == [2, 1]
    for _, address in seen["addresses"][0] + seen["addresses"][1]:
        assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
