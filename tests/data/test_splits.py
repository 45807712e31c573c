import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jbp


def numbered(count):
    return jbp.Patterns(np.arange(count), np.zeros(count))


def lists(patterns):
    return [row[row >= 0] for row in patterns.rows]


@settings(max_examples=40)
@given(st.lists(st.integers(0, 2), min_size=5, max_size=30), st.integers(2, 5), st.integers(0, 99))
def test_each_round_of_folds_tests_every_pattern_once_with_classes_in_proportion(classes, count, seed):
    classes, everything = np.array(classes), list(range(len(classes)))
    kept, held = map(
        lists, jbp.folds(numbered(len(classes)), count, subjects=2 * count, seed=seed, classes=classes)
    )
    assert all(sorted([*a, *b]) == everything for a, b in zip(kept, held, strict=True))
    assert sorted(np.concatenate(held[:count])) == sorted(np.concatenate(held[count:])) == everything
    assert np.ptp([np.bincount(classes[rows], minlength=3) for rows in held], axis=0).max() <= 1


def test_rounds_differ_and_a_subjects_fold_is_its_own_in_any_ensemble():
    held = jbp.folds(numbered(40), 4, subjects=12)[1].rows
    assert len({tuple(rows) for rows in held}) == 12
    assert (jbp.folds(numbered(40), 4, subjects=[9, 2])[1].rows == held[[9, 2]]).all()


@settings(max_examples=40)
@given(st.lists(st.integers(0, 7), max_size=30), st.sampled_from([(jbp.holdout, 0.25), (jbp.folds, 4)]))
def test_no_group_is_on_both_sides_even_of_a_second_split(extra, way):
    groups, (split, amount) = np.array([*range(8), *extra]), way
    rest, test = split(numbered(len(groups)), amount, subjects=8, groups=groups, classes=groups % 2)
    training, validation = jbp.holdout(rest, 0.3, subjects=8, groups=groups)
    for parts in zip(*map(lists, (training, validation, test)), strict=True):
        assert sorted(np.concatenate(parts)) == list(range(len(groups)))
        assert [len(set(groups[rows])) for rows in parts] == [4, 2, 2]
        assert set(groups[parts[2]] % 2) == {0, 1}


def test_too_few_groups_are_refused():
    with pytest.raises(ValueError, match="3 folds need at least 3 groups, not 2"):
        jbp.folds(numbered(6), 3, subjects=3, groups=list("aabbab"))
