import numpy as np
from scipy import stats

from jbp import tasks


def test_the_family_trees_have_104_cases_that_agree_with_each_other():
    trees = tasks.family_trees()
    facts = {
        (*name.split(), trees.people[n])
        for name, answers in zip(trees.patterns.names, trees.patterns.targets, strict=True)
        for n in np.flatnonzero(answers)
    }
    assert (len(trees.patterns), len(facts)) == (104, 112)
    assert {
        ("Victoria", "father", "Christopher"),
        ("Sophia", "uncle", "Tomaso"),
        ("Gina", "husband", "Emilio"),
    } < facts
    for up, down in [("father mother", "son daughter"), ("uncle aunt", "nephew niece"), ("husband", "wife")]:
        assert {(a, b) for a, r, b in facts if r in up.split()} == {
            (b, a) for a, r, b in facts if r in down.split()
        }
    generation = dict(zip(trees.people, trees.generations, strict=True))
    assert {generation[a] - generation[b] for a, r, b in facts if r in ("mother", "aunt")} == {1}


def test_symmetry_and_shapes():
    symmetry, shapes = tasks.symmetry(6), tasks.t_and_c(5)
    assert symmetry.targets[:, 0].tolist() == [name == name[::-1] for name in symmetry.names]
    assert len(np.unique(shapes.inputs, axis=0)) == 72 and set(shapes.inputs.sum(1)) == {5}
    assert shapes.targets.mean() == 0.5


def test_the_spirals_run_from_radius_6_5_to_0_5():
    points = tasks.two_spirals().inputs
    np.testing.assert_allclose(points[[0, 8, 96, 97]], [[0, 6.5], [6, 0], [0, 0.5], [0, -6.5]], atol=1e-12)


def test_bayes_rule_gets_81_5_percent_of_the_gaussians():
    sample = tasks.two_gaussians(100_000)
    narrow, wide = (stats.multivariate_normal(*p).pdf(sample.inputs) for p in [([0, 0], 1), ([2, 0], 4)])
    assert abs(np.mean((wide > narrow) == sample.targets[:, 0]) - 0.8151) < 0.004


def test_sequences_ask_for_what_comes_next():
    bits, letters, register = tasks.temporal_xor(5, 4), tasks.letters(3, 12), tasks.shift_register(3)
    x, d = bits.inputs[..., 0], bits.targets[..., 0]
    np.testing.assert_array_equal(d[:, 1::3], x[:, ::3] != x[:, 1::3])
    for stream in (bits, letters):
        np.testing.assert_array_equal(stream.inputs[:, 1:], stream.targets[:, :-1])
    assert letters.inputs[0, :, 0].tolist() == [letter in "bdg" for letter in letters.names[0][:-1]]
    np.testing.assert_array_equal(register["100"].targets[0], [[np.nan] * 3, [np.nan] * 3, [0, 0, 1]])
