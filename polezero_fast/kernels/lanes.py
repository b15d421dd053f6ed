"""A Numba type for 16 float32 values, one per frame, that LLVM maps to SIMD registers.

Kernels written on it read as scalar maths, and a frame's result does not depend on which lane
it has. Between kernels, data lies in arrays of shape
``(blocks, n, WIDTH)``.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

# Callers omit the first argument of an intrinsic, which a type checker cannot know.
intrinsic: Callable[..., Any] = extending.intrinsic

# The types of kernel arguments, for the reader: Numba infers its own.
Lanes = Any  # one value per frame
Mask = Any  # one truth value per frame
Buffer = Any  # a pointer to Lanes, not bounds-checked; `buffer + n` skips n of them


def empty(blocks: int, n: int) -> np.ndarray:
    """An array for ``n`` values of each frame, aligned to cache lines."""
    spare = np.empty((blocks * n + 1) * WIDTH, np.float32)
    skip = -addressof(c_char.from_buffer(spare.data)) % (4 * WIDTH)  # far quicker than .ctypes
    return np.ndarray((blocks, n, WIDTH), np.float32, spare, skip)


def pack(rows: np.ndarray) -> np.ndarray:
    """Rearrange ``(frames, n)`` as ``(blocks, n, WIDTH)``. Spare lanes hold zeros."""
    full, rest = divmod(len(rows), WIDTH)
    blocks = empty(full + bool(rest), rows.shape[1])
    blocks[:full] = rows[: full * WIDTH].reshape(full, WIDTH, rows.shape[1]).transpose(0, 2, 1)
    blocks[full:] = 0
    blocks[full:, :, :rest] = rows[full * WIDTH :].T
    return blocks


def unpack(blocks: np.ndarray, frames: int) -> np.ndarray:
    """Rearrange blocks as ``(frames, n)``: the inverse of ``pack``."""
    return blocks.transpose(0, 2, 1).reshape(len(blocks) * WIDTH, blocks.shape[1])[:frames]


_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)


class _Primitive(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_lanes, _mask, _buffer = _Primitive("Lanes"), _Primitive("Mask"), _Primitive("Buffer")
_LLVM = {_lanes: _FLOATS, _mask: ir.VectorType(ir.IntType(1), WIDTH), _buffer: _FLOATS.as_pointer()}
register_model(_Primitive)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LLVM[kind]))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each number spread over all lanes."""
    return [
        _as_lanes(context, builder, value, kind) if isinstance(kind, types.Number) else value
        for value, kind in zip(values, signature.args, strict=True)
    ]


def _define(function: Any, forms: list[tuple[Any, ...]], result: Any, emit: Callable) -> None:
    """Teach Numba that ``function`` on any of these argument forms is ``emit``."""

    def result_for(*given: Any) -> Any:
        kinds = tuple(types.Number if isinstance(kind, types.Number) else kind for kind in given)
        return result if kinds in forms else None

    typers: dict[int, Any] = {1: lambda a: result_for(a), 2: lambda a, b: result_for(a, b)}
    type_callable(function)(lambda context: typers[len(forms[0])])
    for form in forms:
        lower_builtin(function, *form)(
            lambda context, builder, signature, values: emit(
                builder, *_operands(context, builder, signature, values)
            )
        )


def _llvm(name: str) -> Callable:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        full_name = f"llvm.{name}.v{WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [x])

    return emit


def _arithmetic(name: str) -> Callable:
    return lambda builder, x, y: getattr(builder, name)(x, y, flags=("contract",))


def _comparison(symbol: str) -> Callable:
    return lambda builder, x, y: builder.fcmp_ordered(symbol, x, y)


def _choice(symbol: str) -> Callable:
    return lambda builder, x, y: builder.select(builder.fcmp_ordered(symbol, x, y), x, y)


_MIXED = [(_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)]
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), _MIXED, _lanes, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _MIXED, _mask, _comparison(_symbol))
_define(operator.neg, [(_lanes,)], _lanes, ir.IRBuilder.fneg)
_define(operator.and_, [(_mask, _mask)], _mask, ir.IRBuilder.and_)
_define(operator.or_, [(_mask, _mask)], _mask, ir.IRBuilder.or_)
_define(operator.invert, [(_mask,)], _mask, ir.IRBuilder.not_)
_define(abs, [(_lanes,)], _lanes, _llvm("fabs"))


def _primitive(result: Any, emit: Callable) -> Any:
    """A function of up to three lane values or masks. Numbers are spread over all lanes."""

    def typed(*kinds: Any) -> Any:
        return result(*kinds), lambda context, builder, signature, values: emit(
            builder, *_operands(context, builder, signature, values)
        )

    arities = {
        1: lambda context, a: typed(a),
        2: lambda context, a, b: typed(a, b),
        3: lambda context, a, b, c: typed(a, b, c),
    }
    return intrinsic(arities[emit.__code__.co_argcount - 1])


def _any(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


def _exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTS), _INTS([23] * WIDTH))
    return builder.sitofp(builder.sub(biased, _INTS([127] * WIDTH)), _FLOATS)


def _scale(builder: Any, x: Any, power: Any) -> Any:
    shift = builder.shl(builder.fptosi(power, _INTS), _INTS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(x, _INTS), shift), _FLOATS)


