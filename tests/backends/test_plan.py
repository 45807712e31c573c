import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jbp
from jbp.backends.kernel import tiles, xla
from jbp.backends.kernel.plan import choose_plan
from jbp.ensemble.job import training_job


def test_tiny_layers_go_in_the_lanes_and_batches_to_matrix_products():
    def layout(sizes, subjects, batch):
        patterns = jbp.Patterns(np.zeros((1000, sizes[0])), np.zeros((1000, sizes[-1])))
        run = jbp.train(jbp.mlp(sizes), patterns, jbp.delta(), epochs=0, batch_size=batch)
        return choose_plan(training_job(run.state)[1].workload, subjects).layout

    assert layout([2, 2, 1], 10_000, 1) == "subjects"
    assert layout([64, 32, 10], 2, 1) == "units"
    assert layout([784, 100, 10], 64, 32) == "patterns"


@pytest.mark.parametrize("subjects", [1, 64])
def test_the_usual_rules_and_criteria_compile_to_one_kernel(subjects, monkeypatch):
    import optax

    compiled, compile_for = [], tiles.compile_now
    monkeypatch.setattr(tiles, "compile_now", lambda *a: compiled.append(compile_for(*a)) or compiled[-1])
    training, validation = jbp.holdout(jbp.tasks.encoder(40), 0.25, subjects=subjects)
    network = jbp.mlp([40, 3, 40], hidden="relu", output="softmax", loss=jbp.CrossEntropy(0.1))
    stop = [jbp.within_tolerance(), jbp.gradient_below(1e-3), jbp.early_stopping()]
    rule = jbp.optimiser(optax.adam, learning_rate=0.01, clip=1, decay=0.1)
    jbp.train(network, training, rule, epochs=1, validation=validation, stop=stop, standardise=True)
    entry = compiled[0].as_text().split("ENTRY")[1]
    assert "xla_cpu_small_call" in entry and " while(" not in entry


def test_an_option_that_xla_does_not_know_is_dropped(monkeypatch):
    monkeypatch.setattr(xla, "OPTIONS", {"xla_no_such_option": 1, "xla_cpu_prefer_vector_width": 256})
    assert xla.known_options.__wrapped__() == {"xla_cpu_prefer_vector_width": 256}


def test_a_loop_that_needs_xlas_runtime_is_left_as_it_is():
    def sorting(x):
        return jax.lax.fori_loop(0, 2, lambda _, y: jnp.sort(-y), x)

    np.testing.assert_array_equal(
        jax.jit(lambda x: xla.as_one_kernel(sorting, x))(jnp.array([2, 3, 1])), [1, 2, 3]
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_not_in_a_pipe():
    script = (
        "import jbp, jbp.ensemble.progress as bar; bar.QUIET_SECONDS = 0\n"
        "jbp.train(jbp.mlp([2, 1]), jbp.tasks.xor(), jbp.delta(), epochs=2000)"
    )
    command, environment = (
        [sys.executable, "-c", script],
        os.environ | {"TERM": "xterm", "JAX_PLATFORMS": "cpu"},
    )
    piped = subprocess.run(command, capture_output=True, check=True, env=environment)
    assert piped.stdout + piped.stderr == b""
    screen, terminal = os.openpty()
    subprocess.run(command, stderr=terminal, check=True, env=environment)
    os.close(terminal)
    assert b"Training" in os.read(screen, 4096)


def test_a_kernel_may_ignore_an_argument():
    def looping(x, ignored):
        return jax.lax.while_loop(lambda y: y[0] < 9, lambda y: 2 * y + 0 * ignored, x)

    run = jax.jit(lambda *a: xla.as_one_kernel(looping, *a), compiler_options=xla.known_options())
    np.testing.assert_array_equal(run(jnp.array([1, 2]), jnp.array([5, 5])), [16, 32])
