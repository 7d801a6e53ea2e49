"""The `fhdgpu detect` command, which finds known objects in scenes."""

from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .detection_results import DetectionResults
from .groups import with_option_groups
from .output import PlottedOutput
from .progress import progress_bar
from .terminal import end_with_skips, fail_with_skip, print_message, save_figure

_PLOTTED_SCENES = 6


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
    angles: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="FROM TO", help="The range of objects' rotations in degrees, such as -20 20."),
    ] = None,
    mirror: Annotated[bool, typer.Option(help="Look for mirror images of the views too.")] = True,
    max_count: Annotated[int | None, typer.Option(min=1, help="The most objects to find in a scene.")] = None,
    least_score: Annotated[
        float, typer.Option(min=0, max=1, help="Refuse objects with a lower score.")
    ] = 0.5,
    region: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="LEFT TOP WIDTH HEIGHT", help="Search only this part of each scene."),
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
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Score the run against these COCO annotations, and use their ids."),
    ] = None,
    output: PlottedOutput,
    plot_folder: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Draw each scene into this folder.")
    ] = None,
    plot_views: Annotated[Path | None, options.file_option("Draw what was learned from the views.")] = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Find known objects in scenes, given views of them.

    A view is an image of one object, such as a catalogue image. Its label is its folder's name, or its file's if
    several views all lie in one folder. A store keeps what is learned from its views, so later runs start sooner.
    The file of -o is updated as scenes are done. A .json file gets COCO results, unless --json is given.
    """
    if scales and scales[0] > scales[1]:
        raise typer.BadParameter("The first value of --scales must not be greater than the second.")
    from ..descriptors import Compass
    from ..detection import Detector
    from ..detection.coco import Truth
    from ..images import cause_of
    from ..inputs import Inputs

    files = [*output.files, *filter(None, [plot_views]), *(plot_folder.glob("*.png") if plot_folder else ())]
    inputs = Inputs(options.expand_stdin(scenes), ignored=options.earlier_results(*files))
    entries = list(inputs.entries())
    if not entries:
        raise ValueError("There are no images among the scenes.")
    sources = (labels.labels, truth, *(entry.file.path for entry in entries))
    output.check(*sources)
    if plot_views is not None:
        options.check_output(plot_views, output.overwrite, *sources, *output.files)
    annotations = Truth.read(truth) if truth else None
    detector = Detector(
        Compass(object=object) if object else None,
        scales=scales,
        angles=angles,
        mirror=mirror,
        max_count=max_count,
        least_score=least_score,
        verify=verify,
        least_agreement=least_agreement,
        device=device,
        n_jobs=jobs,
    )
    with progress_bar("Learning the views", unit=None):
        detector.fit(views, **vars(labels))
    if plot_views is not None:
        save_figure(_figures().plot_views(detector), plot_views, output.overwrite)

    plotted: list[tuple[Any, list[Any], str]] = []
    skips = []
    results = DetectionResults(output, detector, annotations)
    with closing(results), progress_bar("Searching", "scenes") as show:
        for done, entry in enumerate(entries):
            show(done, len(entries))
            name = inputs.name_of(entry)
            try:
                if entry.problem:
                    raise ValueError(entry.problem)
                image_id = annotations.image_id(name) if annotations else done + 1
                report = detector.examine(entry.sample(), region)
            except (OSError, ValueError) as error:
                skips.append((name, cause_of(error.__cause__ or error)))  # type: ignore[arg-type]
                continue
            results.add(name, image_id, report)
            if plot_folder is not None:
                plot_folder.mkdir(parents=True, exist_ok=True)
                figure = _figures().detections(entry.sample(), report.detections, name)
                save_figure(figure, plot_folder / f"{done + 1:04}-{Path(name).stem}.png", output.overwrite)
            if output.plot is not None and len(plotted) < _PLOTTED_SCENES:
                plotted.append((entry.sample(), report.detections, name))
    if len(skips) == len(entries):
        fail_with_skip(skips)
    if output.plot is not None:
        if len(entries) - len(skips) > _PLOTTED_SCENES:
            print_message(f"The figure shows the first {_PLOTTED_SCENES} scenes. --plot-folder draws each.")
        save_figure(
            _figures().detections_by_scene(*zip(*plotted, strict=True)), output.plot, output.overwrite
        )
    end_with_skips(skips)


def _figures() -> Any:
    """Return the module of detection's figures, which is slow to import and often not needed."""
    return import_module("fhdgpu.figures.detections")
