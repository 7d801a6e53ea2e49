"""The options that set a descriptor's parameters, and those of a comparison."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer

from . import options


def _parse_number(text: str, flag: str) -> float:
    """Return text as a number, or raise BadParameter for the option `flag`."""
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text.strip()!r} is not a number.", param_hint=flag) from None


def _parse_weights(given: list[str] | None) -> dict[str, float] | None:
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


def _parse_force(text: str) -> float | str:
    """Return a force's exponent, or "hybrid"."""
    return text if text == "hybrid" else _parse_number(text, "--force")


def _parse_color(text: str) -> list[float]:
    """Return a palette's color from a value such as "53,80,67"."""
    color = [_parse_number(value, "--colors") for value in text.split(",")]
    if len(color) != 3:
        raise typer.BadParameter("a color must be three numbers, as in 53,80,67.")
    return color


def _parse_classes(text: str) -> list[int]:
    """Return the labels in a value such as "1,3,18"."""
    try:
        return [int(label) for label in text.split(",")]
    except ValueError:
        raise typer.BadParameter("it must be whole numbers, as in 1,3,18.") from None


def _parse_clusterer(text: str) -> dict[str, Any]:
    """Return the setting, as a store keeps it, for a clusterer such as 'sklearn.cluster.KMeans{"n_init": 3}'."""
    name, brace, json_rest = text.partition("{")
    module, _, class_name = name.strip().rpartition(".")
    try:
        parameters = json.loads(brace + json_rest) if brace else {}
    except ValueError as error:
        raise typer.BadParameter(f"its parameters are not JSON: {error}.") from None
    return {"module": module, "class": class_name, "parameters": parameters}


Method = Literal[
    "composite",
    "quantiles",
    "segments",
    "levels",
    "palette",
    "layout",
    "compass",
    "gfd",
    "colors",
    "network",
    "composite+network",
]
Force = Annotated[
    Any,
    typer.Option(
        metavar="R", parser=_parse_force, help="The exponent r of the force 1 / distance^r, or hybrid."
    ),
]


@dataclass(frozen=True)
class Settings:
    """A descriptor's settings. None stands for one that was not given."""

    method: Annotated[Method | None, typer.Option(help="The descriptor; composite by default.")] = None
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For a network: its name on the Hugging Face hub, or its folder; facebook/dinov2-small by default.",
        ),
    ] = None
    layers: options.Layers = None
    directions: Annotated[
        int | None, typer.Option("--directions", "--n-directions", min=2, help="An even number.")
    ] = None
    normalization: Annotated[
        Literal["balanced", "total", "sum", "minmax"] | None, typer.Option(help="Of the histograms.")
    ] = None
    force: Force = None
    color_weight: Annotated[
        float | None, typer.Option(min=0, help="The color histogram's weight; 0 leaves it out of the store.")
    ] = None
    spatial_radius: Annotated[
        float | None, typer.Option(help="For segments: mean shift's spatial radius, in pixels.")
    ] = None
    range_radius: Annotated[
        float | None, typer.Option(help="For segments: mean shift's color radius, in L*u*v* units.")
    ] = None
    min_size: Annotated[int | None, typer.Option(help="For segments: the fewest pixels in a region.")] = None
    clusterer: Annotated[
        Any,
        typer.Option(
            metavar="CLASS",
            parser=_parse_clusterer,
            help="For segments: the class that groups regions into layers, such as sklearn.cluster.KMeans, "
            "followed by any parameters as a JSON object.",
        ),
    ] = None
    colors: Annotated[
        list[str] | None,
        typer.Option(
            metavar="L,A,B",
            parser=_parse_color,
            help="For palette: a layer's L*a*b* color. Give it once for each layer.",
        ),
    ] = None
    classes: Annotated[
        Any,
        typer.Option(
            metavar="LABEL,...",
            parser=_parse_classes,
            help="For layout: the labels or COCO category ids to describe; by default 1 to --layers.",
        ),
    ] = None
    object: options.Object = None
    max_side: Annotated[
        int | None,
        typer.Option(
            min=0, help="Scale larger objects down to this; 256 by default (128 for compass), 0 for never."
        ),
    ] = None

    def given(self) -> dict[str, Any]:
        """Return the settings that were given, as a store names them."""
        settings = vars(self).copy()
        settings["n_layers"] = settings.pop("layers") or len(self.colors or self.classes or ()) or None
        settings["n_directions"] = settings.pop("directions")
        given = {name: value for name, value in settings.items() if value is not None}
        if self.max_side == 0:
            given["max_side"] = None
        return given


@dataclass(frozen=True)
class Comparison:
    """How images are compared and ranked."""

    alpha: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="The weight of the layers' shapes; their spatial relations get the rest."
        ),
    ] = 0.5
    matching: Annotated[
        Literal["aligned", "greedy", "optimal"],
        typer.Option(
            help="How the layers of two objects are paired. All but aligned need the method segments."
        ),
    ] = "aligned"
    invariance: options.Invariance = None
    weights: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PART=NUMBER,...",
            help="Multiply the weights of the descriptor's parts, as in color=0,edges=2. "
            "`fhdgpu info` lists a store's parts. They replace those of `fhdgpu tune`.",
        ),
    ] = None
    rerank: Annotated[
        bool,
        typer.Option("--rerank", help="Reorder the nearest images by diffusion over their neighbor graph."),
    ] = False
    rerank_depth: Annotated[
        int | None,
        typer.Option(
            min=2, help="Re-rank this many of the nearest images in place of 1,000; fewer is quicker."
        ),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Return the options as `Index.search` takes them."""
        arguments = vars(self) | {"weights": _parse_weights(self.weights)}
        arguments["rerank"] = arguments.pop("rerank_depth") or self.rerank
        return arguments
