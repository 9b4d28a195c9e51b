"""Hooks for MkDocs, so that the pages which read well in the repository also make a site."""

import html
import posixpath
import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"```.*?```|(?<=\]\()(?P<path>[^)#:\s]+)(?=[)#])", re.S)  # Code is passed over.
MATH = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)
AT_THE_TOP = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def in_the_site(path: str) -> str:
    """The place of a file of the repository. A file outside docs/ gets a page that shows it."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return AT_THE_TOP.get(path, f"source/{path.lstrip('.')}.md")


def target(link: re.Match, page: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link["path"]))


def on_files(files: Any, config: Any) -> Any:
    pages = [*AT_THE_TOP, *(f"docs/{file.src_uri}" for file in files.documentation_pages())]
    linked = {
        target(link, page)
        for page in pages
        for link in LINK.finditer((ROOT / page).read_text("utf-8"))
        if link["path"]
    }
    for path in sorted(linked | set(AT_THE_TOP)):
        if not path.startswith("docs/") and (ROOT / path).is_file():
            content = (ROOT / path).read_text("utf-8")
            if path not in AT_THE_TOP:
                header = "---\nsearch:\n  exclude: true\n---\n"
                content = f"{header}# {path}\n\n````{Path(path).suffix[1:]}\n{content}````\n"
            files.append(File.generated(config, in_the_site(path), content=content))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    here = page.file.src_uri
    if here.startswith("source/"):
        return markdown
    original = {place: path for path, place in AT_THE_TOP.items()}.get(here, f"docs/{here}")

    def relinked(link: re.Match) -> str:
        if not link["path"]:
            return link[0]
        place = in_the_site(target(link, original))
        return posixpath.relpath(place, posixpath.dirname(here) or ".")

    return LINK.sub(relinked, markdown)


def on_page_content(content: str, **_: Any) -> str:
    """Equations become MathML, which browsers draw without any script from the network."""

    def drawn(math: re.Match) -> str:
        display = "block" if math[1] == "div" else "inline"
        # TeX puts a thin space after a logarithm's name, and the converter doesn't.
        spaced = re.sub(r"(\\ln|\\log) ", r"\1\\, ", html.unescape(math[2]))
        return convert(spaced, display=display)

    return MATH.sub(drawn, content)
