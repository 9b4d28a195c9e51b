"""The docs name real things, their examples run, and their reference follows the code."""

import inspect
import pkgutil
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT

import tinyiborm
from tinyiborm.commands.main import main
from tinyiborm.common.settings import flag
from tinyiborm.lab.kinds import TASK_OPTIONS
from tinyiborm.methods import METHODS

sys.path.append(str(ROOT / "tools"))
import metrics_columns
import reference
import snippets

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LAYERS = ["common", "engine", "envs", "methods", "adapters", "lab", "commands"]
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
WITH_EXAMPLES = [
    page
    for page in PAGES
    if page.parent.name in (ROOT.name, "docs", "methods")
    and page.name != "course.md"  # The course has tests of its own.
    and snippets.EXAMPLE.search(page.read_text("utf-8"))
]
SHORT_GAMES = {"games": 2, "simulations": 2, "train_simulations": 2}
SHORT = {  # Other methods train for a few steps.
    "iborm-set": {"episodes": 8},
    "alphazero": SHORT_GAMES,
    "alphago": SHORT_GAMES | {"expert_games": 2, "value_games": 2},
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


def shortened(algo, settings):
    kept = {name: value for name, value in settings.items() if name not in ("episodes", "steps")}
    return kept | SHORT.get(str(algo), {"steps": 400}) | {"test_episodes": 4}


@pytest.fixture
def short_runs(monkeypatch):
    """The examples run as they are written, except that they train and estimate only briefly."""
    for extra in ("gymnasium", "pettingzoo", "mpe2"):
        pytest.importorskip(extra)
    train, sweep, estimate_mi = tinyiborm.train, tinyiborm.sweep, tinyiborm.estimate_mi

    def short_train(algo=None, out=None, **settings):
        return train(algo, out, **settings if settings.get("resume") else shortened(algo, settings))

    def short_sweep(out, **settings):
        with ThreadPoolExecutor(1) as here:
            return sweep(out, executor=here, **shortened(None, settings))

    monkeypatch.setattr(tinyiborm, "train", short_train)
    monkeypatch.setattr(tinyiborm, "sweep", short_sweep)
    monkeypatch.setattr(tinyiborm, "estimate_mi", lambda x, y: estimate_mi(x[:100], y[:100]))


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda path: path.name)
def test_the_examples_of_a_page_run_and_print_where_it_shows_output(page, short_runs):
    renewed = snippets.with_new_output(page.read_text("utf-8"))
    assert "" not in [example["output"] for example in snippets.EXAMPLE.finditer(renewed)]


def test_an_example_shows_what_it_printed():
    page = "```python\n# sums.py\nTOTAL = 1 + 2\n```\n\n"
    page += "```python\nimport sums\nprint(sums.TOTAL)\n```\n\n```text\n4\n```\n"
    assert snippets.with_new_output(page) == page.replace("4", "3")


def test_a_command_that_fails_is_an_error_unless_it_is_marked():
    page = "```sh\ntinyiborm eval no-such-run\n```\n"
    with pytest.raises(RuntimeError, match="failed: tinyiborm eval no-such-run"):
        snippets.with_new_output(page)
    assert snippets.with_new_output(marked := f"<!-- not run -->\n{page}") == marked


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_up_to_date(name):
    pytest.importorskip("gymnasium")
    published = (reference.FOLDER / name).read_text("utf-8")
    assert published == reference.made(name), "run python tools/reference.py"


@pytest.mark.parametrize("name", [name for name in tinyiborm.__all__ if name.islower()])
def test_a_public_function_explains_its_arguments_and_its_result(name):
    doc, signature = (of(getattr(tinyiborm, name)) for of in (inspect.getdoc, inspect.signature))
    assert set(re.findall(r"^    \**(\w+): ", doc, re.M)) == set(signature.parameters)
    assert ("Returns:" in doc) == (signature.return_annotation is not None)


def test_the_reference_explains_exactly_the_columns_that_runs_write(short_runs, tmp_path):
    runs = [{"algo": algo} for algo in METHODS]
    runs.append({"algo": "ppo", "env": "foraging-5x5-2p-1f", "partners": "top"})
    runs.append({"algo": "ppo", "env": "mpe2.simple_reference_v3"})
    written = set()
    for number, settings in enumerate(runs):
        folder = tinyiborm.train(out=tmp_path / str(number), **settings)
        written |= {*(folder / "metrics.csv").read_text().partition("\n")[0].split(",")}
    scores = "|".join(metrics_columns.MEANINGS["Scores in training"])
    general = {re.sub(rf"^test_({scores})", "test_SCORE", name) for name in written}
    general = {re.sub(r"return_\d_deviation", "SCORE_deviation", name) for name in general}
    general = {re.sub(r"return_\d", "return_N", name) for name in general}
    groups = *metrics_columns.MEANINGS.values(), metrics_columns.TEST_MEANINGS
    assert general == {name for group in groups for name in group}
