"""What the compiled loops share.

A call to the C library's `exp` or `log` keeps a loop from working on eight values at once, so those are polynomials
here. They are right to about a millionth, and pass NaN on.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from torch import Tensor

from ...compiling import compiler

compiled: Any = compiler(fastmath={"contract"})
# For a loop that adds values up, which may then do so in any order.
compiled_sum: Any = compiler(fastmath={"contract", "reassoc"})

# Arrays of two and three axes, contiguous or in any layout.
DENSE_2, DENSE_3 = types.float32[:, ::1], types.float32[:, :, ::1]
STRIDED_2, STRIDED_3 = types.float32[:, :], types.float32[:, :, :]

Array = np.ndarray
# A plain number would make a whole expression double precision.
single = np.float32
ZERO, HALF, ONE, TWO = single(0), single(0.5), single(1), single(2)
_LOG_2 = single(np.log(2))
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROOT_HALF_BITS = int(single(0.5**0.5).view(np.int32))
_EXP_LIMIT = single(60)  # far enough from 0 and infinity that later products stay ordinary numbers
_EXP_TERMS = tuple(single(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_ATANH_TERMS = tuple(single(1 / odd) for odd in (13, 11, 9, 7, 5, 3, 1))
# Fitted for the least largest error up to the limit, which is 2e-8. There the tanh is 1 in single precision.
_TANH_LIMIT = single(9)
_TANH_ABOVE = tuple(map(single, (1, 1.33803140e-1, 3.49475403e-3, 2.05960098e-5, 1.33379496e-8)))
_TANH_BELOW = tuple(map(single, (1, 4.67136314e-1, 2.58737757e-2, 3.28429736e-4, 7.76941516e-7)))


def compiled_once(*arguments: Any) -> Any:
    """`compiled`, for these types. Otherwise each mix of layouts would be compiled for itself, at a second each."""

    def decorate(function: Any) -> Any:
        dispatcher = compiled(function)
        dispatcher.compile(arguments)
        dispatcher.disable_compile()
        return dispatcher

    return decorate


def on_cpu(values: Tensor) -> bool:
    """Whether the compiled loops can work on these."""
    return values.device.type == "cpu" and values.dtype == torch.float32


def is_narrow(values: Tensor, width: int) -> bool:
    """The same, for a layer of this width. In a wide one products take the time, which torch shares among cores."""
    return on_cpu(values) and width <= 64


def with_few_threads(values: Tensor) -> bool:
    """`on_cpu`, for a loop that takes the place of work which torch would share among its threads. The loop has one."""
    return on_cpu(values) and torch.get_num_threads() <= 4


def room(*shape: int) -> Tensor:
    """An empty tensor from NumPy, which asks the system for large pages. Those come more quickly than torch's."""
    return torch.from_numpy(np.empty(shape, np.float32))


def array(values: Tensor) -> np.ndarray:
    """The same memory, if the tensor is contiguous, and otherwise a copy that is."""
    return values.detach().contiguous().numpy()


@compiled
def _polynomial(x: single, terms: tuple[single, ...]) -> single:
    sixth, fifth, fourth, third, second, first, constant = terms
    square = x * x  # in pairs, so that few products wait for another
    high = fourth + x * fifth + square * sixth
    return constant + x * first + square * (second + x * third) + (square * square) * high


@compiled
def exp(x: single) -> single:
    """As `2**n * exp(rest)`, with the whole number `n` written straight into a float's exponent."""
    x = -_EXP_LIMIT if x < -_EXP_LIMIT else x
    x = _EXP_LIMIT if x > _EXP_LIMIT else x
    doublings = np.rint(x * (ONE / _LOG_2))
    power = np.int32((np.int32(doublings) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)
    return power * _polynomial(x - doublings * _LOG_2, _EXP_TERMS)


@compiled
def log1p(x: single) -> single:
    """For `x` from -0.5 to 1, as `2 * atanh(x / (2 + x))`."""
    ratio = x / (TWO + x)
    return TWO * ratio * _polynomial(ratio * ratio, _ATANH_TERMS)


@compiled
def log(x: single) -> single:
    """For a positive `x`, as that of `2**n` and of a number near 1."""
    bits = single(x).view(np.int32)
    doublings = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS)
    near_one = np.int32(bits - (doublings << _MANTISSA_BITS)).view(np.float32)
    return single(doublings) * _LOG_2 + log1p(near_one - ONE) + ZERO * x  # the last term keeps a NaN


@compiled_sum
def summed_logs(values: Array) -> float:
    """For positive values, with one log for many: their exponents are added up, and their mantissas multiplied."""
    total = 0.0
    for first in range(0, len(values), 96):  # so many mantissas, each under 2, cannot overflow
        part, doublings, product = values[first : first + 96].view(np.int32), np.int32(0), ONE
        for i in range(len(part)):
            own = np.int32((part[i] >> _MANTISSA_BITS) - _EXPONENT_BIAS)
            doublings = np.int32(doublings + own)
            product *= np.int32(part[i] - (own << _MANTISSA_BITS)).view(np.float32)
        total += float(doublings) * np.log(2) + float(log(product))
    return total


@compiled
def quartic(x: single, terms: tuple[single, ...]) -> single:
    constant, first, second, third, fourth = terms
    return constant + x * (first + x * (second + x * (third + x * fourth)))


@compiled
def tanh(x: single) -> single:
    """As a ratio of two polynomials, which takes two thirds of the time of a way through `exp`."""
    x = min(max(x, -_TANH_LIMIT), _TANH_LIMIT)
    return x * quartic(x * x, _TANH_ABOVE) / quartic(x * x, _TANH_BELOW)


@compiled
def sigmoid(x: single) -> single:
    return HALF + HALF * tanh(HALF * x)


@compiled
def softplus_and_slope(x: single) -> tuple[single, single]:
    small = exp(-abs(x))
    return (x if x > ZERO else ZERO) + log1p(small), (ONE if x > ZERO else small) / (ONE + small)
