"""`fhdgpu relate`."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from . import options
from .groups import with_option_groups
from .method_options import Force
from .output import PlottedOutput
from .terminal import end_with_skips, print_message, print_table, save_figure

if TYPE_CHECKING:
    from ..relations.readers import ReadOptions
    from ..relations.scenes import Scene

_JSON_SUFFIXES = (".json", ".geojson")
_N_DIRECTIONS = 360


@with_option_groups
def relate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILES",
            help="A COCO file, a GeoJSON file, or label images and folders of them. Or two masks of one size, the "
            "argument and the referent, that are white on black, dark on white, or opaque.",
        ),
    ],
    *,
    output: PlottedOutput,
    max_distance: Annotated[
        float | None,
        typer.Option(min=0, help="List only the pairs whose gap is at most this; 0 lists those that touch."),
    ] = None,
    boxes: Annotated[bool, typer.Option("--boxes", help="Use COCO's boxes, not its segmentations.")] = False,
    label_images: Annotated[
        bool, typer.Option("--label-images", help="Read two images as label images, not as two masks.")
    ] = False,
    y_axis: Annotated[
        Literal["up", "down"] | None,
        typer.Option(help="Where y points. By default it points up in GeoJSON, and down elsewhere."),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of a COCO file, use only the image with this name or id."),
    ] = None,
    force: Force = 0.0,
    angle: Annotated[
        float | None,
        typer.Option(
            help="For two masks, also give the degree for the direction this many degrees "
            "counter-clockwise from the right."
        ),
    ] = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Say where objects lie relative to each other.

    Annotation files and label images give a table of all pairs in each image. Two masks give the relation of
    the first to the second.
    """
    output.check(*files)
    has_json = any(file.suffix.lower() in _JSON_SUFFIXES for file in files)
    if has_json and len(files) > 1:
        raise typer.BadParameter("Give a COCO or GeoJSON file alone.")
    are_two_masks = len(files) == 2 and not label_images and not any(file.is_dir() for file in files)
    if are_two_masks:
        # A file of rows is asked for by someone who expects the objects of label images.
        wants_rows = output.output is not None and output.format != "json"
        if wants_rows or max_distance is not None or boxes or y_axis or image:
            raise typer.BadParameter(
                "Two images are taken as two masks, which give no table. For label images, add --label-images."
            )
        _relate_masks(files, force, angle, output, device)
        return
    if angle is not None:
        raise typer.BadParameter("--angle is for two masks.")
    if not has_json and (boxes or y_axis == "up" or image):
        raise typer.BadParameter(
            "--boxes, --y-axis and --image are for annotation files, not for label images."
        )

    from ..outputs import ResultTable
    from ..relations.measures import relation_settings
    from ..relations.readers import ReadOptions
    from ..relations.scenes import TableSettings

    reading = ReadOptions("boxes" if boxes else None, None if y_axis is None else y_axis == "up")
    settings = TableSettings(max_distance, relation_settings(_N_DIRECTIONS, force, None, jobs), device)
    skips: list[tuple[str, str]] = []
    scenes = _read_scenes(files, reading, image, options.earlier_results(*output.files), skips)
    results = ((scene, scene.table(settings)) for scene in scenes)
    first_scene, first_table = next(results)
    parts = itertools.chain([first_table], (part for _, part in results))
    table = ResultTable.from_arrow(first_table.schema, parts)
    # Numbers are rounded in CSV, but an id must keep all its digits.
    exact_ids = {name: "{}" for name in ("a", "b", "image_id") if table.columns.get(name) is float}
    output.write(replace(table, columns={**table.columns, **exact_ids}))
    if output.plot is not None:
        from ..figures.scene_graphs import draw_scene

        save_figure(draw_scene(first_scene, first_table), output.plot, output.overwrite)
        if image is None and "image_id" in first_scene.constants:
            print_message("It shows the file's first image. Choose another with --image.")
    end_with_skips(skips, noun="object")


def _read_scenes(
    files: list[Path],
    reading: "ReadOptions",
    image: str | None,
    left_out: list[Path],
    skips: list[tuple[str, str]],
) -> Iterator["Scene"]:
    """Yield at least one scene from annotation files, label maps and folders, reading one file at a time.

    With `image`, only the scenes with that name or id count. The files `left_out` are skipped in folders.
    The scenes' odd objects are added to `skips`, and their notes are printed.
    """
    from ..relations.readers import read_scenes

    paths = []
    for file in files:
        paths += _list_label_maps(file, left_out) if file.is_dir() else [file]
    for path in paths:
        scenes = read_scenes(path, reading)
        if image is not None:
            scenes = [scene for scene in scenes if image in map(str, scene.constants.values())]
            if not scenes:
                raise ValueError(f"{path} has no annotated image with the name or id {image}.")
        for note in dict.fromkeys(scene.note for scene in scenes if scene.note):
            print_message(note)
        skips += [skip for scene in scenes for skip in scene.skipped]
        yield from scenes


def _list_label_maps(folder: Path, left_out: list[Path]) -> list[Path]:
    """Return the images in a folder, at any depth, with the folder spelled as the user gave it."""
    from ..inputs import Inputs

    inputs = Inputs(folder, ignored=left_out)
    paths = [Path(inputs.name_of(entry)) for entry in inputs.entries()]
    if not paths:
        raise ValueError(f"{folder} holds no label images.")
    return paths


def _relate_masks(
    files: list[Path], force: Any, angle: float | None, output: PlottedOutput, device: str
) -> None:
    """Print, and draw if asked, the relation of the first of two mask files to the second."""
    from .. import relations
    from ..images import read_shape
    from ..outputs import ResultTable
    from ..relations.scenes import NUMBER_COLUMNS

    a, b = map(read_shape, files)
    relation = relations.relate(a, b, kind="masks", force=force, device=device)
    facts = {name: getattr(relation, name) for name in ("phrase", "main", *NUMBER_COLUMNS, "touching")}
    if angle is not None:
        facts["degree"] = relation.degree(angle)
    shown = {name: f"{value:.2f}" if isinstance(value, float) else value for name, value in facts.items()}
    shown["angle"] = f"{relation.angle:.1f}°"
    columns = dict.fromkeys(facts, float) | {"phrase": str, "main": str, "touching": bool}
    output.write(ResultTable(columns, [list(facts.values())]), facts, lambda: print_table(shown.items()))
    if output.plot is not None:
        from .. import figures

        save_figure(figures.relation(a, b, relation), output.plot, output.overwrite)
