"""The scenes of label volumes: arrays, files, and groups of files with one mask for each structure."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...forces import spacing_of
from ...forces.frames import check_y_is_down
from ...forces.soft.crops import Crop
from ...forces.volumes import VolumeRegions
from ...forces.volumes.objects import crops_by_label, integer_labels
from ...images import cause_of
from ...images.scans import SCAN_SUFFIXES, Scan, is_scan, read_scan
from ...runtime import Backend, as_array, to_host
from ..measures import GRID_SIDES, PATIENT_SIDES, PairMeasures
from ..scenes import Scene, TableSettings
from .columns import image_column, text_array
from .options import ReadOptions

_N_PROBES = 3  # Most of this many files decide whether a folder holds masks or whole scans.
_GRID_TOLERANCE = 0.01  # in voxels
_MANY_CHANGES = 1000  # A plane of intensities has more neighbors that differ than this.
_SUFFIX = re.compile(r"(\.seg)?\.(nii|nii\.gz|nrrd|tiff?)$", re.IGNORECASE)
_UNORIENTED = "A file does not say how a patient lies, so sides are named after its axes x, y and z."


class VolumeScene(Scene):
    """A scene whose `objects` are `VolumeRegions`."""

    def regions(self, backend: Backend, spacing: tuple[float, ...]) -> Any:
        """Return the objects, which have their own spacing."""
        return self.objects

    def measure(
        self, settings: TableSettings, pairs: np.ndarray | None = None
    ) -> tuple[np.ndarray, PairMeasures]:
        """Measure the pairs as any scene does, on the threads that the settings allow."""
        self.objects.n_jobs = settings.n_jobs
        return super().measure(settings, pairs)


@dataclass(frozen=True)
class MaskFiles(os.PathLike):
    """The files of one folder that each hold one structure of the same scan. As a path, it is that folder."""

    paths: Sequence[Path]

    def __fspath__(self) -> str:
        return str(self.paths[0].parent)

    __str__ = __fspath__


def find_scans(folder: str | os.PathLike) -> list[Path]:
    """Return the NIfTI and NRRD files in a folder at any depth, folder by folder, without hidden ones."""
    paths = (path for path in Path(folder).rglob("*") if path.name.lower().endswith(SCAN_SUFFIXES))
    shown = (
        path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    return sorted(shown, key=lambda path: (path.parent, path.name))


def group_masks(paths: Iterable[Path]) -> Iterator[Path | MaskFiles]:
    """Yield the paths, with consecutive volumes of one folder joined if they hold one object each."""
    for (_, are_scans), group in itertools.groupby(paths, lambda path: (path.parent, is_scan(str(path)))):
        files = list(group)
        if are_scans and len(files) > 1:
            counts = list(itertools.islice(filter(None, map(_count_objects, files)), _N_PROBES))
            if 2 * counts.count(1) > len(counts):
                yield MaskFiles(files)
                continue
        yield from files


def _count_objects(path: Path) -> int:
    """Return the number of objects in a file, or 0 if it cannot be read."""
    try:
        return len(_read_objects(str(path), None)[1])
    except (OSError, ValueError):
        return 0


def _read_objects(path: str, spacing: Any) -> tuple[Scan, dict[tuple[int, int], Crop]]:
    """Read a file, and return it with its objects by layer and label."""
    scan = read_scan(path, None if spacing is None else spacing_of(spacing, 3))
    objects: dict[tuple[int, int], Crop] = {}
    for number, layer in enumerate(scan.layers):
        labels = integer_labels(layer, f"{path}: a label volume")
        plane = labels[len(labels) // 2]
        n_changes = np.count_nonzero((plane[1:] != plane[:-1]) & (plane[1:] > 0) & (plane[:-1] > 0))
        if n_changes > max(_MANY_CHANGES, 0.7 * np.count_nonzero(plane)):
            raise ValueError(
                f"{path}: most neighboring voxels differ, so it holds intensities and not labels."
            )
        objects |= {(number, label): crop for label, crop in crops_by_label(labels).items()}
    return scan, objects


def read_file(source: str, options: ReadOptions) -> Scene:
    """Return the scene of a label volume."""
    scan, objects = _read_objects(source, options.spacing)
    ids = [label for _, label in objects]
    # Each of Slicer's layers counts from 1, so its segments are numbered instead.
    if len(set(ids)) < len(ids):
        in_order = list(scan.names | objects)
        ids = [in_order.index(key) + 1 for key in objects]
    labels = [options.names.get(id) or scan.names.get(key) for id, key in zip(ids, objects, strict=True)]
    return _scene(source, scan, list(objects.values()), ids, labels)


def read_masks(masks: MaskFiles, options: ReadOptions) -> Scene:
    """Return the scene of a group of masks, which are named after their files and numbered in their order from 1."""
    first = None
    crops, ids, labels, skipped = [], [], [], []
    for number, path in enumerate(masks.paths, 1):
        try:
            scan, objects = _read_objects(str(path), options.spacing)
            if len(objects) > 1:
                raise ValueError("it holds several labels, and the files beside it one each")
            for crop in objects.values():
                first = first or scan
                crops.append(Crop(crop.values, tuple((crop.origin + _offset(scan, first)).tolist())))
                ids.append(number)
                labels.append(_SUFFIX.sub("", path.name))
        except (OSError, ValueError) as error:
            skipped.append((str(path), cause_of(error).removeprefix(f"{path}: ")))
    if first is None:
        raise ValueError("{}: {}.".format(*skipped[0]))
    return _scene(str(masks), first, crops, ids, labels, skipped=skipped)


def _offset(scan: Scan, first: Scan) -> np.ndarray:
    """Return where a mask's first voxel is among those of the first mask, whose grid it must share."""
    if scan.origin is None or first.origin is None:
        offset = np.zeros(3)
        is_placed = scan.origin is first.origin and scan.layers.shape == first.layers.shape
    else:
        offset = np.linalg.solve(first.axes, scan.origin - first.origin)
        is_placed = np.allclose(offset, offset.round(), rtol=0, atol=_GRID_TOLERANCE)
    drift = np.linalg.solve(first.axes, scan.axes - first.axes) * scan.layers.shape[1:]
    if not is_placed or np.abs(drift).max() > 10 * _GRID_TOLERANCE:
        raise ValueError("its voxels are on another grid than those of the masks before it")
    return offset.round().astype(np.int64)


