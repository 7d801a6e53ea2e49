"""Cutting a tray or a scan of many specimens into one transparent image for each."""

import csv
import io
import itertools
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..backends import map_threads
from ..images import ImageError, Masked, cause_of, find_objects, load
from ..inputs import Entry, Inputs, relative
from ..outputs import ColumnType, ResultTable, check_replaceable, csv_bytes, is_own_output, output_file
from ..parameters import check_range
from .thumbnails import OUTLINE_COLOR, draw_outline

BOXES = "boxes.csv"
OVERVIEWS = "overviews"
_KIND = "split"  # No figure or table may replace these results.
# By default, a piece is dust if it has less area than a square with this share of the image's length for a side.
_SPECK_SHARE = 1 / 150
_LEAST_AREA = 25
_OVERVIEW_SIDE = 1600
_COLUMNS = {
    "path": ColumnType.PATH,
    "source": ColumnType.PATH,
    "number": ColumnType.INTEGER,
    "left": ColumnType.INTEGER,
    "top": ColumnType.INTEGER,
    "width": ColumnType.INTEGER,
    "height": ColumnType.INTEGER,
    "area": ColumnType.INTEGER,
}


class Specimen(NamedTuple):
    """A row of the table of boxes. Both paths are relative to the output folder."""

    path: str
    source: str
    number: int
    left: int
    top: int
    width: int
    height: int
    area: int


@dataclass(frozen=True)
class SplitResult:
    """What `split` did.

    Attributes
    ----------
    boxes : pyarrow.Table
        A row for each object that was cut out: path, source, number, left, top, width, height and area.
    skipped : dict
        The images that gave no object, each with the cause.
    """

    boxes: pa.Table
    skipped: dict[str, str]


