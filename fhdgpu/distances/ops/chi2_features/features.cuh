// The features of a homogeneous kernel map; see `FeatureMap` in chi2_features/__init__.py.

// Call `use(number, feature)` for each feature of a value. `terms` is (2, n_frequencies): the frequencies,
// and then the square roots of their gains.
template <typename T, typename Use>
DEVICE_INLINE void for_each_feature(T value, const T* terms, int n_frequencies, Use use) {
    const T root = sqrt(value);
    const T logarithm = value > 0 ? log(value) : 0;  // The features of 0 are 0 at any phase.
    for (int i = 0; i < n_frequencies; ++i) {
        const T phase = terms[i] * logarithm;
        const T amplitude = terms[n_frequencies + i] * root;
        use(2 * i, amplitude * (T)cos(phase));
        use(2 * i + 1, amplitude * (T)sin(phase));
    }
}
