"""One of two processes on loopback, for test_hosts.py. It writes what it saw to a JSON file."""

import json
import signal
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import jax
import psutil
from jax._src.lib import _jax

import jbp
from jbp.backends import hosts
from jbp.backends.kernel import backend
from tests.ensemble.studies import results, xor


def join(index, port):
    # Gloo would listen on whatever address the host's name has.
    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    jax.distributed.initialize(
        coordinator_address=f"127.0.0.1:{port}",
        coordinator_bind_address=f"127.0.0.1:{port}",
        num_processes=2,
        process_id=index,
        local_device_ids=[0],
        cluster_detection_method="deactivate",
        initialization_timeout=60,
        heartbeat_timeout_seconds=60,
        shutdown_timeout_seconds=60,
    )
    jbp.connect_hosts()


def outcome(work):
    try:
        work()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def before_each_round(action, advance=backend.OnCores.advance):
    return patch.object(backend.OnCores, "advance", lambda own, *a: (action(own), advance(own, *a))[1])


def main(index, folder):
    seen, path = {"shares": []}, folder / "xor.nc"
    hosts.SMALLEST_PIECE = hosts.LARGEST_PIECE = 2**11  # so that the longer messages go in pieces
    backend.OnCores.round_length = lambda *_: [90, 60][index]  # hosts that differ

    def press_ctrl_c(*_):
        for _ in range(2 * index):
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with before_each_round(press_ctrl_c):
            xor(checkpoint=path)
    except jbp.Interrupted as stopped:
        seen["interrupted"] = [stopped.run.limit, jbp.load(path).limit]
        stopped.run.save(path)
    try:
        with before_each_round(lambda *_: index and signal.raise_signal(signal.SIGTERM)):
            xor(checkpoint=folder / "terminated.nc")
    except jbp.Interrupted as stopped:
        seen["terminated"] = [stopped.run.limit, jbp.load(folder / "terminated.nc").limit]
    with before_each_round(lambda own: seen["shares"].append(own._running().tolist())):
        run = jbp.load(path).resume()
    seen["results"] = [x.values.tolist() for x in results(run)]
    seen["vmap"] = [x.values.tolist() for x in results(xor(backend="vmap"))]
    seen["one subject"] = jbp.train(run.network, jbp.tasks.xor(), jbp.delta(), epochs=3).epochs.item()
    if index == 1:  # none of this may wait for the other
        seen["outputs"] = run.outputs().values.tolist()
        run.lesion({"hidden": 0.5})

    with before_each_round(lambda *_: 1 / (1 - index)):
        seen["failed"] = outcome(xor)
    seen["other seed"] = outcome(lambda: xor(seed=index))
    seen["other subjects"] = outcome(lambda: xor(subjects=[index]))
    seen["taken"] = outcome(lambda: xor(checkpoint=path))
    seen["no folder"] = outcome(lambda: xor(checkpoint=folder / "absent" / "xor.nc"))
    sockets = psutil.Process().net_connections()
    seen["addresses"] = [[each.status, each.laddr.ip] for each in sockets]
    (folder / f"seen-{index}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    join(int(sys.argv[1]), sys.argv[2])
    main(int(sys.argv[1]), Path(sys.argv[3]))
