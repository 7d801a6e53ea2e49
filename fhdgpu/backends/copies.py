"""These operations find copies of images. They have no twin on a GPU, since decoding files takes longer.

They take and give NumPy arrays. These wrappers allocate what the compiled loops cannot.
"""

import numpy as np

from .cpu import keypoints, registration, residuals
from .cpu.borders import content_box, corner_runs
from .cpu.hamming import match_sorted_codes
from .cpu.keypoints import N_WHOLE_FEATURES, PATCH_SIDE
from .cpu.residuals import mark_changes

__all__ = [
    "N_WHOLE_FEATURES",
    "PATCH_SIDE",
    "content_box",
    "corner_runs",
    "describe_keypoints",
    "fit_blur",
    "mark_changes",
    "match_sorted_codes",
    "refine_affine",
    "register_thumbnails",
]


def describe_keypoints(
    image: np.ndarray, projection: np.ndarray, n_features: int
) -> tuple[np.ndarray, np.ndarray]:
    """Detect the strongest difference-of-Gaussians keypoints of a small gray image, and return their frames and codes.

    The first `N_WHOLE_FEATURES` features describe the whole image instead. A *frame* is a 2 × 3 matrix whose columns
    are a feature's two axes and its center. A *code* is a uint64 hash of the patch in that frame, or 0 if there is no
    such feature: each bit is the sign of the patch's product with one of the 64 hyperplanes in `projection`, which is
    (`PATCH_SIDE`, `PATCH_SIDE`, 64). The results have the shapes (features, 2, 3) and (features,).
    """
    pyramid = np.empty((keypoints.N_OCTAVES + 1, keypoints.N_LEVELS, *image.shape), np.float32)
    # This scratch holds one padded row while blurring, and later the 64 products of a patch.
    line = np.empty(max(image.shape[1], 64) + 2 * keypoints.BLUR_REACH, np.float32)
    patch = np.empty((PATCH_SIDE, PATCH_SIDE), np.float32)
    extrema = np.zeros((n_features - N_WHOLE_FEATURES, keypoints.N_EXTREMUM_FIELDS), np.float32)
    frames = np.zeros((n_features, 2, 3), np.float32)
    codes = np.zeros(n_features, np.uint64)
    keypoints.describe_keypoints(image, projection, pyramid, line, patch, extrema, frames, codes)
    return frames, codes


def register_thumbnails(
    pairs: np.ndarray, thumbnails: np.ndarray, frames: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pose (pairs, 2, 3) between the thumbnails of each pair of images, and its misfit (pairs,)."""
    poses = np.zeros((len(pairs), 2, 3))
    misfits = np.empty(len(pairs))
    scratch = registration.Scratch(
        partners=np.empty(codes.shape[1], np.int64),
        trial=np.empty((2, 3)),
        system=np.empty(registration.SYSTEM_SHAPE),
    )
    registration.register_thumbnails(pairs, thumbnails, frames, codes, scratch, poses, misfits)
    return poses, misfits


def refine_affine(
    first: np.ndarray, second: np.ndarray, pose: np.ndarray, stride: int, n_steps: int
) -> tuple[np.ndarray, float]:
    """Return a refined copy of the (2, 3) pose between two gray images, and its misfit.

    It takes up to `n_steps` Lucas-Kanade steps, on every `stride`-th pixel along both axes.
    """
    refined = np.array(pose, np.float64, order="C")
    system = np.empty(registration.SYSTEM_SHAPE)
    return refined, registration.refine_affine(first, second, refined, stride, n_steps, system)


def fit_blur(
    first: np.ndarray, second: np.ndarray, amplification: np.ndarray, positions: np.ndarray, max_blur: float
) -> tuple[tuple[float, float], np.ndarray, np.ndarray]:
    """Fit the difference in sharpness between two aligned gray images, at a sample of their pixels.

    To first order, blurring adds a multiple of an image's *curvature*, its second derivative. So `first - second` is
    fitted, by robust least squares, as a multiple of the horizontal plus a multiple of the vertical curvature of
    their mean. `amplification` is (height, width): how many times noisier than a flat area each pixel is expected to
    be. `positions` are flat indices into it. The images are (height + 2, width + 2), with a border of one pixel.

    Return the two multiples, each within ± `max_blur`, and two arrays with a value for each position: the *noise*,
    which is the absolute residual of the fit, and the *detail*, which is the length of the vector of both curvatures.
    Both are in gray levels, divided by the amplification.
    """
    samples = np.empty((residuals.N_SAMPLE_FIELDS, len(positions)), np.float32)
    residuals.sample_pixels(first, second, amplification, positions, samples)
    noise, detail = np.empty((2, len(positions)), np.float32)
    return residuals.fit_blur(samples, max_blur, noise, detail), noise, detail
