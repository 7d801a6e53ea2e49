"""`fhdgpu relate`."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from . import options
from .claims import write_claims
from .groups import with_option_groups
from .method_options import Force
from .output import PlottedOutput
from .sides import write_sides
from .terminal import end_with_skips, print_message, print_table, save_figure

if TYPE_CHECKING:
    import pyarrow as pa

    from ..relations.readers import ReadOptions
    from ..relations.scenes import Scene, TableSettings


@with_option_groups
def relate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILES",
            help="COCO files, results of detect, a map (GeoJSON, Shapefile, GeoPackage), or label images, NIfTI, NRRD "
            "or TIFF volumes and folders of them. Or two masks of one size, the argument and the referent, that are "
            "white on black, dark on white, or opaque.",
        ),
    ],
    *,
    output: PlottedOutput,
    claims: Annotated[
        str | None,
        typer.Option(
            metavar="CSV",
            help='Check the claims in this table, such as "cup, left of, plate". Its columns are a, relation and b, '
            "which name objects by id or label, and perhaps image. With left-right, look for swapped sides in scans.",
        ),
    ] = None,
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
        typer.Option(
            help="Where y points. By default it points up on maps, and down in images and QuPath's files."
        ),
    ] = None,
    crs: Annotated[
        str | None,
        typer.Option(
            metavar="CODE",
            help="The coordinate system of a map, such as EPSG:4326, or planar. By default it is what the file states, "
            "and GeoJSON is longitude and latitude if it is in that range.",
        ),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of a COCO file, use only the image with this name or id."),
    ] = None,
    names: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="Name the labels of a scan or label image from this table of id and name."
        ),
    ] = None,
    spacing: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="Z Y X", help="The size of a TIFF stack's voxels, in place of the file's own."),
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
    the first to the second. With --claims, the table has a row for each claim.
    """
    from ..images.scans import is_scan
    from ..relations.claim_tables import read_claims
    from ..relations.readers import ANNOTATION_SUFFIXES, ReadOptions
    from ..relations.scenes import TableSettings

    output.check(*files, names, claims and Path(claims))
    options.check_exclusive(claims=claims, max_distance=max_distance)
    options.check_exclusive(claims=claims, image=image)
    has_annotations = any(file.name.lower().endswith(ANNOTATION_SUFFIXES) for file in files)
    are_two_masks = len(files) == 2 and not (label_images or has_annotations or any(map(Path.is_dir, files)))
    if are_two_masks and claims is None and not any(is_scan(str(file)) for file in files):
        # A file of rows is asked for by someone who expects the objects of label images.
        wants_rows = output.output is not None and output.format != "json"
        if wants_rows or max_distance is not None or boxes or y_axis or crs or image:
            raise typer.BadParameter(
                "Two images are taken as two masks, which give no table. For label images, add --label-images."
            )
        _relate_masks(files, force, angle, output, device)
        return
    if angle is not None:
        raise typer.BadParameter("--angle is for two masks.")
    if not has_annotations and (boxes or y_axis == "up" or image):
        raise typer.BadParameter("--boxes, --y-axis and --image are only for annotation files.")

    reading = ReadOptions(
        kind="boxes" if boxes else None,
        y_up=None if y_axis is None else y_axis == "up",
        crs=crs,
        images=None if image is None else frozenset([image]),
        names=names,
        spacing=spacing,
    )
    settings = TableSettings(max_distance, force, None, device, jobs)
    skips: list[tuple[str, str]] = []
    paths = _list_files(files, options.earlier_results(*output.files))
    if claims is None:
        scenes = itertools.chain.from_iterable(_read_files(paths, reading, skips))
        _relate_scenes(scenes if image is None else _only_wanted(scenes, image), settings, output, image)
    elif claims == "left-right":
        skips += write_sides(itertools.chain.from_iterable(_read_files(paths, reading, skips)), output)
    else:
        options.check_exclusive(claims=claims, plot=output.plot)
        table = read_claims(claims)
        scenes_by_file = _read_files(paths, replace(reading, images=table.images), skips)
        skips += write_claims(scenes_by_file, table, settings, output)
    end_with_skips(skips, noun="object" if len(paths) == 1 and claims is None else "item")


