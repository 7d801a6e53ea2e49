"""The errors that say why an image cannot be used."""

from typing import Any

CAMERA_RAW = "camera RAW files are not read; convert it to JPEG, PNG or TIFF"
LOSSY_LABELS = "it is compressed with loss, which mixes labels. Save label images as PNG or TIFF"


class ImageError(ValueError):
    """An image, as a file or an array, that cannot be described. It is a kind of `ValueError`.

    Parameters
    ----------
    reason : str
        What is wrong, without saying with which image.
    name : str, optional
        The image's path, or its position in the input.

    Attributes
    ----------
    reason : str
    name : str or None

    Examples
    --------
    >>> import io
    >>> import fhdgpu
    >>> try:
    ...     fhdgpu.read_image(io.BytesIO(b""))
    ... except fhdgpu.ImageError as error:
    ...     print(error.reason)
    the file is empty
    """

    def __init__(self, reason: str, name: Any = None) -> None:
        super().__init__(reason, name)
        self.reason = reason
        self.name = name

    def __str__(self) -> str:
        return self.reason if self.name is None else f"{self.name}: {self.reason}"


class MissingDecoderError(ImageError):
    """A file that can be read once the package named in `reason` is installed."""


def cause_of(error: Exception) -> str:
    """Return why a file cannot be used, without its name."""
    return getattr(error, "reason", None) or getattr(error, "strerror", None) or str(error)
