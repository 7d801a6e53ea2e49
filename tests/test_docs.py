"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fhdgpu.cli import app

ROOT = Path(__file__).parents[1]
#: The characters that fit on a line of a code block in the built site.
CODE_WIDTH = 76
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def runnable_blocks(page):
    """Return the language and text of each block that is marked as Python or bash. Others are only shown."""
    return re.findall(r"```(python|bash)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if runnable_blocks(page)], ids=page_name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = runnable_blocks(page)
    python_code = "".join(text for language, text in blocks if language == "python")
    assert not python_code or "assert" in python_code
    if "import torch" in python_code:
        pytest.importorskip("torch")

    variables = {}
    for language, text in blocks:
        if language == "python":
            exec(compile(text, page.name, "exec"), variables)
            continue
        for line in text.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "fhdgpu"
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        linked_file = page.parent / target
        assert linked_file.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", linked_file.read_text(encoding="utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_code_blocks_need_no_scrolling(page):
    blocks = re.findall(r"```[^\n]*\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    assert [line for block in blocks for line in block.splitlines() if len(line) > CODE_WIDTH] == []
