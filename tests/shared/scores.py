"""Reads the scores that a command prints."""

import json

from conftest import cli


def scores(*args):
    result = cli("eval", *args, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
