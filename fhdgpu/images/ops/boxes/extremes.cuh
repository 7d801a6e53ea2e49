// Bounding boxes in a form that many threads can grow at once.
#pragma python from fhdgpu.runtime.data import MAX_SIDE

// The extremes of an object's pixels. All four are maxima, so they can start as zeros and grow by
// `atomicMax`. An object without pixels keeps its zeros.
struct Extremes {
    int flipped_top;   // MAX_SIDE minus the first row
    int flipped_left;  // MAX_SIDE minus the first column
    int bottom;        // the last row plus 1
    int right;         // the last column plus 1

    // Grow atomically to include the rows [new_top, new_bottom) and the columns [new_left, new_right).
    DEVICE_INLINE void include(int new_top, int new_left, int new_bottom, int new_right) {
        atomicMax(&flipped_top, MAX_SIDE - new_top);
        atomicMax(&flipped_left, MAX_SIDE - new_left);
        atomicMax(&bottom, new_bottom);
        atomicMax(&right, new_right);
    }
};
