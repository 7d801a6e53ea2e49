"""Reading label volumes from NIfTI, NRRD and TIFF files, with what they say of their geometry and their labels."""

import itertools
import math
import re
from importlib.util import find_spec
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from .errors import LOSSY_LABELS, ImageError, MissingDecoderError
from .files import open_for_decoding

SCAN_SUFFIXES = (".nii", ".nii.gz", ".nrrd")
_MAX_VOXELS = 2**31
_MILLIMETERS = {"meter": 1e3, "micron": 1e-3}
_MICROMETERS = {"mm": 1e3, "nm": 1e-3}
# These factors turn the coordinates of NRRD's anatomical spaces toward the right, the front and the head.
_NRRD_SPACES = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}


class Scan(NamedTuple):
    """The voxels of a file. All vectors, and the array's axes, are in the order z, y, x."""

    layers: np.ndarray  # (layers, D, H, W); only 3D Slicer's overlapping segments need several
    axes: np.ndarray  # (3, 3): each column is the physical step to the next voxel along one axis
    origin: np.ndarray | None = None  # of the first voxel, if the file says how the patient lies
    names: dict[tuple[int, int], str] = {}  # noqa: RUF012 (It is never changed.) by layer and label
    note: str | None = None


def is_scan(path: str) -> bool:
    """Return whether a file is NIfTI or NRRD by its name, or a TIFF file with several planes."""
    if not path.lower().endswith((".tif", ".tiff")):
        return path.lower().endswith(SCAN_SUFFIXES)
    from .tiff import count_planes, open_tiff  # Importing tifffile is slow.

    try:
        with open_for_decoding(path) as stream, open_tiff(stream) as tiff:
            return count_planes(tiff) > 1
    except ImageError:  # The reader of images reports it.
        return False


def read_scan(path: str, spacing: tuple[float, ...] | None = None) -> Scan:
    """Read a file for which `is_scan` is true. `spacing` replaces a TIFF stack's own.

    If the file says how the patient lies, the voxels are turned so that z, y and x run most nearly toward the head,
    the front and the patient's right. The same scan then gives the same array however it was stored.
    """
    with open_for_decoding(path) as stream:
        if not path.lower().endswith(SCAN_SUFFIXES):
            scan = _read_tiff(stream, spacing)
        elif spacing is not None:
            raise ImageError("it has a spacing of its own. Give one only for TIFF stacks and arrays")
        elif not (find_spec("nibabel") and find_spec("nrrd")):
            raise MissingDecoderError("scans need more packages: pip install nibabel pynrrd")
        else:
            scan = _read_nrrd(stream) if path.lower().endswith(".nrrd") else _read_nifti(path)
        lengths = np.linalg.norm(scan.axes, axis=0)
        if not (np.isfinite(lengths).all() and abs(np.linalg.det(scan.axes)) > 1e-3 * lengths.prod()):
            raise ImageError("its header gives the voxels no volume. Repair its spacing or orientation")
    if scan.origin is None:
        return scan._replace(axes=np.diag(lengths))
    cosines = np.abs(scan.axes / lengths)
    order = max(itertools.permutations(range(3)), key=lambda order: cosines[range(3), order].sum())
    layers = scan.layers.transpose(0, *np.add(order, 1))
    axes = scan.axes[:, order]
    is_reversed = np.diag(axes) < 0
    return scan._replace(
        layers=np.flip(layers, tuple(np.flatnonzero(is_reversed) + 1)),
        axes=np.where(is_reversed, -axes, axes),
        origin=scan.origin + axes @ (is_reversed * np.subtract(layers.shape[1:], 1)),
    )


def _check_shape(shape: tuple[int, ...], n_volumes: int) -> None:
    """Refuse, before any voxel is read, a file that has too many, or that holds several volumes."""
    if math.prod(map(int, shape)) > _MAX_VOXELS:
        raise ImageError(f"its shape is {tuple(map(int, shape))}, which is over the limit of 2³¹ voxels")
    if n_volumes > 1:
        raise ImageError(f"it holds {n_volumes} time points or channels. Save one volume of labels")


