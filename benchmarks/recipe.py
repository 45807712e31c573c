"""The peer: many seeded networks as a practised JAX user would train them.

Autodiff and optax, every loop a scan inside one jit, vmap over seeds, and a fresh order for each subject in
each epoch. The patterns are arguments, so that the compiler cannot fold them into the code.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from benchmarks.workloads import ADAM_RATE, DT, INIT_RANGE, KERNEL, MOMENTUM, POOL, SCORED, Workload

Layers = list[tuple[Array, Array]]  # each one's weights, as (from, to), and biases


def initial_layers(work: Workload, key: Array) -> Layers:
    shapes = list(pairwise(work.sizes))
    if work.has_time or work.kind == "stream":  # the hidden layer's inputs and its context share one matrix
        shapes[0] = work.sizes[0] + work.sizes[1], work.sizes[1]
    if work.kind == "gru":  # so do the two gates and the candidate
        shapes[0] = shapes[0][0], 3 * work.sizes[1]
    if work.kind == "clamped":
        shapes.append(work.sizes[::-1])
    if work.kind == "convolutional":
        side, maps, outputs = work.sizes
        shapes = [(KERNEL**2, maps), (1, maps), (maps * ((side - KERNEL + 1) // POOL) ** 2, outputs)]
    layers = []
    for (senders, receivers), layer_key in zip(shapes, jax.random.split(key, len(shapes)), strict=True):
        both = INIT_RANGE * jax.random.uniform(layer_key, (senders + 1, receivers), minval=-1)
        layers.append((both[:senders], both[senders]))
    if work.kind == "convolutional":
        layers[1] = jnp.ones_like(layers[1][0]), layers[1][1]
    return layers


def dense(layers: Layers, activity: Array) -> Array:
    for weights, biases in layers:
        activity = jax.nn.sigmoid(activity @ weights + biases)
    return activity


def recurrent(layers: Layers, sequences: Array) -> Array:
    (weights, biases), inputs = layers[0], sequences.shape[-1]

    def step(context: Array, drive: Array) -> tuple[Array, Array]:
        hidden = jax.nn.sigmoid(drive + context @ weights[inputs:])
        return hidden, hidden

    drives = sequences.swapaxes(0, 1) @ weights[:inputs] + biases
    hidden = jax.lax.scan(step, jnp.full_like(drives[0], 0.5), drives)[1]
    return dense(layers[1:], hidden).swapaxes(0, 1)


def continuous(layers: Layers, sequences: Array) -> Array:
    (weights, biases), inputs = layers[0], sequences.shape[-1]

    def step(state: tuple[Array, Array], drive: Array) -> tuple[tuple[Array, Array], Array]:
        field, context = state
        field += DT * (drive + context @ weights[inputs:] - field)
        hidden = jax.nn.sigmoid(field)
        return (field, hidden), hidden

    drives = sequences.swapaxes(0, 1) @ weights[:inputs] + biases
    hidden = jax.lax.scan(step, (jnp.zeros_like(drives[0]), jnp.full_like(drives[0], 0.5)), drives)[1]
    return dense(layers[1:], hidden).swapaxes(0, 1)


def gru(layers: Layers, sequences: Array) -> Array:
    (weights, biases), inputs = layers[0], sequences.shape[-1]
    size = len(biases) // 3

    def step(hidden: Array, drive: Array) -> tuple[Array, Array]:
        echo = hidden @ weights[inputs:]
        update, reset = jnp.split(jax.nn.sigmoid(drive[:, : 2 * size] + echo[:, : 2 * size]), 2, axis=1)
        hidden += update * (jnp.tanh(drive[:, 2 * size :] + reset * echo[:, 2 * size :]) - hidden)
        return hidden, hidden

    drives = sequences.swapaxes(0, 1) @ weights[:inputs] + biases
    hidden = jax.lax.scan(step, jnp.zeros((len(sequences), size)), drives)[1]
    return dense(layers[1:], hidden).swapaxes(0, 1)


def clamped_error(layers: Layers, sequences: Array, targets: Array) -> Array:
    def step(state: tuple[Array, Array], clamps: Array) -> tuple[tuple[Array, Array], Array]:
        visible, hub = state
        free = visible + DT * (dense(layers[1:], hub) - visible)
        hub += DT * (dense(layers[:1], jnp.concatenate(state, axis=1)) - hub)
        visible = jnp.where(jnp.isnan(clamps), free, clamps)
        return (visible, hub), visible

    rest = jnp.nan_to_num(sequences[:, 0], nan=0.5), jnp.full((len(sequences), len(layers[0][1])), 0.5)
    y = jax.lax.scan(step, rest, sequences.swapaxes(0, 1))[1][-SCORED:].swapaxes(0, 1)
    return -jnp.log(jnp.where(targets[:, -SCORED:] == 1, y, 1 - y)).sum()


def convolutional(layers: Layers, images: Array) -> Array:
    (kernels, biases), (gains, offsets), side = *layers[:2], round(images.shape[1] ** 0.5)
    kernels = kernels.reshape(KERNEL, KERNEL, 1, -1)
    axes = "NHWC", "HWIO", "NHWC"
    fields = jax.lax.conv_general_dilated(
        images.reshape(-1, side, side, 1), kernels, (1, 1), "VALID", dimension_numbers=axes
    )
    count, inner, _, maps = fields.shape
    blocks = jax.nn.sigmoid(fields + biases).reshape(count, inner // POOL, POOL, inner // POOL, POOL, maps)
    return dense(layers[2:], jax.nn.sigmoid(gains * blocks.mean((2, 4)) + offsets).reshape(count, -1))


def total_error(kind: str, layers: Layers, inputs: Array, targets: Array) -> Array:
    if kind in ("table", "reading"):
        (lower, lower_biases), (upper, upper_biases) = layers
        unit = jax.nn.relu if kind == "table" else jax.nn.sigmoid
        loss = optax.softmax_cross_entropy if kind == "table" else optax.sigmoid_binary_cross_entropy
        return loss(unit(inputs @ lower + lower_biases) @ upper + upper_biases, targets).sum()
    if kind == "clamped":
        return clamped_error(layers, inputs, targets)
    network = {
        "gru": gru,
        "dense": dense,
        "recurrent": recurrent,
        "continuous": continuous,
        "convolutional": convolutional,
    }
    return 0.5 * jnp.sum(jnp.square(network[kind](layers, inputs) - targets))


def train_one(work: Workload, inputs: Array, targets: Array, key: Array) -> tuple[Layers, Array]:
    optimiser = optax.adam(ADAM_RATE) if work.adam else optax.sgd(work.rate, MOMENTUM)
    if work.kind == "table":
        inputs = jax.nn.standardize(inputs, axis=0)

    def mean_error(layers: Layers, rows: Any) -> Array:
        return total_error(work.kind, layers, inputs[rows], targets[rows]) / work.batch_size

    def descend(carry: Any, rows: Any) -> tuple[Any, Array]:
        layers, velocity = carry
        error, gradients = jax.value_and_grad(mean_error)(layers, rows)
        updates, velocity = optimiser.update(gradients, velocity)
        return (optax.apply_updates(layers, updates), velocity), error

    def elman_error(layers: Layers, context: Array, word: Array, target: Array) -> tuple[Array, Array]:
        hidden = dense(layers[:1], jnp.concatenate([word, context]))
        return 0.5 * jnp.sum(jnp.square(dense(layers[1:], hidden) - target)), hidden

    def hear(carry: Any, pair: tuple[Array, Array]) -> tuple[Any, Array]:
        (layers, velocity), context = carry
        (error, context), gradients = jax.value_and_grad(elman_error, has_aux=True)(layers, context, *pair)
        updates, velocity = optimiser.update(gradients, velocity)
        return ((optax.apply_updates(layers, updates), velocity), context), error

    def epoch(carry: Any, epoch_key: Array) -> tuple[Any, Array]:
        if work.kind == "stream":
            (carry, _), errors = jax.lax.scan(hear, (carry, jnp.full(work.sizes[1], 0.5)), (inputs, targets))
            return carry, jnp.mean(errors)
        if work.batch_size == work.patterns:
            return descend(carry, ...)
        batches = jax.random.permutation(epoch_key, work.patterns).reshape(-1, work.batch_size)
        carry, errors = jax.lax.scan(descend, carry, batches)
        return carry, jnp.mean(errors)

    def another(state: Any) -> Any:
        done, _, carry = state
        carry, error = epoch(carry, jax.random.fold_in(order_key, done))
        return done + 1, error, carry

    weights_key, order_key = jax.random.split(key)
    layers = initial_layers(work, weights_key)
    start = layers, optimiser.init(layers)
    if work.criterion:
        done, _, (layers, _) = jax.lax.while_loop(
            lambda state: (state[0] < work.epochs) & (state[1] >= work.criterion),
            another,
            (0, jnp.inf, start),
        )
        return layers, done
    (layers, _), errors = jax.lax.scan(epoch, start, jax.random.split(order_key, work.epochs))
    return layers, errors


@partial(jax.jit, static_argnames="work")
def train(work: Workload, inputs: Array, targets: Array, keys: Array) -> tuple[Layers, Array]:
    """Every subject's final weights, and its error in each epoch or else its epochs to criterion."""
    return jax.vmap(partial(train_one, work, inputs, targets))(keys)


def run(work: Workload, inputs: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    """With several CPU devices, the subjects are split between them."""
    mesh = jax.sharding.Mesh(jax.devices(), "subjects")
    keys = jax.random.split(jax.random.key(seed), work.subjects)
    if mesh.size > 1:
        keys = jax.device_put(keys, jax.NamedSharding(mesh, jax.P("subjects")))
    measures = np.asarray(train(work, inputs, targets, keys)[1])
    return measures if work.criterion else measures[:, -1]
