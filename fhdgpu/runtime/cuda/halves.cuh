// 16-bit floats, for which NVRTC has no header. A kernel only writes them, as their bits.

// The least normal 16-bit float.
constexpr float LEAST_HALF = 0x1p-14f;
// A 16-bit float has so many fewer bits of mantissa than a 32-bit one, and an exponent bias lower by 112.
constexpr int DROPPED_BITS = 13;
constexpr u32 BIAS_DIFFERENCE = 112 << 10;

// Round a value under 2¹⁵ to the nearest normal 16-bit float, or else to 0. Return that float's bits, and
// replace the value by it.
DEVICE_INLINE unsigned short round_to_half(float& value) {
    if (!(fabsf(value) >= LEAST_HALF)) {
        value = 0;
        return 0;
    }
    const u32 bits = (__float_as_uint(value) + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS;
    value = __uint_as_float(bits << DROPPED_BITS);
    return (value < 0) << 15 | ((bits - BIAS_DIFFERENCE) & 0x7fff);
}
