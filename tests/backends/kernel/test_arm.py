"""The kernel's AArch64 code, emulated."""

import shutil

import jax
import numpy as np
import pytest

from tests.backends.kernel.elsewhere import ARM, under_qemu
from tests.backends.kernel.programs import program
from tests.backends.kernel.running import laid_out, on_kernel
from tests.backends.kernel.test_functions import check_accuracy
from tests.backends.kernel.test_networks import assert_alike, study
from tests.backends.kernel.test_programs import check

NEEDED = ("qemu-aarch64", "aarch64-linux-gnu-as", "aarch64-linux-gnu-ld")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(shutil.which, NEEDED)), reason="needs qemu-user and binutils-aarch64-linux-gnu"
    ),
]


@pytest.fixture(autouse=True)
def emulated(tmp_path):
    with under_qemu(tmp_path):
        yield


@pytest.mark.parametrize("seed", range(2000, 2016))
def test_random_programs(seed):
    with jax.enable_x64(seed % 3 == 0):
        check(*program(seed), 0, 1 + seed % 2, on=ARM)


def test_elementary_functions():
    check_accuracy(np.float32, ARM)  # float64's erf_inv calls the C library, which is not linked here
    assert not on_kernel(lambda _, x: x * 1e-10, (), np.full((1, 2), 1e-30, np.float32), 0, ARM).any()


@pytest.mark.parametrize("vectors", [0, 2])
@pytest.mark.parametrize("seed", [0, 1, 3, 4])  # Adam in float64 calls the C library too
def test_training(seed, vectors, float64):
    train = study(seed, with_libm=False)
    with laid_out(vectors, ARM, workers=1):
        run = train("kernel")
    assert_alike(run, train("vmap"))
