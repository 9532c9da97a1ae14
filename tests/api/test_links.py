"""Checks the relative links of the manual, and that the README leads to every page."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
MARKDOWN = MarkdownIt().enable("table")


def links(page: Path) -> Iterator[tuple[Path, str]]:
    for block in MARKDOWN.parse(page.read_text()):
        for token in block.children or []:
            target = token.attrs.get("href") or token.attrs.get("src")
            if target and ":" not in target:
                path, _, anchor = target.partition("#")
                yield ((page.parent / path).resolve() if path else page), anchor


def anchors(page: Path) -> Iterator[str]:
    tokens = iter(MARKDOWN.parse(page.read_text()))
    for token in tokens:
        if token.type == "heading_open":
            title = "".join(part.content for part in next(tokens).children)
            yield re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *MANUAL], ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(MANUAL) - {path for path, _ in links(ROOT / "README.md")} == set()
