import linecache
import sys
from types import ModuleType

import pytest

from tinyiborm.lab.sources import hashes_of_code

pytest.importorskip("gymnasium")


def test_a_class_is_hashed_by_its_notebook_cell_and_is_unknown_at_a_prompt(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))

    def hashes(cell, name="<cell>"):
        monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell.splitlines(True), "<cell>"))
        exec(compile(cell, name, "exec"), scope := {"__name__": "__main__"})
        return hashes_of_code(scope["Mine"]())

    cell = "class Mine:\n    def step(self): return 1\n"
    assert hashes(cell) == hashes(f"{cell}# More.\n") != hashes(cell.replace("1", "2"))
    assert hashes(cell, "<prompt>") == {"the source of Mine": None}


def test_a_class_that_names_no_module_has_no_files():
    """Box2D's compiled extension has such classes."""
    nameless = eval("type('Body', (), {})", {})
    assert not hasattr(nameless, "__module__")
    assert hashes_of_code(nameless()) == {}
