import gzip
import io
import stat
import tarfile
import zipfile

import pytest

import fhdgpu
from fhdgpu.inputs import Inputs, archives
from tests import pictures


def write_tar(path, members, mode="w"):
    """A member's value is its bytes, or the attributes of its header."""
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            data = content if isinstance(content, bytes) else content.pop("data", b"")
            header.size = len(data)
            for attribute, value in {} if isinstance(content, bytes) else content.items():
                setattr(header, attribute, value)
            archive.addfile(header, io.BytesIO(data))
    return path


def contents(path):
    return {entry.path: entry.problem or entry.sample().read() for entry in Inputs(path).entries()}


@pytest.mark.parametrize("form", ["gz", "xz", "bz2"])
@pytest.mark.parametrize("position", [200, 80_000, -6])
def test_a_damaged_compressed_tar_gives_no_members(tmp_path, rng, form, position):
    members = {f"{number}.png": rng.bytes(40_000) for number in range(4)}
    path = write_tar(tmp_path / f"a.tar.{form}", members, f"w:{form}")
    damaged = bytearray(path.read_bytes())
    damaged[position] ^= 0xFF
    path.write_bytes(damaged)
    ((name, cause),) = contents(path).items()
    assert (name, cause[:15]) == (path.name, "damaged archive")


def test_a_cut_compressed_tar_gives_its_whole_members(tmp_path, rng):
    members = {f"{number}.png": rng.bytes(40_000) for number in range(4)}
    path = write_tar(tmp_path / "a.tgz", members, "w:gz")
    path.write_bytes(path.read_bytes()[:100_000])
    found = {entry.path: entry for entry in Inputs(path).entries()}
    assert found["a.tgz/1.png"].sample().read() == members["1.png"]
    assert "cut short" in found["a.tgz"].problem


def test_links_in_a_tar_give_their_targets_or_are_reported(tmp_path):
    def link(target, kind=tarfile.SYMTYPE):
        return {"type": kind, "linkname": target}

    members = {
        "x/before.png": link("../chain.png"),
        "./a.png": b"pixels",
        "chain.png": link("a.png"),
        "x/hard.png": link("./a.png", tarfile.LNKTYPE),
        "out.png": link("/a.png"),
        "loop.png": link("loop.png"),
    }
    found = contents(write_tar(tmp_path / "t.tar", members))
    assert [found[f"t.tar/{name}.png"] for name in ("x/before", "a", "chain", "x/hard")] == [b"pixels"] * 4
    assert all("not in the archive" in found[f"t.tar/{name}.png"] for name in ("out", "loop"))


def test_a_sparse_member_is_read_with_its_holes(tmp_path):
    headers = {"GNU.sparse.map": "0,2,6,2", "GNU.sparse.size": "8"}
    path = write_tar(tmp_path / "t.tar", {"a.bmp": {"data": b"abcd", "pax_headers": headers}})
    assert contents(path) == {"t.tar/a.bmp": b"ab\0\0\0\0cd"}


def test_zip_names_and_links_are_read_as_they_were_meant(tmp_path):
    utf8, dos = "café/蝶.jpg".encode(), "né.jpg".encode("cp437")
    with zipfile.ZipFile(path := tmp_path / "z.zip", "w") as archive:
        archive.writestr("U" * len(utf8), b"one")
        archive.writestr("D" * len(dos), b"two")
        archive.writestr("flagged é.jpg", b"three")
        link = zipfile.ZipInfo("link.jpg")
        link.external_attr = stat.S_IFLNK << 16
        archive.writestr(link, utf8)
    path.write_bytes(path.read_bytes().replace(b"U" * len(utf8), utf8).replace(b"D" * len(dos), dos))
    assert contents(path) == {
        "z.zip/café/蝶.jpg": b"one",
        "z.zip/né.jpg": b"two",
        "z.zip/flagged é.jpg": b"three",
        "z.zip/link.jpg": b"one",
    }


def test_reading_a_compressed_tar_out_of_order_unpacks_it_only_a_few_times(tmp_path, rng, monkeypatch):
    members = {f"{number}.png": rng.bytes(20_000) for number in range(60)}
    entries = list(Inputs(write_tar(tmp_path / "t.tar.gz", members, "w:gz")).entries())
    rewinds, rewind = [], gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda self: rewinds.append(1) or rewind(self))
    assert [entry.sample().read() for entry in entries[::-1]] == list(members.values())[::-1]
    assert 0 < len(rewinds) < 6


@pytest.mark.parametrize("ending", ["zip", "tar"])
def test_members_of_an_archive_that_was_briefly_unreachable_are_tried_again(tmp_path, rng, ending):
    image = pictures.save(tmp_path / "a.png", pictures.specimen(rng))
    path = tmp_path / f"shard.{ending}"
    if ending == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(image, "a.png")
    else:
        write_tar(path, {"a.png": image.read_bytes()})

    def unmount(done, total):
        if path.exists():
            path.rename(tmp_path / "away")
            archives.close_archives()

    assert len(fhdgpu.extract(path, tmp_path / "a.fhd", progress=unmount).skipped) == 1
    (tmp_path / "away").rename(path)
    store = fhdgpu.extract(path, tmp_path / "a.fhd")
    assert (store.paths, store.skipped) == ([f"{path.name}/a.png"], {})


def test_a_member_can_be_an_input_and_is_listed_once(tmp_path):
    path = write_tar(tmp_path / "t.tar", {"a/1.png": b"one", "2.png": b"two"})
    assert contents(path / "a/1.png") == {"t.tar/a/1.png": b"one"}
    assert len(list(Inputs([path / "2.png", path]).entries())) == 2
