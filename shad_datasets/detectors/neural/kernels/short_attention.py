"""Attention within short sequences on a CPU, where torch spends more on rearranging the heads than on their products.

`projected` is `(sequence, token, query and key and value)`. A sequence's weights are `(key, head and query)`, so that a
softmax runs along many queries at once. Each head has `pitch` columns, of which any beyond its queries are padding.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..layers import Dropout
from .compiled import ZERO, Array, array, compiled, exp, single, with_few_threads
from .products import add, multiply, transpose

_LONGEST = 128  # tokens; beyond it a sequence's weights leave the cache
_NARROWEST = 16  # columns; a narrower product is slow


@compiled
def _scores(left: Array, turned: Array, heads: int, out: Array) -> None:
    """For each head, its columns of `left` times its rows of `turned`."""
    width, pitch = len(turned) // heads, turned.shape[1]
    for head in range(heads):
        own = slice(head * width, (head + 1) * width)
        multiply(left[:, own], turned[own], out[:, head * pitch : (head + 1) * pitch], False)


@compiled
def _mix(weights: Array, values: Array, heads: int, over_keys: bool, out: Array) -> None:
    """For each head, its columns of `values`, summed over the keys or else over the queries, by these weights."""
    width, pitch = values.shape[1] // heads, weights.shape[1] // heads
    for head in range(heads):
        own, square = slice(head * width, (head + 1) * width), weights[:, head * pitch : head * pitch + len(weights)]
        multiply(square.T if over_keys else square, values[:, own], out[:, own], False)


@compiled
def _softmax(scores: Array, scale: single) -> None:
    most, total = scores[0].copy(), np.zeros_like(scores[0])
    for key in range(len(scores)):
        for i in range(len(most)):
            most[i] = max(most[i], scores[key, i])
    for key in range(len(scores)):
        for i in range(len(most)):
            scores[key, i] = exp(scale * (scores[key, i] - most[i]))
            total[i] += scores[key, i]
    for key in range(len(scores)):
        for i in range(len(most)):
            scores[key, i] /= total[i]


@compiled
def _drop(weights: Array, kept: Array, factor: single, out: Array) -> None:
    for key in range(len(weights)):
        for i in range(weights.shape[1]):
            out[key, i] = weights[key, i] * (factor if kept[key, i] else ZERO)


@compiled
def _forward(projected: Array, heads: int, kept: Array, factor: single, weights: Array, outputs: Array) -> None:
    width, dropped = outputs.shape[2], np.empty_like(weights[0])
    queries = np.zeros((width, weights.shape[2] // heads), np.float32)
    for n in range(len(projected)):
        transpose(projected[n, :, :width], queries)
        _scores(projected[n, :, width : 2 * width], queries, heads, weights[n])
        _softmax(weights[n], single((heads / width) ** 0.5))
        if kept.size:
            _drop(weights[n], kept[n], factor, dropped)
        _mix(dropped if kept.size else weights[n], projected[n, :, 2 * width :], heads, True, outputs[n])


@compiled
def _backward(
    projected: Array,
    heads: int,
    kept: Array,
    factor: single,
    weights: Array,
    by_weights: Array,
    by_outputs: Array,
    by_projected: Array,
) -> None:
    """`by_weights` is their gradient from any other use of them, and may be empty."""
    width, dropped, by_scores = by_outputs.shape[2], np.empty_like(weights[0]), np.empty_like(weights[0])
    turned, scale = np.zeros((width, weights.shape[2] // heads), np.float32), single((heads / width) ** 0.5)
    for n in range(len(projected)):
        transpose(by_outputs[n], turned)
        _scores(projected[n, :, 2 * width :], turned, heads, by_scores)
        if kept.size:
            _drop(by_scores, kept[n], factor, dropped)
            by_scores, dropped = dropped, by_scores
            _drop(weights[n], kept[n], factor, dropped)
        _mix(dropped if kept.size else weights[n], by_outputs[n], heads, False, by_projected[n, :, 2 * width :])
        if by_weights.size:
            add(by_weights[n], by_scores)
        mean = np.zeros_like(by_scores[0])
        for key in range(len(by_scores)):
            for i in range(len(mean)):
                mean[i] += by_scores[key, i] * weights[n, key, i]
        for key in range(len(by_scores)):
            for i in range(len(mean)):
                by_scores[key, i] = scale * weights[n, key, i] * (by_scores[key, i] - mean[i])
        _mix(by_scores, projected[n, :, width : 2 * width], heads, True, by_projected[n, :, :width])
        _mix(by_scores, projected[n, :, :width], heads, False, by_projected[n, :, width : 2 * width])


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, projected: Tensor, heads: int, kept: Tensor, factor: float) -> tuple[Tensor, Tensor]:
        count, tokens, size = projected.shape
        outputs = projected.new_empty(count, tokens, size // 3)
        weights = projected.new_empty(count, tokens, heads * max(tokens, _NARROWEST))
        context.set_materialize_grads(False)
        context.arguments = array(projected), heads, array(kept), single(factor), array(weights)
        _forward(*context.arguments, array(outputs))
        return outputs, weights

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_outputs, by_weights = gradients
        by_projected = by_outputs.new_empty(context.arguments[0].shape)
        by_weights = by_outputs[:0] if by_weights is None else by_weights
        _backward(*context.arguments, *map(array, (by_weights, by_outputs, by_projected)))
        return by_projected, None, None, None


def is_short(tokens: Tensor) -> bool:
    """Whether `attend_within` suits these, which are `(sequence, token, width)`."""
    return with_few_threads(tokens) and tokens.shape[1] <= _LONGEST


def attend_within(projected: Tensor, heads: int, dropout: Dropout | None = None) -> tuple[Tensor, Tensor]:
    """The tokens as `(sequence, token, all heads' widths)`, and the weights as `(sequence, key, head, query)`."""
    count, tokens, _ = projected.shape
    kept, factor = projected.new_empty(0, 0, 0, dtype=torch.uint8), 1.0
    if dropout and dropout.drops:
        # Drawn in the order of the plain way, so that a seed gives the same draws with any number of threads.
        draws = dropout.kept(count, heads, tokens, tokens).permute(0, 3, 1, 2)
        kept, factor = pad(draws, (0, max(0, _NARROWEST - tokens))).flatten(2), dropout.scale
    outputs, weights = _Attention.apply(projected, heads, kept, factor)
    return outputs, weights.unflatten(2, (heads, -1))[..., :tokens]
