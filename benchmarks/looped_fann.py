"""The peer in FANN: one C call for each subject, on every core. It does not shuffle, which favours it."""

import ctypes
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_float, c_void_p
from ctypes.util import find_library
from functools import cache

import numpy as np

from benchmarks.workloads import INIT_RANGE, MOMENTUM, RATE, Workload

INCREMENTAL, LINEAR_ERROR, SIGMOID = (
    0,
    0,
    3,
)  # from fann_data.h; the default steepness is the usual logistic's

if not (found := find_library("floatfann")):
    raise ModuleNotFoundError("FANN is not installed.")
fann = ctypes.CDLL(found)
fann.fann_create_standard_array.restype = fann.fann_read_train_from_file.restype = c_void_p
fann.fann_get_MSE.restype = c_float


@cache
def loaded(work: Workload) -> c_void_p:
    """The workload's patterns, which FANN takes only from a file."""
    with tempfile.NamedTemporaryFile() as file:
        counts = f"{work.patterns} {work.sizes[0]} {work.sizes[-1]}"
        np.savetxt(file.name, np.hstack(work.data()), header=counts, comments="")
        return c_void_p(fann.fann_read_train_from_file(file.name.encode()))


def run(work: Workload, inputs: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    sizes, data = np.uint32(work.sizes), loaded(work)

    def created() -> c_void_p:
        network = c_void_p(fann.fann_create_standard_array(len(sizes), sizes.ctypes))
        fann.fann_set_training_algorithm(network, INCREMENTAL)
        fann.fann_set_train_error_function(network, LINEAR_ERROR)
        fann.fann_set_activation_function_hidden(network, SIGMOID)
        fann.fann_set_activation_function_output(network, SIGMOID)
        fann.fann_set_learning_rate(network, c_float(RATE))
        fann.fann_set_learning_momentum(network, c_float(MOMENTUM))
        return network

    def trained(network: c_void_p) -> float:
        fann.fann_train_on_data(network, data, work.epochs, 0, c_float(-1))
        error = fann.fann_get_MSE(network) * work.sizes[-1] / 2
        fann.fann_destroy(network)
        return error

    networks = [created() for _ in range(work.subjects)]
    ctypes.CDLL(None).srand(seed + 1)  # only now, since creating a network seeds C's generator afresh
    for network in networks:
        fann.fann_randomize_weights(network, c_float(-INIT_RANGE), c_float(INIT_RANGE))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.array(list(pool.map(trained, networks)))
