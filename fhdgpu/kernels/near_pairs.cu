// The first stage of a search: listing the pairs of a query and a row that their coarse lower bound does not
// rule out. Twin of `near_pairs` in cpu/bounds.py.
//
// Here a *row* is always one of the stored vectors that are searched. A *summary* is a short vector of sums
// of a row's columns. The distance of two summaries is a lower bound on that of their vectors. Each query
// keeps the k least distances found so far in a heap, and its *pruning threshold* is the greatest of them
// plus room for rounding.
#include "prelude.cuh"
#include "terms.cuh"
#include "tiles.cuh"
#include "pruning.cuh"

// A tile that is one query high is bound by memory, so it needs many warps at once. Four blocks on a
// multiprocessor leave each thread 64 registers, which is enough without spills.
#if THREADS_DOWN * THREAD_ROWS == 1
#define LAUNCH_BOUNDS TILE_THREADS, 4
#else
#define LAUNCH_BOUNDS TILE_THREADS
#endif

// A thread marks its candidates with one bit for each of its entries of the tile.
constexpr int BITS_PER_WORD = 32;
constexpr int MARK_WORDS = (THREAD_ROWS * THREAD_COLUMNS + BITS_PER_WORD - 1) / BITS_PER_WORD;

// List, in any order, each query and row whose lower bound is not clearly over the query's pruning threshold.
// The bound is the distance between their coarse summaries. A block computes one tile of the (n_queries,
// n_rows) table of bounds. A thread computes THREAD_ROWS queries by THREAD_COLUMNS stored rows of it: those
// macros are named after the table's axes.
KERNEL __launch_bounds__(LAUNCH_BOUNDS) near_pairs(
    const float* queries,  // (n_queries, width) coarse summaries
    i64 n_queries,
    const float* rows,  // (n_rows, width) coarse summaries
    i64 n_rows,
    i64 width,
    const i64* span_edges,  // (n_spans + 1,) span i is the columns from span_edges[i] to span_edges[i + 1]
    const double* span_weights,  // (n_spans,) a distance is the sum of each span's χ² or L1 times this
    i64 n_spans,
    const double* heap_distances,  // (queries, k) each query's k best so far; the greatest is in column 0
    i64 k,
    const double* margins,  // (queries,) the rounding error to allow for in a lower bound
    i64 first_row,          // is added to each row's index
    i64* pairs,             // out: (2, capacity) pair p is the query pairs[0][p] and the row pairs[1][p]
    i64 capacity,
    i64* n_pairs  // in: zero; out: the number of pairs, even if they did not all fit
) {
    const ThreadTile tile(
        queries, n_queries, rows, n_rows, width, Spans{span_edges, span_weights, (int)n_spans});

    // Mark this thread's candidates. Entry (i, j) is the query first_x + i and the row first_y + j.
    u32 marks[MARK_WORDS] = {};
    float threshold = 0;
    FOR_OWN_ENTRIES(i, j) {
        if (j == 0) {
            threshold =
                pruning_threshold(heap_distances, k, margins, minimum(tile.first_x + i, n_queries - 1));
        }
        const int entry = i * THREAD_COLUMNS + j;
        const bool exists = tile.first_x + i < n_queries && tile.first_y + j < n_rows;
        if (exists && is_candidate(tile.distances[i][j], threshold)) {
            marks[entry / BITS_PER_WORD] |= 1u << entry % BITS_PER_WORD;
        }
    }

    // Append them to the list, as far as it has room. Each round of the inner loop clears the lowest mark.
    FOR_UNROLLED(word, 0, MARK_WORDS) {
        i64 index = reserve_entries(n_pairs, __popc(marks[word]));
        for (u32 remaining = marks[word]; remaining && index < capacity; remaining &= remaining - 1) {
            const int entry = BITS_PER_WORD * word + lowest_set_bit(remaining);
            pairs[index] = tile.first_x + entry / THREAD_COLUMNS;
            pairs[capacity + index] = first_row + tile.first_y + entry % THREAD_COLUMNS;
            ++index;
        }
    }
}
