// The fast distance of one pair of rows, by a team of TEAM lanes in a block of GATHERERS threads. The team
// copies TEAM chunks to shared memory, side by side as memory likes them; then each lane sums one chunk.
// Bound by memory.
constexpr int GATHERERS = 128;

// Every lane must call it, and gets its team's result.
DEVICE_INLINE float fast_distance(
    const REAL* __restrict__ a,
    const REAL* __restrict__ b,
    const i64* edges,
    const double* weights,
    int n_runs) {
    __shared__ REAL xs[GATHERERS][sizeof(REAL) == 4 ? CHUNK + 1 : 1],
        ys[GATHERERS][sizeof(REAL) == 4 ? CHUNK + 1 : 1];
    const int member = threadIdx.x % TEAM, leader = threadIdx.x - member;
    float total = 0;
    for (int run = 0; run < n_runs && sizeof(REAL) == 4; ++run) {
        float of_run = 0;
        for (int first = edges[run], stop = edges[run + 1]; first < stop; first += TEAM * CHUNK) {
            __syncwarp();
#pragma unroll
            for (int i = 0; i < CHUNK; ++i) {
                const int c = i * TEAM + member;
                xs[leader + i * TEAM / CHUNK][c % CHUNK] = first + c < stop ? a[first + c] : 0;
                ys[leader + i * TEAM / CHUNK][c % CHUNK] = first + c < stop ? b[first + c] : 0;
            }
            __syncwarp();
            const float of_chunk = fast_chunk(xs[threadIdx.x], ys[threadIdx.x], CHUNK);
            for (int other = 0; other < TEAM; ++other) {
                of_run = __fadd_rn(of_run, __shfl_sync(ALL_LANES, of_chunk, other, TEAM));
            }
        }
        total = __fmaf_rn((float)weights[run], of_run, total);
    }
    return total;
}
