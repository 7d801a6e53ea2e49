"""Worker processes, which large jobs use instead of threads."""

import shutil

from PIL import Image
from skimage import data

import fhdgpu
from fhdgpu.duplicates import list_files, report_duplicates


def test_processes_find_the_same_groups_as_threads(tmp_path, monkeypatch):
    (images := tmp_path / "images").mkdir()
    for name in "coffee", "rocket":
        image = Image.fromarray(getattr(data, name)()).reduce(2)
        image.save(images / f"{name}.png")
        image.reduce(2).save(images / f"{name}-small.jpg", quality=90)
    archive = shutil.make_archive(tmp_path / "backup", "gztar", images)
    store = fhdgpu.extract([images, archive], tmp_path / "a.fhd", fhdgpu.ColorHistogram(object="whole"))
    expected = report_duplicates(list_files(store, labels=False), n_jobs=1)
    monkeypatch.setattr("fhdgpu.duplicates.workers._MIN_FILES_FOR_PROCESSES", 0)
    assert report_duplicates(list_files(store, labels=False), n_jobs=2) == expected
    assert [len(group) for group in expected.groups] == [4, 4]
