// Counting the pixel pairs of two crisp objects at each distance along a family of lines. It needs views.cuh.
//
// On one line, an object is a set of *runs* of consecutive pixels. For a run of each object, the number of
// pixel pairs is a trapezoid as a function of their distance. Its second difference is zero except at four
// corners, one for each way to pair an end of one run with an end of the other. So it is enough to visit the
// pairs of run ends that share a line, and to sum the result twice. Runs end on an object's contour, so a
// direction costs time in proportion to the contours, not the areas. The speed is bound by the latency of
// shared memory.

// The referent's contour pixels go into a hash table in shared memory, this many at a time.
constexpr int TABLE_ENTRIES = 1024;
constexpr int TABLE_BUCKETS = 512;
constexpr int NO_ENTRY = TABLE_ENTRIES;

// Return the bit that stands for one of a pixel's 3 × 3 neighbors. `down` and `right` are −1, 0 or 1.
DEVICE_INLINE int neighbor_bit(int down, int right) {
    return 1 << (3 * down + right + 4);
}

// List the contour of the object `objects[blockIdx.x]` in any order: each pixel that has an 8-neighbor
// outside. The blocks along y share the object's pixels. Its list starts at `contour_starts[object]` of both
// output arrays.
DEVICE_INLINE void list_contour(
    const u8* __restrict__ masks,  // (pixels,) not zero inside the objects
    const i64* layout,
    const i64* objects,
    const i64* contour_starts,
    u32* contour_pixels,       // out: y in the upper 16 bits, and x in the lower
    short* outside_neighbors,  // out: the `neighbor_bit` of each neighbor that is outside
    u32* contour_sizes         // in: zeros; out: the length of each object's list
) {
    const i64 object = objects[blockIdx.x];
    const Raster box(layout, object);
    const int lane = lane_index();
    const int width = box.width;

    // The count is rounded up to whole warps, because all lanes must take part in the vote.
    FOR_GRID_STRIDE(p, (box.size() + LAST_LANE) / WARP_SIZE * WARP_SIZE) {
        // Find which of this pixel's neighbors are outside the object or its bounding box.
        const int y = (u32)p / width;
        const int x = (u32)p % width;
        const u8* pixel = masks + box.start + p;
        int outside = 0;
        if (p < box.size() && *pixel) {
            FOR_UNROLLED(i, 0, 9) {
                const int down = i / 3 - 1;
                const int right = i % 3 - 1;
                if ((u32)(y + down) >= box.height || (u32)(x + right) >= width ||
                    !pixel[down * width + right]) {
                    outside |= neighbor_bit(down, right);
                }
            }
        }

        // Lane 0 reserves list entries for all of the warp's contour pixels, and each lane fills in its own.
        const u32 contour_lanes = __ballot_sync(ALL_LANES, outside);
        if (!contour_lanes) {
            continue;
        }
        const u32 reserved = lane ? 0 : atomicAdd(contour_sizes + object, (u32)__popc(contour_lanes));
        const u32 warp_start = __shfl_sync(ALL_LANES, reserved, 0);
        const i64 entry = contour_starts[object] + warp_start + __popc(contour_lanes & ((1u << lane) - 1));
        if (outside) {
            contour_pixels[entry] = (u32)y << 16 | x;
            outside_neighbors[entry] = outside;
        }
    }
}

// One object's list from `list_contour`.
struct Contour {
    const u32* pixels;
    const short* outside_neighbors;
    u32 size;
};

// Contour pixel i of an object: its line and step, and whether it is the first or the last pixel of a run.
// Both flags are false unless its line is in [lowest_line, highest_line].
struct RunEnd {
    int line;
    int step;  // counted within the object's bounding box
    bool starts;
    bool stops;

    DEVICE_INLINE RunEnd(
        const LineView& view, const Contour& contour, u32 i, int lowest_line, int highest_line) {
        const int y = contour.pixels[i] >> 16;
        const int x = contour.pixels[i] & 0xffff;
        const int outside = contour.outside_neighbors[i];
        step = view.axis ? x : y;
        line = (view.axis ? y : x) - view.shifts[step];

        // A run ends here if the line's pixel one step back, or one step on, is outside the object.
        auto leaves_object = [&](int along) {
            const int sideways = view.shifts[step + along] - view.shifts[step];
            return line >= lowest_line && line <= highest_line &&
                   outside & (view.axis ? neighbor_bit(sideways, along) : neighbor_bit(along, sideways));
        };
        starts = leaves_object(-1);
        stops = leaves_object(1);
    }
};

