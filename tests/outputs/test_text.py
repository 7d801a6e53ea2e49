"""Text in CSV files and Arrow tables."""

import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always Unicode")
def test_labels_that_are_not_ascii_are_written_as_utf_8_in_an_ascii_locale():
    code = (
        "import sys; from fhdgpu.outputs import csv_bytes, unicode_name; label = 'caf' + chr(0xE9);"
        "assert sys.getfilesystemencoding() == 'ascii' and unicode_name(label) == label;"
        "sys.stdout.buffer.write(csv_bytes([[label, 1]]))"
    )
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run([sys.executable, "-c", code], env=ascii_locale, capture_output=True, check=True)
    assert result.stdout == "café,1\r\n".encode()
