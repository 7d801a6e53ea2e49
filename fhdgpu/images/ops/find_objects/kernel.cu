// Choosing the connected components that make an image's object, checking that it is plausible, and writing
// its mask. Twin of cpu.py and mask_components.py. A component is known by its first pixel, the *root*, at
// which its score is kept. Every thread of the block must call the functions that take `parents` or write a
// mask.
//
// The plane INSIDE is 1 on the foreground that shadows.cu has left. `parents` holds each such pixel's root. A
// *frame* is a thin band of another color around the image, which is skipped. A `Finding` says how the object
// was found: its mask was GIVEN, it is the WHOLE image for lack of a background, it is a SILHOUETTE of one
// color, or it is SURROUNDED by a plain background.
#include "mask_components.cuh"

#pragma python from fhdgpu.images.ops.find_objects import Keep, ReportField, ObjectFlag, SPECK_RATIO, \
    SIMILAR_SIZE_RATIO, TINY_RATIO, COMPACT, RAGGED, VERY_RAGGED, FINE_RATIO, STROKE_ELONGATION,      \
    LEGEND_GAP_RATIO, LEGEND_CONTOUR_RATIO, MIN_RULER_DEPTH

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

// A summary of the connected components.
struct Components {
    Component largest;
    i64 second_area;  // 0 if there is only one
    bool is_tray;     // whether there are so many that the largest has under a fifth of their area
};

// Label the 8-connected components of the plane INSIDE, and leave their areas as the scores of their roots.
DEVICE_INLINE Components measure_components(const Image& image, int* parents, i64* scores) {
    const u8* inside = image.plane(BackgroundPlane::INSIDE);
    label_components(inside, image, /*value=*/1, /*joins_diagonals=*/true, parents, scores);
    score_components(image, /*by_centrality=*/false, parents, scores);
    const Component largest = best_component(image, parents, scores);
    const i64 second_area = best_component(image, parents, scores, largest.root).score;
    int total_area = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        total_area += inside[p];
    }
    return {largest, second_area, 5 * largest.score < block_reduce(total_area, Sum())};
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
    Box box;  // the bounding box; all zeros if there is no object
    i64 area;
    i64 contour_length;   // the pixels that have a background pixel on one of their four sides
    int border_contact;   // the pixels on the image's border
    int n_sides_touched;  // the sides of the image of which the object covers over 2%

    // Return whether the contour is at least `raggedness` times as long as the square root of the area.
    DEVICE_INLINE bool is_as_ragged(int raggedness) const {
        return contour_length * contour_length >= raggedness * raggedness * area;
    }
};

// Measure the pixels that are 1 in a plane. Every thread must call it.
DEVICE_INLINE ObjectMeasures measure_object(const Image& image, const u8* inside) {
    Box box = {image.height, image.width, 0, 0};
    int area = 0;
    int contour_length = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!inside[p]) {
            continue;
        }
        const int y = p / image.width;
        const int x = p % image.width;
        box = {minimum(box.top, y), minimum(box.left, x), y + 1, maximum(box.right, x + 1)};
        ++area;
        const bool is_interior = image.at(inside, y, x - 1) && image.at(inside, y, x + 1) &&
                                 image.at(inside, y - 1, x) && image.at(inside, y + 1, x);
        contour_length += !is_interior;
    }
    box.bottom = block_reduce(box.bottom, Max());
    box.right = block_reduce(box.right, Max());
    box.top = minimum(block_reduce(box.top, Min()), box.bottom);
    box.left = minimum(block_reduce(box.left, Min()), box.right);
    ObjectMeasures measures = {box, block_reduce(area, Sum()), block_reduce(contour_length, Sum()), 0, 0};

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

// Return twice a region's area over the length of its contour, in 16ths of a pixel.
DEVICE_INLINE i64 stroke_width(i64 area, i64 contour_length) {
    return 32 * area / maximum(contour_length, (i64)1);
}

// Return whether a stroke width, in 16ths of a pixel, is that of lines or letters in this image.
DEVICE_INLINE bool is_fine(i64 width, const Image& image) {
    return width * FINE_RATIO <= 16 * maximum(image.height, image.width);
}

