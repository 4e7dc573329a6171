"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from autosched.ir.text.mlir import parse_module
from tests.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "mlir":
            parse_module(code, page.name)


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links():
    for page in [*PAGES, ROOT / "CHANGELOG.md", *(ROOT / "results").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", prose_of(page)):
            linked = page.parent / file if file else page
            assert linked.exists(), (page.name, file)
            assert not anchor or anchors_of(linked).count(anchor) == 1, (page.name, file, anchor)
