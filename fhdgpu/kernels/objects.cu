// Choosing the pieces that make an image's object, and reporting on it. Twin of cpu/objects.py and
// cpu/mask_components.py. A block owns one image.
#include "mask_components.cuh"

#pragma python from fhdgpu.backends.data import Keep
#pragma python from fhdgpu.backends.backgrounds import ReportField, ObjectFlag, SPECK_RATIO, \
    SIMILAR_SIZE_RATIO, TINY_RATIO, COMPACT, RAGGED, VERY_RAGGED

DEVICE_INLINE i64 centrality(int position, int size) {
    const int u = coordinate(position, size);
    const int closeness = (4096 - u * u) >> 7;
    return (closeness * closeness * closeness * closeness >> 6) + 1;
}

// Add to each piece's score its area or, `by_centrality`, its weight near the middle of the image.
DEVICE_INLINE void score_pieces(const Image& image, bool by_centrality, const int* parents, i64* scores) {
    // A thread's pixels mostly belong to one piece, so it adds them up before it touches memory.
    int root = 0;
    i64 gathered = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!image.plane(BackgroundPlane::INSIDE)[p]) {
            continue;
        }
        if (parents[p] != root && gathered) {
            atomic_add(scores + root, gathered);
            gathered = 0;
        }
        root = parents[p];
        const int y = p / image.width + image.frame;
        const int x = p % image.width + image.frame;
        gathered += by_centrality ? centrality(x, image.whole.width) * centrality(y, image.whole.height) : 1;
    }
    // So do a warp's.
    const int common = warp_reduce(gathered ? root : 0, Max());
    const i64 together = warp_reduce(root == common ? gathered : 0, Sum());
    if (root != common && gathered) {
        atomic_add(scores + root, gathered);
    }
    if (threadIdx.x % 32 == 0 && together) {
        atomic_add(scores + common, together);
    }
    __syncthreads();
}

struct Piece {
    int root;
    i64 score;
};

// Return the first piece with the greatest score, apart from the one at `skipped`. Without any, the score is
// 0.
DEVICE_INLINE Piece best_piece(const Image& image, const int* parents, const i64* scores, int skipped = -1) {
    Piece own = {image.size, 0};
    FOR_BLOCK_STRIDE(p, image.size) {
        if (image.plane(BackgroundPlane::INSIDE)[p] && parents[p] == p && p != skipped &&
            scores[p] > own.score) {
            own = {p, scores[p]};
        }
    }
    const i64 score = block_reduce(own.score, Max());
    return {block_reduce(own.score == score ? own.root : image.size, Min()), score};
}

// Erase the pieces that `keep` leaves out. The scores are the pieces' areas.
DEVICE_INLINE void keep_pieces(const Image& image, int keep, Piece largest, const int* parents, i64* scores) {
    int best = largest.root;
    if (keep == Keep::CENTRAL) {
        FOR_BLOCK_STRIDE(p, image.size) {
            if (parents[p] == p) {
                scores[p] = 0;
            }
        }
        __syncthreads();
        score_pieces(image, true, parents, scores);
        best = best_piece(image, parents, scores).root;
    }
    u8* inside = image.plane(BackgroundPlane::INSIDE);
    FOR_BLOCK_STRIDE(p, image.size) {
        if (inside[p] && parents[p] != best &&
            (keep != Keep::ALL || scores[parents[p]] * SPECK_RATIO < largest.score)) {
            inside[p] = 0;
        }
    }
    __syncthreads();
}

struct Extent {
    i64 area;
    i64 outline;  // pixels that have a background pixel on one of their four sides
    int contact;  // pixels on the image's border
    int n_sides;  // sides of the image with more than 2% contact
    DEVICE_INLINE bool is_as_ragged(int raggedness) const {
        return outline * outline >= raggedness * raggedness * area;
    }
};

DEVICE_INLINE Extent measure_extent(const Image& image) {
    const u8* inside = image.plane(BackgroundPlane::INSIDE);
    int area = 0;
    int outline = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!inside[p]) {
            continue;
        }
        const int y = p / image.width;
        const int x = p % image.width;
        ++area;
        outline +=
            !(image.at(inside, y, x - 1) && image.at(inside, y, x + 1) && image.at(inside, y - 1, x) &&
              image.at(inside, y + 1, x));
    }
    Extent extent = {block_reduce(area, Sum()), block_reduce(outline, Sum()), 0, 0};
    for (int side = 0; side < 4; ++side) {
        const bool is_row = side < 2;
        const int length = is_row ? image.width : image.height;
        const int fixed = side % 2 * ((is_row ? image.height : image.width) - 1);
        int contact = 0;
        FOR_BLOCK_STRIDE(i, length) {
            contact += is_row ? image.at(inside, fixed, i) : image.at(inside, i, fixed);
        }
        contact = block_reduce(contact, Sum());
        extent.contact += contact;
        extent.n_sides += 50 * contact > length;
    }
    return extent;
}

