"""Worker processes, which large jobs use instead of threads."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from skimage import data

import fhdgpu

PROGRAM = """
from fhdgpu.duplicates import list_files, report_duplicates, workers

expected = report_duplicates(list_files("a.fhd", labels=False), n_jobs=1)
assert [len(group) for group in expected.groups] == [4, 4]
workers._MIN_FILES_FOR_PROCESSES = 0
assert report_duplicates(list_files("a.fhd", labels=False), n_jobs=2) == expected
"""


def test_processes_find_the_same_groups_as_threads_and_import_nothing_from_the_current_folder(tmp_path):
    (images := tmp_path / "images").mkdir()
    for name in "coffee", "rocket":
        image = Image.fromarray(getattr(data, name)()).reduce(2)
        image.save(images / f"{name}.png")
        image.reduce(2).save(images / f"{name}-small.jpg", quality=90)
    archive = shutil.make_archive(tmp_path / "backup", "gztar", images)
    fhdgpu.extract([images, archive], tmp_path / "a.fhd", fhdgpu.ColorHistogram(object="whole"))
    (tmp_path / "joblib.py").write_text("open('imported', 'w')")
    (program := tmp_path / "program").mkdir()
    (program / "find.py").write_text(PROGRAM)
    # Only a new interpreter is sure to have no processes left from an earlier job.
    environment = os.environ | {"PYTHONPATH": str(Path(fhdgpu.__file__).parents[1])}
    environment.pop("PYTHONSAFEPATH", None)
    run = subprocess.run([sys.executable, program / "find.py"], cwd=tmp_path, env=environment, timeout=120)
    assert not (tmp_path / "imported").exists()
    assert run.returncode == 0
