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

import cv2
import numpy as np
import pyarrow as pa
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ..images import ImageError, Masked, cause_of, find_objects, load
from ..inputs import Entry, Inputs, relative
from ..outputs import ResultTable, check_replaceable, csv_bytes, is_own_output, output_file
from ..parameters import check_range
from ..runtime import map_threads
from .placement import Names

#: The names, in the output folder, of the table of bounding boxes and of the folder of overviews.
BOXES = "boxes.csv"
OVERVIEWS = "overviews"
_OUTPUT_KIND = "split"  # Users keep these results as data, so no figure or table may replace them.
# By default, an object is dust if it is smaller than a square with this fraction of the image's longer side.
_DUST_SIDE_FRACTION = 1 / 150
_MIN_DEFAULT_AREA = 25  # pixels
_OVERVIEW_SIDE = 1600  # pixels
_CONTOUR_COLOR = (255, 0, 160)  # magenta, which few objects and backgrounds have


class Specimen(NamedTuple):
    """An object that was cut out of the image `source`. Both paths are relative to the output folder."""

    path: str
    source: str
    number: int
    left: int
    top: int
    width: int
    height: int
    area: int
    digest: str  # of the source file's content, in hexadecimal; empty in tables that do not have it


_COLUMNS = Specimen.__annotations__ | {"path": Path, "source": Path}


@dataclass(frozen=True)
class SplitResult:
    """The result of `split`.

    Attributes
    ----------
    boxes : pyarrow.Table
        A row for each object that was cut out: path, source, number, left, top, width, height, area, and the
        digest of the source file.
    skipped : dict
        The images that gave no object, each with the cause.

    Examples
    --------
    >>> from PIL import Image
    >>> import fhdgpu
    >>> tray = Image.new("RGB", (200, 100), "white")
    >>> for left in (20, 120):
    ...     tray.paste("red", (left, 30, left + 40, 70))
    >>> tray.save("tray.png")
    >>> fhdgpu.split("tray.png", "cut-outs").boxes["left"].to_pylist()
    [20, 120]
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

    The objects of ``beetles/tray.jpg`` become ``beetles/tray_001.png`` and so on, in reading order and at
    full resolution. ``boxes.csv`` lists them with those of earlier calls, and ``overviews/beetles/tray.pdf``
    shows their numbers. `extract` ignores both, so the folder is ready for it.

    Parameters
    ----------
    images : path or list of paths
        Folders, images, and zip or tar archives.
    folder : path
        Where to write. Splitting an image again replaces its earlier results. A new image under an earlier one's
        name gets other names, such as ``tray-2_001.png``.
    masks : path, optional
        A folder of masks as in `extract`, for the images that need one. Each connected component of a mask
        is an object.
    min_area : int, optional
        Objects of fewer pixels are left out. The default leaves out dust: it is the area of a square whose
        side is 1/150 of the image's longer side, and at least 25.
    overwrite : bool
        Whether to replace an existing file even if fhdgpu did not write it.
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.
    progress : callable, optional
        Called with the number of images done and their total.

    Returns
    -------
    SplitResult
        Its `boxes` is a `pyarrow.Table` with a row for each object that was cut out, and the columns path,
        source, number, left, top, width, height, area and digest. Its `skipped` is a dict from each image that gave
        no object to the cause.

    Examples
    --------
    >>> import numpy as np
    >>> from PIL import Image
    >>> import fhdgpu
    >>> tray = np.full((60, 100, 3), 240, np.uint8)
    >>> tray[10:30, 10:40] = (200, 30, 30)
    >>> tray[15:45, 60:80] = (30, 30, 200)
    >>> Image.fromarray(tray).save("tray.png")
    >>> fhdgpu.split("tray.png", "specimens").boxes.select(["path", "area"]).to_pylist()
    [{'path': 'tray_001.png', 'area': 600}, {'path': 'tray_002.png', 'area': 600}]
    """
    if min_area is not None:
        check_range("min_area", min_area, 0, np.inf, whole=True)
    inputs = Inputs(images, masks, "find")
    output = _OutputFolder(Path(folder), overwrite)
    entries = [entry for entry in inputs.entries() if not output.is_earlier_result(entry)]
    if not entries:
        raise ValueError(f"There are no images in {inputs.paths[0]}, apart from the output folder's.")
    # Names are reserved before the threads start, so that they do not depend on which image is done first.
    stems = [output.reserve_stem(entry) for entry in entries]

    def split_image(position: int) -> list[Specimen] | str:
        """Write one image's objects and return them, or return the cause if it gives none."""
        try:
            pixels, label_map, digest = _find_specimens(entries[position], min_area)
        except (OSError, ValueError) as error:
            return cause_of(error)
        return output.write_specimens(entries[position], digest, stems[position], pixels, label_map)

    specimens: list[Specimen] = []
    skipped = {}
    try:
        with closing(map_threads(split_image, range(len(entries)), n_jobs)) as outcomes:
            for done, (entry, outcome) in enumerate(zip(entries, outcomes, strict=True), 1):
                if isinstance(outcome, str):
                    skipped[inputs.name_of(entry)] = outcome
                else:
                    specimens += outcome
                if progress:
                    progress(done, len(entries))
    finally:
        output.write_boxes()  # After an error too, the table lists all that was written.
    return SplitResult(ResultTable(_COLUMNS, specimens).to_arrow(), skipped)


