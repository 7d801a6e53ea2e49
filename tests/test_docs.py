"""The manual's examples run, its links lead somewhere, and it names all that is public."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest

import fhdgpu

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) for page in PAGES}
PUBLIC = {name: getattr(fhdgpu, name) for name in fhdgpu.__all__}


@pytest.mark.parametrize("page", [name for name, blocks in EXAMPLES.items() if blocks])
def test_a_pages_examples_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(EXAMPLES[page])
    assert "assert" in code
    if "import torch" in code:
        pytest.importorskip("torch")
    exec(compile(code, page, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()


@pytest.mark.parametrize("name", fhdgpu.__all__)
def test_a_public_name_is_in_the_reference_and_its_examples_hold(name):
    assert f"`{name}" in (ROOT / "docs/reference.md").read_text()
    assert f"import {name} as {name}\n" in (ROOT / "fhdgpu/__init__.pyi").read_text()
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(fhdgpu, name), globs={"np": np} | PUBLIC):
        runner.run(example)
    assert runner.failures == 0