splat = _primitive(_lanes, lambda builder, x: x)
where = _primitive(_lanes, lambda builder, mask, x, y: builder.select(mask, x, y))
minimum = _primitive(_lanes, _choice("<"))  # both give their second argument for NaN
maximum = _primitive(_lanes, _choice(">"))
sqrt = _primitive(_lanes, _llvm("sqrt"))
floor = _primitive(_lanes, _llvm("floor"))
any_lane = _primitive(types.boolean, _any)
exponent = _primitive(_lanes, _exponent)  # floor(log2(x)) for positive x
scale = _primitive(_lanes, _scale)  # x * 2**power for a whole power


@intrinsic
def buffer(typing: Any, n: Any) -> Any:
    """Room for ``n`` lane values on the stack, until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = builder.alloca(_FLOATS, size=values[0])
        room.align = 4 * WIDTH
        return room

    return _buffer(types.intp), emit


@intrinsic
def block(typing: Any, array: Any, index: Any) -> Any:
    """``array[index]`` of a C-ordered ``(blocks, n, WIDTH)`` array, as a buffer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0])
        skip = builder.mul(values[1], builder.extract_value(data.shape, 1))
        return builder.gep(builder.bitcast(data.data, _LLVM[_buffer]), [skip])

    fits = (array.dtype, array.ndim, array.layout) == (types.float32, 3, "C")
    return (_buffer(array, types.intp), emit) if fits else None


def _holds_floats(source: Any) -> bool:
    return source == _buffer or (source.dtype, source.layout) == (types.float32, "C")


def _flat(context: Any, builder: Any, source: Any, value: Any) -> Any:
    if source == _buffer:
        return builder.bitcast(value, ir.FloatType().as_pointer())
    return context.make_array(source)(context, builder, value).data


@intrinsic
def scalars(typing: Any, source: Any) -> Any:
    """The float32 values of a buffer or a C-ordered array, as a flat pointer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _flat(context, builder, source, values[0])

    return (types.CPointer(types.float32)(source), emit) if _holds_floats(source) else None


def _indexed(result: Any) -> Callable:
    return lambda context: lambda items, n: result if items == _buffer else None


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [context.cast(builder, values[1], signature.args[1], types.intp)])


type_callable(operator.add)(_indexed(_buffer))
type_callable(operator.getitem)(_indexed(_lanes))
type_callable(operator.setitem)(
    lambda context: lambda items, n, value: types.none if items == _buffer else None
)
lower_builtin(operator.add, _buffer, types.Integer)(_address)


@lower_builtin(operator.getitem, _buffer, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=4)


@lower_builtin(operator.setitem, _buffer, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _as_lanes(context, builder, values[2], signature.args[2])
    builder.store(value, _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


@intrinsic
def lanes_at(typing: Any, source: Any, first: Any) -> Any:
    """A buffer over ``scalars(source)`` from element ``first``, with neighbours in the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = _flat(context, builder, source, values[0])
        return builder.bitcast(builder.gep(data, [values[1]]), _LLVM[_buffer])

    return (_buffer(source, types.intp), emit) if _holds_floats(source) else None


@intrinsic
def gather(typing: Any, items: Any, index: Any) -> Any:
    """Each lane's own ``items[index]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flat = builder.bitcast(values[0], ir.FloatType().as_pointer())
        rows = builder.mul(builder.fptosi(values[1], _INTS), _INTS([WIDTH] * WIDTH))
        places, result = builder.add(rows, _INTS(list(range(WIDTH)))), _FLOATS(ir.Undefined)
        for lane in map(ir.IntType(32), range(WIDTH)):
            item = builder.load(builder.gep(flat, [builder.extract_element(places, lane)]))
            result = builder.insert_element(result, item, lane)
        return result

    return _lanes(_buffer, _lanes), emit


def _across(combine: Callable) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        for shift in (8, 4, 2, 1):
            x = combine(builder, x, _shuffled(builder, x, x, (i ^ shift for i in range(WIDTH))))
        return builder.extract_element(x, ir.IntType(32)(0))

    return _primitive(types.float32, emit)


# For the few kernels that put neighbouring samples, not frames, in the lanes.
total, greatest = _across(_arithmetic("fadd")), _across(_choice(">"))


def _shuffled(builder: Any, x: Any, y: Any, order: Any) -> Any:
    return builder.shuffle_vector(x, y, _INTS(list(order)))


@intrinsic(prefer_literal=True)
def slid(typing: Any, x: Any, y: Any, first: Any) -> Any:
    """``WIDTH`` lanes of x and then y, from lane ``first``, which must be a literal number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shuffled(
            builder, values[0], values[1], range(first.literal_value, first.literal_value + WIDTH)
        )

    return _lanes(_lanes, _lanes, first), emit


@intrinsic
def transpose(typing: Any, rows: Any) -> Any:
    """Turn the first ``WIDTH`` values of a buffer, as a square, about its diagonal."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = [builder.gep(values[0], [ir.IntType(32)(n)]) for n in range(WIDTH)]
        square = [builder.load(place) for place in places]
        for size in (8, 4, 2, 1):  # swap the off-diagonal blocks of this size
            low = [n - size + WIDTH if n & size else n for n in range(WIDTH)]
            high = [n + WIDTH if n & size else n + size for n in range(WIDTH)]
            for n in (n for n in range(WIDTH) if not n & size):
                pair = square[n], square[n + size]
                square[n], square[n + size] = (_shuffled(builder, *pair, o) for o in (low, high))
        for row, place in zip(square, places, strict=True):
            builder.store(row, place)
        return context.get_dummy_value()

    return types.none(_buffer), emit
