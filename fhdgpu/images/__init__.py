"""Reading files, masks and batches, and finding the object in an image."""

from .decoding import file_digests, is_image, load, load_argument, open_binary
from .digests import DIGEST_BYTES, NO_DIGEST, digest_of
from .errors import ImageError, MissingDecoderError, cause_of
from .files import read_image, read_mask, read_shape
from .labeling import find_objects
from .levels import ValueRanges
from .loader import NO_OBJECT, OBJECT_REVISION, SECONDS_PER_BYTE, Failure, LoadedBatch, Loader, NoObjectError
from .objects import OBJECTS, Objects, check_object_settings, cut_out_objects, mask_objects
from .ops.find_objects import ObjectFlag
from .pixels import check_unit_range
from .samples import Deferred, ImageList, Masked, file_size, template_of
from .series import SHALLOW_ENDINGS, join_ranges, may_be_deep, measure_ranges
from .stacks import Source, pack
