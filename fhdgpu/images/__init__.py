"""Reading files, masks and batches, and finding the object in a picture."""

from .files import ImageError, cause_of, read_image, read_mask, read_shape
from .objects import OBJECTS, Objects, check_object_settings, cut_out_objects, find_objects
from .pictures import Source, pack
from .pixels import check_unit_range
from .samples import (
    Deferred,
    Masked,
    count_pictures,
    first_array,
    group_samples,
    is_picture,
    list_samples,
    load,
    name_of,
)
from .stream import ObjectStream, Outcome

__all__ = [
    "OBJECTS",
    "Deferred",
    "ImageError",
    "Masked",
    "ObjectStream",
    "Objects",
    "Outcome",
    "Source",
    "cause_of",
    "check_object_settings",
    "check_unit_range",
    "count_pictures",
    "cut_out_objects",
    "find_objects",
    "first_array",
    "group_samples",
    "is_picture",
    "list_samples",
    "load",
    "name_of",
    "pack",
    "read_image",
    "read_mask",
    "read_shape",
]
