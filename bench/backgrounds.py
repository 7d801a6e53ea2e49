"""Measure how well objects are found on grainy cards with soft shadows: python -m bench.backgrounds DATA

Cut-outs with known masks are laid on a white or gray card, given a shadow, and saved as JPEG. The score is the mean
intersection over union (IoU) of the object found with the mask. The thresholds were tuned with `--seed 0` on the
first two kinds of shadow, with butterflies and gray shapes. Other seeds draw other objects.

A second table says how often a drawn scale bar, caption, ruler or label along an edge is left out of the object.
"""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import fhdgpu

SIDES = (128, 256, 384, 512)
SHADOWS = ("drop", "around", "cast", "two lamps", "tinted")
LEGENDS = ("bar", "bar and text", "caption", "ruler", "label")


def butterfly(data, rng):
    """Return a photograph of a butterfly from the Leeds set, and its mask."""
    paths = sorted(Path(data, "leeds-butterfly/images").glob("*/*.jpg"))
    path = paths[rng.integers(len(paths))]
    mask = Image.open(path.parents[2] / "masks" / path.parent.name / f"{path.stem}.png")
    return Image.open(path).convert("RGB"), mask.convert("L")


def household_object(data, rng):
    """Return a COIL object, cut from its dark backdrop by a threshold."""
    name = f"coil-100/obj{rng.integers(1, 101)}__{5 * rng.integers(72)}.webp"
    image = Image.open(Path(data, name)).convert("RGB")
    mask = ndimage.binary_opening(ndimage.binary_fill_holes(np.max(image, axis=2) > 55), iterations=2)
    return image, Image.fromarray(mask).convert("L")


def gray_shape(data, rng):
    """Return a leaf's silhouette in unevenly lit gray or white, which only its edge tells from a shadow."""
    paths = sorted(Path(data, "leaves").glob("*/*.png"))
    mask = Image.open(paths[rng.integers(len(paths))]).convert("L")
    mask.thumbnail((256, 256))
    shading = _noise(rng, mask.size[::-1], blur=20)
    levels = rng.uniform(70, 245) + 8 * shading
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8)).convert("RGB"), mask


CUTOUTS = {"butterflies": butterfly, "household objects": household_object, "gray shapes": gray_shape}


def _noise(rng, shape, blur):
    """Return blurred Gaussian noise with a standard deviation of 1."""
    noise = ndimage.gaussian_filter(rng.normal(size=shape), blur)
    return noise / noise.std()


def _shadow(rng, alpha, kind):
    """Return the fraction of the light that is missing, for each pixel and channel."""
    side = len(alpha)
    blur = side * rng.uniform(0.015, 0.04)
    depth = rng.uniform(0.2, 0.55)

    def dropped():
        """Return the object's mask, shifted in a random direction and blurred."""
        angle = rng.uniform(0, 2 * np.pi)
        offset = side * rng.uniform(0.02, 0.06) * np.array([np.sin(angle), np.cos(angle)])
        return ndimage.gaussian_filter(ndimage.shift(alpha, offset, order=1), blur)

    if kind == "around":
        shadow = np.minimum(2 * ndimage.gaussian_filter(alpha, blur), 1)
    elif kind == "cast":
        # The object stands on the card. Its shadow leans away, and is sharpest at its foot.
        foot = np.flatnonzero(alpha.any(axis=1))[-1]
        lean = rng.choice([-1, 1]) * rng.uniform(0.3, 0.8)
        flat = ndimage.affine_transform(alpha, [[1.5, 0], [lean, 1]], (-0.5 * foot, -lean * foot), order=1)
        height = np.clip((foot - np.arange(side)) / (0.4 * side), 0, 1)[:, None]
        near = ndimage.gaussian_filter(flat, blur / 2)
        shadow = (1 - height) * near + height * ndimage.gaussian_filter(flat, 1.5 * blur)
    elif kind == "two lamps":
        shadow = 0.6 * (dropped() + dropped())
    else:
        shadow = dropped()
    tint = (1.08, 1, 0.88) if kind == "tinted" else (1, 1, 1)  # daylight fills a lamp's shadow with blue
    return depth * shadow[..., None] * tint


