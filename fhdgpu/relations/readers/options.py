"""What the user says about how to read a file."""

from dataclasses import dataclass

from ..scenes import Coordinates


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `relation_table`, and the options of `fhdgpu relate`, that concern reading."""

    kind: str | None = None  # With "boxes", COCO's boxes replace its segmentations.
    y_up: bool | None = None  # None leaves it to the format.

    def plane(self, is_up_by_default: bool = False) -> Coordinates:
        """Return the coordinates of a planar scene."""
        is_up = is_up_by_default if self.y_up is None else self.y_up
        return Coordinates.Y_UP if is_up else Coordinates.Y_DOWN
