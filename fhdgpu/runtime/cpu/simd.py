"""Fixed-width SIMD vectors for Numba loops.

The hot loops keep running sums for a row of neighboring lines in registers, which LLVM's loop
vectorizer does not find by itself. Vectors are portable LLVM IR: a processor with narrower registers
gets several instructions for one. No fast-math flag is set, so sums keep the order that is written.

Vectors take Python's operators `+ - * / & >>` and `== != < <= >`, and a scalar on the right is broadcast.
A comparison gives a mask, which is a vector of booleans. Loads and stores index the flat memory of a
C-ordered array and check no bounds. A number of lanes must be a compile-time constant.

Each decorated function here is a Numba intrinsic. Its body runs at compile time on the *types* of the arguments,
after the typing context `typing`, which callers do not pass. It returns the call's signature and a function
`emit` that writes the LLVM instructions, or None if it does not apply to those types.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INT32 = ir.IntType(32)
_CACHE_LINE_BYTES = 64

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: The float32 lanes for a loop that needs many registers, and would spill them if a vector took several.
FLOAT_LANES = 16 if "+avx512f" in _FEATURES else 8

#: Writes one instruction, given the IR builder, the lanes' Numba type and the two operands.
_BinaryEmitter = Callable[[Any, Any, Any, Any], Any]


def aligned_empty(n_rows: int, width: int, dtype: type) -> np.ndarray:
    """Return an empty matrix that starts on a cache line, so that no vector straddles two. Python calls it."""
    memory: np.ndarray = np.empty(n_rows * width + _CACHE_LINE_BYTES, dtype)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES // memory.itemsize
    return memory[start : start + n_rows * width].reshape(n_rows, width)


class Vector(types.Type):
    """The Numba type of a vector with `lanes` values of the scalar type `dtype`."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """Tells Numba to hold a `Vector` in one LLVM vector value."""

    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _intrinsic(define: Callable[..., Any]) -> Any:
    """Make a Numba intrinsic that sees constant arguments, such as a number of lanes, as literals."""
    return intrinsic(prefer_literal=True)(define)


def _select_lanes(builder: Any, value: Any, indices: Iterable[int]) -> Any:
    """Emit a shuffle that gives the lanes `indices` of the vector `value`."""
    indices = list(indices)
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INT32, len(indices)), indices))


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    """Emit a vector of the type `vector` with the scalar `value` in every lane. A vector passes unchanged."""
    if isinstance(value_type, Vector):
        return value
    scalar = context.cast(builder, value, value_type, vector.dtype)
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    return _select_lanes(builder, builder.insert_element(blank, scalar, _INT32(0)), [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """Emit a pointer to the vector at the flat index `args[1]` of the array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _call_llvm(
    builder: Any, name: str, vector: Vector, args: list[Any], result: Any, suffix: str = ""
) -> Any:
    """Emit a call to LLVM's built-in function `name` for this type of vector, such as `llvm.sqrt.v8f32`."""
    kind = "f" if isinstance(vector.dtype, types.Float) else "i"
    full_name = f"llvm.{name}.v{vector.lanes}{kind}{vector.dtype.bitwidth}{suffix}"
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, full_name), args)


def _lane_indices(lanes: int) -> Any:
    """Return the constant int32 vector 0, 1, 2, ..."""
    return ir.Constant(ir.VectorType(_INT32, lanes), list(range(lanes)))


