// The table of distances between all rows of two matrices x and y, tiled like a matrix product.
// Twin of `distances` in cpu.py. REAL is float or double.
//
// The table has a row for each row of x, and a column for each row of y. The speed is bound by float32
// instructions: thirteen, one of them a reciprocal, for four terms of χ².
#include "runtime/cuda/prelude.cuh"
#include "distances/ops/terms.cuh"
#include "chunks.cuh"

#pragma python from fhdgpu.distances.ops.exact.cuda import TILE_THREADS

constexpr int THREADS_ACROSS = TILE_THREADS / THREADS_DOWN;
constexpr int TILE_HEIGHT = THREADS_DOWN * THREAD_ROWS;
constexpr int TILE_WIDTH = THREADS_ACROSS * THREAD_COLUMNS;

// Loop over the entries of the tile that this thread computes.
#define FOR_OWN_ENTRIES(i, j)       \
    FOR_UNROLLED(i, 0, THREAD_ROWS) \
        FOR_UNROLLED(j, 0, THREAD_COLUMNS)

// The operands of one chunk of N_ROWS rows of a matrix, in shared memory. It is transposed, so that a thread
// can load its ROWS_PER_THREAD neighboring rows with one instruction. The padding avoids bank conflicts and
// keeps that load aligned.
template <int N_ROWS, int ROWS_PER_THREAD>
struct alignas(16) SharedChunk {
    static constexpr int PITCH = N_ROWS + ROWS_PER_THREAD;
    float operands[CHUNK * PITCH];

    // Load the chunk whose top left element is `corner`, from a matrix with rows of `width`. Columns from
    // `n_columns` on are zeros, and rows after `last_row` repeat it. Every thread must call it, between two
    // barriers.
    DEVICE_INLINE void load(const REAL* __restrict__ corner, int last_row, u32 width, int n_columns) {
        constexpr int ROWS_AT_ONCE = TILE_THREADS / CHUNK;
        const int column = threadIdx.x % CHUNK;
#pragma unroll 4
        for (int first = 0; first < N_ROWS; first += ROWS_AT_ONCE) {
            const int row = first + threadIdx.x / CHUNK;
            if (N_ROWS % ROWS_AT_ONCE == 0 || row < N_ROWS) {
                const u64 row_start = (u64)(u32)minimum(row, last_row) * width;
                operands[column * PITCH + row] =
                    operand_of(column < n_columns ? (corner + column)[row_start] : 0);
            }
        }
    }
};

// Compute the total of each row of x and then of y. A warp takes one row.
KERNEL row_totals(
    const REAL* x,  // (n_x, width)
    i64 n_x,
    const REAL* y,  // (n_y, width)
    i64 n_y,
    i64 width,  // these five make a `Formula`
    const i64* span_edges,
    const double* span_weights,
    i64 n_spans,
    double min_trusted,
    double* totals  // out: (n_x + n_y,)
) {
    const i64 row = global_thread_index() / WARP_SIZE;
    if (row >= n_x + n_y) {
        return;
    }
    const REAL* values = row < n_x ? x + row * width : y + (row - n_x) * width;
    const double total =
        total_of(values, Formula{width, span_edges, span_weights, (int)n_spans, min_trusted});
    if (lane_index() == 0) {
        totals[row] = total;
    }
}

