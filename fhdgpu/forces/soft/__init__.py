"""Force histograms by cross-correlation, for soft masks, gradients, unequal spacing and volumes.

With pixels taken as filled squares, the histogram in the direction u is an integral along a ray:

    C(d) = Σ a[p + d] · b[p]        F(u) = ∫ C(t · u) · φ(t) dt

C is exactly the multilinear interpolation of the discrete correlation, which one FFT product gives. So F is a
weighted sum of a few values of that correlation, with weights that do not depend on the masks.

`rays` has the weights, and `correlation` and `histograms` the method, for every array library. `crops` and `pairs`
apply it to the bounding boxes of NumPy and CuPy arrays, and `tensors` to whole tensors, with gradients.

Values of C under 8 machine epsilons of its peak are set to 0, so rounding gives no force and no negative bin. Arrays
are transformed in float32 unless they are float64, and again in float64 if rounding could move a bin by 10⁻⁴ of the
histogram's peak. For crisp masks C is rounded to integers. `inf` is decided from the masks themselves: by overlap
from r = 1, and in the directions that head for a contact, across a side or face from r = 2, and from one more for
each further axis crossed.
"""