@_intrinsic
def zeros(typing: Any, dtype: Any, lanes: Any) -> Any:
    """Return a vector of `lanes` zeros of the NumPy scalar type `dtype`."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(dtype.instance_type, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(vector), None)

    return vector(dtype, lanes), emit


@_intrinsic
def spread(typing: Any, value: Any, like: Any) -> Any:
    """Return a vector of the same type as `like`, with the scalar `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, like)

    return like(value, like), emit


@_intrinsic
def arange(typing: Any, lanes: Any) -> Any:
    """Return the int32 vector 0, 1, ..., `lanes` − 1."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lane_indices(lanes.literal_value)

    return Vector(types.int32, lanes.literal_value)(lanes), emit


@_intrinsic
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Return `lanes` consecutive values of an array as a vector, starting at the flat index `index`."""
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, vector)
        return builder.load(address, align=1, typ=context.get_value_type(vector))

    return vector(array, index, lanes), emit


@_intrinsic
def load_first(typing: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """Load only the first `count` lanes of a vector. The others are zero, and their memory is not touched."""
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counts = _broadcast(context, builder, args[3], count, Vector(types.int32, vector.lanes))
        is_wanted = builder.icmp_signed("<", _lane_indices(vector.lanes), counts)
        blank = ir.Constant(context.get_value_type(vector), None)
        address = _address(context, builder, signature, args, vector)
        alignment = _INT32(1)
        operands = [address, alignment, is_wanted, blank]
        return _call_llvm(builder, "masked.load", vector, operands, blank.type, ".p0")

    return vector(array, index, lanes, count), emit


@_intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into an array of the same scalar type, starting at the flat index `index`."""
    if array.dtype != vector.dtype or array.layout != "C" or not array.mutable:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.none(array, index, vector), emit


@_intrinsic
def load_transposed(typing: Any, array: Any, index: Any, stride: Any) -> Any:
    """Return a block of 8 × 8 values as a vector of 64 lanes, column after column.

    The block starts at the flat index `index`, and its rows are `stride` values apart.
    """
    row_type = Vector(array.dtype, 8)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def shuffle(first: Any, second: Any, indices: list[int]) -> Any:
            return builder.shuffle_vector(
                first, second, ir.Constant(ir.VectorType(_INT32, len(indices)), indices)
            )

        vectors = []
        for row in range(8):
            start = builder.add(args[1], builder.mul(args[2], args[2].type(row)))
            address = _address(context, builder, signature, (args[0], start), row_type)
            vectors.append(builder.load(address, align=1, typ=context.get_value_type(row_type)))
        # Transpose by swapping the off-diagonal squares of side 1, then 2, then 4. Lanes from 8 on are the lower row's.
        for side in (1, 2, 4):
            for upper in (row for row in range(8) if not row & side):
                pair = vectors[upper], vectors[upper + side]
                vectors[upper] = shuffle(*pair, [i + 8 - side if i & side else i for i in range(8)])
                vectors[upper + side] = shuffle(*pair, [i + 8 if i & side else i + side for i in range(8)])
        while len(vectors) > 1:
            both = list(range(2 * vectors[0].type.count))
            vectors = [shuffle(vectors[i], vectors[i + 1], both) for i in range(0, len(vectors), 2)]
        return vectors[0]

    return Vector(array.dtype, 64)(array, types.intp, types.intp), emit


@_intrinsic
def store_rows(typing: Any, array: Any, index: Any, stride: Any, vector: Any) -> Any:
    """Write a vector of 64 lanes as a block of 8 × 8 values at the flat index `index`, with rows `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for row in range(8):
            start = builder.add(args[1], builder.mul(args[2], args[2].type(row)))
            address = _address(context, builder, signature, (args[0], start), Vector(array.dtype, 8))
            builder.store(_select_lanes(builder, args[3], range(8 * row, 8 * row + 8)), address, align=1)

    return types.none(array, types.intp, types.intp, vector), emit


