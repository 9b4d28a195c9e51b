"""The docs name real things, and the layout is as they say."""

import pkgutil
import re

import pytest
from conftest import ROOT

from tinyiborm.commands.main import main
from tinyiborm.common.settings import flag
from tinyiborm.experiments.plans import TASK_OPTIONS
from tinyiborm.methods import METHODS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LAYERS = [
    "common",
    "engine",
    "envs",
    "methods",
    "experiments",
    "sweeps",
    "plots",
    "comparing",
    "studies",
    "commands",
]
OTHERS_FLAGS = {
    "--help",
    "--host",
    "--house",
    "--lessons",
    "--seconds",
    "--nworkers",
    "--nthreads",
    "--no-nanny",
    "--repeats",
    "--blame",
    "--bad-news",
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_names_real_functions_flags_and_files(page):
    text = page.read_text("utf-8")
    names = re.findall(rf"`((?:{'|'.join(LAYERS)})\.[\w.]+)`", text)
    assert names or page.parent.name != "methods"
    for name in names:
        pkgutil.resolve_name(f"tinyiborm.{name}")
    options = (option for command in main.commands.values() for option in command.params)
    flags = {flag for option in options for flag in option.opts + option.secondary_opts}
    settings = [*TASK_OPTIONS, *(n for m in METHODS.values() for n in m.config_type.settings())]
    flags |= {flag(prefix + name) for name in settings for prefix in ("", "no_")}
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text)) <= flags | OTHERS_FLAGS
    prose = re.sub(r"```.*?```", "", text, flags=re.S)
    for link, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (link, anchor)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    code = "".join(path.read_text("utf-8") for path in (ROOT / "tinyiborm" / layer).rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) (?:tinyiborm\.)?(\w+)", code))
    barred = set(LAYERS[LAYERS.index(layer) + 1 :]) | ({"engine"} if layer == "envs" else set())
    assert not imported & barred
    assert ("matplotlib" in imported) == (layer == "plots")
    assert ("click" in imported) == (layer == "commands")
