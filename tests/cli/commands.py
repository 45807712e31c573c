"""Run `jbp` in this process."""

import json

import pytest
from typer.testing import CliRunner

from jbp.cli.app import app


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def result_of(*arguments):
    result = command(*arguments, "--json")
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def complaint_of(*arguments):
    result = command(*arguments, "--json")
    assert result.exit_code == 1 and result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr
