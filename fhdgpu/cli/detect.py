"""The `fhdgpu detect` command, which finds known objects in scenes."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .flags import with_flags
from .groups import with_option_groups
from .output import PlottedOutput
from .progress import progress_bar
from .terminal import (
    end_with_skips,
    fail_with_skip,
    print_heading,
    print_message,
    print_records,
    print_table,
    quantity,
    save_figure,
)

_PLOTTED_SCENES = 6
_BOX = ("left", "top", "width", "height")
_COLUMNS = {"scene": Path, "label": str, "score": float, "agreement": float, **dict.fromkeys(_BOX, int)}
_COLUMNS |= {"angle": float, "scale": float, "mirrored": bool, "view": Path}
_TEXT_FORMATS = {"label": "", "score": "{:.3f}", "agreement": "{:.2f}", **dict.fromkeys(_BOX, "{}")}
_TEXT_FORMATS |= {"angle": "{}°", "scale": "{:#.3g}", "mirrored": "", "view": ""}


@with_option_groups
def detect(
    views: Annotated[
        Path,
        typer.Argument(metavar="VIEWS", help="A folder of views of the objects, or a store of any method."),
    ],
    scenes: Annotated[list[str], options.images_argument("SCENE")],
    *,
    labels: options.Labels,
    object: options.Object = None,
    scales: Annotated[
        tuple[float, float] | None,
        typer.Option(
            metavar="LOW HIGH",
            min=0.001,
            max=1000,
            help="The range of objects' sizes relative to their views; any by default.",
        ),
    ] = None,
    verify: Annotated[
        bool,
        typer.Option(
            help="Check each candidate against its view's pixels. Otherwise descriptors alone decide."
        ),
    ] = True,
    least_agreement: Annotated[
        float,
        typer.Option(min=0, max=1, help="Refuse objects whose agreement with their view is lower than this."),
    ] = 0.0,
    output: PlottedOutput,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Find known objects in scenes, given views of them.

    A view is an image of one object, such as a catalogue image. Its label is its folder's name, or its file's if
    several views all lie in one folder. A store keeps what is learned from its views, so later runs start sooner.
    """
    if scales and scales[0] > scales[1]:
        raise typer.BadParameter("The first value of --scales must not be greater than the second.")
    from ..descriptors import Compass
    from ..detection import Detector
    from ..images import cause_of
    from ..inputs import Inputs
    from ..outputs import ResultTable

    inputs = Inputs(options.expand_stdin(scenes), ignored=options.earlier_results(*output.files))
    entries = list(inputs.entries())
    if not entries:
        raise ValueError("There are no images among the scenes.")
    output.check(labels.labels, *(entry.file.path for entry in entries))
    compass = Compass(object=object) if object else None
    detector = Detector(
        compass, scales=scales, verify=verify, least_agreement=least_agreement, device=device, n_jobs=jobs
    )
    with progress_bar("Learning the views", unit=None):
        detector.fit(views, **vars(labels))

    results: list[dict[str, Any]] = []
    plotted: list[tuple[Any, list[Any], str]] = []
    skips = []
    with progress_bar("Searching", "scenes") as show:
        for done, entry in enumerate(entries):
            show(done, len(entries))
            name = inputs.name_of(entry)
            try:
                if entry.problem:
                    raise ValueError(entry.problem)
                report = detector.examine(entry.sample())
            except (OSError, ValueError) as error:
                skips.append((name, cause_of(error.__cause__ or error)))  # type: ignore[arg-type]
                continue
            results.append(_scene_record(name, report, detector.view_paths_ or []))
            if output.plot is not None and len(plotted) < _PLOTTED_SCENES:
                plotted.append((entry.sample(), report.detections, name))
    if not results:
        fail_with_skip(skips)
    rows = ([row[name] for name in _COLUMNS] for result in results for row in _table_rows(result))
    output.write(ResultTable(_COLUMNS, rows), results, lambda: _print_scenes(results))
    if output.plot is not None:
        from ..figures.detections import detections_by_scene

        if len(results) > _PLOTTED_SCENES:
            print_message(f"The figure shows the first {_PLOTTED_SCENES} scenes.")
        save_figure(detections_by_scene(*zip(*plotted, strict=True)), output.plot, output.overwrite)
    end_with_skips(skips)


def _scene_record(name: str, report: Any, paths: list[str]) -> dict[str, Any]:
    """Return one scene's `SceneReport` as JSON data. `paths` has the path of each view."""
    return {
        "scene": name,
        "detections": [_detection_record(detection, paths) for detection in report.detections],
        "closest": report.closest and _detection_record(report.closest, paths),
        "reason": with_flags(report.reason),
    }


def _detection_record(detection: Any, paths: list[str]) -> dict[str, Any]:
    """Return a detection as JSON data, with its view as a path and its mask as COCO run lengths."""
    from ..detection import run_lengths

    return vars(detection) | {
        "corners": detection.corners,
        "view": paths[detection.view],
        "transform": detection.transform.tolist(),
        "mask": run_lengths(detection.mask),
    }


def _print_scenes(results: list[dict[str, Any]]) -> None:
    """Print each scene's record as a table of its detections, or as a sentence on why it has none."""
    for i, result in enumerate(results):
        print_heading(f"{result['scene']}: {quantity(len(result['detections']), 'object')}", is_first=not i)
        if result["detections"]:
            rows = [row | {"angle": round(row["angle"]) % 360} for row in _table_rows(result)]
            print_records(rows, _TEXT_FORMATS)
        else:
            print_table([[_explanation(result["closest"], result["reason"])]])


def _table_rows(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the detections of a scene's record, each with a value for every one of `_COLUMNS`."""
    return [result | found | dict(zip(_BOX, found["box"], strict=True)) for found in result["detections"]]


def _explanation(closest: dict[str, Any] | None, reason: str) -> str:
    """Return a sentence on why nothing was found."""
    if closest is None:
        return f"Nothing came close: {reason}."
    left, top, width, height = closest["box"]
    place = f"{width} × {height} at left {left}, top {top}"
    return f"Closest was {closest['label']} ({place}) with a score of {closest['score']:.2f}: {reason}."
