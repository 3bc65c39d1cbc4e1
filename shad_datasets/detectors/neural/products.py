"""Matrix products for the compiled loops, whose matrices are narrow and already in the cache.

A BLAS first copies both matrices into a layout of its own, which at these sizes takes a third of its time. Here they
are read where they lie, a tile of the result at a time. A tile's code is written in LLVM's terms, as numba cannot be
made to keep rows of sums in registers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiled import STRIDED_2, Array, compiled, compiled_once

_TILE_ROWS = 6  # with 16 columns, the sums fit in the registers of a CPU that has AVX2 or NEON
_SQUARE = 8  # the side of what is transposed at once
_INDEX = ir.IntType(32)


def _repeated(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, count)(None))


def _cell(context: Any, builder: Any, kind: Any, matrix: Any) -> Callable[..., Any]:
    """What gives the address of a matrix's cell or, with a `count`, of the run of cells that begins there."""
    fields = context.make_array(kind)(context, builder, matrix)

    def address(row: Any, column: Any, count: int = 0) -> Any:
        cell = cgutils.get_item_pointer(context, builder, kind, fields, (row, column))
        return builder.bitcast(cell, ir.VectorType(ir.FloatType(), count).as_pointer()) if count else cell

    return address


def _write_tile(columns: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    left, right, out = (_cell(context, builder, *matrix) for matrix in zip(signature.args, arguments[:3]))
    first_row, first_column, done, adds = arguments[3:]
    height, depth = cgutils.unpack_tuple(
        builder, context.make_array(signature.args[0])(context, builder, arguments[0]).shape
    )
    run = ir.VectorType(ir.FloatType(), columns)
    # In place of a row past the last, the first one is worked out and stored again.
    rows = [builder.add(first_row, first_row.type(step)) for step in range(_TILE_ROWS)]
    rows = [builder.select(builder.icmp_signed("<", row, height), row, first_row) for row in rows]
    sums = [cgutils.alloca_once_value(builder, run(None)) for _ in rows]
    with cgutils.for_range(builder, depth) as loop:
        terms = builder.load(right(loop.index, first_column, columns), align=4)
        for row, total in zip(rows, sums):
            factor = _repeated(builder, builder.load(left(row, loop.index)), columns)
            product = builder.fmul(factor, terms, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    with builder.if_then(adds):
        places = ir.VectorType(_INDEX, columns)(list(range(columns)))
        is_new = builder.icmp_signed(">=", places, _repeated(builder, builder.trunc(done, _INDEX), columns))
        for row, total in zip(rows, sums):
            new = builder.select(is_new, builder.load(total), run(None))
            builder.store(builder.fadd(builder.load(out(row, first_column, columns), align=4), new), total)
    for row, total in zip(rows, sums):
        builder.store(builder.load(total), out(row, first_column, columns), align=4)


def _tile_of(columns: int) -> Any:
    @intrinsic
    def tile(_: Any, left: Any, right: Any, out: Any, row: Any, column: Any, done: Any, adds: Any) -> Any:
        """The tile from this row and column on. Its first `done` columns were also in the tile before."""
        return types.void(left, right, out, row, column, done, types.boolean), partial(_write_tile, columns)

    return tile


_wide_tile, _narrow_tile, _one_column = map(_tile_of, (16, 4, 1))


@compiled_once(STRIDED_2, STRIDED_2, STRIDED_2, types.boolean)
def multiply(left: Array, right: Array, out: Array, adds: bool) -> None:
    """Write `left @ right` to `out`, or add it to that. It is quick if the rows of `right` and `out` are contiguous."""
    height, width = out.shape
    in_runs = right.strides[1] == out.strides[1] == out.itemsize
    columns = 1 if width < 4 or not in_runs else 4 if width < 16 else 16
    for column in range(0, width, columns):
        start = min(column, width - columns)  # the last tile ends with the last column
        for row in range(0, height, _TILE_ROWS):
            if columns == 16:
                _wide_tile(left, right, out, row, start, column - start, adds)
            elif columns == 4:
                _narrow_tile(left, right, out, row, start, column - start, adds)
            else:
                _one_column(left, right, out, row, start, column - start, adds)


def _write_turned_square(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    matrix, out = (_cell(context, builder, *matrix) for matrix in zip(signature.args, arguments[:2]))
    row, column = arguments[2:]
    runs = [builder.load(matrix(builder.add(row, row.type(step)), column, _SQUARE), align=4) for step in range(_SQUARE)]
    # Dealing the two halves together like cards, once for each bit of the side, transposes a square.
    half, order = _SQUARE // 2, [place + side for place in range(_SQUARE) for side in (0, _SQUARE)]
    orders = [ir.VectorType(_INDEX, _SQUARE)(part) for part in (order[:_SQUARE], order[_SQUARE:])]
    for _ in range(half.bit_length()):
        runs = [builder.shuffle_vector(*pair, part) for pair in zip(runs, runs[half:]) for part in orders]
    for step, run in enumerate(runs):
        builder.store(run, out(builder.add(column, column.type(step)), row, _SQUARE), align=4)


def _square_signature(_: Any, matrix: Any, out: Any, row: Any, column: Any) -> Any:
    return types.void(matrix, out, row, column), _write_turned_square


_turn_square: Any = intrinsic(_square_signature)


@compiled_once(STRIDED_2, STRIDED_2)
def transpose(matrix: Array, out: Array) -> None:
    """Write the transpose to the first rows of `out`."""
    height, width = matrix.shape
    if min(height, width) >= _SQUARE and matrix.strides[1] == out.strides[1] == out.itemsize:
        for row in range(0, height, _SQUARE):
            for column in range(0, width, _SQUARE):
                _turn_square(matrix, out, min(row, height - _SQUARE), min(column, width - _SQUARE))
    else:
        for column in range(width):
            for row in range(height):
                out[column, row] = matrix[row, column]


@compiled
def transposed(matrix: Array) -> Array:
    out = np.empty((matrix.shape[1], matrix.shape[0]), np.float32)
    transpose(matrix, out)
    return out


@compiled
def add(values: Array, total: Array) -> None:
    """`total += values` for contiguous arrays, which numba would do one value at a time."""
    flat_values, flat_total = values.ravel(), total.ravel()
    for i in range(len(flat_values)):
        flat_total[i] += flat_values[i]


@compiled
def copy(source: Array, target: Array) -> None:
    """The rows and columns that both have."""
    for row in range(min(len(source), len(target))):
        for column in range(min(source.shape[1], target.shape[1])):
            target[row, column] = source[row, column]
