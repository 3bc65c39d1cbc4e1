"""Matrix products for the compiled loops, whose matrices are narrow and already in the cache.

A BLAS first copies both matrices into a layout of its own, which at these sizes takes a third of its time. Here they
are read where they lie, a tile of the result at a time.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from torch import Tensor

from .compiled import STRIDED_2, Array, array, compiled, compiled_once, on_cpu
from .tiles import SQUARE, TILE_ROWS, narrow_tile, one_column, turn_square, wide_tile


@compiled_once(STRIDED_2, STRIDED_2, STRIDED_2, types.boolean)
def multiply(left: Array, right: Array, out: Array, adds: bool) -> None:
    """Write `left @ right` to `out`, or add it to that. It is quick if the rows of `right` and `out` are contiguous."""
    height, width = out.shape
    in_runs = right.strides[1] == out.strides[1] == out.itemsize
    columns = 1 if width < 4 or not in_runs else 4 if width < 16 else 16
    for column in range(0, width, columns):
        start = min(column, width - columns)  # the last tile ends with the last column
        for row in range(0, height, TILE_ROWS):
            if columns == 16:
                wide_tile(left, right, out, row, start, column - start, adds)
            elif columns == 4:
                narrow_tile(left, right, out, row, start, column - start, adds)
            else:
                one_column(left, right, out, row, start, column - start, adds)


@compiled_once(STRIDED_2, STRIDED_2)
def transpose(matrix: Array, out: Array) -> None:
    """Write the transpose to the first rows of `out`."""
    height, width = matrix.shape
    if min(height, width) >= SQUARE and matrix.strides[1] == out.strides[1] == out.itemsize:
        for row in range(0, height, SQUARE):
            for column in range(0, width, SQUARE):
                turn_square(matrix, out, min(row, height - SQUARE), min(column, width - SQUARE))
    else:
        for column in range(width):
            for row in range(height):
                out[column, row] = matrix[row, column]


@compiled
def transposed(matrix: Array) -> Array:
    out = np.empty((matrix.shape[1], matrix.shape[0]), np.float32)
    transpose(matrix, out)
    return out


class _Turned(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Tensor) -> Tensor:
        return torch.from_numpy(transposed(array(matrix)))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return torch.from_numpy(transposed(array(gradients[0])))


def turned(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()`."""
    return _Turned.apply(matrix) if on_cpu(matrix) else matrix.T.contiguous()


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
