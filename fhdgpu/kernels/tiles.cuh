// Fast distances between the rows of two matrices x and y, tiled like a matrix product. It needs terms.cuh.
//
// The table of distances has a row for each row of x, and a column for each row of y. A block of THREADS_DOWN
// × THREADS_ACROSS threads computes one tile of it, and each thread THREAD_ROWS × THREAD_COLUMNS entries of
// the tile. The speed is bound by float32 instructions: eleven, one of them a reciprocal, for two χ² terms.
#pragma python from fhdgpu.backends.cuda.constants import TILE_THREADS

constexpr int THREADS_ACROSS = TILE_THREADS / THREADS_DOWN;
constexpr int TILE_HEIGHT = THREADS_DOWN * THREAD_ROWS;
constexpr int TILE_WIDTH = THREADS_ACROSS * THREAD_COLUMNS;
// The inner loop is unrolled over this many columns of the matrices.
constexpr int UNROLLED_COLUMNS = 8;

// Loop over the entries of the tile that this thread computes.
#define FOR_OWN_ENTRIES(i, j)       \
    FOR_UNROLLED(i, 0, THREAD_ROWS) \
        FOR_UNROLLED(j, 0, THREAD_COLUMNS)

// One chunk of columns of N_ROWS rows of a matrix, in shared memory. It is transposed, so that a thread can
// load its ROWS_PER_THREAD neighboring rows with one instruction. The padding avoids bank conflicts and keeps
// that load aligned.
template <int N_ROWS, int ROWS_PER_THREAD>
struct alignas(16) SharedChunk {
    float values[CHUNK][N_ROWS + ROWS_PER_THREAD];

    // Copy the chunk whose top left element is `corner`, from a matrix with rows of `width`. Columns from
    // `n_columns` on become zeros, and rows after `last_row` repeat it. Every thread must call it, between
    // two barriers.
    DEVICE_INLINE void load(const REAL* __restrict__ corner, int last_row, u32 width, int n_columns) {
        constexpr int ROWS_AT_ONCE = TILE_THREADS / CHUNK;
        const int column = threadIdx.x % CHUNK;
#pragma unroll
        for (int first = 0; first < N_ROWS; first += ROWS_AT_ONCE) {
            const int row = first + threadIdx.x / CHUNK;
            if (N_ROWS % ROWS_AT_ONCE == 0 || row < N_ROWS) {
                values[column][row] =
                    column < n_columns ? (corner + column)[(u64)(u32)minimum(row, last_row) * width] : 0;
            }
        }
    }
};

// This thread's part of the tile blockIdx.x. Entries beyond the table's edges have no meaning.
struct ThreadTile {
    i64 first_x;                                        // the row of x for distances[0][0]
    i64 first_y;                                        // and its row of y
    float distances[THREAD_ROWS][THREAD_COLUMNS] = {};  // zeros for float64 rows, which are not trusted

    // Compute the distances between the (n_x, width) x and the (n_y, width) y. Every thread must call it.
    DEVICE_INLINE ThreadTile(const REAL* x, i64 n_x, const REAL* y, i64 n_y, i64 width, const Spans& spans) {
        __shared__ SharedChunk<TILE_HEIGHT, THREAD_ROWS> x_chunk;
        __shared__ SharedChunk<TILE_WIDTH, THREAD_COLUMNS> y_chunk;

        // Locate the tile. Consecutive blocks go down the table, so they find the same rows of y in the
        // cache.
        const u32 tiles_down = (n_x + TILE_HEIGHT - 1) / TILE_HEIGHT;
        const i64 top = (i64)(blockIdx.x % tiles_down) * TILE_HEIGHT;
        const i64 left = (i64)(blockIdx.x / tiles_down) * TILE_WIDTH;

        // Locate this thread's entries within the tile, and the last rows that exist.
        const int own_x = threadIdx.x / THREADS_ACROSS * THREAD_ROWS;
        const int own_y = threadIdx.x % THREADS_ACROSS * THREAD_COLUMNS;
        const int last_x = minimum<i64>(n_x - top, TILE_HEIGHT) - 1;
        const int last_y = minimum<i64>(n_y - left, TILE_WIDTH) - 1;
        first_x = top + own_x;
        first_y = left + own_y;
        x += top * width;
        y += left * width;

        for (int span = 0; span < spans.count && IS_FLOAT32; ++span) {
            float span_sums[THREAD_ROWS][THREAD_COLUMNS] = {};
            const int start = spans.edges[span];
            const int stop = spans.edges[span + 1];
            for (int first = start; first < stop; first += CHUNK) {
                // The block loads the next chunk of the tile's rows of both matrices.
                const int n_columns = minimum(CHUNK, stop - first);
                __syncthreads();
                x_chunk.load(x + first, last_x, width, n_columns);
                y_chunk.load(y + first, last_y, width, n_columns);
                __syncthreads();

                // Each thread sums the chunk's terms for its entries, two columns at a time.
                float chunk_sums[THREAD_ROWS][THREAD_COLUMNS] = {};
#pragma unroll 1
                for (int group = 0; group < n_columns; group += UNROLLED_COLUMNS) {
#pragma unroll
                    for (int column = group; column < group + UNROLLED_COLUMNS; column += 2) {
                        FOR_OWN_ENTRIES(i, j) {
                            const float x0 = x_chunk.values[column][own_x + i];
                            const float x1 = x_chunk.values[column + 1][own_x + i];
                            const float y0 = y_chunk.values[column][own_y + j];
                            const float y1 = y_chunk.values[column + 1][own_y + j];
                            chunk_sums[i][j] = add_two_terms(chunk_sums[i][j], x0, x1, y0, y1);
                        }
                    }
                }
                FOR_OWN_ENTRIES(i, j) {
                    span_sums[i][j] = __fadd_rn(span_sums[i][j], chunk_sums[i][j]);
                }
            }

            // Add the span with its weight.
            FOR_OWN_ENTRIES(i, j) {
                distances[i][j] = __fmaf_rn((float)spans.weights[span], span_sums[i][j], distances[i][j]);
            }
        }
    }
};