def split(
    images: Any,
    folder: str | os.PathLike,
    *,
    masks: str | os.PathLike | None = None,
    min_area: int | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SplitResult:
    """Cut images of several objects on a plain background into one transparent PNG file for each object.

    The objects of `beetles/tray.jpg` become `beetles/tray_001.png` and so on, in reading order and at full
    resolution. `boxes.csv` lists them with those of earlier calls, and `overviews/beetles/tray.pdf` shows their
    numbers. `extract` passes over both, so the folder is ready for it.

    Parameters
    ----------
    images : path, or list of paths
        Folders, images, and zip or tar archives.
    folder : path
        Where to write. Splitting an image again replaces its earlier results.
    masks : path, optional
        As in `extract`, for the images that need one. Each separate piece of a mask is an object.
    min_area : int, optional
        Leave out objects of fewer pixels. By default those are specks under 1/150 of the image's length across.
    overwrite : bool
        Replace an existing file even if fhdgpu did not write it.
    n_jobs : int, optional
        CPU threads; all cores by default.
    progress : function, optional
        Called with the number of images done and the number to do.

    Returns
    -------
    SplitResult

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image
    >>> folder = tempfile.mkdtemp()
    >>> tray = np.full((60, 100, 3), 240, np.uint8)
    >>> tray[10:30, 10:40], tray[15:45, 60:80] = (200, 30, 30), (30, 30, 200)
    >>> Image.fromarray(tray).save(f"{folder}/tray.png")
    >>> split(f"{folder}/tray.png", f"{folder}/specimens").boxes.select(["path", "area"]).to_pylist()
    [{'path': 'tray_001.png', 'area': 600}, {'path': 'tray_002.png', 'area': 600}]
    """
    if min_area is not None:
        check_range("min_area", min_area, 0, np.inf, whole=True)
    inputs = Inputs(images, masks, "find")
    output = _OutputFolder(Path(folder), overwrite)
    entries = [entry for entry in inputs.entries() if not output.holds(entry)]
    if not entries:
        raise ValueError(f"There are no pictures in {inputs.paths[0]}, apart from the output folder's.")
    stems = list(map(output.stem_for, entries))

    def cut(position: int) -> list[Specimen] | str:
        try:
            pixels, labels = _numbered_objects(entries[position], min_area)
        except (OSError, ValueError) as error:
            return cause_of(error)
        return output.write(entries[position], stems[position], pixels, labels)

    made: list[Specimen] = []
    skipped = {}
    try:
        with closing(map_threads(cut, range(len(entries)), n_jobs)) as outcomes:
            for done, (entry, outcome) in enumerate(zip(entries, outcomes, strict=True), 1):
                if isinstance(outcome, str):
                    skipped[inputs.name_of(entry)] = outcome
                else:
                    made += outcome
                if progress:
                    progress(done, len(entries))
    finally:
        output.write_boxes()
    return SplitResult(ResultTable(_COLUMNS, made).to_arrow(), skipped)


def _numbered_objects(entry: Entry, min_area: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return an image as RGBA, and its objects numbered from 1 in reading order."""
    if entry.problem:
        raise ImageError(entry.problem)
    stack = load(entry.sample())
    alpha = np.full(stack.rgb.shape[1:3], 255, np.uint8) if stack.alpha is None else stack.alpha[0]
    pixels = np.dstack([stack.rgb[0], alpha])
    if min_area is None:
        min_area = max(round(max(alpha.shape) * _SPECK_SHARE) ** 2, _LEAST_AREA)
    labels = find_objects(pixels if stack.mask is None else Masked(pixels, stack.mask[0]), min_area=min_area)
    if labels.all() and stack.mask is None:
        raise ImageError("it has no plain background to tell its objects from")
    if not labels.any():
        raise ImageError(f"it holds no object of at least {min_area} pixels, which is `min_area`")
    return pixels, labels


class _OutputFolder:
    """The folder that `split` writes to, with what earlier calls left in it."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.root = str(path.resolve())
        self._path = path
        self._overwrite = overwrite
        check_replaceable(path / BOXES, overwrite, _KIND)
        self._by_source: dict[str, list[Specimen]] = defaultdict(list)
        for specimen in self._read_boxes():
            self._by_source[specimen.source].append(specimen)
        self._files = {one.path for specimens in self._by_source.values() for one in specimens}
        self._stems = {_stem_of(file).casefold() for file in self._files}

    def _read_boxes(self) -> Iterator[Specimen]:
        table = self._path / BOXES
        if table.is_file() and is_own_output(table, _KIND):
            header, *rows = csv.reader(io.StringIO(os.fsdecode(table.read_bytes()), newline=""))
            for path, source, *numbers in rows if header == list(_COLUMNS) else ():
                yield Specimen(path.removeprefix("./"), source.removeprefix("./"), *map(int, numbers))

    def _source_of(self, entry: Entry) -> str:
        return relative(entry.file.path, self.root)

    def holds(self, entry: Entry) -> bool:
        """Return whether a listed image is a result of an earlier call."""
        return self._source_of(entry) in self._files

    def stem_for(self, entry: Entry) -> str:
        """Reserve the start of the names of an image's objects, which no other image's objects have."""
        if earlier := self._by_source.get(self._source_of(entry)):
            return _stem_of(earlier[0].path)
        parts = [part for part in entry.path.split("/") if part not in ("", "..")]
        wanted = posixpath.splitext("/".join(parts).replace(":", "-"))[0]
        choices = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
        stem = next(choice for choice in choices if choice.casefold() not in self._stems)
        self._stems.add(stem.casefold())
        return stem

    def write(self, entry: Entry, stem: str, pixels: np.ndarray, labels: np.ndarray) -> list[Specimen]:
        """Write an image's objects and its overview, in place of its earlier ones."""
        source = self._source_of(entry)
        windows = ndimage.find_objects(labels)
        digits = max(len(str(len(windows))), 3)
        names = [f"{stem}_{number:0{digits}}.png" for number in range(1, len(windows) + 1)]
        overview = f"{OVERVIEWS}/{stem}.pdf"
        for name in *names, overview:
            check_replaceable(self._path / name, self._overwrite, _KIND)
        specimens = []
        for number, (name, (rows, columns)) in enumerate(zip(names, windows, strict=True), 1):
            inside = labels[rows, columns] == number
            self._save(name, _cut_out(pixels[rows, columns], inside), compress_level=3)
            box = (columns.start, rows.start, inside.shape[1], inside.shape[0])
            specimens.append(Specimen(name, source, number, *box, int(inside.sum())))
        self._save(overview, _overview(pixels, labels, specimens), resolution=150, quality=88)
        for outdated in {one.path for one in self._by_source[source]}.difference(names):
            if (self._path / outdated).is_file() and is_own_output(self._path / outdated, _KIND):
                (self._path / outdated).unlink()
        self._by_source[source] = specimens
        return specimens

    def _save(self, name: str, image: Image.Image, **options: Any) -> None:
        path = self._path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        encoded = io.BytesIO()
        image.save(encoded, path.suffix[1:], **options)
        with output_file(path, overwrite=True, kind=_KIND) as file:
            file.write(encoded.getbuffer())

    def write_boxes(self) -> None:
        rows = [one for source in sorted(self._by_source) for one in self._by_source[source]]
        if rows:
            with output_file(self._path / BOXES, overwrite=True, kind=_KIND) as file:
                file.write(csv_bytes(ResultTable(_COLUMNS, rows).csv_rows()))


def _stem_of(file: str) -> str:
    return file.rpartition("_")[0]


def _cut_out(pixels: np.ndarray, inside: np.ndarray) -> Image.Image:
    """Clear what is outside. An object that fills its box gets a clear margin, so that its alpha counts."""
    cutout = pixels * inside[..., None]
    return Image.fromarray(np.pad(cutout, ((1, 1), (1, 1), (0, 0))) if inside.all() else cutout)


def _overview(pixels: np.ndarray, labels: np.ndarray, specimens: list[Specimen]) -> Image.Image:
    """Draw the image with each object's outline and number."""
    image = Image.fromarray(draw_outline(pixels[..., :3], labels > 0, _OVERVIEW_SIDE))
    scale = _OVERVIEW_SIDE / max(labels.shape)
    usual_side = np.median([np.sqrt(one.width * one.height) for one in specimens]) * scale
    size = int(np.clip(usual_side / 4, 12, 32))
    font = ImageFont.load_default(size)
    draw = ImageDraw.Draw(image)
    for one in specimens:
        corner = (one.left * scale, max(one.top * scale - size, 0))
        draw.text(corner, str(one.number), OUTLINE_COLOR, font, stroke_width=2, stroke_fill="white")
    return image
