"""The edits that make copies for `bench.duplicates`. Each takes a PIL image and a random generator."""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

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


def saturated(image, rng):
    """Strengthen, or less often weaken, the colors by a factor from 1.2 to 1.7."""
    return ImageEnhance.Color(image).enhance(rng.uniform(1.2, 1.7) ** pick(rng, [1, 1, -1]))


def sharpened(image, rng):
    """Sharpen with an unsharp mask or a 3 × 3 kernel."""
    mask = ImageFilter.UnsharpMask(rng.uniform(1, 2), int(rng.integers(60, 151)))
    return image.filter(pick(rng, [mask, ImageFilter.SHARPEN]))


def blurred(image, rng):
    """Blur with a Gaussian of 0.4 to 1.5 pixels."""
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.5)))


def noisy(image, rng):
    """Add Gaussian noise of 1 to 6 gray levels."""
    pixels = np.asarray(image) + rng.normal(0, rng.uniform(1, 6), (image.height, image.width, 3))
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def scaled_by_nearest(image, rng):
    """Shrink or enlarge by a factor of up to 2, by dropping or repeating pixels."""
    factor = rng.uniform(1.1, 2) ** pick(rng, [1, -1])
    return image.resize([round(side * factor) for side in image.size], Image.Resampling.NEAREST)


def scaled_by_opencv(image, rng):
    """Shrink or enlarge by a factor of up to 2.5, with filters that differ from Pillow's."""
    factor = rng.uniform(1.1, 2.5) ** pick(rng, [1, -1, -1])
    method = pick(rng, [cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
    size = [round(side * factor) for side in image.size]
    return Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=method))


def saved_again(image, rng):
    """Return the image as it is: `encode` saves this kind at a high quality."""
    return image


def converted_to_webp(image, rng):
    """Return the image as it is: `encode` saves this kind as WebP."""
    return image


def turned_without_loss(image, rng):
    """Mirror, or rotate by a multiple of 90°. `encode` saves this kind as PNG."""
    return image.transpose(pick(rng, list(Image.Transpose)))


#: These edits make it hard to tell which file came first.
SUBTLE_EDITS = [
    saturated,
    sharpened,
    blurred,
    noisy,
    scaled_by_nearest,
    scaled_by_opencv,
    saved_again,
    converted_to_webp,
    turned_without_loss,
]
#: These add nothing and only lose detail, so their copies should be marked for deletion.
PLAIN_EDITS = [resized, recompressed, saved_again, converted_to_webp, turned_without_loss]


def ending_of(edit):
    """Return the ending of the files that `encode` writes for an edit."""
    return {converted_to_webp: "webp", turned_without_loss: "png"}.get(edit, "jpeg")


def encode(image, edit, rng):
    """Return the bytes of a file that holds the edited image."""
    quality = rng.integers(30, 70) if edit is recompressed else rng.integers(70, 96)
    file = io.BytesIO()
    edit(image.convert("RGB"), rng).save(file, ending_of(edit), quality=int(quality))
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


def products_in_other_shade(image, rng):
    """Return a photograph with all but its white background in black, and the same in charcoal."""
    pixels = np.asarray(image.convert("L"), float)
    on_product = ((250 - pixels) / 30).clip(0, 1)
    shades = (pixels + on_product * (level + 0.2 * pixels - pixels) for level in (12, rng.uniform(20, 50)))
    return [Image.fromarray(shade.astype(np.uint8)).convert("RGB") for shade in shades]


def frames_with_other_subtitle(image, rng):
    """Return one photograph twice: with a subtitle, and without it or with another."""
    frames = [image.convert("RGB"), image.convert("RGB")]
    font = ImageFont.load_default(image.width // 16)
    for frame, length in zip(frames, [12, pick(rng, [0, 12])], strict=True):
        place = image.width / 2, image.height * 0.95
        ImageDraw.Draw(frame).text(place, random_word(rng, length), "red", font, "ms")
    return frames