def _find_specimens(entry: Entry, min_area: int | None) -> tuple[np.ndarray, np.ndarray, str]:
    """Return an image as RGB or RGBA, a label map of its objects in reading order, and its file's digest."""
    if entry.problem:
        raise ImageError(entry.problem)
    stack = load(entry.sample(), with_digests=True)
    assert stack.digests is not None
    pixels = stack.rgb[0] if stack.alpha is None else np.dstack([stack.rgb[0], stack.alpha[0]])
    if min_area is None:
        dust_side = round(max(pixels.shape[:2]) * _DUST_SIDE_FRACTION)
        min_area = max(dust_side**2, _MIN_DEFAULT_AREA)
    label_map = find_objects(
        pixels if stack.mask is None else Masked(pixels, stack.mask[0]), min_area=min_area
    )
    if label_map.all() and stack.mask is None:
        raise ImageError("it has no plain background to tell its objects from")
    if not label_map.any():
        raise ImageError(f"it holds no object of at least {min_area} pixels, which is `min_area`")
    return pixels, label_map, stack.digests[0, 0].tobytes().hex()


class _OutputFolder:
    """The folder that `split` writes to, with what earlier calls left in it.

    An image's *stem* is the start of the paths of its objects: `beetles/tray` for `beetles/tray_001.png`.
    """

    def __init__(self, path: Path, overwrite: bool) -> None:
        self._path = path
        self._real_path = str(path.resolve())
        self._overwrite = overwrite
        check_replaceable(path / BOXES, overwrite, _OUTPUT_KIND)
        self._specimens_by_stem: dict[str, list[Specimen]] = defaultdict(list)
        self._stems_by_source: dict[str, dict[str, str]] = defaultdict(dict)  # then by digest
        self._earlier_paths = set()
        for specimen in self._read_boxes():
            self._specimens_by_stem[_stem_of(specimen.path)].append(specimen)
            self._stems_by_source[specimen.source][specimen.digest] = _stem_of(specimen.path)
            self._earlier_paths.add(specimen.path)
        # Objects outlive their table, if that was deleted or edited.
        own_files = (file for file in path.rglob("*_*.png") if is_own_output(file, _OUTPUT_KIND))
        self._earlier_paths.update(file.relative_to(path).as_posix() for file in own_files)
        self._stems = Names(map(_stem_of, self._earlier_paths))

    def _read_boxes(self) -> Iterator[Specimen]:
        """Yield the rows of the table of boxes, if an earlier call wrote one and it is unedited."""
        file = self._path / BOXES
        if not file.is_file() or not is_own_output(file, _OUTPUT_KIND):
            return
        for row in csv.DictReader(io.StringIO(os.fsdecode(file.read_bytes()), newline="")):
            digest = row.pop("digest", "")
            path, source, *numbers = row.values()
            # `path_cell` may have put "./" before a path.
            fields = [path.removeprefix("./"), source.removeprefix("./"), *map(int, numbers), digest]
            yield Specimen._make(fields)

    def _relative_path(self, entry: Entry) -> str:
        """Return an input image's path from this folder."""
        return relative(entry.file.path, self._real_path)

    def is_earlier_result(self, entry: Entry) -> bool:
        """Return whether a listed image is an object that an earlier call cut out."""
        return self._relative_path(entry) in self._earlier_paths

    def reserve_stem(self, entry: Entry) -> str:
        """Return the stem that the same path and content had in an earlier call, or else reserve a new one."""
        earlier = self._stems_by_source.get(self._relative_path(entry))
        if earlier and (digest := entry.file.digest()) and digest.hex() in earlier:
            return earlier[digest.hex()]
        # The stem must stay inside this folder, so it has no "..", leading slash or drive.
        components = [component for component in entry.path.split("/") if component not in ("", "..")]
        wanted_stem, _ = posixpath.splitext("/".join(components).replace(":", "-"))
        return self._stems.reserve(wanted_stem)

    def write_specimens(
        self, entry: Entry, digest: str, stem: str, pixels: np.ndarray, label_map: np.ndarray
    ) -> list[Specimen]:
        """Write an image's objects and its overview, and delete those of its earlier objects that are now gone."""
        source = self._relative_path(entry)
        windows = ndimage.find_objects(label_map)
        n_digits = max(len(str(len(windows))), 3)
        paths = [f"{stem}_{number:0{n_digits}}.png" for number in range(1, len(windows) + 1)]
        overview_path = f"{OVERVIEWS}/{stem}.pdf"
        for path in *paths, overview_path:
            check_replaceable(self._path / path, self._overwrite, _OUTPUT_KIND)

        specimens = []
        for number, (path, (rows, columns)) in enumerate(zip(paths, windows, strict=True), 1):
            mask = label_map[rows, columns] == number
            self._save_image(path, _cut_out(pixels[rows, columns], mask), compress_level=3)
            height, width = mask.shape
            area = int(mask.sum())
            specimens.append(
                Specimen(path, source, number, columns.start, rows.start, width, height, area, digest)
            )
        self._save_image(
            overview_path, _draw_overview(pixels, label_map, specimens), resolution=150, quality=88
        )

        earlier_paths = {specimen.path for specimen in self._specimens_by_stem[stem]}
        for path in earlier_paths.difference(paths):
            file = self._path / path
            if file.is_file() and is_own_output(file, _OUTPUT_KIND):
                file.unlink()
        self._specimens_by_stem[stem] = specimens
        return specimens

    def _save_image(self, path: str, image: Image.Image, **pillow_options: Any) -> None:
        """Write an image at a relative path that has been checked, in the format that its suffix names."""
        file = self._path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        encoded = io.BytesIO()
        image.save(encoded, file.suffix[1:], **pillow_options)
        with output_file(file, overwrite=True, kind=_OUTPUT_KIND) as output:
            output.write(encoded.getbuffer())

    def write_boxes(self) -> None:
        """Write the table of the objects of this call and of earlier ones, sorted by their source."""
        rows = sorted(
            itertools.chain(*self._specimens_by_stem.values()),
            key=lambda row: (row.source, _stem_of(row.path)),
        )
        if rows:
            with output_file(self._path / BOXES, overwrite=True, kind=_OUTPUT_KIND) as output:
                output.write(csv_bytes(ResultTable(_COLUMNS, rows).csv_rows()))