// Compute the distance from every row of x to every row of y. A block of THREADS_DOWN × THREADS_ACROSS
// threads computes one tile of the table, and a thread THREAD_ROWS × THREAD_COLUMNS entries of that tile.
KERNEL __launch_bounds__(TILE_THREADS, 2) tiled_distances(
    const REAL* x,  // (n_x, width)
    i64 n_x,
    const REAL* y,  // (n_y, width)
    i64 n_y,
    i64 width,  // these five make a `Formula`
    const i64* span_edges,
    const double* span_weights,
    i64 n_spans,
    double min_trusted,
    const double* totals,  // (n_x + n_y,) from `row_totals`; read only for χ² in float32
    REAL* distances        // out: (n_x, n_y)
) {
    __shared__ SharedChunk<TILE_HEIGHT, THREAD_ROWS> x_chunk;
    __shared__ SharedChunk<TILE_WIDTH, THREAD_COLUMNS> y_chunk;
    const Formula formula{width, span_edges, span_weights, (int)n_spans, min_trusted};

    // Locate the tile. Consecutive blocks go down the table, so they find the same rows of y in the cache.
    const u32 tiles_down = (n_x + TILE_HEIGHT - 1) / TILE_HEIGHT;
    const i64 top = (i64)(blockIdx.x % tiles_down) * TILE_HEIGHT;
    const i64 left = (i64)(blockIdx.x / tiles_down) * TILE_WIDTH;

    // Locate this thread's entries within the tile, and the last rows that exist.
    const int own_x = threadIdx.x / THREADS_ACROSS * THREAD_ROWS;
    const int own_y = threadIdx.x % THREADS_ACROSS * THREAD_COLUMNS;
    const int last_x = minimum<i64>(n_x - top, TILE_HEIGHT) - 1;
    const int last_y = minimum<i64>(n_y - left, TILE_WIDTH) - 1;

    ChunkSum sums[THREAD_ROWS][THREAD_COLUMNS];
    for (int span = 0; span < n_spans && IS_FLOAT32; ++span) {
        const float weight = span_weights[span];
        const int stop = span_edges[span + 1];
        for (int first = span_edges[span]; first < stop; first += CHUNK) {
            // The block loads the next chunk of the tile's rows of both matrices.
            const int n_columns = minimum(CHUNK, stop - first);
            __syncthreads();
            x_chunk.load(x + top * width + first, last_x, width, n_columns);
            y_chunk.load(y + left * width + first, last_y, width, n_columns);
            __syncthreads();

            // Each thread sums the chunk's terms for its entries.
            float chunks[THREAD_ROWS][THREAD_COLUMNS] = {};
#pragma unroll 1
            for (int column = 0; column < CHUNK; column += QUAD) {
                const float* x_operands = x_chunk.operands + column * x_chunk.PITCH + own_x;
                const float* y_operands = y_chunk.operands + column * y_chunk.PITCH + own_y;
                FOR_OWN_ENTRIES(i, j) {
                    chunks[i][j] =
                        add_quad(chunks[i][j], x_operands + i, x_chunk.PITCH, y_operands + j, y_chunk.PITCH);
                }
            }
            FOR_OWN_ENTRIES(i, j) {
                sums[i][j].add(weight, chunks[i][j]);
            }
        }
    }

    // Write the results that are accurate, and mark each of the others with a bit.
    static_assert(THREAD_ROWS * THREAD_COLUMNS <= 64, "Each of a thread's entries needs a bit.");
    const i64 first_x = top + own_x;
    const i64 first_y = left + own_y;
    u64 inaccurate = 0;
    FOR_OWN_ENTRIES(i, j) {
        if (own_x + i <= last_x && own_y + j <= last_y) {
            const double both_totals =
                IS_CHI2 && IS_FLOAT32 ? totals[first_x + i] + totals[n_x + first_y + j] : 0;
            const double distance = sums[i][j].distance(both_totals, formula);
            if (distance >= 0) {
                distances[(first_x + i) * n_y + first_y + j] = distance;
            } else {
                inaccurate |= 1ull << (i * THREAD_COLUMNS + j);
            }
        }
    }

    // Compute those by the direct formulas.
#pragma unroll 1
    for (int bit = 0; bit < THREAD_ROWS * THREAD_COLUMNS; ++bit) {
        const i64 entry = (first_x + bit / THREAD_COLUMNS) * n_y + first_y + bit % THREAD_COLUMNS;
        write_direct_distances(inaccurate >> bit & 1, entry, x, y, n_y, formula, distances);
    }
}