def _relate_scenes(
    scenes: Iterable["Scene"], settings: "TableSettings", output: PlottedOutput, image: str | None
) -> None:
    """Write the table of all scenes while they are read, and draw the first if asked."""
    from ..outputs import ResultTable

    results = ((scene, scene.table(settings)) for scene in scenes)
    first_scene, first_table = next(results)
    if "contact" in first_table.column_names and output.plot is not None:
        raise typer.BadParameter("--plot draws scans only with --claims left-right.")
    parts = itertools.chain([first_table], (_like(part, first_table, scene.name) for scene, part in results))
    table = ResultTable.from_arrow(first_table.schema, parts)
    # Numbers are rounded in CSV, but an id must keep all its digits.
    exact_ids = {name: "{}" for name in ("a", "b", "image_id") if table.columns.get(name) is float}
    output.write(replace(table, columns={**table.columns, **exact_ids}))
    if output.plot is not None:
        from ..figures.scene_graphs import draw_scene

        save_figure(draw_scene(first_scene, first_table), output.plot, output.overwrite)
        if image is None and "image_id" in first_scene.constants:
            print_message("It shows the file's first image. Choose another with --image.")


def _list_files(files: list[Path], left_out: list[Path]) -> list[Any]:
    """Return the files, with each folder replaced by its scans or images at any depth, apart from those `left_out`.

    The masks of one scan count as one file.
    """
    from ..relations.readers.scans import find_scans, group_masks

    paths = []
    for file in files:
        if not file.is_dir():
            paths.append(file)
            continue
        from ..inputs import Inputs

        inputs = Inputs(file, ignored=left_out)
        found = find_scans(file) or [Path(inputs.name_of(entry)) for entry in inputs.entries()]
        if not found:
            raise ValueError(f"{file} holds no label images or scans.")
        paths += found
    return list(group_masks(paths))


def _read_files(
    paths: list[Path], reading: "ReadOptions", skips: list[tuple[str, str]]
) -> Iterator[list["Scene"]]:
    """Yield the scenes of one file at a time, and print their notes. At least one file must be readable.

    Odd objects, and the files that cannot be read, are added to `skips`.
    """
    from ..images import cause_of
    from ..relations.measures import PLANE_SIDES
    from ..relations.readers import read_scenes

    notes: set[str | None] = {None}
    n_failed = 0
    for path in paths:
        try:
            scenes = read_scenes(path, reading)
        except (OSError, ValueError) as error:
            n_failed += 1
            if n_failed == len(paths) or isinstance(error, FileNotFoundError):
                raise
            skips.append((str(path), cause_of(error).removeprefix(f"{path}: ")))
            continue
        if reading.spacing is not None and scenes[0].sides == PLANE_SIDES:
            raise typer.BadParameter("--spacing is for TIFF stacks.")
        for scene in scenes:
            if len(paths) > 1 and not scene.constants:
                raise ValueError(f"Give {path} alone, since its rows do not say which file they are from.")
            if scene.note not in notes:
                notes.add(scene.note)
                print_message(str(scene.note))
            skips += scene.skipped
        yield scenes


def _only_wanted(scenes: Iterable["Scene"], image: str) -> list["Scene"]:
    """Return the scenes that `--image` names, of which there must be one. A whole name or id has priority."""
    from ..relations.readers.options import image_names

    wanted = [scene for scene in scenes if image in image_names(scene.constants)]
    if not wanted:
        raise ValueError(f"No image has the name or id {image}.")
    return [scene for scene in wanted if image in map(str, scene.constants.values())] or wanted


def _like(part: "pa.Table", first: "pa.Table", name: str) -> "pa.Table":
    """Return the table of the scene `name` with the column types of the first scene's."""
    try:
        return part if part.schema == first.schema else part.cast(first.schema)
    except ValueError:
        raise ValueError(
            f"{name} has other columns or ids than the first file. Give it separately."
        ) from None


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
    if round(relation.angle, 3) >= 360:  # As in a table, an angle that would print as 360 is 0.
        facts["angle"] = 0.0
    if angle is not None:
        facts["degree"] = relation.degree(angle)
    shown = {name: f"{value:.2f}" if isinstance(value, float) else value for name, value in facts.items()}
    shown["angle"] = f"{round(relation.angle, 1) % 360:.1f}°"
    columns = dict.fromkeys(facts, float) | {"phrase": str, "main": str, "touching": bool}
    output.write(ResultTable(columns, [list(facts.values())]), facts, lambda: print_table(shown.items()))
    if output.plot is not None:
        from .. import figures

        save_figure(figures.relation(a, b, relation), output.plot, output.overwrite)
