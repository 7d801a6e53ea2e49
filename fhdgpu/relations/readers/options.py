"""What the user says about how to read a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from ..scenes import Coordinates


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `relation_table`, and the options of `fhdgpu relate`, that concern reading."""

    kind: str | None = None  # With "boxes", COCO's boxes replace its segmentations.
    y_up: bool | None = None  # None leaves it to the format.
    images: frozenset[str] | None = None  # If given, a file of several images may leave out all others.

    def wants(self, constants: Mapping[str, Any]) -> bool:
        """Return whether the scene with these `constants` is one of the `images`."""
        return self.images is None or not self.images.isdisjoint(image_names(constants))

    def plane(self, is_up_by_default: bool = False) -> Coordinates:
        """Return the coordinates of a planar scene."""
        is_up = is_up_by_default if self.y_up is None else self.y_up
        return Coordinates.Y_UP if is_up else Coordinates.Y_DOWN


def image_names(constants: Mapping[str, Any]) -> list[str]:
    """Return what a user may call the scene with these `constants`: its path or id, its file's name, or the stem."""
    names = [str(value) for value in constants.values() if value.is_valid]
    if not names:
        return []
    path = PureWindowsPath(names[0])  # It splits at either kind of slash.
    return [*names, path.as_posix(), f"./{path.as_posix()}", path.name, path.stem]
