// L*a*b* channels and their soft histogram. Twin of cpu/colors.py.
// A thread owns pixels. Conversion is bound by table look-ups, the histogram by shared atomics.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.tables import CHROMA_BINS, N_COLOR_BINS

KERNEL to_lab(const u32* pixels, i64 count, const short* __restrict__ table, u8* lab) {
    const i64 p = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= count) return;
    const u32 pixel = pixels[p];
    const int red = table[pixel & 255], green = table[pixel >> 8 & 255], blue = table[pixel >> 16 & 255];
    const short* lightness = table + 256;
    const int x = lightness[(1777 * red + 1541 * green + 778 * blue + 2048) >> 12];
    const int y = lightness[(871 * red + 2929 * green + 296 * blue + 2048) >> 12];
    const int z = lightness[(73 * red + 448 * green + 3575 * blue + 2048) >> 12];
    const bool inside = pixel >> 24;
    lab[p] = inside ? (y * 650 + 32768) >> 16 : OUTSIDE;
    lab[count + p] = inside ? ((x - y) * 1103 + 32768 + (128 << 16)) >> 16 : OUTSIDE;
    lab[2 * count + p] = inside ? ((y - z) * 441 + 32768 + (128 << 16)) >> 16 : OUTSIDE;
}

// A block takes at most 2²⁰ pixels, whose weights of 2¹² fit 32 bits.
KERNEL color_histograms(const u8* lab, i64 count, const i64* layout, const int* __restrict__ table, i64* counts) {
    __shared__ u32 bins[N_COLOR_BINS];
    const Raster image(layout, blockIdx.x);
    FOR_BLOCK(bin, N_COLOR_BINS) bins[bin] = 0;
    __syncthreads();
    FOR_PIXELS(p, image.size()) {
        const u8* at = lab + image.start + p;
        if (at[0] == OUTSIDE) continue;
        const int l = table[at[0]], a = table[256 + at[count]], b = table[512 + at[2 * count]];
        const int cell = ((l >> 4) * CHROMA_BINS + (a >> 4)) * CHROMA_BINS + (b >> 4);
#pragma unroll
        for (int corner = 0; corner < 8; ++corner) {
            const int i = corner >> 2, j = corner >> 1 & 1, k = corner & 1;
            const u32 share = (i ? l & 15 : 16 - (l & 15)) * (j ? a & 15 : 16 - (a & 15)) * (k ? b & 15 : 16 - (b & 15));
            if (share) atomicAdd(bins + cell + (i * CHROMA_BINS + j) * CHROMA_BINS + k, share);
        }
    }
    __syncthreads();
    FOR_BLOCK(bin, N_COLOR_BINS) if (bins[bin]) add_atomically(counts + (i64)blockIdx.x * N_COLOR_BINS + bin, bins[bin]);
}
