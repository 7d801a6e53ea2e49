"""`fhdgpu relate`."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from . import options
from .terminal import print_json, print_message, print_table, save_figure, write_csv

if TYPE_CHECKING:
    import pyarrow as pa

    from ..relations.scenes import Scene

_JSON_SUFFIXES = (".json", ".geojson")
_N_DIRECTIONS = 360
_ROWS_IN_GROUP = 100_000


def _force(text: str) -> Any:
    try:
        return text if text == "hybrid" else float(text)
    except ValueError:
        raise typer.BadParameter("it must be a number or hybrid.") from None


def relate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILES...",
            help="A COCO file, a GeoJSON file, or label images and folders of them. Or two masks of one size, the "
            "argument and the referent, that are white on black, dark on white, or opaque.",
        ),
    ],
    output: Annotated[
        Path | None, options.file_option("Write the table here, as .csv or .parquet.", "--output", "-o")
    ] = None,
    max_distance: Annotated[
        float | None,
        typer.Option(min=0, help="Only pairs with a gap of at most this; 0 for those that touch."),
    ] = None,
    boxes: Annotated[bool, typer.Option("--boxes", help="Use COCO's boxes, not its segmentations.")] = False,
    label_images: Annotated[
        bool, typer.Option("--label-images", help="Two pictures are label images, not two masks.")
    ] = False,
    y_axis: Annotated[
        Literal["up", "down"] | None,
        typer.Option(help="Where y points; up in GeoJSON, else down, by default."),
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the image of a COCO file with this name or id.")
    ] = None,
    force: Annotated[
        str, typer.Option(callback=_force, help="r, for the force 1 / distance^r, or hybrid.")
    ] = "0",
    angle: Annotated[
        float | None,
        typer.Option(
            help="For two masks, also give the degree for this direction, counter-clockwise from the right."
        ),
    ] = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Say where objects lie relative to each other: a table of all pairs in each image, or one pair of masks."""
    for result in output, plot:
        options.check_output(result, overwrite, *files)
    has_json = any(file.suffix.lower() in _JSON_SUFFIXES for file in files)
    if has_json and len(files) > 1:
        raise typer.BadParameter("Give a COCO or GeoJSON file alone.")
    if len(files) == 2 and not (label_images or any(file.is_dir() for file in files)):
        if output or max_distance is not None or boxes or y_axis or image:
            raise typer.BadParameter(
                "Two pictures are taken as two masks, which give no table. For label images, add --label-images."
            )
        _relate_masks(files, force, angle, json, plot, overwrite, device)
        return
    if json or angle is not None:
        raise typer.BadParameter(
            "--json and --angle are for two masks. Tables are written as CSV or Parquet."
        )
    if not has_json and (boxes or y_axis == "up" or image):
        raise typer.BadParameter(
            "--boxes, --y-axis and --image are for annotation files, not for label images."
        )
    if output is not None and output.suffix.lower() not in (".csv", ".parquet", ""):
        raise typer.BadParameter(f"{output} must end in .csv or .parquet.")

    from ..relations.table import TableSettings, scene_table

    y_up = None if y_axis is None else y_axis == "up"
    settings = TableSettings.of(max_distance, force, _N_DIRECTIONS, None, y_up, device, jobs)
    scenes = _scenes(files, boxes, image, options.earlier_results(output, plot))
    results = ((scene, scene_table(scene, settings)) for scene in scenes)
    first_scene, first_table = next(results)
    _write(
        itertools.chain([first_table], (table for _, table in results)), first_table.schema, output, overwrite
    )
    if plot is not None:
        from ..figures.scene_graphs import draw_scene

        save_figure(draw_scene(first_scene, first_table, y_up), plot, overwrite)


def _scenes(files: list[Path], as_boxes: bool, image: str | None, left_out: list[Path]) -> Iterator["Scene"]:
    """Yield at least one scene. Label images are read one at a time."""
    from ..inputs.listing import list_images
    from ..relations.annotations import read_scenes

    paths = []
    for file in files:
        if not file.is_dir():
            paths.append(file)
            continue
        folder = file.absolute()
        listed = list_images([str(folder)], [str(path.absolute()) for path in left_out])
        inside = [file / Path(entry.path).relative_to(folder) for entry in listed]
        if not inside:
            raise ValueError(f"{file} holds no label images.")
        paths += inside
    for path in paths:
        scenes = read_scenes(path, as_boxes)
        if image is not None:
            scenes = [scene for scene in scenes if image in map(str, scene.constants.values())]
            if not scenes:
                raise ValueError(f"{path} has no annotated image with the name or id {image}.")
        yield from scenes


def _write(tables: Iterator["pa.Table"], schema: "pa.Schema", output: Path | None, overwrite: bool) -> None:
    """Write the tables as one, while they are computed."""
    import pyarrow as pa

    from ..outputs import ColumnType, ResultTable, output_file

    if output is None or output.suffix.lower() != ".parquet":
        cells = {
            pa.int64(): ColumnType.INTEGER,
            pa.float64(): ColumnType.NUMBER,
            pa.bool_(): ColumnType.BOOLEAN,
        }
        columns = {field.name: cells.get(field.type, ColumnType.TEXT) for field in schema}
        # An id that is a fraction must keep all its digits.
        columns |= {
            name: ColumnType.TEXT for name in ("a", "b", "image_id") if columns.get(name) is ColumnType.NUMBER
        }
        batches = (batch for table in tables for batch in table.to_batches(_ROWS_IN_GROUP))
        rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
        write_csv(ResultTable(columns, rows).csv_rows(), output, overwrite)
        return

    from pyarrow import parquet

    with output_file(output, overwrite) as file, parquet.ParquetWriter(file, schema) as writer:
        group = [schema.empty_table()]
        n_rows = 0
        for table in tables:
            group.append(table)
            n_rows += len(table)
            if n_rows >= _ROWS_IN_GROUP:
                writer.write_table(pa.concat_tables(group))
                del group[1:]
                n_rows = 0
        writer.write_table(pa.concat_tables(group))
    print_message(f"Wrote {output}")


def _relate_masks(
    files: list[Path],
    force: Any,
    angle: float | None,
    json: bool,
    plot: Path | None,
    overwrite: bool,
    device: str,
) -> None:
    from .. import relations
    from ..images import read_shape
    from ..relations.table import NUMBER_COLUMNS

    a, b = map(read_shape, files)
    found = relations.relate(a, b, kind="masks", force=force, device=device)
    facts = {name: getattr(found, name) for name in ("phrase", "main", *NUMBER_COLUMNS, "touching")}
    if angle is not None:
        facts["degree"] = found.degree(angle)
    if json:
        print_json(facts)
    else:
        shown = {name: f"{value:.2f}" if isinstance(value, float) else value for name, value in facts.items()}
        shown |= {"angle": f"{found.angle:.1f}°", "touching": "yes" if found.touching else "no"}
        print_table(shown.items())
    if plot is not None:
        from .. import figures

        save_figure(figures.relation(a, b, found), plot, overwrite)