// Return a side's `legend_band`, but end it `gap` pixels beyond a strip, so that a small object stays out of
// it. A strip is as deep as the plane INSIDE is set at both ends of the side.
DEVICE_INLINE int narrow_band(const Image& image, int side, int gap) {
    const u8* inside = image.plane(BackgroundPlane::INSIDE);
    const int band = legend_band(side, image);
    for (int depth = 0; depth < band; ++depth) {
        // These are the two ends of the row or column at this depth.
        const int top = side == 0 ? image.height - 1 - depth : depth * (side == 1);
        const int left = side == 2 ? image.width - 1 - depth : depth * (side == 3);
        const int bottom = side < 2 ? top : image.height - 1;
        const int right = side < 2 ? image.width - 1 : left;
        if (!image.at(inside, top, left) || !image.at(inside, bottom, right)) {
            return depth >= MIN_RULER_DEPTH ? minimum(band, depth + gap) : band;
        }
    }
    return band;
}

// Erase a scale bar, ruler, caption or label from the plane INSIDE, if a side has one. `side` is 0 for the
// bottom, 1 for the top, 2 for the right and 3 for the left. The candidate is all components that lie wholly
// in a band along that side. It is a *legend* if it runs along the side, stands apart from the rest, and is
// unlike the rest: it has finer strokes, as print has, or it is a solid rectangle, as a ruler is.
DEVICE_INLINE void erase_legend(const Image& image, int side, bool is_silhouette, int* parents, i64* scores) {
    u8* inside = image.plane(BackgroundPlane::INSIDE);
    u8* candidate = image.plane(BackgroundPlane::SPARE);
    const int height = image.height;
    const int width = image.width;
    const bool is_horizontal = side < 2;
    const int gap = minimum(height, width) / LEGEND_GAP_RATIO + 1;
    __syncthreads();  // The previous side's legend must be gone before any thread measures the band.
    const Box rest = beyond_band(side, narrow_band(image, side, gap), image);

    // Mark the roots of the components that leave the band. Many threads store the same 1.
    label_components(inside, image, /*value=*/1, /*joins_diagonals=*/true, parents, scores);
    FOR_BLOCK_STRIDE(p, image.size) {
        if (inside[p] && rest.holds(p, image)) {
            ((volatile i64*)scores)[parents[p]] = 1;
        }
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(p, image.size) {
        candidate[p] = inside[p] && !scores[parents[p]];
    }
    __syncthreads();

    // It must run along the side, and nothing else may come near its bounding box.
    const ObjectMeasures legend = measure_object(image, candidate);
    const Box box = legend.box;
    const i64 length = is_horizontal ? box.right - box.left : box.bottom - box.top;
    const i64 depth = is_horizontal ? box.bottom - box.top : box.right - box.left;
    if (!legend.area || length < 2 * depth) {
        return;
    }
    const Box surroundings = {box.top - gap, box.left - gap, box.bottom + gap, box.right + gap};
    bool is_crowded = false;
    FOR_BLOCK_STRIDE(p, image.size) {
        is_crowded |= inside[p] && !candidate[p] && surroundings.holds(p, image);
    }
    if (__syncthreads_count(is_crowded)) {
        return;
    }

    // If both it and the rest run off the image, they are the print on the face of a box.
    const ObjectMeasures whole = measure_object(image, inside);
    if (0 < legend.border_contact && legend.border_contact < whole.border_contact) {
        return;
    }

    // In a silhouette a solid rectangle has the object's own color, and may be a stroke of a bold character.
    const i64 own_width = stroke_width(legend.area, legend.contour_length);
    const i64 rest_width =
        stroke_width(whole.area - legend.area, whole.contour_length - legend.contour_length);
    const bool is_print = is_fine(own_width, image) && 3 * own_width <= 2 * rest_width &&
                          legend.contour_length >= LEGEND_CONTOUR_RATIO * depth;
    const bool is_ruler = !is_silhouette && 8 * legend.area >= 7 * length * depth;

    // A strip covers its whole side and counts even there, where its text leaves holes in it.
    const bool is_strip = length == (is_horizontal ? width : height) &&
                          legend.border_contact > length + depth && 4 * legend.area >= 3 * length * depth;
    const bool is_solid = depth >= MIN_RULER_DEPTH && (is_ruler || is_strip);
    if (legend.area < whole.area && (is_print || is_solid)) {
        FOR_BLOCK_STRIDE(p, image.size) {
            inside[p] &= !candidate[p];
        }
    }
}

// Erase the legends on all sides for Keep::ALL, and return what is left. A tray or a lone object has none.
DEVICE_INLINE Components
erase_legends(const Image& image, Components components, int finding, int keep, int* parents, i64* scores) {
    if (keep != Keep::ALL || components.is_tray ||
        components.second_area * SPECK_RATIO < components.largest.score) {
        return components;
    }
    for (int side = 0; side < 4; ++side) {
        erase_legend(image, side, finding == Finding::SILHOUETTE, parents, scores);
    }
    return measure_components(image, parents, scores);
}

// Return whether a box lies wholly near one side, as when a legend was found but not the object beside it.
DEVICE_INLINE bool is_marginal(const Box& box, const Image& image) {
    const int rows = image.height / LEGEND_BAND_RATIO;
    const int columns = image.width / LEGEND_BAND_RATIO;
    const bool is_above_or_below = box.bottom <= rows || box.top >= image.height - rows;
    return is_above_or_below || box.right <= columns || box.left >= image.width - columns;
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

// Write the mask of the whole image: all ones if `is_whole`, and else the plane INSIDE with zeros on the
// frame.
DEVICE_INLINE void write_mask(const Image& image, bool is_whole, u8* mask) {
    FOR_BLOCK_STRIDE(p, image.whole.size()) {
        const int y = p / image.whole.width - image.frame;
        const int x = p % image.whole.width - image.frame;
        const bool is_on_frame = minimum(y, x) < 0 || y >= image.height || x >= image.width;
        mask[p] = is_whole || (!is_on_frame && image.at(image.plane(BackgroundPlane::INSIDE), y, x));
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
    Box box = {0, 0, 0, 0};
    bool are_several = false;
    bool is_doubtful = false;

    // A given mask is never changed, but it is checked for several objects like the others.
    if (finding == Finding::GIVEN) {
        FOR_BLOCK_STRIDE(p, image.size) {
            image.plane(BackgroundPlane::INSIDE)[p] = mask[p] != 0;
        }
    }

    if (finding != Finding::WHOLE) {
        Components components = measure_components(image, parents, scores);
        if (finding != Finding::GIVEN && keep != Keep::WITH_SPECKS) {
            // Most letters of a caption may be specks, and specks may hide a legend's shape. So legends are
            // sought both with and without them.
            components = erase_legends(image, components, finding, keep, parents, scores);
            keep_components(image, keep, components.largest, parents, scores);
            components = erase_legends(image, components, finding, keep, parents, scores);
        }
        const ObjectMeasures object = measure_object(image, image.plane(BackgroundPlane::INSIDE));
        box = object.box;
        is_doubtful = finding != Finding::GIVEN && is_marginal(box, image);

        // There are several objects if the two largest are of similar size, unless they are among the few
        // strokes of a drawing. A stroke's area is its length times its width, whose square is in 256ths.
        const i64 largest_area = components.largest.score;
        const i64 width = stroke_width(object.area, object.contour_length);
        const bool is_long = 256 * largest_area >= STROKE_ELONGATION * width * width;
        const bool is_drawing = is_long && is_fine(width, image) && !components.is_tray;
        are_several =
            largest_area && components.second_area * SIMILAR_SIZE_RATIO >= largest_area && !is_drawing;

        // Review an object that was cut from a plain background. IS_LOST says that removing shadows took most
        // of the object too, and was undone.
        if (finding == Finding::SURROUNDED) {
            is_doubtful |= image.verdict[VerdictField::IS_LOST] || object.area * TINY_RATIO < image.size;

            // On a clean (neutral, even and smooth) background a ragged object is real. So is a tray.
            if (!image.verdict[VerdictField::IS_CLEAN] && !components.is_tray) {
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

    i64* report = reports + (i64)blockIdx.x * ReportField::COUNT;
    const bool is_whole = finding == Finding::WHOLE;
    if (finding != Finding::GIVEN) {
        write_mask(image, is_whole, mask);
    }
    if (threadIdx.x == 0) {
        const bool has_box = !is_whole && box.bottom;
        report[ReportField::TOP] = has_box ? box.top + image.frame : 0;
        report[ReportField::LEFT] = has_box ? box.left + image.frame : 0;
        report[ReportField::HEIGHT] = is_whole ? image.whole.height : box.bottom - box.top;
        report[ReportField::WIDTH] = is_whole ? image.whole.width : box.right - box.left;
        report[ReportField::FINDING] = finding;
        report[ReportField::FRAMED] = image.frame > 0;
        report[ReportField::FLAGS] = are_several * ObjectFlag::SEVERAL + is_doubtful * ObjectFlag::DOUBTFUL;
    }
}
