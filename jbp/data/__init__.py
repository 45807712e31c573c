"""Patterns, sequences, splits and the classic tasks."""

from jbp.data import tasks as tasks
