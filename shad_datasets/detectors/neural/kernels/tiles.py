"""The innermost steps of `products`, which keep a tile of a matrix in the CPU's registers.

Numba cannot be made to do that, so they are written in the terms of LLVM, its compiler, which suit any CPU.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE_ROWS = 6  # with 16 columns, the sums fit in the registers of a CPU that has AVX2 or NEON
SQUARE = 8  # the side of what is transposed at once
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
    rows = [builder.add(first_row, first_row.type(step)) for step in range(TILE_ROWS)]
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


wide_tile, narrow_tile, one_column = map(_tile_of, (16, 4, 1))


def _write_turned_square(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    matrix, out = (_cell(context, builder, *matrix) for matrix in zip(signature.args, arguments[:2]))
    row, column = arguments[2:]
    runs = [builder.load(matrix(builder.add(row, row.type(step)), column, SQUARE), align=4) for step in range(SQUARE)]
    # Dealing the two halves together like cards, once for each bit of the side, transposes a square.
    half, order = SQUARE // 2, [place + side for place in range(SQUARE) for side in (0, SQUARE)]
    orders = [ir.VectorType(_INDEX, SQUARE)(part) for part in (order[:SQUARE], order[SQUARE:])]
    for _ in range(half.bit_length()):
        runs = [builder.shuffle_vector(*pair, part) for pair in zip(runs, runs[half:]) for part in orders]
    for step, run in enumerate(runs):
        builder.store(run, out(builder.add(column, column.type(step)), row, SQUARE), align=4)


def _square_signature(_: Any, matrix: Any, out: Any, row: Any, column: Any) -> Any:
    """Transpose the square of `matrix` that begins at this row and column into `out`."""
    return types.void(matrix, out, row, column), _write_turned_square


turn_square: Any = intrinsic(_square_signature)
