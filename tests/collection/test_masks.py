"""Each image gets its own mask, and a store remembers which that was."""

import json
import shutil
import tarfile

import numpy as np
import pytest

import fhdgpu
from fhdgpu import extract
from fhdgpu.inputs import Inputs
from fhdgpu.store import StoredImages
from tests import pictures
from tests.cli.test_commands import call
from tests.collection.test_extraction import assert_rows_match_files, run


def disk(radius):
    return pictures.disk((40, 40), 20, 20, radius)


def pairs(folder, images, masks):
    """The file name of each listed image's mask, or else the first words of its problem."""
    entries = Inputs([folder / name for name in images], folder / masks).entries()
    return {
        entry.path: entry.problem.split(":")[0] if entry.problem else entry.mask.path[len(str(folder)) + 1 :]
        for entry in entries
    }


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("pixels")


def test_a_store_remembers_the_masks_of_each_folder(tmp_path, rng):
    for name, radius in ("A", 6), ("B", 14):
        pictures.save(tmp_path / name / "img/0.png", pictures.specimen(rng))
        pictures.save(tmp_path / name / "msk/0.png", disk(radius))
        store = extract(tmp_path / name / "img", tmp_path / "a.fhd", masks=tmp_path / name / "msk")
    assert StoredImages(store).entry(store.paths[1]).mask.path == str(tmp_path / "B/msk/0.png")
    (found,) = json.loads(call("search", store.path, tmp_path / "B/img/0.png", "--json").stdout)
    assert (found["neighbors"][0]["path"], found["neighbors"][0]["distance"]) == ("../../B/img/0.png", 0)


def test_a_name_that_only_ends_like_a_masks_is_an_image(tmp_path):
    touch(tmp_path, "porsche.png porsche_mask.png porsche_gt3.png porsche_gt3_mask.png ford_gt.png")
    touch(tmp_path, "audi.jpg audi_seg0.png audi_gt.jpg cat.jpg cat.jpg_gt.png face_mask.jpg")
    assert pairs(tmp_path, [""], "") == {
        "porsche.png": "porsche_mask.png",
        "porsche_gt3.png": "porsche_gt3_mask.png",
        "ford_gt.png": "its mask is missing",
        "audi.jpg": "audi_seg0.png",
        "audi_gt.jpg": "its mask is missing",
        "cat.jpg": "cat.jpg_gt.png",
        "face_mask.jpg": "it is named like a mask, but there is no image for it",
    }


def test_an_image_does_not_take_the_mask_of_a_neighbor_with_a_longer_name(tmp_path):
    touch(tmp_path, "img/porsche.jpg img/porsche_gt3.jpg img/ford.jpg img/ford_gt.jpg img/cat.jpg")
    touch(tmp_path, "msk/porsche.png msk/porsche_gt3.png msk/ford_gt.png msk/cat_gt.png")
    assert pairs(tmp_path, ["img"], "msk") == {
        "porsche.jpg": "msk/porsche.png",
        "porsche_gt3.jpg": "msk/porsche_gt3.png",
        "ford.jpg": "its mask is missing",
        "ford_gt.jpg": "msk/ford_gt.png",
        "cat.jpg": "msk/cat_gt.png",
    }


def write_tar(path, names):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w") as archive:
        for name in names.split():
            archive.addfile(tarfile.TarInfo(name))


def test_masks_are_found_inside_several_shards(tmp_path):
    for shard in "ab":
        write_tar(tmp_path / f"both/{shard}.tar", "0.jpg 0.mask.png 0.cls")
        write_tar(tmp_path / f"img/{shard}.tar", f"{shard}0.jpg")
        write_tar(tmp_path / f"msk/of-{shard}.tar", f"{shard}0.png")
    assert pairs(tmp_path, ["both/a.tar", "both/b.tar"], "both") == {
        "a.tar/0.jpg": "both/a.tar/0.mask.png",
        "b.tar/0.jpg": "both/b.tar/0.mask.png",
    }
    assert pairs(tmp_path, ["img/a.tar", "img/b.tar"], "msk") == {
        "a.tar/a0.jpg": "msk/of-a.tar/a0.png",
        "b.tar/b0.jpg": "msk/of-b.tar/b0.png",
    }


def test_masks_can_be_added_to_a_store_for_some_images_and_taken_away(tmp_path, rng):
    folder, masks = pictures.labelled_folder(tmp_path / "images", rng, each=1), tmp_path / "masks"
    before = extract(folder, tmp_path / "a.fhd")
    for name in "cat/cat0.png", "dog/dog0.png":
        pictures.save(masks / name, disk(9))
    store, n_described = run(folder, before.path, masks=masks)
    assert (n_described, store.sources, store.skipped) == (2, {"mask": 2, "background": 1}, {})
    assert run(folder, store.path)[1] == 0
    shutil.rmtree(masks / "dog")
    store = extract(folder, store.path, masks=masks)
    assert_rows_match_files(store, lambda path: disk(9) if path == "cat/cat0.png" else None)


def test_a_store_that_starts_with_masks_skips_images_without_one_unless_told(tmp_path, rng):
    folder, masks = pictures.labelled_folder(tmp_path / "images", rng, each=1), tmp_path / "masks"
    pictures.save(masks / "cat/cat0.png", disk(9))
    before = extract(folder, tmp_path / "a.fhd", masks=masks)
    assert (len(before), len(before.skipped)) == (1, 2)
    with pytest.raises(fhdgpu.StoreError, match="give `masks` again"):
        extract(folder, before.path)
    extract(folder, before.path, missing_masks="find")
    after = extract(folder, before.path, masks=masks)
    assert (len(after), after.skipped) == (3, {})
    np.testing.assert_array_equal(after.vectors()[0], before.vectors()[0])


def test_a_store_that_requires_masks_refuses_a_query_without_one_in_python_too(tmp_path, rng):
    image = pictures.save(tmp_path / "images/a.png", pictures.specimen(rng))
    mask = pictures.save(tmp_path / "masks/a.png", pictures.disk((40, 40), 20, 20, 9))
    store = extract(image.parent, tmp_path / "a.fhd", masks=mask.parent)
    with pytest.raises(ValueError, match=r"made with masks, and images\[1\]"):
        store.descriptor().transform([fhdgpu.Masked(image, mask), image])
    assert (store.descriptor(object="auto").transform([image]) == fhdgpu.FHD().transform([image])).all()
