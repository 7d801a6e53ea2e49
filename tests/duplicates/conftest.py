import pytest
import skimage.data
from PIL import Image

import fhdgpu


@pytest.fixture(scope="session")
def cat():
    return Image.fromarray(skimage.data.chelsea()).resize((300, 200), Image.Resampling.LANCZOS)


@pytest.fixture(scope="session")
def coffee():
    return Image.fromarray(skimage.data.coffee()).resize((300, 200), Image.Resampling.LANCZOS)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture
def extract(folder):
    """Return a function that makes a store of `folder` with the quickest method."""
    return lambda images=folder: fhdgpu.extract(
        images, folder.parent / "a.fhd", fhdgpu.ColorHistogram(object="whole")
    )


@pytest.fixture
def find(folder):
    """Return a function that saves images by name, the oldest first, and finds their duplicates."""

    def find(images=(), **options):
        for name, image in dict(images).items():
            image.save(folder / name, **({"quality": 90} if name.endswith(".jpg") else {}))
        return fhdgpu.find_duplicates(folder, **options)

    return find
