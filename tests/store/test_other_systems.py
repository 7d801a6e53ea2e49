"""Windows and network drives, simulated from their documented behavior."""

import ctypes
import errno
import ntpath
import os
import shutil
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fhdgpu import extract
from fhdgpu.inputs import listing, paths
from tests import pictures
from tests.collection.test_extraction import assert_rows_match_files, run


@pytest.fixture
def folder(tmp_path, rng):
    return pictures.labelled_folder(tmp_path / "images", rng, each=1)


def test_a_shard_that_cannot_be_deleted_while_mapped_goes_in_a_later_run(folder, tmp_path, rng, monkeypatch):
    def unlink(path, missing_ok=False, real=Path.unlink):
        if path.suffix == ".arrow":
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        real(path, missing_ok)

    store = extract(folder, tmp_path / "a.fhd")
    pictures.save(folder / "new.png", pictures.specimen(rng))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", unlink)
        assert len(extract(folder, store.path)) == 4
    assert len(list((store.path / "shards").iterdir())) == 3
    extract(folder, store.path)
    assert len(list((store.path / "shards").iterdir())) == 1


def test_a_manifest_that_a_reader_holds_open_for_a_moment_is_still_replaced(folder, tmp_path, monkeypatch):
    refusals = [PermissionError(errno.EACCES, "Access is denied")] * 2

    def replace(path, target, real=Path.replace):
        if refusals:
            raise refusals.pop()
        return real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    assert len(extract(folder, tmp_path / "a.fhd")) == 3
    assert not refusals


def test_pruning_keeps_members_where_a_path_below_a_file_is_just_not_found(folder, tmp_path, monkeypatch):
    def as_on_windows(real):
        def call(*arguments, **options):
            try:
                return real(*arguments, **options)
            except NotADirectoryError as error:
                raise FileNotFoundError(errno.ENOENT, "The system cannot find the path") from error

        return call

    archive = shutil.move(shutil.make_archive(tmp_path / "shard", "zip", folder), folder)
    store = extract([folder, archive], tmp_path / "a.fhd")
    for name in "stat", "lstat":
        monkeypatch.setattr(os, name, as_on_windows(getattr(os, name)))
    assert len(extract(folder, store.path, prune=True)) == len(store) == 6


@pytest.mark.parametrize("drive", ["NTFS", "FAT"])
def test_windows_notices_a_change_that_keeps_size_and_time(tmp_path, rng, monkeypatch, drive):
    def get_information(handle, kind, times, size):
        assert (kind, size) == (0, 40)  # FileBasicInfo, whose fourth field is ChangeTime
        times[3] = os.fstat(handle.value).st_ctime_ns if drive == "NTFS" else 0

    def with_creation_time(path, status, real=listing.change_time):
        return real(path, SimpleNamespace(st_ctime_ns=1))

    kernel32 = SimpleNamespace(GetFileInformationByHandleEx=get_information)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr("fhdgpu.inputs.change_times.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(listing, "change_time", with_creation_time)
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(get_osfhandle=int))
    for _ in range(2):
        os.utime(pictures.save(tmp_path / "photos/0.bmp", pictures.specimen(rng)), (9, 9))
        assert_rows_match_files(extract(tmp_path / "photos", tmp_path / "a.fhd"))
    assert run(tmp_path / "photos", tmp_path / "a.fhd")[1] == 0


def test_a_drive_that_cannot_sync_folders_takes_a_store(folder, tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    assert len(extract(folder, tmp_path / "a.fhd")) == 3


@pytest.mark.parametrize(
    ("path", "root", "stored"),
    [
        (r"C:\photos\cats\tom.jpg", r"C:\photos", "cats/tom.jpg"),
        (r"C:\tom.jpg", "C:\\", "tom.jpg"),
        (r"C:\more\tom.jpg", r"C:\photos", "../more/tom.jpg"),
        (r"D:\card\tom.jpg", r"C:\photos", "D:/card/tom.jpg"),
        (r"\\server\share\tom.jpg", r"C:\photos", "//server/share/tom.jpg"),
    ],
)
def test_stored_paths_lead_back_to_their_files_across_drives(monkeypatch, path, root, stored):
    monkeypatch.setattr(paths, "os_path", ntpath)
    assert paths.relative(path, root) == stored
    assert paths.resolve(stored, root) == path
    assert paths.common_folder([r"C:\a\b\1.jpg", r"D:\2.jpg", r"C:\a\3.jpg"]) == r"C:\a"
