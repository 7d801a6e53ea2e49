"""The options that set a method's parameters, and the weights of its parts."""

import json
from typing import Annotated, Any

import typer


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text.strip()!r} is not a number.", param_hint=flag) from None


def parse_weights(given: list[str] | None) -> dict[str, float] | None:
    """Return the weights in values such as "color=0,edges=2"."""
    if not given:
        return None
    weights = {}
    for item in filter(str.strip, ",".join(given).split(",")):
        name, equals, number = item.partition("=")
        if not equals:
            raise typer.BadParameter(
                f"{item!r} must be PART=NUMBER, as in color=0.5.", param_hint="--weights"
            )
        if name.strip() in weights:
            raise typer.BadParameter(f"{name.strip()} is given twice.", param_hint="--weights")
        weights[name.strip()] = _number(number, "--weights")
    return weights


def parse_force(text: str | None) -> float | str | None:
    """Return a force's exponent, or "hybrid"."""
    return text if text in (None, "hybrid") else _number(str(text), "--force")


def parse_colors(given: list[str] | None) -> list[list[float]] | None:
    """Return a palette's colors from values such as "53,80,67"."""
    colors = [[_number(value, "--colors") for value in color.split(",")] for color in given or ()]
    if any(len(color) != 3 for color in colors):
        raise typer.BadParameter("a color must be three numbers, as in 53,80,67.", param_hint="--colors")
    return colors or None


def parse_clusterer(text: str | None) -> dict[str, Any] | None:
    """Return a store's entry for a clusterer such as 'sklearn.cluster.KMeans{"n_init": 3}'."""
    if text is None:
        return None
    name, brace, rest = text.partition("{")
    module, _, kind = name.strip().rpartition(".")
    try:
        parameters = json.loads(brace + rest) if brace else {}
    except ValueError as error:
        raise typer.BadParameter(f"its parameters are not JSON: {error}.", param_hint="--clusterer") from None
    return {"module": module, "class": kind, "parameters": parameters}


Weights = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PART=NUMBER,...",
        help="Multiply parts of the descriptor, as in color=0,edges=2. `fhdgpu info` lists a store's parts.",
    ),
]
Force = Annotated[str | None, typer.Option(metavar="R", help="The force's exponent, below 1, or hybrid.")]
ColorWeight = Annotated[
    float | None, typer.Option(min=0, help="The color histogram's weight; 0 leaves it out of the store.")
]
SpatialRadius = Annotated[float | None, typer.Option(help="For segments: mean shift's radius in pixels.")]
RangeRadius = Annotated[float | None, typer.Option(help="For segments: mean shift's radius in L*u*v*.")]
MinSize = Annotated[int | None, typer.Option(help="For segments: the fewest pixels in a region.")]
Clusterer = Annotated[
    str | None,
    typer.Option(
        metavar="CLASS",
        help="For segments: a class such as sklearn.cluster.KMeans, then any parameters as a JSON object.",
    ),
]
Colors = Annotated[
    list[str] | None,
    typer.Option(metavar="L,A,B", help="For palette: a layer's L*a*b* color. Give it once for each layer."),
]
