// The fast distance of one pair of rows, computed by a *team* of TEAM neighboring lanes. It needs terms.cuh.
// The speed is bound by memory.
#pragma python from fhdgpu.backends.cuda.constants import TEAM_BLOCK_THREADS

// Return the fast formula's distance between the rows x and y, which must be the same for all lanes of a
// team. Every lane of the warp must call it, and gets its team's result. For float64 rows it returns 0, which
// is not trusted.
DEVICE_INLINE float team_distance(
    const REAL* __restrict__ x, const REAL* __restrict__ y, const Spans& spans) {
    // One chunk of each row for each thread. The extra column avoids bank conflicts.
    constexpr int PITCH = IS_FLOAT32 ? CHUNK + 1 : 1;
    __shared__ REAL x_chunks[TEAM_BLOCK_THREADS][PITCH];
    __shared__ REAL y_chunks[TEAM_BLOCK_THREADS][PITCH];
    const int member = threadIdx.x % TEAM;
    const int leader = threadIdx.x - member;
    float distance = 0;
    for (int span = 0; span < spans.count && IS_FLOAT32; ++span) {
        float span_sum = 0;
        const int start = spans.edges[span];
        const int stop = spans.edges[span + 1];
        for (int first = start; first < stop; first += TEAM * CHUNK) {
            // Copy TEAM chunks to shared memory, with neighboring lanes reading neighboring columns so that
            // the loads coalesce. Columns past the span become zeros.
            __syncwarp();
            FOR_UNROLLED(i, 0, CHUNK) {
                const int column = i * TEAM + member;
                const int owner = leader + i * TEAM / CHUNK;
                x_chunks[owner][column % CHUNK] = first + column < stop ? x[first + column] : 0;
                y_chunks[owner][column % CHUNK] = first + column < stop ? y[first + column] : 0;
            }
            __syncwarp();

            // Each lane sums one chunk, then every lane adds all the team's chunks in order.
            const float chunk_sum = fast_chunk_sum(x_chunks[threadIdx.x], y_chunks[threadIdx.x], CHUNK);
            for (int other = 0; other < TEAM; ++other) {
                span_sum = __fadd_rn(span_sum, __shfl_sync(ALL_LANES, chunk_sum, other, TEAM));
            }
        }
        distance = __fmaf_rn((float)spans.weights[span], span_sum, distance);
    }
    return distance;
}
