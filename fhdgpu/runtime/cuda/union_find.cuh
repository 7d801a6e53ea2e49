// Lock-free union-find (disjoint sets) over the indices of an array of parents, in which a root is its own
// parent. A set's root is always its lowest member, so the result does not depend on the order in which
// threads join sets.

// Return the root of a member's set, without changing anything.
DEVICE_INLINE int find_root(const int* parents, int member) {
    while (true) {
        const int parent = ((const volatile int*)parents)[member];
        if (parent == member) {
            return member;
        }
        member = parent;
    }
}

// Return the root of a member's set, and point each member on the way at its grandparent. This *path
// splitting* is safe while other threads join sets.
DEVICE_INLINE int find_root_and_shorten(volatile int* parents, int member) {
    int parent = parents[member];
    while (parent != member) {
        const int grandparent = parents[parent];
        if (grandparent == parent) {
            break;
        }
        parents[member] = grandparent;
        member = parent;
        parent = grandparent;
    }
    return parent;
}

// Merge the sets of a and b, by pointing the higher root at the lower.
DEVICE_INLINE void join(int* parents, int a, int b) {
    while (true) {
        a = find_root_and_shorten(parents, a);
        b = find_root_and_shorten(parents, b);
        if (a == b) {
            return;
        }
        // The swap fails if another thread has just given the higher root a parent. Then try again.
        const int low = minimum(a, b);
        const int high = maximum(a, b);
        if (atomicCAS(parents + high, high, low) == high) {
            return;
        }
    }
}
