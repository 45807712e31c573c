"""Classic pattern sets."""

from itertools import product

import numpy as np

from jbp.data.families import family_trees
from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.data.taxonomy import taxonomy
from jbp.settings import check_count, check_name

__all__ = [
    "digits", "encoder", "family_trees", "gate", "letters", "parity", "shift_register", "symmetry",
    "t_and_c", "taxonomy", "temporal_xor", "two_gaussians", "two_spirals", "xor",
]  # fmt: skip

GATES = {
    "and": [0, 0, 0, 1],
    "or": [0, 1, 1, 1],
    "nand": [1, 1, 1, 0],
    "nor": [1, 0, 0, 0],
    "xor": [0, 1, 1, 0],
}
SHAPES = {"T": [[1, 1, 1], [0, 1, 0], [0, 1, 0]], "C": [[1, 1, 0], [1, 0, 0], [1, 1, 0]]}
LETTERS = {"b": "101001", "d": "101101", "g": "101011", "a": "010011", "i": "010101", "u": "010111"}
WORDS = ["ba", "dii", "guuu"]


def xor() -> Patterns:
    """On when exactly one of two inputs is."""
    return gate("xor")


def gate(name: str) -> Patterns:
    """The truth table of "and", "or", "nand", "nor" or "xor"."""
    check_name("gate", name, GATES)
    inputs, names = _strings(2)
    return Patterns(inputs, GATES[name], names=names)


def parity(bits: int = 4) -> Patterns:
    """Every string of `bits` bits; the target is on when an odd number of them are."""
    inputs, names = _strings(bits)
    return Patterns(inputs, inputs.sum(1) % 2, names=names)


def symmetry(bits: int = 6) -> Patterns:
    """Every string of `bits` bits; the target is on when it reads the same backwards."""
    inputs, names = _strings(check_count("bits", bits, least=2))
    return Patterns(inputs, (inputs == inputs[:, ::-1]).all(1), names=names)


def encoder(size: int = 8) -> Patterns:
    """One input on at a time, to be copied to the output through a narrower layer."""
    one_hot = np.eye(check_count("size", size, least=2, most=4096))
    return Patterns(one_hot, one_hot)


def t_and_c(side: int = 7) -> Patterns:
    """A T (on) or a C (off) of five squares, in four turns, at every place in a field of `side` × `side`."""
    places = range(check_count("side", side, least=3, most=30) - 2)
    cases = list(product(SHAPES, range(4), places, places))
    fields = np.zeros((len(cases), side, side))
    for field, (letter, turns, row, column) in zip(fields, cases, strict=True):
        field[row : row + 3, column : column + 3] = np.rot90(SHAPES[letter], turns)
    names = [f"{letter} {90 * turns}° at {row},{column}" for letter, turns, row, column in cases]
    return Patterns(fields.reshape(len(cases), -1), [letter == "T" for letter, *_ in cases], names=names)


def two_spirals() -> Patterns:
    """Lang and Witbrock's 194 points, on two spirals that wind three times round each other."""
    n = np.arange(97)
    spiral = 6.5 * (104 - n[:, None]) / 104 * np.c_[np.sin(n * np.pi / 16), np.cos(n * np.pi / 16)]
    return Patterns(np.r_[spiral, -spiral], np.repeat([1, 0], len(n)))


def two_gaussians(count: int = 1000, seed: int = 0) -> Patterns:
    """Haykin's overlapping classes: N((0, 0), I) is off, N((2, 0), 4 I) on. At best 81.51% can be right."""
    rng = np.random.default_rng(seed)
    wide = rng.integers(2, size=(check_count("count", count, most=10**7), 1))
    return Patterns(wide * [2, 0] + (1 + wide) * rng.normal(size=(count, 2)), wide)


def digits() -> Patterns:
    """The 1,797 handwritten digits that come with scikit-learn: 8 × 8 pixels from 0 to 1, and ten classes."""
    from sklearn.datasets import load_digits

    pixels, classes = load_digits(return_X_y=True)
    return Patterns(pixels / 16, np.eye(10)[classes])


def shift_register(bits: int = 3) -> Sequences:
    """Every string of bits, shown for one step. Two steps later it is wanted, moved two places round."""
    strings, names = _strings(bits)
    silence = np.zeros(strings.shape)
    unscored = np.full(strings.shape, np.nan)
    inputs = [strings, silence, silence]
    targets = [unscored, unscored, np.roll(strings, 2, axis=1)]
    return Sequences(np.stack(inputs, 1), np.stack(targets, 1), names=names)


def temporal_xor(sequences: int = 100, triples: int = 10, seed: int = 0) -> Sequences:
    """Elman's task of predicting the next bit, where every third bit is the XOR of the two before it."""
    shape = check_count("sequences", sequences), check_count("triples", triples) + 1, 2
    pairs = np.random.default_rng(seed).integers(2, size=shape)
    stream = np.dstack([pairs, pairs.sum(-1) % 2]).reshape(sequences, -1, 1)
    return Sequences(stream[:, :-3], stream[:, 1:-2])


def letters(sequences: int = 100, steps: int = 30, seed: int = 0) -> Sequences:
    """Elman's task of predicting the next letter in a random stream of the words ba, dii and guuu.

    A letter's six bits say whether it is a consonant, a vowel, interrupted, high, back and voiced.
    """
    shape = check_count("sequences", sequences), check_count("steps", steps)
    texts = ["".join(words)[: steps + 1] for words in np.random.default_rng(seed).choice(WORDS, shape)]
    stream = np.array([[list(LETTERS[letter]) for letter in text] for text in texts], float)
    return Sequences(stream[:, :-1], stream[:, 1:], names=texts)


def _strings(bits: int) -> tuple[np.ndarray, list[str]]:
    count = 2 ** check_count("bits", bits, most=20)
    return np.arange(count)[:, None] >> np.arange(bits)[::-1] & 1, [f"{n:0{bits}b}" for n in range(count)]