def _scene(
    name: str, scan: Scan, crops: list[Crop], ids: list[int], labels: list[Any], **fields: Any
) -> Scene:
    """Return the scene of the objects of a file, or of a folder, that is on the grid of `scan`."""
    is_anatomical = scan.origin is not None
    return VolumeScene(
        objects=VolumeRegions(crops, scan.axes, is_anatomical),
        ids=pa.array(ids, pa.int64()),
        labels=text_array(labels),
        sides=PATIENT_SIDES if is_anatomical else GRID_SIDES,
        name=name,
        constants=image_column(name),
        note=scan.note if is_anatomical else _UNORIENTED,
        **fields,
    )


def scene_of_volume(volume: Any, options: ReadOptions) -> Scene:
    """Return the scene of a (D, H, W) array of labels."""
    check_y_is_down(options.y_up)
    labels = to_host(as_array(volume))
    if labels.shape[2] in (3, 4) and min(labels.shape[:2]) > 4 and labels.dtype == np.uint8:
        raise ValueError(
            f"objects has the shape {labels.shape}, as a color image does. If it is a volume, pass it as int32."
        )
    crops = crops_by_label(integer_labels(labels, "objects"))
    return VolumeScene(
        objects=VolumeRegions(list(crops.values()), np.diag(spacing_of(options.spacing, 3))),
        ids=pa.array(list(crops), pa.int64()),
        labels=text_array(list(map(options.names.get, crops))) if options.names else None,
        sides=GRID_SIDES,
    )
