"""Marks for the tests that run lessons."""

import os

import lessons
import pytest

only_in_ci = pytest.mark.skipif(
    not os.getenv("CI"), reason="for CI: it is slow, or needs a network"
)
each_lesson = pytest.mark.parametrize("number", lessons.LESSONS)
