"""Why an image cannot be used."""

from typing import Any

CAMERA_RAW = "camera RAW files are not read; convert it to JPEG, PNG or TIFF"


class ImageError(ValueError):
    """A file, or a sample, that cannot be described. `reason` says why without saying which."""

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
