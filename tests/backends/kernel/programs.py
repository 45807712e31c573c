"""Random programs over the primitives that the kernel knows."""

import jax.numpy as jnp
import numpy as np
from jax import lax

LENGTHS = [1, 2, 3, 5, 7, 16, 17, 33]


def program(seed, members=19, steps=7):
    """A function of (shared, own), and arguments for it. The numbers are eighths, so that ties are exact."""
    random = np.random.default_rng(seed)
    lengths = random.choice(LENGTHS, 3).tolist()

    def array(*leading):
        shape = random.choice(lengths, random.choice([0, 1, 2, 2, 2, 3])).tolist()
        return random.integers(-16, 17, [*leading, *shape]) / 8

    shared = [array() for _ in range(2)]
    own = [array(members) for _ in range(3)]
    return lambda shared, own: grown([*shared, *own], np.random.default_rng(seed), steps)[-4:], shared, own


def grown(pool, random, steps, nesting=2):
    pool = list(pool)
    moves = MOVES + LOOPS * (nesting > 0)
    for _ in range(steps):
        x, y = (pool[max(random.integers(len(pool), size=2))] for _ in range(2))
        move = moves[random.integers(len(moves))]
        result = move(x, y, random, nesting)
        if 0 < result.size <= 40_000 and result.ndim <= 4:
            is_spared = result.dtype == np.float64 and move in (product, arithmetic) and len(pool) % 2
            pool.append(result if move in EXACT or is_spared else jnp.clip(jnp.round(8 * result) / 8, -4, 4))
    return pool


def fitted(y, shape, random):
    """`y`, with axes matched by length, summed away or added until it has this shape."""
    free = random.permutation(len(shape)).tolist()
    found = {}
    for axis, length in enumerate(y.shape):
        if (match := next((a for a in free if shape[a] == length), None)) is not None:
            found[match] = axis
            free.remove(match)
    kept = sorted(found.values())
    y = y.sum([axis for axis in range(y.ndim) if axis not in kept])
    y = y.transpose([kept.index(found[a]) for a in sorted(found)])
    return lax.broadcast_in_dim(y, shape, sorted(found))


def axis_of(x, random):
    x = jnp.atleast_1d(x)
    return x, int(random.integers(x.ndim))


def whole_numbers(y, length):
    """Some are out of bounds."""
    return (y * (length + 2) / 2).astype(jnp.int32)


def arithmetic(x, y, random, _):
    function = random.choice([jnp.add, jnp.subtract, jnp.multiply, jnp.maximum])
    return function(x, fitted(y, x.shape, random))


def choice(x, y, random, _):
    y = fitted(y, x.shape, random)
    return jnp.where((x > y) ^ (y < 0), x * x, -jnp.abs(y) + jnp.sign(x))


