// Cropping single objects out of masks and label maps. Twin of cpu.py.
// SOURCE is the type that is read. VALUE is the type of a crop's pixels: u8 for crisp objects, or double for
// memberships. The speed is bound by memory.
//
// A *crisp* object is a mask of zeros and ones, and a *membership* is a value from 0 to 1.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.forces.ops.crops import WindowField

// Copy a rectangular window of the source into each crop. Memberships are copied as they are. A crisp crop
// gets 1 where the source equals the window's label or, for a negative label, where the source is not zero.
// The crop is blockIdx.x, and the threads of the blocks along y share its pixels.
KERNEL crop(
    const SOURCE* source,
    const i64* windows,  // (crops, WindowField) first pixel, source's row length, height, width and label
    const i64* layout,   // of the crops
    VALUE* crops         // out: (pixels,)
) {
    constexpr bool IS_CRISP = sizeof(VALUE) == 1;
    const Raster image(layout, blockIdx.x);
    const i64* window = windows + WindowField::COUNT * blockIdx.x;
    FOR_GRID_STRIDE(p, image.size()) {
        const u32 y = (u32)p / image.width;
        const u32 x = (u32)p % image.width;
        const SOURCE value = source[window[WindowField::START] + y * window[WindowField::PITCH] + x];
        if (IS_CRISP) {
            const i64 label = window[WindowField::LABEL];
            crops[image.start + p] = label < 0 ? value != 0 : value == label;
        } else {
            crops[image.start + p] = value;
        }
    }
}
