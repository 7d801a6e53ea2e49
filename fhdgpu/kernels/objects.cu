// Choosing the connected components that make an image's object, checking that it is plausible, and writing
// its mask. Twin of cpu/objects.py and cpu/mask_components.py. A component is known by its first pixel, the
// *root*, at which its score is kept. Every thread of the block must call the functions that take `parents`
// or write a mask.
//
// The plane INSIDE is 1 on the foreground that shadows.cu has left. `parents` holds each such pixel's root. A
// *frame* is a thin band of another color around the image, which is skipped. A `Finding` says how the object
// was found: its mask was GIVEN, it is the WHOLE image for lack of a background, it is a SILHOUETTE of one
// color, or it is SURROUNDED by a plain background.
#include "mask_components.cuh"

#pragma python from fhdgpu.backends.data import Keep
#pragma python from fhdgpu.backends.backgrounds import ReportField, ObjectFlag, SPECK_RATIO, \
    SIMILAR_SIZE_RATIO, TINY_RATIO, COMPACT, RAGGED, VERY_RAGGED

// Return a weight for one of `size` rows or columns: a bell curve, from 16385 in the middle to 1 at the ends.
DEVICE_INLINE i64 centrality(int position, int size) {
    const int u = model_coordinate(position, size);
    // u runs from −64 to 64, so the closeness is 32 (1 − (u / 64)²), and its fourth power over 64 is at most
    // 2¹⁴.
    const int closeness = (MODEL_EXTENT * MODEL_EXTENT - u * u) >> 7;
    return (closeness * closeness * closeness * closeness >> 6) + 1;
}

// Add to each component's score its area or, if `by_centrality`, its area weighted toward the middle of the
// image.
DEVICE_INLINE void score_components(const Image& image, bool by_centrality, const int* parents, i64* scores) {
    // A thread's pixels mostly belong to one component, so it sums them until the root changes, to save
    // atomic additions.
    int root = 0;
    i64 pending = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!image.plane(BackgroundPlane::INSIDE)[p]) {
            continue;
        }
        if (parents[p] != root && pending) {
            atomic_add(scores + root, pending);
            pending = 0;
        }
        root = parents[p];
        const int y = p / image.width + image.frame;
        const int x = p % image.width + image.frame;
        pending += by_centrality ? centrality(x, image.whole.width) * centrality(y, image.whole.height) : 1;
    }

    // A warp's last sums mostly belong to one component too. Those for its highest root are added together.
    const int warp_root = warp_reduce(pending ? root : 0, Max());
    const i64 warp_pending = warp_reduce(root == warp_root ? pending : 0, Sum());
    if (root != warp_root && pending) {
        atomic_add(scores + root, pending);
    }
    if (lane_index() == 0 && warp_pending) {
        atomic_add(scores + warp_root, warp_pending);
    }
    __syncthreads();
}

// A connected component and its score.
struct Component {
    int root;
    i64 score;
};

// Return the first component with the greatest score, apart from the one at `skipped_root`. Without any, the
// score is 0.
DEVICE_INLINE Component
best_component(const Image& image, const int* parents, const i64* scores, int skipped_root = -1) {
    Component own_best = {image.size, 0};
    FOR_BLOCK_STRIDE(p, image.size) {
        const bool is_root = image.plane(BackgroundPlane::INSIDE)[p] && parents[p] == p;
        if (is_root && p != skipped_root && scores[p] > own_best.score) {
            own_best = {p, scores[p]};
        }
    }
    const i64 best_score = block_reduce(own_best.score, Max());
    const int first_root = block_reduce(own_best.score == best_score ? own_best.root : image.size, Min());
    return {first_root, best_score};
}

// Erase from the plane INSIDE the components that a `Keep` rule leaves out. The scores must be the
// components' areas.
DEVICE_INLINE void keep_components(
    const Image& image, int keep, Component largest, const int* parents, i64* scores) {
    // The main component is the largest one or the most central one.
    int main_root = largest.root;
    if (keep == Keep::CENTRAL) {
        FOR_BLOCK_STRIDE(p, image.size) {
            if (parents[p] == p) {
                scores[p] = 0;
            }
        }
        __syncthreads();
        score_components(image, /*by_centrality=*/true, parents, scores);
        main_root = best_component(image, parents, scores).root;
    }

    // Erase all others or, for Keep::ALL, only the *specks*: those under 1 / SPECK_RATIO of the largest.
    u8* inside = image.plane(BackgroundPlane::INSIDE);
    FOR_BLOCK_STRIDE(p, image.size) {
        if (inside[p] && parents[p] != main_root &&
            (keep != Keep::ALL || scores[parents[p]] * SPECK_RATIO < largest.score)) {
            inside[p] = 0;
        }
    }
    __syncthreads();
}

