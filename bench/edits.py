"""The edits that make copies for `bench.duplicates`. Each takes a PIL image and a random generator."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

FILTERS = [
    Image.Resampling.BILINEAR,
    Image.Resampling.BICUBIC,
    Image.Resampling.LANCZOS,
    Image.Resampling.BOX,
]
WORDS = ["© 2024 Studio", "SAMPLE", "example.com", "PREVIEW", "photo archive"]


def pick(rng, options):
    """Return one of the options at random."""
    return options[rng.integers(len(options))]


def scale(image, factor, rng):
    """Return an image resized by a factor, with a random filter."""
    return image.resize([round(side * factor) for side in image.size], pick(rng, FILTERS))


def resized(image, rng):
    """Shrink an image to between 0.4 and 0.9 of its size."""
    return scale(image, rng.uniform(0.4, 0.9), rng)


def enlarged(image, rng):
    """Enlarge an image by a factor from 1.3 to 2."""
    factor = rng.uniform(1.3, 2)
    return image.resize([round(side * factor) for side in image.size], pick(rng, FILTERS[:3]))


def recompressed(image, rng):
    """Return the image as it is: `encode` saves this kind at a low quality."""
    return image


def cropped(image, rng):
    """Cut up to 12% off each side."""
    left, top, right, bottom = rng.uniform(0, 0.12, 4) * np.tile(image.size, 2)
    return image.crop((round(left), round(top), image.width - round(right), image.height - round(bottom)))


def padded(image, rng):
    """Add a white, black or gray border to two or four sides."""
    across, down = (rng.uniform(0.03, 0.2, 2) * image.size).astype(int).tolist()
    border = pick(rng, [(across, down), (across, 0), (0, down)])
    return ImageOps.expand(image, border, pick(rng, ["white", "black", "gray"]))


def mirrored(image, rng):
    """Swap left and right."""
    return ImageOps.mirror(image)


def turned(image, rng):
    """Rotate by a multiple of 90°."""
    return image.rotate(pick(rng, [90, 180, 270]), expand=True)


def tilted(image, rng):
    """Rotate by 2° to 15°, with white or black corners."""
    angle = rng.uniform(2, 15) * pick(rng, [-1, 1])
    fill = pick(rng, ["white", "black"])
    return image.rotate(angle, Image.Resampling.BICUBIC, expand=pick(rng, [False, True]), fillcolor=fill)


def brightened(image, rng):
    """Brighten, or less often darken, by a factor from 1.08 to 1.3."""
    return ImageEnhance.Brightness(image).enhance(rng.uniform(1.08, 1.3) ** pick(rng, [1, 1, -1]))


def watermarked(image, rng):
    """Write words in a corner, opaque or not, or large and translucent across the middle."""
    words = pick(rng, WORDS)
    is_central = rng.random() < 0.3
    width_fraction = rng.uniform(0.6, 0.9) if is_central else rng.uniform(0.25, 0.45)
    font = ImageFont.load_default(
        100 * width_fraction * image.width / ImageFont.load_default(100).getlength(words)
    )
    x, y, anchor = (
        (0.5, 0.5, "mm")
        if is_central
        else pick(rng, [(0.97, 0.97, "rd"), (0.03, 0.97, "ld"), (0.03, 0.03, "la")])
    )
    opacity = rng.uniform(0.25, 0.5) if is_central else pick(rng, [0.5, 0.7, 1])
    coverage = Image.new("L", image.size)
    ImageDraw.Draw(coverage).text(
        (x * image.width, y * image.height), words, round(255 * opacity), font, anchor
    )
    is_light = np.asarray(image)[np.asarray(coverage) > 0].mean() > 150
    ink = pick(rng, ["black", "gray", "red"] if is_light else ["white", "white", "yellow"])
    return Image.composite(Image.new("RGB", image.size, ink), image, coverage)


def combined(image, rng):
    """Apply one of the other edits, and then resize."""
    edit = pick(rng, [cropped, padded, mirrored, turned, brightened, watermarked])
    return scale(edit(image, rng), rng.uniform(0.6, 0.9), rng)


EDITS = [
    resized,
    enlarged,
    recompressed,
    cropped,
    padded,
    mirrored,
    turned,
    tilted,
    brightened,
    watermarked,
    combined,
]


def encode(image, edit, rng):
    """Return the bytes of a JPEG file that holds the edited image."""
    quality = rng.integers(30, 70) if edit is recompressed else rng.integers(70, 96)
    file = io.BytesIO()
    edit(image.convert("RGB"), rng).save(file, "JPEG", quality=int(quality))
    return file.getvalue()


def draw_page(words, font_size):
    """Return a page of text with nine words on a line."""
    page = Image.new("RGB", (44 * font_size, 62 * font_size), "white")
    lines = [" ".join(words[start : start + 9]) for start in range(0, len(words), 9)]
    font = ImageFont.load_default(font_size)
    ImageDraw.Draw(page).multiline_text(
        (3 * font_size,) * 2, "\n".join(lines), "black", font, spacing=font_size // 2
    )
    return page


def random_word(rng, length):
    """Return a word of random letters and digits."""
    return "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz0123456789"), length))


def pages_with_other_word(rng):
    """Return two pages that differ in one word, which ends its line so that nothing else moves."""
    words = [random_word(rng, rng.integers(2, 9)) for _ in range(9 * 34)]
    other_words = words.copy()
    position = 9 * rng.integers(34) + 8
    other_words[position] = pick(rng, ["", random_word(rng, len(words[position]))])
    font_size = int(rng.integers(12, 25))
    return draw_page(words, font_size), draw_page(other_words, font_size)


def with_print(image, words, ink):
    """Return a product with a small print on its middle."""
    printed = image.convert("RGB")
    font = ImageFont.load_default(image.width // 18)
    ImageDraw.Draw(printed).text((image.width / 2, image.height * 0.55), words, ink, font, "mm")
    return printed


def products_with_other_print(image, rng):
    """Return one photograph twice: with a print, and without it or with another."""
    is_light = np.mean(image.convert("L").getpixel((image.width // 2, int(image.height * 0.55)))) > 128
    ink = "black" if is_light else "white"
    return with_print(image, random_word(rng, 4), ink), with_print(
        image, pick(rng, ["", random_word(rng, 4)]), ink
    )


def products_in_other_color(image, rng):
    """Return a photograph, and the same with all but its white background tinted by 12 to 30 gray levels."""
    pixels = np.asarray(image.convert("RGB"), float)
    tint = rng.permutation([1, 0, -1]) * rng.uniform(12, 30)
    on_product = ((250 - pixels.min(axis=2, keepdims=True)) / 30).clip(0, 1)
    return image.convert("RGB"), Image.fromarray((pixels + on_product * tint).clip(0, 255).astype(np.uint8))