def _read_nifti(path: str) -> Scan:
    """Read a NIfTI file, in millimeters. Names come from a label table as Caret and TotalSegmentator write it."""
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    header = image.header
    _check_shape(image.shape, math.prod(image.shape[3:]))
    layers = np.asarray(image.dataobj).reshape((*image.shape, 1, 1)[:3], order="F").T[None]
    affine = header.get_best_affine()[:3] * _MILLIMETERS.get(header.get_xyzt_units()[0], 1)
    names = {}
    for extension in header.extensions:
        if b"<LabelTable" in extension.content:
            for label in ElementTree.fromstring(extension.content).iter("Label"):
                names[0, int(label.attrib["Key"])] = (label.text or "").strip()
    note = None
    qform, has_qform = header.get_qform(coded=True)
    if has_qform and np.linalg.det(affine[:, :3] @ qform[:3, :3]) < 0:
        note = f"In {path}, the qform mirrors the sform. The sform was used, but some programs use the qform."
    is_oriented = header["sform_code"] or has_qform
    return Scan(layers, affine[::-1, 2::-1], affine[::-1, 3] if is_oriented else None, names, note)


def _read_nrrd(stream: IO[bytes]) -> Scan:
    """Read an NRRD file. Names and layers come from the fields of 3D Slicer's segmentations."""
    import nrrd

    header = nrrd.read_header(line.decode(errors="replace") for line in stream)  # Names may be in UTF-8.
    if "data file" in header or "datafile" in header:
        raise ImageError("its voxels are in another file. Save it as one NRRD file")
    names = {}
    for match in filter(None, (re.fullmatch(r"Segment(\d+)_Name", key) for key in header)):
        # Slicer before 4.11 gave each segment a layer of its own.
        layer = header.get(f"Segment{match[1]}_Layer", match[1])
        names[int(layer), int(header.get(f"Segment{match[1]}_LabelValue", 1))] = header[match[0]]
    sizes = header["sizes"]
    steps = header.get("space directions", np.diag(np.nan_to_num(header.get("spacings", sizes > 0), nan=1)))
    is_spatial = np.isfinite(steps).all(axis=1)
    _check_shape(sizes, 1 if names else sizes[~is_spatial].prod())
    if is_spatial.sum() != 3:
        raise ImageError(f"it has {is_spatial.sum()} axes in space, and a volume has three")
    layers = nrrd.read_data(header, stream).transpose(
        *np.flatnonzero(~is_spatial), *np.flatnonzero(is_spatial)[::-1]
    )
    layers = layers.reshape(-1, *layers.shape[-3:])
    space = header.get("space", "").lower()
    signs = _NRRD_SPACES.get("".join(word[:1] for word in space.split("-")) if "-" in space else space)
    if signs is None or "space directions" not in header:
        return Scan(layers, np.diag(np.linalg.norm(steps[is_spatial], axis=1)[::-1]), None, names)
    origin = header.get("space origin", np.zeros(3)) * signs
    return Scan(layers, (steps[is_spatial] * signs).T[::-1, ::-1], origin[::-1], names)


def _read_tiff(stream: IO[bytes], spacing: tuple[float, ...] | None) -> Scan:
    """Read a TIFF stack, whose planes may have been appended one by one."""
    from .tiff import LOSSY_COMPRESSIONS, count_planes, label_series, open_tiff

    with open_tiff(stream) as tiff:
        parts = label_series(tiff)
        first = parts[0]
        _check_shape((count_planes(tiff), *first.shape[-2:]), math.prod(first.shape[:-3]))
        if first.axes[-2:] != "YX" or any(part.shape[-2:] != first.shape[-2:] for part in parts):
            raise ImageError("its planes are in color or differ in size. Save one volume of labels")
        if first.keyframe.compression in LOSSY_COMPRESSIONS:
            raise ImageError(LOSSY_LABELS)
        if spacing is None and (first.axes[0] in "TC" or (first.axes[0] == "S" and first.dtype == np.uint8)):
            raise ImageError(
                "it calls its planes time points or channels. If they are depths, give their spacing"
            )
        volume = np.concatenate([part.asarray().reshape(-1, *first.shape[-2:]) for part in parts])
        return Scan(volume[None], np.diag(spacing or _tiff_spacing(tiff)))


def _tiff_spacing(tiff: Any) -> list[float]:
    """Return a voxel's size from OME's metadata, in micrometers, or from ImageJ's, in its unit. Otherwise it is 1."""
    pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.is_ome else None
    if pixels is not None:
        keys = [f"PhysicalSize{axis}" for axis in "ZYX"]
        return [float(pixels.get(key, 1)) * _MICROMETERS.get(pixels.get(f"{key}Unit", ""), 1) for key in keys]
    if tiff.is_imagej:
        x_resolution, y_resolution = tiff.pages.first.resolution
        return [abs(tiff.imagej_metadata.get("spacing", 1)), 1 / y_resolution, 1 / x_resolution]
    return [1, 1, 1]