// The numbers that tell whether what was found is a plausible object.
struct ObjectMeasures {
    i64 area;
    i64 contour_length;   // the pixels that have a background pixel on one of their four sides
    int border_contact;   // the pixels on the image's border
    int n_sides_touched;  // the sides of the image of which the object covers over 2%

    // Return whether the contour is at least `raggedness` times as long as the square root of the area.
    DEVICE_INLINE bool is_as_ragged(int raggedness) const {
        return contour_length * contour_length >= raggedness * raggedness * area;
    }
};

// Measure the object in the plane INSIDE. Every thread must call it.
DEVICE_INLINE ObjectMeasures measure_object(const Image& image) {
    const u8* inside = image.plane(BackgroundPlane::INSIDE);
    int area = 0;
    int contour_length = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!inside[p]) {
            continue;
        }
        const int y = p / image.width;
        const int x = p % image.width;
        ++area;
        const bool is_interior = image.at(inside, y, x - 1) && image.at(inside, y, x + 1) &&
                                 image.at(inside, y - 1, x) && image.at(inside, y + 1, x);
        contour_length += !is_interior;
    }
    ObjectMeasures measures = {block_reduce(area, Sum()), block_reduce(contour_length, Sum()), 0, 0};

    // Count its pixels on the top row, the bottom row, the left column and the right column.
    for (int side = 0; side < 4; ++side) {
        const bool is_row = side < 2;
        const int length = is_row ? image.width : image.height;
        const int row_or_column = side % 2 * ((is_row ? image.height : image.width) - 1);
        int contact = 0;
        FOR_BLOCK_STRIDE(i, length) {
            contact += is_row ? image.at(inside, row_or_column, i) : image.at(inside, i, row_or_column);
        }
        contact = block_reduce(contact, Sum());
        measures.border_contact += contact;
        measures.n_sides_touched += 50 * contact > length;
    }
    return measures;
}

// Return whether what is left is the rest of a photograph or of a box's face, and not an object.
DEVICE_INLINE bool is_scene(const ObjectMeasures& object, const Image& image) {
    // On an unevenly lit card, only a compact object that stays off most sides is trusted.
    const int n_sides = object.n_sides_touched;
    if (image.verdict[VerdictField::IS_UNEVEN] && (n_sides >= 3 || object.is_as_ragged(COMPACT))) {
        return true;
    }

    // The more sides it runs off, the less ragged it may be. It must not touch all four along a third of the
    // border.
    if ((n_sides >= 2 && object.is_as_ragged(VERY_RAGGED)) || (n_sides >= 3 && object.is_as_ragged(RAGGED))) {
        return true;
    }
    return n_sides == 4 && 3 * object.border_contact >= 2 * (image.height + image.width);
}

// Write the mask of the whole image, and its bounding box to the report. For the `Finding` GIVEN the mask
// stays as it is, for WHOLE it is all ones, and otherwise it is the plane INSIDE with zeros on the frame.
DEVICE_INLINE void write_mask(const Image& image, int finding, u8* mask, i64* report) {
    int top = image.whole.height;
    int left = image.whole.width;
    int bottom = 0;
    int right = 0;
    FOR_BLOCK_STRIDE(p, image.whole.size()) {
        const int y = p / image.whole.width;
        const int x = p % image.whole.width;
        if (finding != Finding::GIVEN) {
            const bool is_on_frame = minimum(y, x) < image.frame || y >= image.frame + image.height ||
                                     x >= image.frame + image.width;
            mask[p] = finding == Finding::WHOLE ||
                      (!is_on_frame &&
                       image.at(image.plane(BackgroundPlane::INSIDE), y - image.frame, x - image.frame));
        }
        if (mask[p]) {
            top = minimum(top, y);
            left = minimum(left, x);
            bottom = y + 1;
            right = maximum(right, x + 1);
        }
    }

    // Combine the threads' extremes. An empty mask gets a box of zeros.
    top = block_reduce(top, Min());
    left = block_reduce(left, Min());
    bottom = block_reduce(bottom, Max());
    right = block_reduce(right, Max());
    if (threadIdx.x == 0) {
        report[ReportField::TOP] = bottom ? top : 0;
        report[ReportField::LEFT] = bottom ? left : 0;
        report[ReportField::HEIGHT] = bottom ? bottom - top : 0;
        report[ReportField::WIDTH] = bottom ? right - left : 0;
    }
}