def integer_arithmetic(x, y, random, _):
    dtype = random.choice([jnp.int32, jnp.uint32, jnp.int8])
    a, b = ((8 * z).astype(jnp.int32).astype(dtype) for z in (x, fitted(y, x.shape, random)))
    function = random.choice(
        [lax.div, lax.rem, lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
    )
    return (function(a, b) & 15).astype(float) / 8


def reduction(x, _, random, __):
    x = jnp.atleast_1d(x)
    axes = random.permutation(x.ndim)[: random.integers(1, x.ndim + 1)].tolist()
    function = random.choice(
        [jnp.sum, jnp.max, jnp.min, lambda x, a: (x > 1).any(a), lambda x, a: (x > -1).all(a)]
    )
    return function(x, tuple(axes)).astype(float)


def along_axis(x, _, random, __):
    x, axis = axis_of(x, random)
    function = random.choice(
        [jnp.argmax, jnp.argmin, jnp.cumsum, jnp.flip, lambda x, a: lax.cummax(x, a, True)]
    )
    return function(x, axis) / 4


def product(x, y, random, _):
    names = list("abcd"[: x.ndim])
    unused = list(range(x.ndim))
    others = []
    for length, new in zip(y.shape, "wxyz", strict=False):
        match = next((a for a in unused if x.shape[a] == length and random.random() < 0.7), None)
        others.append(new if match is None else names[unused.pop(unused.index(match))])
    kept = [
        n for n in dict.fromkeys(names + others) if (n in names) != (n in others) or random.random() < 0.2
    ]
    return -0.25 * jnp.einsum(
        f"{''.join(names)},{''.join(others)}->{''.join(random.permutation(kept))}", x, y
    )


def reshaping(x, _, random, __):
    x = x.transpose(random.permutation(x.ndim))
    return x.reshape(random.choice([1, *x.shape]), -1) if random.random() < 0.7 else x


def slicing(x, _, random, __):
    x, axis = axis_of(x, random)
    part = lax.slice_in_dim(x, int(random.integers(x.shape[axis])), None, int(random.integers(1, 4)), axis)
    return part + lax.broadcasted_iota(float, part.shape, axis) / 8


def joining(x, y, random, _):
    x, axis = axis_of(x, random)
    if random.random() < 0.3:
        return lax.pad(x, y.sum(), [tuple(random.integers(3, size=3).tolist()) for _ in x.shape])
    parts = [x, fitted(y, x.shape, random), jnp.ones_like(x)]
    return random.choice([jnp.concatenate, jnp.stack])(parts, axis)


def taking(x, y, random, _):
    x, axis = axis_of(x, random)
    places = whole_numbers(y if y.ndim < 2 else y.max(range(1, y.ndim)), x.shape[axis])
    match random.integers(4):
        case 0:
            return lax.dynamic_slice_in_dim(x, places.sum(), int(random.integers(x.shape[axis])) + 1, axis)
        case 1:
            return jnp.take_along_axis(x, whole_numbers(fitted(y, x.shape, random), 9), axis, mode="clip")
    return jnp.take(x, places, axis, mode=str(random.choice(["clip", "fill"])), fill_value=0.5)


def putting(x, y, random, _):
    x, axis = axis_of(x, random)
    places = whole_numbers(y.ravel()[:3], len(x))
    if random.random() < 0.5:
        return x.at[places].add(x[0], mode=str(random.choice(["clip", "drop"])))
    return lax.dynamic_update_slice_in_dim(
        x, lax.slice_in_dim(x, 0, (x.shape[axis] + 1) // 2, 1, axis) + 1, places[0], axis
    )


def body_of(random, nesting):
    """The next state, from random operations on the old one. It often reads it out of step."""
    seed = random.integers(2**31)

    def body(state, *others):
        random = np.random.default_rng(seed)
        pool = grown([*others, *state], random, 3, nesting - 1)
        new = [jnp.clip(x + fitted(pool[-1 - random.integers(3)], x.shape, random), -4, 4) for x in state]
        return [new[0], fitted(state[0], state[1].shape, random) if random.random() < 0.3 else new[1]], pool[
            -1
        ]

    return body


def scanning(x, y, random, nesting):
    body = body_of(random, nesting)
    state, stacked = lax.scan(
        lambda s, row: body(s, row, y), [x, y], jnp.atleast_1d(y), reverse=random.random() < 0.5
    )
    return stacked if random.random() < 0.3 else state[0] + fitted(state[1], x.shape, random)


def looping(x, y, random, nesting):
    body = body_of(random, nesting)
    return lax.fori_loop(0, whole_numbers(y.max(), 1), lambda _, s: body(s, x)[0], [x, y])[0]


def branching(x, y, random, nesting):
    bodies = [body_of(random, nesting) for _ in range(2)]
    return lax.switch(whole_numbers(y.ravel()[0], 0), [lambda s, b=b: b(s)[0][0] for b in bodies], [x, y])


EXACT = [reshaping, taking, slicing]  # the others' results are rounded, so that no order of summing matters
MOVES = 3 * [choice, integer_arithmetic, reduction, along_axis, joining, taking, *EXACT]
MOVES += 9 * [arithmetic] + 12 * [product] + [putting]
LOOPS = 9 * [scanning] + [looping, branching]
