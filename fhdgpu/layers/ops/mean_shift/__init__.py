"""The mean-shift filter with a flat kernel, in fixed point.

Mean shift works as EDISON does without its speed-up: L*u*v* without gamma decoding; a flat kernel, with differences
in L* doubled above 80; a stop at a squared shift under 0.01 (the first measured in radii) or after 100 steps;
8-connected pixels of one filtered color; two rounds that fuse regions closer than half the range radius; and small
regions merged into their closest neighbor. `mean_shift` starts each connected piece with its first pixel's color, as
EDISON does. `Segments` takes the piece's mean instead, so that turning or mirroring an image does not change its
regions.
"""

from fhdgpu.runtime import Backend, Batch, operation

#: The lightness of a pixel outside the object. It is beyond every range radius, and its square fits 32 bits.
FAR = -8000
#: Mean shift stops when its squared shift falls below this, which is 0.01 in units of 1/`FIXED`².
SETTLED = 41
#: The most steps of mean shift for one pixel.
MAX_STEPS = 100
#: As in EDISON, differences in lightness count double above this L*.
DOUBLING_LIGHTNESS = 80
#: The chromaticity u' and v' of the white point, in 1/65536.
WHITE_U = 12966
WHITE_V = 30693


@operation
def mean_shift_filter(backend: Backend, objects: Batch, spatial_radius: int, range_radius: int) -> Batch:
    """Smooth RGBA objects by mean shift, which moves each pixel to a local peak of density, its *mode*.

    Each step averages the pixels within `spatial_radius` in position and `range_radius` in L*u*v* color.
    Colors and radii are in 1/`FIXED` of a color unit or pixel. Returns (pixels, 4) int16: the mode's L*, u*
    and v* and a 1, or zeros outside the object.
    """
