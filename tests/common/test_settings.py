import shlex

import pytest

import tinyiborm
from tinyiborm.adapters.factories import keywords
from tinyiborm.common.settings import as_typed

pytest.importorskip("pettingzoo")


def test_an_error_in_python_names_the_keyword_and_not_the_flag():
    with pytest.raises(tinyiborm.UserError, match="^`learning_rate` must be"):
        tinyiborm.train(learning_rate=-1)


def test_env_arg_is_shown_as_a_user_would_type_it():
    assert as_typed("env_arg", "{'N': 3, 'mode': 'easy'}") == "--env-arg N=3 --env-arg mode=easy"
    arguments = {"a": "3", "b": (3, 4), "c": "two words", "d": "true", "e": None}
    assert keywords(shlex.split(as_typed("env_arg", repr(arguments)))[1::2]) == arguments
