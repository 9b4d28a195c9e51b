from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

import tinyiborm
from tinyiborm.envs.navigation.kind import NavigationKind


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """In a thread, where patches hold, and without the figures, which take most of the time."""
    monkeypatch.setattr(NavigationKind, "test_episodes", 20)
    monkeypatch.setattr(import_module("tinyiborm.lab.comparing.sweep"), "_draw", lambda *_: None)
    with ThreadPoolExecutor(2) as threads:
        yield lambda out=tmp_path, **axes: tinyiborm.sweep(out, executor=threads, **axes)
