"""Arrays whose rows are cache lines, and what numba cannot do with them: fetch one ahead, or use it as one vector."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

LINE_BYTES = 64
LINE_FLOATS, LINE_SLOTS = LINE_BYTES // 4, LINE_BYTES // 8

_FLOATS, _SLOTS = ir.VectorType(ir.FloatType(), LINE_FLOATS), ir.VectorType(ir.IntType(64), LINE_SLOTS)


def zero_lines(count: int, dtype: DTypeLike) -> NDArray:
    """Rows of zeros, each on one cache line."""
    spare = np.zeros((count + 1) * LINE_BYTES, np.uint8)
    return spare[-spare.ctypes.data % LINE_BYTES :][: count * LINE_BYTES].view(dtype).reshape(count, -1)


def _address(context: Any, builder: Any, kind: Any, lines: Any, number: Any, vector: ir.VectorType) -> Any:
    data = context.make_array(kind)(context, builder, lines).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [number])


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def _prefetch(_typing: Any, lines: Any, number: Any) -> Any:
    """Starts to bring `lines[number]` into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = builder.bitcast(
            _address(context, builder, lines, arguments[0], arguments[1], _FLOATS), cgutils.voidptr_t
        )
        to_read, keep_near, as_data = map(cgutils.int32_t, (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, to_read, keep_near, as_data)

    return numba.void(lines, numba.uint64), generate


@intrinsic
def _least_difference(_typing: Any, lines: Any, number: Any, key: Any) -> Any:
    """`(lines[number] ^ key).min()`, for lines of uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        line = builder.load(_address(context, builder, lines, arguments[0], arguments[1], _SLOTS), align=8)
        keys = ir.Constant(_SLOTS, ir.Undefined)
        for slot in range(LINE_SLOTS):
            keys = builder.insert_element(keys, arguments[2], cgutils.int32_t(slot))
        return _call(builder, f"llvm.vector.reduce.umin.v{LINE_SLOTS}i64", _SLOTS.element, builder.xor(line, keys))

    return numba.uint64(lines, numba.uint64, numba.uint64), generate


@intrinsic
def _sum_lines(_typing: Any, lines: Any, numbers: Any, total: Any) -> Any:
    """`total[:] = lines[numbers].sum(axis=0)`, for lines of float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        column = context.make_array(numbers)(context, builder, arguments[1])
        running = cgutils.alloca_once_value(builder, ir.Constant(_FLOATS, [0.0] * LINE_FLOATS))
        with cgutils.for_range(builder, column.nitems) as loop:
            offset = builder.mul(loop.index, builder.extract_value(column.strides, 0))
            number = builder.load(cgutils.pointer_add(builder, column.data, offset))
            line = builder.load(_address(context, builder, lines, arguments[0], number, _FLOATS), align=4)
            builder.store(builder.fadd(builder.load(running), line), running)
        target = _address(context, builder, total, arguments[2], cgutils.intp_t(0), _FLOATS)
        builder.store(builder.load(running), target, align=4)

    return numba.void(lines, numbers, total), generate


# A kernel calls them without their first parameter, which a type checker cannot know.
prefetch: Any = _prefetch
least_difference: Any = _least_difference
sum_lines: Any = _sum_lines
