"""Divide a recipe's patterns into those to learn and those to test on."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from jbp.data import splits
from jbp.data.patterns import Patterns
from jbp.errors import InputError
from jbp.settings import check_count

if TYPE_CHECKING:
    from jbp.recipes.recipe import Recipe


class Division(NamedTuple):
    subjects: int
    sets: dict[str, Patterns]  # "train" and perhaps "test"
    description: str


def divide(recipe: "Recipe", subjects: int, seed: int, holdout: float, folds: int | None) -> Division:
    if holdout and folds:
        raise InputError("Choose one of `holdout=` and `folds=`.")
    description = described(recipe, subjects, holdout, folds)
    groups = recipe.groups if recipe.groups is not None or not (holdout or folds) else recipe.copies
    split: dict[str, Any] = {"seed": seed, "classes": recipe.classes, "groups": groups}
    training = recipe.patterns
    test = recipe.test
    if folds:
        subjects = _rounds(subjects, folds) * folds
        training, test = splits.folds(recipe.patterns, folds, subjects=subjects, **split)
    elif holdout:
        training, test = splits.holdout(recipe.patterns, holdout, subjects=subjects, **split)
    return Division(
        subjects, {"train": training} if test is None else {"train": training, "test": test}, description
    )


def described(recipe: "Recipe", subjects: int, holdout: float, folds: int | None) -> str:
    things = "patterns" if recipe.groups is None else "groups"
    if (holdout or folds) and recipe.groups is None and recipe.copies is not None:
        things = f"{recipe.copies.max() + 1:,} different patterns, each with its copies"
    if folds:
        rounds = _rounds(subjects, folds)
        return f"{folds} folds of the {things}, drawn {rounds:,} times, with a subject for each fold"
    if holdout:
        return f"each subject holds out its own {100 * holdout:g}% of the {things}"
    if recipe.test is not None:
        return f"{len(recipe.test):,} separate patterns"
    return "none: the only score is on the training patterns"


def _rounds(subjects: int, folds: int) -> int:
    return math.ceil(check_count("subjects", subjects) / check_count("folds", folds, least=2))
