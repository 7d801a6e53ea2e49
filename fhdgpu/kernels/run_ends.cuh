// Counting two crisp objects' pixel pairs at each distance. Two run ends on one line add to the counts'
// second difference, in integers. Runs end on an object's outline, so a direction costs an outline, not an
// area. A thread owns outline pixels. Bound by the latency of shared memory.

constexpr int LINKS = 1024;  // the referent's outline pixels that are chained by line at a time
constexpr int CHAINS = 512;

DEVICE_INLINE int neighbor_bit(int down, int right) {
    return 1 << (3 * down + right + 4);
}

// Lists, in any order, each pixel with a neighbor outside: as 65536 y + x, and which of its neighbors are.
// `sizes` starts as zeros.
DEVICE_INLINE void list_outline(
    const u8* __restrict__ values,
    const i64* layout,
    const i64* used,
    const i64* starts,
    u32* outlines,
    short* all_outside,
    u32* sizes) {
    const i64 object = used[blockIdx.x];
    const Raster box(layout, object);
    const int lane = threadIdx.x % 32, width = box.width;
    FOR_GRID_STRIDE(p, (box.size() + 31) / 32 * 32) {
        const int y = (u32)p / width, x = (u32)p % width;
        const u8* at = values + box.start + p;
        int outside = 0;
        if (p < box.size() && *at)
#pragma unroll
            for (int i = 0; i < 9; ++i) {
                const int down = i / 3 - 1, right = i % 3 - 1;
                if ((u32)(y + down) >= box.height || (u32)(x + right) >= width || !at[down * width + right]) {
                    outside |= neighbor_bit(down, right);
                }
            }
        const u32 lanes = __ballot_sync(ALL_LANES, outside);
        if (!lanes) {
            continue;
        }
        const u32 first = __shfl_sync(ALL_LANES, lane ? 0 : atomicAdd(sizes + object, (u32)__popc(lanes)), 0);
        const i64 own = starts[object] + first + __popc(lanes & ((1u << lane) - 1));
        if (outside) {
            outlines[own] = (u32)y << 16 | x, all_outside[own] = outside;
        }
    }
}

struct Outline {
    const u32* pixels;
    const short* outside;
    u32 size;
};

// Whether an outline pixel is the first, or the last, of a run on one of the lines from `low` to `high`.
struct End {
    int line, step;
    bool starts, stops;

    DEVICE_INLINE End(const View& view, const Outline& outline, u32 i, int low, int high) {
        const int y = outline.pixels[i] >> 16, x = outline.pixels[i] & 0xffff, outside = outline.outside[i];
        step = view.axis ? x : y, line = (view.axis ? y : x) - view.places[step];
        auto ends = [&](int ahead) {
            const int aside = view.places[step + ahead] - view.places[step];
            return line >= low && line <= high &&
                   outside & (view.axis ? neighbor_bit(aside, ahead) : neighbor_bit(ahead, aside));
        };
        starts = ends(-1), stops = ends(1);
    }
};

struct alignas(8) Link {
    int line;
    u32 step : 16, starts : 1, stops : 1, next : 14;
};

// counts[i]: the pairs whose steps within their boxes differ by i − b.length.
DEVICE_INLINE void count_by_run_ends(
    const View& a,
    const View& b,
    Outline of_a,
    Outline of_b,
    int low,
    int high,
    int size,
    int* curvature,
    double* counts) {
    __shared__ Link links[LINKS];
    __shared__ u32 chains[CHAINS];
    FOR_BLOCK_STRIDE(i, size) {
        curvature[i] = 0;
    }
    for (i64 first = 0; first < of_b.size; first += LINKS) {
        FOR_BLOCK_STRIDE(i, CHAINS) {
            chains[i] = LINKS;
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(i, minimum<i64>(LINKS, of_b.size - first)) {
            const End end(b, of_b, first + i, low, high);
            if (end.starts || end.stops) {
                links[i] = {
                    end.line, (u32)end.step, end.starts, end.stops,
                    atomicExch(chains + (u32)end.line % CHAINS, (u32)i)};
            }
        }
        __syncthreads();
        for (i64 i = threadIdx.x; i < of_a.size; i += blockDim.x) {
            const End end(a, of_a, i, low, high);
            for (u32 link = end.starts || end.stops ? chains[(u32)end.line % CHAINS] : LINKS; link < LINKS;) {
                const Link other = links[link];
                link = other.next;
                if (other.line != end.line) {
                    continue;
                }
                int* at = curvature + end.step + b.length - other.step;
                if (const int alike = (end.starts & other.starts) + (end.stops & other.stops)) {
                    atomicAdd(at, -alike);
                }
                if (end.stops & other.starts) {
                    atomicAdd(at + 1, 1);
                }
                if (end.starts & other.stops) {
                    atomicAdd(at - 1, 1);
                }
            }
        }
        __syncthreads();
    }
    if (threadIdx.x >= 32) {
        return;
    }
    // Each lane sums a stretch twice over; the stretches before it then give it a slope and a count to start
    // from.
    const int stretch = (size + 31) / 32 | 1, start = threadIdx.x * stretch,
              stop = minimum(start + stretch, size);
    i64 slope = 0, count = 0;
    for (int i = start; i < stop; ++i) {
        slope += curvature[i], count += slope;
    }
    slope = warp_prefix_sum(slope) - slope, count += slope * stretch;
    count = warp_prefix_sum(count) - count;
    for (int i = start; i < stop; ++i) {
        counts[i] = count, slope += curvature[i], count += slope;
    }
}