// Choose each image's object among the components of its plane INSIDE, and write its mask and its report.
// A block takes one image, and its threads share the pixels. Asking for only one resident block keeps the
// compiler from spilling registers to fit two.
KERNEL __launch_bounds__(WIDE, 1) select_objects(
    const i64* layout,  // (images, RasterField) each image's start, height and width
    const int* models,  // (images, ModelField) the background's color as a function of position
    int* verdicts,      // (images, VerdictField) the kind of background, and its thresholds
    u8* planes,         // (BackgroundPlane, n_pixels) a byte for each pixel inside any frame
    i64 n_pixels,
    i64 keep,          // a `Keep`
    int* all_parents,  // (n_pixels,) scratch
    i64* all_scores,   // (n_pixels,) scratch
    u8* masks,         // (n_pixels,) in for the images that came with a mask; out for the others
    i64* reports       // out: (images, ReportField)
) {
    const Image image(layout, models, verdicts, planes, n_pixels);
    u8* mask = masks + image.whole.start;
    int* parents = all_parents + image.whole.start;
    i64* scores = all_scores + image.whole.start;
    int finding = image.verdict[VerdictField::KIND];
    bool are_several = false;
    bool is_doubtful = false;

    // A given mask is never changed, but it is checked for several objects like the others.
    if (finding == Finding::GIVEN) {
        FOR_BLOCK_STRIDE(p, image.size) {
            image.plane(BackgroundPlane::INSIDE)[p] = mask[p] != 0;
        }
    }

    if (finding != Finding::WHOLE) {
        // Measure the components' areas. There are several objects if the two largest are of similar size.
        label_components(
            image.plane(BackgroundPlane::INSIDE), image, /*value=*/1, /*joins_diagonals=*/true, parents,
            scores);
        score_components(image, /*by_centrality=*/false, parents, scores);
        const Component largest = best_component(image, parents, scores);
        const i64 second_area = best_component(image, parents, scores, largest.root).score;
        are_several = second_area > 0 && second_area * SIMILAR_SIZE_RATIO >= largest.score;

        if (finding != Finding::GIVEN && keep != Keep::WITH_SPECKS) {
            keep_components(image, keep, largest, parents, scores);
        }

        // Review an object that was cut from a plain background. IS_LOST says that removing shadows took most
        // of the object too, and was undone.
        if (finding == Finding::SURROUNDED) {
            const ObjectMeasures object = measure_object(image);
            is_doubtful = image.verdict[VerdictField::IS_LOST] || object.area * TINY_RATIO < image.size;

            // On a clean (neutral, even and smooth) background a ragged object is real. So is, on any
            // background, a tray of many small ones, whose largest has under a fifth of the area.
            if (!image.verdict[VerdictField::IS_CLEAN] && 5 * largest.score >= object.area) {
                is_doubtful |=
                    object.n_sides_touched >= 3 || (object.is_as_ragged(VERY_RAGGED) && !are_several);
                if (is_scene(object, image)) {
                    finding = Finding::WHOLE;
                    are_several = false;
                    is_doubtful = true;
                }
            }
        }
    }

    i64* report = reports + (i64)blockIdx.x * ReportField::REPORT_FIELDS;
    write_mask(image, finding, mask, report);
    if (threadIdx.x == 0) {
        report[ReportField::FINDING] = finding;
        report[ReportField::FRAMED] = image.frame > 0;
        report[ReportField::FLAGS] = are_several * ObjectFlag::SEVERAL + is_doubtful * ObjectFlag::DOUBTFUL;
    }
}
