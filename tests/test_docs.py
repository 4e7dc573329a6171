"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from autosched.ir.text.mlir import parse_module

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "mlir":
            parse_module(code, page.name)
    for link in re.findall(
        r"\]\((?!http)([\w./-]+)(?:#[\w-]+)?\)", re.sub(r"(?s)```.*?```", "", text)
    ):
        assert (page.parent / link).exists(), link
