// Fast distances for a tile of pairs, as in a matrix product. A block of DOWN × ACROSS threads owns a tile,
// and a thread ROWS × COLUMNS of it. Bound by float32 instructions: eleven, with one reciprocal, for two χ²
// terms.
constexpr int TILE_THREADS = 256, ACROSS = TILE_THREADS / DOWN;

#define FOR_OWN \
    _Pragma("unroll") for (int i = 0; i < ROWS; ++i) _Pragma("unroll") for (int j = 0; j < COLUMNS; ++j)

// A chunk of COUNT rows in shared memory, transposed. A thread reads SHARE neighbors at once.
template <int COUNT, int SHARE>
struct alignas(16) Staged {
    float at[CHUNK][COUNT + SHARE];

    // Columns from `count` on are zeros, and rows past `last` repeat it.
    DEVICE_INLINE void fill(const REAL* __restrict__ corner, int last, u32 width, int count) {
        const int c = threadIdx.x % CHUNK;
#pragma unroll
        for (int first = 0; first < COUNT; first += TILE_THREADS / CHUNK) {
            const int row = first + threadIdx.x / CHUNK;
            if (COUNT % (TILE_THREADS / CHUNK) == 0 || row < COUNT) {
                at[c][row] = c < count ? (corner + c)[(u64)(u32)minimum(row, last) * width] : 0;
            }
        }
    }
};

struct Tile {
    i64 row, column;  // of this thread's first pair
    float totals[ROWS][COLUMNS] = {};

    DEVICE_INLINE Tile(
        const REAL* x,
        i64 m,
        const REAL* y,
        i64 n,
        i64 width,
        const i64* edges,
        const double* weights,
        int n_runs) {
        __shared__ Staged<DOWN * ROWS, ROWS> xs;
        __shared__ Staged<ACROSS * COLUMNS, COLUMNS> ys;
        const u32 tiles_down = (m + DOWN * ROWS - 1) / (DOWN * ROWS);
        const i64 top = (i64)(blockIdx.x % tiles_down) * DOWN * ROWS,
                  left = (i64)(blockIdx.x / tiles_down) * ACROSS * COLUMNS;
        const int own_x = threadIdx.x / ACROSS * ROWS, own_y = threadIdx.x % ACROSS * COLUMNS;
        const int last_x = minimum<i64>(m - top, DOWN * ROWS) - 1,
                  last_y = minimum<i64>(n - left, ACROSS * COLUMNS) - 1;
        row = top + own_x, column = left + own_y, x += top * width, y += left * width;
        for (int run = 0; run < n_runs && sizeof(REAL) == 4; ++run) {
            float of_run[ROWS][COLUMNS] = {};
            for (int first = edges[run], stop = edges[run + 1]; first < stop; first += CHUNK) {
                const int count = minimum(CHUNK, stop - first);
                __syncthreads();
                xs.fill(x + first, last_x, width, count), ys.fill(y + first, last_y, width, count);
                __syncthreads();
                float of_chunk[ROWS][COLUMNS] = {};
#pragma unroll 1
                for (int group = 0; group < count; group += 8)
#pragma unroll
                    for (int c = group; c < group + 8; c += 2) {
                        FOR_OWN of_chunk[i][j] = add_two_terms(
                            of_chunk[i][j], xs.at[c][own_x + i], xs.at[c + 1][own_x + i], ys.at[c][own_y + j],
                            ys.at[c + 1][own_y + j]);
                    }
                FOR_OWN of_run[i][j] = __fadd_rn(of_run[i][j], of_chunk[i][j]);
            }
            FOR_OWN totals[i][j] = __fmaf_rn((float)weights[run], of_run[i][j], totals[i][j]);
        }
    }
};
