"""The peer in FANN: one C call for each subject, on every core. It does not shuffle, which favours it."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_float, c_void_p
from ctypes.util import find_library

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
fann.fann_create_standard_array.restype = fann.fann_create_train_array.restype = c_void_p
fann.fann_get_MSE.restype = c_float


def run(work: Workload, inputs: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    sizes, inputs = np.uint32(work.sizes), np.ascontiguousarray(inputs, np.float32)
    data = c_void_p(
        fann.fann_create_train_array(
            len(inputs), work.sizes[0], inputs.ctypes, work.sizes[-1], targets.ctypes
        )
    )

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
        errors = np.array(list(pool.map(trained, networks)))
    fann.fann_destroy_train(data)
    return errors
