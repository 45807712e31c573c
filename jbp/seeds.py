"""Every random draw of subject k depends on the seed and k alone, with one stream for each purpose."""

import math
import zlib
from enum import IntEnum

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from jbp.settings import check_count

RANKED = 24  # up to this many patterns, comparing every pair of draws is the quickest shuffle


class Purpose(IntEnum):
    WEIGHTS = 0
    ORDER = 1
    SPLIT = 2
    NOISE = 3
    WIRING = 4
    LESION = 5
    RESPONSE = 6


def random_bits(seed: int, purpose: Purpose, subjects: np.ndarray, count: int, label: str = "") -> np.ndarray:
    """(subject, count) random 64-bit words: subject k owns the k-th stretch of one PCG64 stream.

    NumPy can jump to any stretch, promises the same bits in every version, and needs no compilation, where
    JAX's generator takes longer to compile than the training loop does. A `label` picks another stream.
    """
    seed = check_count("seed", seed, least=0, most=2**63 - 1)
    generator = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(purpose, zlib.crc32(label.encode()))))
    origin = generator.state
    parts = []
    for consecutive in np.split(subjects, np.flatnonzero(np.diff(subjects) != 1) + 1):
        generator.state = origin
        parts.append(generator.advance(int(consecutive[0]) * count).random_raw((len(consecutive), count)))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def uniform(seed: int, purpose: Purpose, subjects: np.ndarray, count: int, label: str = "") -> np.ndarray:
    """(subject, count) draws from [0, 1) that float32 holds exactly, so that precision changes no draw."""
    return (random_bits(seed, purpose, subjects, count, label) >> 40).astype(np.float32) * np.float32(2**-24)


def thinned(present: np.ndarray, share: float | np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`present`, less a random `share` of its true entries along the last axis.

    `draws` are uniform, with one more than there are entries: the last rounds the count up or down, so that
    the share is right on average. From the same draws, a larger share removes all that a smaller one does.
    """
    xp = draws.__array_namespace__()  # NumPy or JAX
    order = xp.argsort(xp.where(present, draws[..., :-1], np.inf), axis=-1, stable=True)
    rank = xp.argsort(order, axis=-1)
    return present & (rank + draws[..., -1:].astype(float) >= share * present.sum(-1, keepdims=True))


def keys(seed: int, purpose: Purpose, subjects: np.ndarray) -> np.ndarray:
    """(subject, 2) keys for `draw`, which makes the draws that are needed inside the training loop."""
    return random_bits(seed, purpose, subjects, 2).astype(np.uint32)


def scramble(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """MurmurHash3's finaliser: a one-to-one mix of 32 bits, cheap enough for the innermost loop."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def draw(key: UInt32[Array, "2"], counter: Array | int) -> UInt32[Array, "..."]:
    """The 32 random bits at place `counter` of the stream that `key` names."""
    return scramble(scramble(key[0] + jnp.uint32(counter)) ^ key[1])


def branch(bits: UInt32[Array, "..."], place: Array | int) -> UInt32[Array, "..."]:
    """Further draws from one draw: different for every `place`."""
    return scramble(bits + jnp.uint32(place) * np.uint32(0x9E3779B9))


def normal(bits: UInt32[Array, "..."], shape: tuple[int, ...]) -> Float[Array, "..."]:
    """An array of standard normal draws for each of `bits`."""
    places = jnp.arange(math.prod(shape)).reshape(shape)
    fresh = branch(bits.reshape(bits.shape + (1,) * len(shape)), places)
    odd = 2 * (fresh >> 9).astype(jnp.int32) + 1  # so that both tails are alike, and neither end is reached
    return math.sqrt(2) * jax.lax.erf_inv(odd.astype(float) * 2.0**-23 - 1)


def shuffle(bits: UInt32[Array, ""], count: Array | int, length: int, bound: int) -> Int[Array, "length"]:
    """A random order of 0 to `count` - 1, then padding, with no sort: a sort would dominate tiny networks.

    `bound` is an upper limit on `count` that is the same in every ensemble; it chooses the method, so
    neither the padding nor another subject's count can change this subject's order.
    """
    places = jnp.arange(length, dtype=jnp.int32)
    if bound <= RANKED:
        draws = jax.lax.bitcast_convert_type(branch(bits, places), jnp.int32)  # all different, so no ties
        draws = jax.lax.optimization_barrier(draws)  # or each would be hashed again for every comparison
        ranks = sum(((draws[n] < draws) & (n < count)).astype(jnp.int32) for n in range(min(length, bound)))
        return jnp.where(places < count, ranks, 0)

    # Swap-or-not (Hoang, Morris and Rogaway 2012): each round pairs x with pivot - x and tosses a coin
    # for each pair. Two patterns keep their distance with probability 2^-rounds, far below 1 / count.
    def swap_or_not(x: Array, round_: Array) -> tuple[Array, None]:
        key = branch(bits, round_)
        pivot = jax.lax.rem(scramble(key), jnp.uint32(count)).astype(jnp.int32)
        partner = jnp.where(x > pivot, pivot - x + count, pivot - x)
        coin = (jnp.maximum(x, partner).astype(jnp.uint32) + key) * np.uint32(0x85EBCA6B)
        coin = (coin ^ (coin >> 15)) * np.uint32(0xC2B2AE35)
        return jnp.where(jax.lax.bitcast_convert_type(coin, jnp.int32) < 0, partner, x), None

    rounds = jnp.arange(bound.bit_length() + 8, dtype=jnp.uint32)
    return jax.lax.scan(swap_or_not, jnp.where(places < count, places, 0), rounds)[0]


def sample(bits: UInt32[Array, ""], thresholds: Int[Array, "pattern"], length: int) -> Int[Array, "length"]:
    """Places drawn with replacement. `thresholds` is the running total of their chances, out of 2^31 - 1."""
    draws = jnp.minimum(branch(bits, jnp.arange(length)) >> 1, 2**31 - 2).astype(jnp.int32)
    method = "compare_all" if len(thresholds) <= 4 * RANKED else "scan"
    return jnp.searchsorted(thresholds, draws, side="right", method=method).astype(jnp.int32)


def among_first(thresholds: Int[Array, "pattern"], count: Array) -> Int[Array, "pattern"]:
    """`thresholds` for `sample`, with all the chances shared among the first `count` places."""
    top = jnp.max(jnp.where(jnp.arange(len(thresholds)) < count, thresholds, 0))
    share = jnp.minimum(thresholds, top).astype(float) / top.astype(float)
    return jnp.where(thresholds >= top, 2**31 - 1, (share * (2**31 - 2**10)).astype(jnp.int32))
