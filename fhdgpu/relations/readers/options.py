"""What the user says about how to read a file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from ...forces.regions.systems import chosen_crs
from ...text_tables import read_columns

_NAME_HEADINGS = {
    "number": ("labelvalue", "labelid", "value", "id", "index", "number", "key", "label"),
    "name": ("name", "labelname", "structure", "organ", "region", "class", "description", "label"),
}


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `relation_table`, and the options of `fhdgpu relate`, that concern reading."""

    kind: str | None = None  # With "boxes", COCO's boxes replace its segmentations.
    y_up: bool | None = None  # None leaves it to the format.
    images: frozenset[str] | None = None  # If given, a file of several images may leave out all others.
    names: Any = None  # of the labels in label images and volumes; it becomes a result of `read_names`
    spacing: Any = None  # of a TIFF stack's or an array's voxels
    crs: Any = None  # of a map; it becomes a result of `chosen_crs`

    def __post_init__(self) -> None:
        object.__setattr__(self, "crs", chosen_crs(self.crs, self.y_up, self.spacing))
        object.__setattr__(self, "names", read_names(self.names))

    def wants(self, constants: Mapping[str, Any]) -> bool:
        """Return whether the scene with these `constants` is one of the `images`."""
        return self.images is None or not self.images.isdisjoint(image_names(constants))


def image_names(constants: Mapping[str, Any]) -> list[str]:
    """Return what a user may call the scene with these `constants`: its path or id, its file's name, or the stem."""
    names = [str(value) for value in constants.values() if value.is_valid]
    if not names:
        return []
    path = PureWindowsPath(names[0])  # It splits at either kind of slash.
    return [*names, path.as_posix(), f"./{path.as_posix()}", path.name, path.stem]


def read_names(given: Any) -> dict[int, str]:
    """Return the name of each label, from a dictionary or from a CSV file of numbers and names."""
    if given is None or isinstance(given, Mapping):
        return {int(number): str(name) for number, name in (given or {}).items()}
    names: dict[int, str] = {}
    for row, cells in read_columns(given, _NAME_HEADINGS).rows.items():
        number = re.fullmatch(r"(\d+)([.,]0)?", cells["number"])
        if number is None:
            raise ValueError(f"{given}, row {row}: {cells['number']!r} is not a label's number.")
        if names.setdefault(int(number[1]), cells["name"]) != cells["name"]:
            raise ValueError(f"{given}, row {row}: the label {number[1]} has two names.")
    return {number: name for number, name in names.items() if name}
