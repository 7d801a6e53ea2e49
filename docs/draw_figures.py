"""Redraw the manual's images, from fhdgpu's own results on drawn butterflies and shapes."""

import io
from pathlib import Path

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image
from skimage import data, draw

import fhdgpu
from fhdgpu.drawings import draw_butterflies

FOLDER = Path(__file__).parent


def draw_search(butterflies):
    """Return a figure of three butterflies, each beside its three nearest neighbors."""
    species, images = zip(*butterflies, strict=True)
    descriptor = fhdgpu.FHD()
    nearest = fhdgpu.Index(descriptor.transform(list(images)), descriptor.metric).all_neighbors(k=3).ids
    rows = [[query, *nearest[query]] for query in (1, 3, 7)]
    return fhdgpu.figures.neighbors(
        [[images[index] for index in row] for row in rows],
        [[species[index] for index in row] for row in rows],
    )


def draw_relations():
    """Return the scene graph of a small map."""
    places = {
        "lake": shapely.Point(0, 0).buffer(13) - shapely.Point(0, -3).buffer(7),
        "island": shapely.Point(0, -4).buffer(4),
        "forest": shapely.box(17, -11, 31, 15),
        "hut": shapely.box(21, -10, 27, -6),
        "town": shapely.box(-7, 18, 7, 24),
    }
    pairs = [("island", "lake"), ("hut", "forest"), ("town", "lake"), ("forest", "lake")]
    figure = fhdgpu.figures.scene_graph(places, fhdgpu.relation_table(places, pairs=pairs))
    figure.set_size_inches(4.2, 3.6)  # A small figure keeps its words legible in the overview.
    return figure


def draw_detections(butterflies):
    """Return a figure of the butterflies that are detected after three were pasted into a photograph."""
    species, images = zip(*butterflies[:8], strict=True)
    scene = Image.fromarray(data.coffee()).crop((60, 0, 540, 400))
    for index, side, angle, corner in (
        (1, 170, 25, (0, 170)),
        (3, 130, -40, (290, 10)),
        (7, 150, 160, (280, 210)),
    ):
        cutout = Image.fromarray(images[index])
        cutout.putalpha(Image.fromarray(fhdgpu.find_objects(images[index]) > 0))
        cutout = cutout.resize((side, side)).rotate(angle, Image.Resampling.BICUBIC, expand=True)
        scene.paste(cutout, corner, mask=cutout)
    pixels = np.asarray(scene)
    return fhdgpu.figures.detections(pixels, fhdgpu.Detector().fit(list(images), species).detect(pixels))


def draw_layouts():
    """Return a figure of a rotated and shrunken scene of four classes, beside its nearest three of 200."""
    rng = np.random.default_rng(0)
    scenes = np.zeros((200, 256, 256), np.uint8)
    for scene in scenes:
        for label in [1, 2, 3, 4] * 2:
            center, radii = rng.uniform(45, 210, 2), rng.uniform(12, 40, 2)
            scene[draw.ellipse(*center, *radii, rotation=rng.uniform(0, np.pi))] = label
    query = np.asarray(Image.fromarray(scenes[0, ::2, ::2]).rotate(135, expand=True))
    descriptor = fhdgpu.FHD(fhdgpu.Layout(4))
    index = fhdgpu.Index(descriptor.transform(list(scenes)), descriptor.metric)
    found = index.search(descriptor.transform([query]), 3, invariance="rotation")
    colors = np.array([(0, 0, 0, 0), *(colormaps["tab10"](range(4), bytes=True))], np.uint8)
    captions = map("{:.3f} at {:.0f}°".format, found.distances[0], found.angles[0])
    shown = [query, *scenes[found.ids[0]]]
    return fhdgpu.figures.neighbors([[colors[scene] for scene in shown]], [["", *captions]])


def side_by_side(panels):
    """Return one figure that shows the given figures in a row, under their titles."""
    overview = Figure(figsize=(13, 4), layout="constrained")
    for axes, (title, figure) in zip(overview.subplots(1, len(panels)), panels.items(), strict=True):
        rendered = io.BytesIO()
        figure.savefig(rendered, format="png", dpi=150, bbox_inches="tight")
        axes.imshow(Image.open(rendered))
        axes.set_title(title, fontsize=14)
        axes.set_anchor("N")
        axes.set_axis_off()
    return overview


def draw_speed():
    """Return a bar for each row of the first table in benchmarks.md."""
    page = (FOLDER / "benchmarks.md").read_text(encoding="utf-8")
    table = page[page.index("| work |") :].partition("\n\n")[0]
    works, _, peers, ratios = zip(
        *(line.strip("| ").split(" | ") for line in table.splitlines()[2:]), strict=True
    )
    figure = Figure(figsize=(7.5, 0.8 + 0.36 * len(works)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlim=(1, 2000), xlabel="times faster than the peer")
    bars = axes.barh(works, list(map(float, ratios)), color="#2f6fbd")
    axes.bar_label(bars, [f"{ratio}× {peer}" for ratio, peer in zip(ratios, peers, strict=True)], padding=4)
    axes.set_xticks([1, 10, 100], ["1", "10", "100"])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    draw_speed().savefig(FOLDER / "speed.png", dpi=110)
    drawn = draw_butterflies(96)
    panels = {"Search": draw_search(drawn), "Relate": draw_relations(), "Detect": draw_detections(drawn)}
    side_by_side(panels).savefig(FOLDER / "overview.png", dpi=110)
    fhdgpu.figures.decomposition(drawn[1][1]).savefig(FOLDER / "decomposition.png")
    draw_layouts().savefig(FOLDER / "layout.png")