// Tell whether what is left is the rest of a photograph or of a box's face, and not an object.
DEVICE_INLINE bool is_scene(const Extent& extent, const Image& image) {
    if (image.verdict[VerdictField::IS_UNEVEN] && (extent.n_sides >= 3 || extent.is_as_ragged(COMPACT))) {
        return true;
    }
    return (extent.n_sides >= 2 && extent.is_as_ragged(VERY_RAGGED)) ||
           (extent.n_sides >= 3 && extent.is_as_ragged(RAGGED)) ||
           (extent.n_sides == 4 && 3 * extent.contact >= 2 * (image.height + image.width));
}

// Write the mask as the finding says, and report its bounding box.
DEVICE_INLINE void write_mask(const Image& image, int finding, u8* mask, i64* report) {
    int top = image.whole.height;
    int left = image.whole.width;
    int bottom = 0;
    int right = 0;
    FOR_BLOCK_STRIDE(p, image.whole.size()) {
        const int y = p / image.whole.width;
        const int x = p % image.whole.width;
        if (finding != Finding::GIVEN) {
            const bool in_frame = minimum(y, x) < image.frame || y >= image.frame + image.height ||
                                  x >= image.frame + image.width;
            mask[p] = finding == Finding::WHOLE ||
                      (!in_frame &&
                       image.at(image.plane(BackgroundPlane::INSIDE), y - image.frame, x - image.frame));
        }
        if (!mask[p]) {
            continue;
        }
        top = minimum(top, y);
        left = minimum(left, x);
        bottom = y + 1;
        right = maximum(right, x + 1);
    }
    top = block_reduce(top, Min());
    left = block_reduce(left, Min());
    bottom = block_reduce(bottom, Max());
    right = block_reduce(right, Max());
    if (threadIdx.x) {
        return;
    }
    report[ReportField::TOP] = bottom ? top : 0;
    report[ReportField::LEFT] = bottom ? left : 0;
    report[ReportField::HEIGHT] = bottom ? bottom - top : 0;
    report[ReportField::WIDTH] = bottom ? right - left : 0;
}

// Asking for one resident block keeps the compiler from spilling registers to fit two.
KERNEL __launch_bounds__(WIDE, 1) select_objects(
    BATCH_PARAMETERS, i64 keep, int* all_parents, i64* all_scores, u8* masks, i64* reports) {
    const Image image = BLOCK_IMAGE;
    u8* mask = masks + image.whole.start;
    int* parents = all_parents + image.whole.start;
    i64* scores = all_scores + image.whole.start;
    int finding = image.verdict[VerdictField::KIND];
    bool are_several = false;
    bool is_doubtful = false;
    if (finding == Finding::GIVEN) {
        FOR_BLOCK_STRIDE(p, image.size) {
            image.plane(BackgroundPlane::INSIDE)[p] = mask[p] != 0;
        }
    }
    if (finding != Finding::WHOLE) {
        connect(image.plane(BackgroundPlane::INSIDE), image, 1, true, parents, scores);
        score_pieces(image, false, parents, scores);
        const Piece largest = best_piece(image, parents, scores);
        const i64 second_area = best_piece(image, parents, scores, largest.root).score;
        are_several = second_area > 0 && second_area * SIMILAR_SIZE_RATIO >= largest.score;
        if (finding != Finding::GIVEN && keep != Keep::WITH_SPECKS) {
            keep_pieces(image, keep, largest, parents, scores);
        }
        if (finding == Finding::SURROUNDED) {
            const Extent extent = measure_extent(image);
            is_doubtful = image.verdict[VerdictField::IS_LOST] || extent.area * TINY_RATIO < image.size;
            if (!image.verdict[VerdictField::IS_CLEAN] && 5 * largest.score >= extent.area) {
                is_doubtful |= extent.n_sides >= 3 || (extent.is_as_ragged(VERY_RAGGED) && !are_several);
                if (is_scene(extent, image)) {
                    finding = Finding::WHOLE;
                    are_several = false;
                    is_doubtful = true;
                }
            }
        }
    }
    i64* report = reports + (i64)blockIdx.x * ReportField::REPORT_FIELDS;
    write_mask(image, finding, mask, report);
    if (threadIdx.x) {
        return;
    }
    report[ReportField::FINDING] = finding;
    report[ReportField::FRAMED] = image.frame > 0;
    report[ReportField::FLAGS] = are_several * ObjectFlag::SEVERAL + is_doubtful * ObjectFlag::DOUBTFUL;
}
