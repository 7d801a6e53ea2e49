"""Fixed-width vectors for Numba.

The hot loops keep running sums for a row of neighboring lines in registers, which LLVM's loop
vectorizer does not find by itself. Vectors are portable LLVM IR: a processor with narrower registers
gets several instructions for one. No fast-math flag is set, so sums keep the order that is written.

Vectors take Python's arithmetic and comparison operators, and a scalar on the right is broadcast.
Loads and stores index the flat memory of a C-ordered array and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _operation(define: Callable[..., Any]) -> Any:
    """An intrinsic that sees constant arguments, such as a lane count, as literals."""
    return intrinsic(prefer_literal=True)(define)


def _pick(builder: Any, value: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _broadcast(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    scalar = context.cast(builder, value, source, vector.dtype)
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    return _pick(builder, builder.insert_element(blank, scalar, _INT32(0)), [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, vector: Vector, args: list[Any], result: Any, suffix: str = "") -> Any:
    kind = "f" if isinstance(vector.dtype, types.Float) else "i"
    name = f"llvm.{name}.v{vector.lanes}{kind}{vector.dtype.bitwidth}{suffix}"
    declared = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), args)


def _lane_numbers(lanes: int) -> Any:
    return ir.Constant(ir.VectorType(_INT32, lanes), list(range(lanes)))


@_operation
def zeros(typing: Any, dtype: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(dtype.instance_type, lanes.literal_value)
    return vector(dtype, lanes), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@_operation
def spread(typing: Any, value: Any, like: Any) -> Any:
    """A vector of `like`'s type with `value` in every lane."""
    return like(value, like), lambda context, builder, _, args: _broadcast(
        context, builder, args[0], value, like
    )


@_operation
def arange(typing: Any, lanes: Any) -> Any:
    """0, 1, 2, ... as int32."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    return Vector(types.int32, lanes.literal_value)(lanes), lambda *_: _lane_numbers(lanes.literal_value)


@_operation
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, vector)
        return builder.load(address, align=1, typ=context.get_value_type(vector))

    return vector(array, index, lanes), emit


@_operation
def load_first(typing: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """Like `load`, but lanes from `count` on are zero and their memory is not touched."""
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        limit = _broadcast(context, builder, args[3], count, Vector(types.int32, vector.lanes))
        wanted = builder.icmp_signed("<", _lane_numbers(vector.lanes), limit)
        blank = ir.Constant(context.get_value_type(vector), None)
        address = _address(context, builder, signature, args, vector)
        return _call(builder, "masked.load", vector, [address, _INT32(1), wanted, blank], blank.type, ".p0")

    return vector(array, index, lanes, count), emit


@_operation
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    if array.dtype != vector.dtype or array.layout != "C" or not array.mutable:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.none(array, index, vector), emit


@_operation
def cast(typing: Any, vector: Any, dtype: Any) -> Any:
    """Between integer widths, to a float at least as wide, or from a float to a signed integer toward zero."""
    source, target = vector.dtype, dtype.instance_type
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


@_operation
def halves_apart(typing: Any, a: Any, b: Any) -> Any:
    """The squared distance between int32s, each taken as two int16s whose differences fit an int16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = 2 * a.lanes
        halves = [
            builder.bitcast(words, ir.VectorType(ir.IntType(16), count))
            for words in (args[0], _broadcast(context, builder, args[1], b, a))
        ]
        apart = builder.sext(builder.sub(*halves), ir.VectorType(_INT32, count))
        squares = builder.mul(apart, apart)
        return builder.add(*(_pick(builder, squares, range(first, count, 2)) for first in (0, 1)))

    return a(a, b), emit


@_operation
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _broadcast(context, builder, args[2], other, chosen))

    return chosen(mask, chosen, other), emit


@_operation
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c on floats, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factor = _broadcast(context, builder, args[1], b, a)
        return _call(builder, "fmuladd", a, [args[0], factor, args[2]], args[0].type)

    return a(a, b, c), emit


@_operation
def absolute(typing: Any, vector: Any) -> Any:
    """|x| on floats."""
    return vector(vector), lambda _, builder, __, args: _call(builder, "fabs", vector, [*args], args[0].type)


def _extreme(a: Any, b: Any, symbol: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = _broadcast(context, builder, args[1], b, a)
        return builder.select(_comparison(symbol)(builder, a.dtype, args[0], other), args[0], other)

    return a(a, b), emit


@_operation
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The lesser value in each lane. `b` may be a scalar."""
    return _extreme(a, b, "<")


@_operation
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The greater value in each lane. `b` may be a scalar."""
    return _extreme(a, b, ">")


@_operation
def square_root(typing: Any, vector: Any) -> Any:
    """The correctly rounded square root of floats."""
    return vector(vector), lambda _, builder, __, args: _call(builder, "sqrt", vector, [*args], args[0].type)


@_operation
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes in their own type, by halving."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        value, lanes = args[0], vector.lanes
        while lanes > 1:
            lanes //= 2
            value = add(_pick(builder, value, range(lanes)), _pick(builder, value, range(lanes, 2 * lanes)))
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), emit


@_operation
def total_difference(typing: Any, a: Any, b: Any) -> Any:
    """Σ |a − b| of byte vectors as int32, in the very form that LLVM knows an instruction for."""
    wide = Vector(types.int32, a.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        differences = builder.sub(*(builder.zext(vector, context.get_value_type(wide)) for vector in args))
        sizes = _call(builder, "abs", wide, [differences, cgutils.true_bit], differences.type)
        return _call(builder, "vector.reduce.add", wide, [sizes], _INT32)

    return types.int32(a, b), emit


@_operation
def bits(typing: Any, mask: Any) -> Any:
    """A comparison's result as an integer: bit i is lane i."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


@_operation
def from_bits(typing: Any, word: Any) -> Any:
    """The inverse of `bits`: a mask of 64 lanes from an int64."""
    mask = Vector(types.boolean, 64)
    return mask(types.int64), lambda _, builder, __, args: builder.bitcast(
        args[0], ir.VectorType(ir.IntType(1), 64)
    )


@_operation
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return word(word), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@_operation
def highest_bit(typing: Any, word: Any) -> Any:
    """The position of the highest set bit of a non-zero int64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], cgutils.true_bit))

    return word(word), emit


@_operation
def count_bits(typing: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, args: builder.ctpop(args[0])


def _define_operator(function: Any, emit: Callable[[Any, Any, Any, Any], Any], compares: bool) -> None:
    @type_callable(function)
    def type_it(context: Any) -> Any:
        def result(left: Any, right: Any) -> Vector | None:
            if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
                return Vector(types.boolean, left.lanes) if compares else left
            return None

        return result

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        return emit(builder, left.dtype, args[0], _broadcast(context, builder, args[1], right, left))


def _arithmetic(on_integers: str, on_floats: str) -> Any:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return getattr(builder, on_floats if isinstance(dtype, types.Float) else on_integers)(left, right)

    return emit


def _comparison(symbol: str) -> Any:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if getattr(dtype, "signed", False) else builder.icmp_unsigned)(
            symbol, left, right
        )

    return emit


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and": ("and_", ""),
    "rshift": ("ashr", ""),
}.items():
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define_operator(getattr(operator, _form), _arithmetic(*_instructions), compares=False)

for _name, _symbol in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">"}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), compares=True)
