// The table of L1 distances between two sets of rows of bytes. These are the vectors of Compass, a descriptor
// of color and texture. Twin of cpu/byte_distances.py. The speed is bound by integer instructions.
#include "prelude.cuh"

// A row has 192 bytes, which are read as words.
constexpr int ROW_WORDS = 192 / 4;

// Compute Σ |x − y| over the bytes of every row of x and every row of y.
// A block takes one row of x, which it keeps in shared memory. Its threads share the rows of y, which stay in
// the L2 cache.
KERNEL byte_distances(
    const u32* __restrict__ x,  // (n_x, ROW_WORDS)
    const u32* __restrict__ y,  // (n_y, ROW_WORDS)
    i64 n_y,
    int* distances  // out: (n_x, n_y)
) {
    __shared__ u32 x_row[ROW_WORDS];
    FOR_BLOCK_STRIDE(word, ROW_WORDS) {
        x_row[word] = x[(i64)blockIdx.x * ROW_WORDS + word];
    }
    __syncthreads();

    FOR_BLOCK_STRIDE(y_row, n_y) {
        int distance = 0;
        for (int word = 0; word < ROW_WORDS; ++word) {
            const u32 x_bytes = x_row[word];
            const u32 y_bytes = y[(i64)y_row * ROW_WORDS + word];
            for (int shift = 0; shift < 32; shift += 8) {
                distance += absolute((int)(x_bytes >> shift & 255) - (int)(y_bytes >> shift & 255));
            }
        }
        distances[blockIdx.x * n_y + y_row] = distance;
    }
}
