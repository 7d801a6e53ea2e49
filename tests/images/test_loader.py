import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xxhash

from fhdgpu import ColorHistogram, Masked
from fhdgpu.images import Loader, NoObjectError, load
from fhdgpu.runtime import to_host
from tests import pictures


def shapes_of(backend, objects):
    return [to_host(objects.pixels[row]).shape[:2] for row in range(len(objects.pixels))]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_every_image_is_an_object_or_a_failure_at_its_own_position(device, tmp_path, n_jobs):
    images = [np.pad(np.full((side, 5), 200, np.uint8), 9) for side in range(5, 45)]
    images[0] = images[17] = images[39] = np.zeros((9, 9), np.uint8)
    images[3] = tmp_path / "gone.png"
    images[18] = b"not an image"
    batches = list(Loader(device=device, n_jobs=n_jobs).batches(images, shapes_of))
    failures = {position: type(error) for batch in batches for position, error in batch.failures}
    assert list(failures) == [0, 3, 17, 18, 39]
    assert (failures[3], failures[17]) == (FileNotFoundError, NoObjectError)
    found = [pair for batch in batches for pair in zip(batch.positions, batch.objects or [], strict=True)]
    assert found == [(position, (position + 5, 5)) for position in range(40) if position not in failures]


def test_digests_are_those_of_the_files_that_were_decoded(tmp_path, rng):
    image = pictures.save(tmp_path / "image.png", pictures.specimen(rng))
    mask = pictures.save(tmp_path / "mask.png", pictures.disk((40, 40), 20, 20, 9))
    (batch,) = Loader(with_digests=True).batches([b"bad", Masked(image, mask)], shapes_of)
    assert batch.digests.tobytes() == b"".join(xxhash.xxh3_128_digest(f.read_bytes()) for f in (image, mask))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("radius", "reduction"), [(400, 4), (100, 2), (40, 1)])
def test_a_large_jpeg_is_decoded_small_but_its_object_keeps_max_side(tmp_path, masked, radius, reduction):
    mask = pictures.disk((1003, 1201), 500, 600, radius)
    path = pictures.save(tmp_path / "large.jpg", mask[..., None] * np.uint8([200, 90, 40]), quality=95)
    sample = Masked(path, mask) if masked else path
    (batch,) = Loader(max_side=90).batches([sample], shapes_of)
    assert max(batch.objects[0]) == pytest.approx(min(90, 2 * radius + 1), abs=0 if reduction > 1 else 3)
    assert load(sample, max_side=90).reduction >= reduction


def test_bytes_files_and_one_column_tables_give_the_vectors_of_their_paths(tmp_path, rng):
    paths = [str(pictures.save(tmp_path / f"{name}.png", pictures.specimen(rng))) for name in "ab"]
    contents = [(tmp_path / f"{name}.png").read_bytes() for name in "ab"]
    just_written = io.BytesIO()
    just_written.write(contents[0])
    forms = [
        contents,
        [just_written, bytearray(contents[1])],
        pd.DataFrame({"path": paths}, index=[7, 0]),
        pd.Series(contents, index=[7, 0]),
        pl.DataFrame({"image": contents}),
        np.array(paths)[:, None],
    ]
    for images in forms:
        np.testing.assert_array_equal(ColorHistogram().transform(images), ColorHistogram().transform(paths))
    with pytest.raises(ValueError, match="table of 2 columns"):
        ColorHistogram().transform(pd.DataFrame({"path": paths, "label": ["a", "b"]}))


def test_a_numpy_masked_array_keeps_its_mask(rng):
    image, inside = pictures.patches(rng), pictures.disk((30, 36), 15, 15, 9)
    hidden = np.ma.masked_invalid(np.where(inside[..., None], image / 255, np.nan))
    expected = ColorHistogram().transform([Masked(image, inside)])
    for images in [hidden], hidden[None], [Masked(image, np.ma.array(np.ones_like(inside), mask=~inside))]:
        np.testing.assert_array_equal(ColorHistogram().transform(images), expected)


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize("n_masks", [1, 2, 4])
def test_images_and_masks_of_different_counts_are_refused(rng, form, n_masks):
    images = form([pictures.specimen(rng)] * 3)
    masks = form([np.ones((40, 40), bool)] * n_masks)
    with pytest.raises(ValueError, match=f"has {n_masks} for 3"):
        ColorHistogram().transform(Masked(images, masks))
