// Lock-free disjoint sets. A root is its set's lowest member, so the order of joining leaves no trace.
DEVICE_INLINE int find(const int* parents, int member) {
    for (int parent; (parent = ((const volatile int*)parents)[member]) != member;) {
        member = parent;
    }
    return member;
}

// Also points each member on the way at its grandparent, which is safe while others join.
DEVICE_INLINE int find_and_shorten(volatile int* parents, int member) {
    int parent = parents[member];
    for (int next; parent != member && (next = parents[parent]) != parent; member = parent, parent = next) {
        parents[member] = next;
    }
    return parent;
}

DEVICE_INLINE void join(int* parents, int a, int b) {
    while ((a = find_and_shorten(parents, a)) != (b = find_and_shorten(parents, b))) {
        const int low = minimum(a, b), high = maximum(a, b);
        if (atomicCAS(parents + high, high, low) == high) {
            return;
        }
    }
}