@_intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    """Return the scalar in one lane of a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], args[1])

    return vector.dtype(vector, index), emit


@_intrinsic
def cast(typing: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane to the NumPy scalar type `dtype`.

    Integers convert to any integer or float. Floats convert to a wider float, or toward zero to a signed integer.
    """
    source = vector.dtype
    target = dtype.instance_type
    result = Vector(target, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if source == target:
            return args[0]
        if isinstance(source, types.Float):
            convert = builder.fpext if isinstance(target, types.Float) else builder.fptosi
        elif isinstance(target, types.Float):
            convert = builder.sitofp if source.signed else builder.uitofp
        elif target.bitwidth < source.bitwidth:
            convert = builder.trunc
        else:
            convert = builder.sext if source.signed else builder.zext
        return convert(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@_intrinsic
def packed_dot(typing: Any, a: Any, b: Any) -> Any:
    """Return the dot products of points that are packed as two int16 coordinates in each int32 lane.

    `b` may be a scalar.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n_halves = 2 * a.lanes
        a_halves, b_halves = (
            builder.sext(
                builder.bitcast(words, ir.VectorType(ir.IntType(16), n_halves)),
                ir.VectorType(_INT32, n_halves),
            )
            for words in (args[0], _broadcast(context, builder, args[1], b, a))
        )
        products = builder.mul(a_halves, b_halves)
        low_products = _select_lanes(builder, products, range(0, n_halves, 2))
        high_products = _select_lanes(builder, products, range(1, n_halves, 2))
        return builder.add(low_products, high_products)

    return a(a, b), emit


@_intrinsic
def packed_squared_distance(typing: Any, a: Any, b: Any) -> Any:
    """Return the squared distances between points that are packed as two int16 coordinates in each int32 lane.

    `b` may be a scalar. The coordinates' differences must fit an int16.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n_halves = 2 * a.lanes
        halves_type = ir.VectorType(ir.IntType(16), n_halves)
        a_halves = builder.bitcast(args[0], halves_type)
        b_halves = builder.bitcast(_broadcast(context, builder, args[1], b, a), halves_type)
        differences = builder.sext(builder.sub(a_halves, b_halves), ir.VectorType(_INT32, n_halves))
        squares = builder.mul(differences, differences)
        low_squares = _select_lanes(builder, squares, range(0, n_halves, 2))
        high_squares = _select_lanes(builder, squares, range(1, n_halves, 2))
        return builder.add(low_squares, high_squares)

    return a(a, b), emit


@_intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Return `chosen` in the lanes where `mask` is true, and `other`, which may be a scalar, elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _broadcast(context, builder, args[2], other, chosen))

    return chosen(mask, chosen, other), emit


@_intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a · b + c for float vectors, fused where the processor can. `b` may be a scalar."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factor = _broadcast(context, builder, args[1], b, a)
        return _call_llvm(builder, "fmuladd", a, [args[0], factor, args[2]], args[0].type)

    return a(a, b, c), emit


@_intrinsic
def absolute(typing: Any, vector: Any) -> Any:
    """Return the absolute value of each lane of a vector of floats or signed integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(vector.dtype, types.Float):
            return _call_llvm(builder, "fabs", vector, [args[0]], args[0].type)
        return _call_llvm(builder, "abs", vector, [args[0], cgutils.false_bit], args[0].type)

    return vector(vector), emit


def _select_by_comparison(a: Any, b: Any, symbol: str) -> Any:
    """Define an intrinsic that gives `a` in the lanes where `a <symbol> b` holds, and `b` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = _broadcast(context, builder, args[1], b, a)
        return builder.select(_comparison(symbol)(builder, a.dtype, args[0], other), args[0], other)

    return a(a, b), emit


@_intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """Return the lesser value in each lane. `b` may be a scalar."""
    return _select_by_comparison(a, b, "<")


@_intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """Return the greater value in each lane. `b` may be a scalar."""
    return _select_by_comparison(a, b, ">")


@_intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    """Return the correctly rounded square root of each lane of a float vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, "sqrt", vector, [args[0]], args[0].type)

    return vector(vector), emit


@_intrinsic
def quotients(typing: Any, numerators: Any, denominators: Any) -> Any:
    """Divide an int32 vector by another, or by a scalar, and round toward zero.

    Processors have no such instruction, so it goes through float32. That is exact for numerators below 2²⁴.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), numerators.lanes)
        divisors = _broadcast(context, builder, args[1], denominators, numerators)
        ratios = builder.fdiv(builder.sitofp(args[0], floats), builder.sitofp(divisors, floats))
        return builder.fptosi(ratios, args[0].type)

    return numerators(numerators, denominators), emit


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Return the sum of the lanes in their own type, by adding the upper half to the lower until one is left."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        sums = args[0]
        lanes = vector.lanes
        while lanes > 1:
            lanes //= 2
            lower = _select_lanes(builder, sums, range(lanes))
            upper = _select_lanes(builder, sums, range(lanes, 2 * lanes))
            sums = add(lower, upper)
        return builder.extract_element(sums, _INT32(0))

    return vector.dtype(vector), emit