// A `RunEnd` in the hash table, whose key is the line and whose buckets are linked lists.
struct alignas(8) TableEntry {
    int line;
    u32 step : 16;
    u32 starts : 1;
    u32 stops : 1;
    u32 next : 14;  // the next entry in its bucket, or NO_ENTRY
};

// Count the pairs of a pixel of object a and a pixel of object b that share one of the given lines.
// `counts[i]` becomes the number of pairs in which a's step minus b's step is i − b.length, where each step
// is counted within its object's bounding box. `counts` and the scratch array `second_differences` have
// `n_counts` elements. Every thread must call it, and a barrier must follow.
DEVICE_INLINE void count_by_run_ends(
    const LineView& a,
    const LineView& b,
    Contour a_contour,
    Contour b_contour,
    int lowest_line,
    int highest_line,
    int n_counts,
    int* second_differences,
    double* counts) {
    __shared__ TableEntry entries[TABLE_ENTRIES];
    __shared__ u32 buckets[TABLE_BUCKETS];  // the first entry of each
    FOR_BLOCK_STRIDE(i, n_counts) {
        second_differences[i] = 0;
    }
    for (i64 first = 0; first < b_contour.size; first += TABLE_ENTRIES) {
        // Fill the hash table with the run ends among the next contour pixels of b.
        FOR_BLOCK_STRIDE(i, TABLE_BUCKETS) {
            buckets[i] = NO_ENTRY;
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(i, minimum<i64>(TABLE_ENTRIES, b_contour.size - first)) {
            const RunEnd end(b, b_contour, first + i, lowest_line, highest_line);
            if (end.starts || end.stops) {
                const u32 next = atomicExch(buckets + (u32)end.line % TABLE_BUCKETS, (u32)i);
                entries[i] = {end.line, (u32)end.step, end.starts, end.stops, next};
            }
        }
        __syncthreads();

        // Each run end of a looks up those of b on its line, and adds the trapezoid's corner for each.
        for (i64 i = threadIdx.x; i < a_contour.size; i += blockDim.x) {
            const RunEnd end(a, a_contour, i, lowest_line, highest_line);
            u32 entry = end.starts || end.stops ? buckets[(u32)end.line % TABLE_BUCKETS] : NO_ENTRY;
            while (entry < NO_ENTRY) {
                const TableEntry other = entries[entry];
                entry = other.next;
                if (other.line != end.line) {
                    continue;
                }
                // Two starts or two stops give a top corner. A start with a stop gives a bottom corner.
                int* corner = second_differences + end.step + b.length - other.step;
                const int n_top_corners = (end.starts & other.starts) + (end.stops & other.stops);
                if (n_top_corners) {
                    atomicAdd(corner, -n_top_corners);
                }
                if (end.stops & other.starts) {
                    atomicAdd(corner + 1, 1);
                }
                if (end.starts & other.stops) {
                    atomicAdd(corner - 1, 1);
                }
            }
        }
        __syncthreads();
    }

    // The first warp turns the second differences into counts by two prefix sums. Each lane takes one
    // segment, whose length is odd to avoid bank conflicts.
    if (threadIdx.x >= WARP_SIZE) {
        return;
    }
    const int segment_length = (n_counts + LAST_LANE) / WARP_SIZE | 1;
    const int start = threadIdx.x * segment_length;
    const int stop = minimum(start + segment_length, n_counts);

    // Find what the segment adds to the counts' slope and to the count itself.
    i64 slope = 0;
    i64 count = 0;
    for (int i = start; i < stop; ++i) {
        slope += second_differences[i];
        count += slope;
    }

    // Exclusive prefix sums over the lanes give the slope and the count at the segment's start.
    slope = warp_prefix_sum(slope) - slope;
    count += slope * segment_length;
    count = warp_prefix_sum(count) - count;

    // Go through the segment again from those.
    for (int i = start; i < stop; ++i) {
        counts[i] = count;
        slope += second_differences[i];
        count += slope;
    }
}
