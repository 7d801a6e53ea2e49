"""`fhdgpu detect`."""

from typing import Annotated, Any

import typer

from . import options
from .label_options import FileColumn, LabelColumn
from .progress import progress_bar
from .terminal import count, end_with_skips, fail_with_skip, print_heading, print_json, print_table, save, say

_PLOTTED_SCENES = 6
_HEADINGS = "label", "score", "left", "top", "width", "height", "angle", "scale", "mirrored", "view"


def detect(
    store: options.StorePath,
    scenes: Annotated[list[str], options.pictures_argument("SCENE...")],
    labels: options.Labels = None,
    file_column: FileColumn = None,
    label_column: LabelColumn = None,
    label_pattern: options.LabelPattern = None,
    scales: Annotated[
        tuple[float, float] | None,
        typer.Option(
            metavar="LOW HIGH",
            min=0.1,
            max=4,
            help="Objects' sizes against their views; estimated by default.",
        ),
    ] = None,
    verify: Annotated[
        bool, typer.Option(help="Lay the views over the scene. Otherwise descriptors alone decide.")
    ] = True,
    least_agreement: Annotated[
        float, typer.Option(min=0, max=1, help="How well a view must match to confirm an object.")
    ] = 0.5,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Find the objects of a store, extracted with --method compass, in scenes."""
    options.only_one(labels=labels, label_pattern=label_pattern)
    if scales and scales[0] > scales[1]:
        raise typer.BadParameter("The lower of --scales comes first.")
    from ..detection import Detector
    from ..images import cause_of
    from ..inputs import Inputs
    from ..labels import store_labels
    from ..store import open_store

    opened, inputs = open_store(store), Inputs(options.expand(scenes), ignored=options.earlier_results(plot))
    if (method := opened.settings["method"]) != "compass":
        raise ValueError(f"{store} holds {method} descriptors. Detection needs `extract --method compass`.")
    if not (entries := list(inputs.entries())):
        raise ValueError("There are no pictures among the scenes.")
    options.check_output(plot, overwrite, labels, *(entry.file.path for entry in entries))
    names = store_labels(
        opened, labels, label_pattern=label_pattern, file_column=file_column, label_column=label_column
    )
    if len(opened) > 1 and labels is None and label_pattern is None and len(set(names)) == 1:
        raise ValueError(
            f"All views have one label, their folder's name {names[0]}. Give --label-pattern or --labels."
        )
    detector = Detector(
        scales=scales, verify=verify, least_agreement=least_agreement, device=device, n_jobs=jobs
    )
    detector.fit(opened, names)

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
                found = detector.detect(entry.sample())
            except (OSError, ValueError) as error:
                skips.append((name, cause_of(error.__cause__ or error)))  # type: ignore[arg-type]
                continue
            results.append({"scene": name, "detections": [_record(one, opened.paths) for one in found]})
            if plot is not None and len(plotted) < _PLOTTED_SCENES:
                plotted.append((entry.sample(), found, name))
    if not results:
        fail_with_skip(skips)
    if json:
        print_json(results)
    else:
        _print(results)
    if plot is not None:
        from ..figures.detections import detections_by_scene

        if len(results) > _PLOTTED_SCENES:
            say(f"The figure shows the first {_PLOTTED_SCENES} scenes.")
        save(detections_by_scene(*zip(*plotted, strict=True)), plot, overwrite)
    end_with_skips(skips)


def _record(detection: Any, paths: list[str]) -> dict[str, Any]:
    from ..detection import run_lengths

    return vars(detection) | {
        "corners": detection.corners,
        "view": paths[detection.view],
        "mask": run_lengths(detection.mask),
    }


def _print(results: list[dict[str, Any]]) -> None:
    for i, result in enumerate(results):
        print_heading(f"{result['scene']}: {count(len(result['detections']), 'object')}", is_first=not i)
        rows = [
            [
                one["label"], f"{one['score']:.3f}", *one["box"], f"{round(one['angle']) % 360}°",
                f"{one['scale']:.2f}", "yes" if one["mirrored"] else "no", one["view"],
            ]
            for one in result["detections"]
        ]  # fmt: skip
        if rows:
            print_table([_HEADINGS, *rows], numbers=range(1, 8))