@_intrinsic
def total_difference(typing: Any, a: Any, b: Any) -> Any:
    """Return the sum of absolute differences, Σ |a − b|, of two uint8 vectors as an int32."""
    wide = Vector(types.int32, a.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # LLVM turns exactly this sequence into one instruction, such as x86's `psadbw`.
        wide_a = builder.zext(args[0], context.get_value_type(wide))
        wide_b = builder.zext(args[1], context.get_value_type(wide))
        differences = builder.sub(wide_a, wide_b)
        magnitudes = _call_llvm(builder, "abs", wide, [differences, cgutils.true_bit], differences.type)
        return _call_llvm(builder, "vector.reduce.add", wide, [magnitudes], _INT32)

    return types.int32(a, b), emit


@_intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """Return a mask as an int64, in which bit i is set if lane i is true."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


@_intrinsic
def from_bits(typing: Any, word: Any) -> Any:
    """Return a mask of 64 lanes, in which lane i is true if bit i of the int64 `word` is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.VectorType(ir.IntType(1), 64))

    return Vector(types.boolean, 64)(types.int64), emit


@_intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a non-zero integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return word(word), emit


@_intrinsic
def highest_bit(typing: Any, word: Any) -> Any:
    """Return the position of the highest set bit of a non-zero int64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], cgutils.true_bit))

    return word(word), emit


@_intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """Return the number of set bits of an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return word(word), emit


@_intrinsic
def count_byte_bits(typing: Any, vector: Any) -> Any:
    """Return an integer vector in which every byte is replaced by the number of its set bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        as_bytes = Vector(types.uint8, vector.lanes * vector.dtype.bitwidth // 8)
        values = builder.bitcast(args[0], context.get_value_type(as_bytes))
        return builder.bitcast(_call_llvm(builder, "ctpop", as_bytes, [values], values.type), args[0].type)

    return vector(vector), emit


def _define_operator(function: Any, emit: _BinaryEmitter, gives_mask: bool) -> None:
    """Teach Numba a function of the `operator` module for a vector and either another vector or a scalar."""

    @type_callable(function)
    def make_typer(context: Any) -> Any:
        def result_type(left: Any, right: Any) -> Vector | None:
            if not (isinstance(left, Vector) and (right == left or isinstance(right, types.Number))):
                return None
            return Vector(types.boolean, left.lanes) if gives_mask else left

        return result_type

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        return emit(builder, left.dtype, args[0], _broadcast(context, builder, args[1], right, left))


def _arithmetic(on_integers: str, on_floats: str) -> _BinaryEmitter:
    """Return an emitter of the instruction that the IR builder has under one of these two names."""

    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        instruction = on_floats if isinstance(dtype, types.Float) else on_integers
        return getattr(builder, instruction)(left, right)

    return emit


def _comparison(symbol: str) -> _BinaryEmitter:
    """Return an emitter of the comparison `symbol`, such as "<", for floats and signed or unsigned integers."""

    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        if getattr(dtype, "signed", False):
            return builder.icmp_signed(symbol, left, right)
        return builder.icmp_unsigned(symbol, left, right)

    return emit


# Each operator's LLVM instruction for integers and for floats. An empty name means that there is none.
_INSTRUCTIONS = {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_", ""),
    "rshift": ("ashr", ""),
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">"}

for _name, _instructions in _INSTRUCTIONS.items():
    _define_operator(getattr(operator, f"__{_name}__"), _arithmetic(*_instructions), gives_mask=False)
    _define_operator(getattr(operator, f"__i{_name}__"), _arithmetic(*_instructions), gives_mask=False)

for _name, _symbol in _COMPARISONS.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
