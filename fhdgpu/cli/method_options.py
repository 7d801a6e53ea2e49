"""The options that set a descriptor's parameters, and the weights of its parts."""

import json
from typing import Annotated, Any

import typer


def _parse_number(text: str, flag: str) -> float:
    """Return text as a number, or raise BadParameter for the option `flag`."""
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text.strip()!r} is not a number.", param_hint=flag) from None


def parse_weights(given: list[str] | None) -> dict[str, float] | None:
    """Return the weight of each part, from repeated values such as "color=0,edges=2"."""
    if not given:
        return None
    weights = {}
    for item in filter(str.strip, ",".join(given).split(",")):
        name, equals, number = item.partition("=")
        name = name.strip()
        if not equals:
            raise typer.BadParameter(
                f"{item!r} must be PART=NUMBER, as in color=0.5.", param_hint="--weights"
            )
        if name in weights:
            raise typer.BadParameter(f"{name} is given twice.", param_hint="--weights")
        weights[name] = _parse_number(number, "--weights")
    return weights


def parse_force(text: str | None) -> float | str | None:
    """Return a force's exponent, or "hybrid"."""
    if text is None or text == "hybrid":
        return text
    return _parse_number(text, "--force")


def parse_colors(given: list[str] | None) -> list[list[float]] | None:
    """Return a palette's colors from values such as "53,80,67"."""
    colors = [[_parse_number(value, "--colors") for value in color.split(",")] for color in given or ()]
    if any(len(color) != 3 for color in colors):
        raise typer.BadParameter("a color must be three numbers, as in 53,80,67.", param_hint="--colors")
    return colors or None


def parse_clusterer(text: str | None) -> dict[str, Any] | None:
    """Return the setting, as a store keeps it, for a clusterer such as 'sklearn.cluster.KMeans{"n_init": 3}'."""
    if text is None:
        return None
    name, brace, json_rest = text.partition("{")
    module, _, class_name = name.strip().rpartition(".")
    try:
        parameters = json.loads(brace + json_rest) if brace else {}
    except ValueError as error:
        raise typer.BadParameter(f"its parameters are not JSON: {error}.", param_hint="--clusterer") from None
    return {"module": module, "class": class_name, "parameters": parameters}


Weights = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PART=NUMBER,...",
        help="Multiply the weights of the descriptor's parts, as in color=0,edges=2. "
        "`fhdgpu info` lists a store's parts.",
    ),
]
Force = Annotated[
    str | None,
    typer.Option(metavar="R", help="The exponent r of the force 1 / distance^r, below 1; or hybrid."),
]
ColorWeight = Annotated[
    float | None, typer.Option(min=0, help="The color histogram's weight; 0 leaves it out of the store.")
]
SpatialRadius = Annotated[
    float | None, typer.Option(help="For segments: mean shift's spatial radius, in pixels.")
]
RangeRadius = Annotated[
    float | None, typer.Option(help="For segments: mean shift's color radius, in L*u*v* units.")
]
MinSize = Annotated[int | None, typer.Option(help="For segments: the fewest pixels in a region.")]
Clusterer = Annotated[
    str | None,
    typer.Option(
        metavar="CLASS",
        help="For segments: the class that groups regions into layers, such as sklearn.cluster.KMeans, "
        "followed by any parameters as a JSON object.",
    ),
]
Colors = Annotated[
    list[str] | None,
    typer.Option(metavar="L,A,B", help="For palette: a layer's L*a*b* color. Give it once for each layer."),
]
