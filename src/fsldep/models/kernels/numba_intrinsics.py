"""Arithmetic on float32 matrices and their rows, written in LLVM's vector types.

On rows of about 100 numbers, the loops that Numba generates spend most of their time on reference
counts and overlap checks, and BLAS spends much of its own repacking the operands. LLVM maps these
vectors to whatever the processor has. No index is checked.

Numba calls an intrinsic with the types of its arguments. The intrinsic returns its signature and
a function, `emit`, that writes its LLVM code, given the arguments' values in the same order.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba.extending
from llvmlite import binding, ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

intrinsic: Any = numba.extending.intrinsic  # its annotations miss that it drops one argument
_Definition = tuple[Signature, Callable[..., ir.Value | None]]
_Values = Sequence[ir.Value]

_WIDTHS = (32, 4, 1)  # a row is covered by as many of each as fit
_FAST = ("reassoc", "contract", "nsz")
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_CACHE_LINE = 16  # floats

# A matrix product is computed in blocks. A block's sums fill 12 registers,
# each of which holds 16 numbers with AVX-512 and 8 with AVX2.
BLOCK_ROWS = 6
WIDEST_BLOCK = 32 if binding.get_host_cpu_features().get("avx512f") else 16


class _Row:
    """Emits loads and stores on row `index` of a C-contiguous matrix."""

    def __init__(
        self,
        context: BaseContext,
        builder: IRBuilder,
        kind: types.Array,
        matrix: ir.Value,
        index: ir.Value,
    ) -> None:
        array = context.make_array(kind)(context, builder, matrix)
        self.builder = builder
        self.length = builder.extract_value(array.shape, 1)
        self.start = builder.gep(array.data, [builder.mul(index, self.length)])

    def address(self, offset: ir.Value, vector: ir.VectorType) -> ir.Value:
        return self.builder.bitcast(self.builder.gep(self.start, [offset]), vector.as_pointer())

    def load(self, offset: ir.Value, vector: ir.VectorType) -> ir.Value:
        return self.builder.load(self.address(offset, vector), align=4, typ=vector)

    def store(self, offset: ir.Value, value: ir.Value) -> None:
        self.builder.store(value, self.address(offset, value.type), align=4)

    def loop(self, body: Callable[[ir.Value, ir.VectorType], None]) -> None:
        """Emit loops that call `body(offset, vector type)` over the whole row."""
        builder, start = self.builder, self.length.type(0)
        for width in _WIDTHS:
            stop = builder.and_(self.length, start.type(-width))
            with cgutils.for_range_slice(builder, start, stop, start.type(width)) as (offset, _):
                body(offset, ir.VectorType(_FLOAT, width))
            start = stop


def _broadcast(builder: IRBuilder, value: ir.Value, vector: ir.VectorType) -> ir.Value:
    """Emit a vector that has this value in every element."""
    first = builder.insert_element(vector(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.count)(None))


def _define_row_update(accumulate: bool) -> Callable[..., None]:
    """Define the intrinsic into[row] = scale * source[source_row], or with += to accumulate."""

    @intrinsic
    def operation(
        _: object,
        into: types.Array,
        row: types.Integer,
        scale: types.Number,
        source: types.Array,
        source_row: types.Integer,
    ) -> _Definition:
        def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> None:
            out = _Row(context, builder, into, *values[:2])
            term = _Row(context, builder, source, *values[3:])

            def body(offset: ir.Value, vector: ir.VectorType) -> None:
                factor = _broadcast(builder, values[2], vector)
                value = builder.fmul(factor, term.load(offset, vector), flags=_FAST)
                if accumulate:
                    value = builder.fadd(value, out.load(offset, vector), flags=_FAST)
                out.store(offset, value)

            out.loop(body)

        return types.void(into, types.intp, types.float32, source, types.intp), emit

    return operation


set_row = _define_row_update(accumulate=False)
add_row = _define_row_update(accumulate=True)


@intrinsic
def dot_rows(
    _: object, left: types.Array, row: types.Integer, right: types.Array, right_row: types.Integer
) -> _Definition:
    """Return the dot product of left[row] and right[right_row]."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> ir.Value:
        rows = [
            _Row(context, builder, left, *values[:2]),
            _Row(context, builder, right, *values[2:]),
        ]
        vectors = [ir.VectorType(_FLOAT, width) for width in _WIDTHS]
        sums = {vector: cgutils.alloca_once_value(builder, vector(None)) for vector in vectors}

        def body(offset: ir.Value, vector: ir.VectorType) -> None:
            product = builder.fmul(*(each.load(offset, vector) for each in rows), flags=_FAST)
            total = builder.fadd(builder.load(sums[vector]), product, flags=_FAST)
            builder.store(total, sums[vector])

        rows[0].loop(body)
        total = _FLOAT(0)
        for vector, place in sums.items():
            kind = ir.FunctionType(_FLOAT, [_FLOAT, vector])
            name = f"llvm.vector.reduce.fadd.v{vector.count}f32"
            reduce = cgutils.get_or_insert_function(builder.module, kind, name)
            total = builder.call(reduce, [total, builder.load(place)], fastmath=_FAST)
        return total

    return types.float32(left, types.intp, right, types.intp), emit


def _define_block_product(width: int) -> Callable[..., None]:
    """Define the intrinsic that computes one block of out = left @ right.

    The block has BLOCK_ROWS x `width` entries, from (row, column) on. `left` may be transposed.
    Rows past its last one are that row again, which does no harm.
    """

    @intrinsic
    def operation(
        _: object,
        out: types.Array,
        left: types.Array,
        right: types.Array,
        row: types.Integer,
        column: types.Integer,
    ) -> _Definition:
        def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> None:
            factors = context.make_array(left)(context, builder, values[1])
            height, depth = cgutils.unpack_tuple(builder, factors.shape)
            last = builder.sub(height, height.type(1))
            vector = ir.VectorType(_FLOAT, width)
            rows = [builder.add(values[3], last.type(i)) for i in range(BLOCK_ROWS)]
            rows = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in rows]
            sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
            with cgutils.for_range(builder, depth) as loop:
                term = _Row(context, builder, right, values[2], loop.index).load(values[4], vector)
                for i, place in zip(rows, sums, strict=True):
                    at = cgutils.get_item_pointer(context, builder, left, factors, [i, loop.index])
                    factor = _broadcast(builder, builder.load(at), vector)
                    product = builder.fmul(factor, term, flags=_FAST)
                    builder.store(builder.fadd(builder.load(place), product, flags=_FAST), place)
            for i, place in zip(rows, sums, strict=True):
                _Row(context, builder, out, values[0], i).store(values[4], builder.load(place))

        return types.void(out, left, right, types.intp, types.intp), emit

    return operation


multiply_widest = _define_block_product(WIDEST_BLOCK)
multiply_16 = _define_block_product(16)
multiply_4 = _define_block_product(4)
multiply_1 = _define_block_product(1)


@intrinsic
def prefetch_row(_: object, matrix: types.Array, row: types.Integer) -> _Definition:
    """Start to bring matrix[row] into the cache."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> None:
        wanted = _Row(context, builder, matrix, *values)
        size, byte = wanted.length.type, ir.IntType(8)
        kind = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        options = [_INT(0), _INT(2), _INT(1)]  # for reading, into the second-level cache, as data
        lines = cgutils.for_range_slice(builder, size(0), wanted.length, size(_CACHE_LINE))
        with lines as (offset, _index):
            builder.call(fetch, [wanted.address(offset, byte), *options])

    return types.void(matrix, types.intp), emit
