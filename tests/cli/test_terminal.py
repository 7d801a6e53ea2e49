"""No file name or label reaches a terminal as a control sequence."""

import os
import sys
from pathlib import Path

import pytest

from fhdgpu.cli.terminal import write_csv
from tests.cli.test_commands import call


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="Windows has no pseudo-terminals.")
def test_csv_is_escaped_in_a_file_that_is_a_terminal_and_exact_in_any_other(tmp_path):
    screen, terminal = os.openpty()
    write_csv([["a\x1b[2J"]], Path(os.ttyname(terminal)))
    assert os.read(screen, 100).strip() == rb"a\x1b[2J"
    os.close(terminal)
    os.close(screen)
    write_csv([["a\x1b[2J"]], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == b"a\x1b[2J\r\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such file names.")
def test_a_wrong_command_line_is_reported_with_its_file_names_escaped(tmp_path):
    file = tmp_path / "a\x1b]0;title\x07.png"
    file.touch()
    assert r"a\x1b]0;title\x07.png is an input" in call("show", file, "-o", file, status=2).stderr