def _stem_of(path: str) -> str:
    """Return an object's path without its number and suffix."""
    return path.rpartition("_")[0]


def _cut_out(pixels: np.ndarray, mask: np.ndarray) -> Image.Image:
    """Return RGB or RGBA pixels as an image that is transparent outside a mask.

    An object that fills its bounding box gets a transparent margin. Otherwise the image would be fully opaque,
    and `extract` would look for a background in it.
    """
    if pixels.shape[2] == 3:
        pixels = np.dstack([pixels, np.full(mask.shape, 255, np.uint8)])
    cutout = pixels * mask[..., None]
    if mask.all():
        cutout = np.pad(cutout, ((1, 1), (1, 1), (0, 0)))
    return Image.fromarray(cutout)


def _draw_overview(pixels: np.ndarray, label_map: np.ndarray, specimens: list[Specimen]) -> Image.Image:
    """Return a scaled copy of an image with each object's contour and number."""
    scale = _OVERVIEW_SIDE / max(label_map.shape)
    size = [max(round(length * scale), 1) for length in label_map.shape[::-1]]
    scaled = cv2.resize(np.ascontiguousarray(pixels[..., :3]), size, interpolation=cv2.INTER_AREA)
    mask = cv2.resize(np.uint8(255) * (label_map > 0), size, interpolation=cv2.INTER_AREA) > 127
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    overview = Image.fromarray(cv2.drawContours(scaled, contours, -1, _CONTOUR_COLOR, 1, cv2.LINE_AA))
    median_side = np.median([np.sqrt(specimen.width * specimen.height) for specimen in specimens])
    font_size = int(np.clip(median_side * scale / 4, 12, 32))
    font = ImageFont.load_default(font_size)
    draw = ImageDraw.Draw(overview)
    for specimen in specimens:
        above_corner = (specimen.left * scale, max(specimen.top * scale - font_size, 0))
        draw.text(
            above_corner, str(specimen.number), _CONTOUR_COLOR, font, stroke_width=2, stroke_fill="white"
        )
    return overview