def photograph(rng, cutout, shadow):
    """Return a JPEG's pixels of the cut-out on a card, and the true mask."""
    image, mask = (part.crop(cutout[1].getbbox()) for part in cutout)
    side = int(rng.choice(SIDES))
    scale = side * rng.uniform(0.5, 0.8) / max(image.size)
    size = [max(round(scale * length), 1) for length in image.size]
    corner = tuple(int((side - length) * rng.uniform(0.35, 0.65)) for length in size)
    colors = Image.new("RGB", (side, side))
    colors.paste(image.resize(size, Image.Resampling.LANCZOS), corner)
    cover = Image.new("L", (side, side))
    cover.paste(mask.resize(size, Image.Resampling.BILINEAR), corner)
    alpha = np.asarray(cover) / 255

    level = rng.uniform(235, 255) if rng.random() < 0.5 else rng.uniform(120, 210)
    slope = np.tensordot(rng.uniform(-0.06, 0.06, 2), np.indices(alpha.shape) / side - 0.5, 1)
    grain = rng.uniform(1, 7) * _noise(rng, alpha.shape, blur=rng.uniform(0, 1))
    card = (level * (1 + slope) + grain)[..., None] * rng.uniform(0.98, 1.02, 3)
    card *= 1 - _shadow(rng, alpha, shadow)
    pixels = card + alpha[..., None] * (np.asarray(colors) - card) + rng.normal(0, 1, card.shape)

    file = io.BytesIO()
    quality = int(rng.integers(70, 96))
    Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file)), alpha >= 0.5


def with_legend(rng, image, kind):
    """Return an image with a legend drawn near a random edge, and the mask of the legend's bounding box."""
    side = len(image)
    canvas = Image.new("RGBA", (side, side))
    draw = ImageDraw.Draw(canvas)
    ink = "black" if image[0, 0].mean() > 190 or rng.random() < 0.5 else "white"
    font = ImageFont.load_default(max(side * rng.uniform(0.03, 0.06), 8))
    left = side * rng.uniform(0.03, 0.5)
    right = left + side * rng.uniform(0.2, 0.45)
    bottom = side * rng.uniform(0.95, 0.99)
    top = bottom - side * rng.uniform(0.06, 0.09)
    if kind.startswith("bar"):
        top = bottom - side * rng.uniform(0.004, 0.025)
        draw.rectangle((left, top, right, bottom), ink)
    if kind == "bar and text":
        draw.text(((left + right) / 2, top - 2), f"{rng.choice([5, 20, 100])} um", ink, font, "md")
    if kind == "caption":
        draw.text((left / 2, bottom), f"Specimen {rng.integers(10_000)}", ink, font, "ld")
    if kind == "ruler":
        draw.rectangle((0.05 * side, top, 0.95 * side, side), "khaki")
        for x in np.linspace(0.08, 0.92, 20) * side:
            draw.line((x, top, x, (top + bottom) / 2), "black")
    if kind == "label":
        draw.rectangle((left, top, right, bottom), "wheat", "black")
        draw.text((left + 3, (top + bottom) / 2), f"No. {rng.integers(100)}", "black", font, "lm")
    canvas = canvas.rotate(90 * rng.integers(4))
    left, top, right, bottom = canvas.getbbox()
    box = np.zeros((side, side), bool)
    box[top:bottom, left:right] = True
    file = io.BytesIO()
    Image.alpha_composite(Image.fromarray(image).convert("RGBA"), canvas).convert("RGB").save(
        file, "JPEG", quality=90
    )
    return np.asarray(Image.open(file)), box


def print_legends(options, rng):
    """Print the share of each kind of legend that is left out. Those that overlap the object are drawn again."""
    print("| cut-outs |", " | ".join(LEGENDS), "|")
    for name, draw in CUTOUTS.items():
        is_left_out = np.empty((len(LEGENDS), options.count))
        for kind, trial in np.ndindex(is_left_out.shape):
            overlaps = True
            while overlaps:
                image, truth = photograph(rng, draw(options.data, rng), "drop")
                image, box = with_legend(rng, image, LEGENDS[kind])
                overlaps = (box & truth).any()
            found = fhdgpu.find_objects(image) > 0
            is_left_out[kind, trial] = found[truth].any() and not found[box].any()
        print(
            f"| {name} |", " | ".join(f"{share:.0%}" for share in is_left_out.mean(axis=1)), "|", flush=True
        )


def print_shadows(options, rng):
    """Print the mean IoU for each kind of cut-out and of shadow."""
    print("| cut-outs |", " | ".join(SHADOWS), "| mean |")
    for name, draw in CUTOUTS.items():
        scores = np.empty((len(SHADOWS), options.count))
        for kind, trial in np.ndindex(scores.shape):
            image, truth = photograph(rng, draw(options.data, rng), SHADOWS[kind])
            found = fhdgpu.find_objects(image) > 0
            scores[kind, trial] = (found & truth).sum() / (found | truth).sum()
        means = [*scores.mean(axis=1), scores.mean()]
        print(f"| {name} |", " | ".join(f"{mean:.3f}" for mean in means), "|", flush=True)


def main():
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=40, help="images for each cell of the table")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    print_shadows(options, rng)
    print_legends(options, rng)


if __name__ == "__main__":
    main()
