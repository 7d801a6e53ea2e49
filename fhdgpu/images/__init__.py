"""Reading files, masks and batches, and finding the object in an image."""

from ..backends.backgrounds import ObjectFlag
from .decoding import is_image, load, load_argument, open_binary
from .digests import DIGEST_BYTES, NO_DIGEST, digest_of
from .files import ImageError, MissingDecoderError, cause_of, read_image, read_mask, read_shape
from .labeling import find_objects
from .loader import NO_OBJECT, SECONDS_PER_BYTE, Failure, LoadedBatch, Loader, NoObjectError
from .objects import OBJECTS, Objects, check_object_settings, cut_out_objects, mask_objects
from .pixels import check_unit_range
from .samples import Deferred, ImageList, Masked, template_of
from .stacks import Source, pack

__all__ = [
    "DIGEST_BYTES",
    "NO_DIGEST",
    "NO_OBJECT",
    "OBJECTS",
    "SECONDS_PER_BYTE",
    "Deferred",
    "Failure",
    "ImageError",
    "ImageList",
    "LoadedBatch",
    "Loader",
    "Masked",
    "MissingDecoderError",
    "NoObjectError",
    "ObjectFlag",
    "Objects",
    "Source",
    "cause_of",
    "check_object_settings",
    "check_unit_range",
    "cut_out_objects",
    "digest_of",
    "find_objects",
    "is_image",
    "load",
    "load_argument",
    "mask_objects",
    "open_binary",
    "pack",
    "read_image",
    "read_mask",
    "read_shape",
    "template_of",
]
