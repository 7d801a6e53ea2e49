// L1 between rows of 192 bytes. A block owns a row of x, in shared memory, and a thread rows of y, which
// stay in the L2 cache. Bound by integer instructions.
#include "prelude.cuh"

constexpr int WORDS = 48;

KERNEL byte_distances(const u32* __restrict__ x, const u32* __restrict__ y, i64 n, int* out) {
    __shared__ u32 own[WORDS];
    FOR_BLOCK_STRIDE(word, WORDS) {
        own[word] = x[(i64)blockIdx.x * WORDS + word];
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(j, n) {
        int total = 0;
        for (int word = 0; word < WORDS; ++word) {
            const u32 a = own[word], b = y[(i64)j * WORDS + word];
            for (int shift = 0; shift < 32; shift += 8) {
                total += absolute((int)(a >> shift & 255) - (int)(b >> shift & 255));
            }
        }
        out[blockIdx.x * n + j] = total;
    }
}
