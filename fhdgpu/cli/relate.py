"""`fhdgpu relate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .terminal import print_json, print_table, save


def _force(text: str) -> Any:
    try:
        return text if text == "hybrid" else float(text)
    except ValueError:
        raise typer.BadParameter("it must be a number or hybrid.") from None


def relate(
    a: Annotated[
        Path,
        typer.Argument(
            metavar="A", help="The argument: a mask that is white on black, dark on white, or opaque."
        ),
    ],
    b: Annotated[Path, typer.Argument(metavar="B", help="The referent, in a picture of the same size.")],
    force: Annotated[
        str, typer.Option(callback=_force, help="r, for the force 1 / distance^r, or hybrid.")
    ] = "0",
    angle: Annotated[
        float | None,
        typer.Option(help="Also give the degree for this direction, counter-clockwise from the right."),
    ] = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """Say where one object lies relative to another."""
    options.check_output(plot, overwrite, a, b)
    from .. import forces
    from ..images import read_shape

    masks = read_shape(a), read_shape(b)
    found = forces.relate(*masks, force=force, device=device)
    facts = {
        name: getattr(found, name)
        for name in ("phrase", "angle", "strength", "right", "above", "left", "below")
    }
    facts |= {} if angle is None else {"degree": found.degree(angle)}
    if json:
        print_json(facts)
    else:
        shown = {name: value if name == "phrase" else f"{value:.2f}" for name, value in facts.items()}
        print_table((shown | {"angle": f"{found.angle:.1f}°"}).items())
    if plot is not None:
        from .. import figures

        save(figures.relation(*masks, found), plot, overwrite)
