import pytest

import tinyiborm

pytest.importorskip("pettingzoo")


def test_an_error_in_python_names_the_keyword_and_not_the_flag():
    with pytest.raises(tinyiborm.UserError, match="^`learning_rate` must be"):
        tinyiborm.train(learning_rate=-1)
