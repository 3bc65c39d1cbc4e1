"""Narrow LSTMs and GRUs on a CPU, where torch spends more on each step's many small operations than on their work.

Within a step, arrays are `(feature, window)`, so that each gate is one run of memory. `states[t]` is the state before
step `t`, above a row of ones that meets the bias in the last column of a weight. `memory` has an LSTM's cells, or the
state's part of a GRU's new value before the reset gate meets it.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ..overlap import distinct_rows, overlaps
from .compiled import (
    DENSE_2,
    DENSE_3,
    ONE,
    STRIDED_3,
    Array,
    array,
    compiled,
    compiled_once,
    is_narrow,
    room,
    sigmoid,
    single,
    tanh,
)
from .products import add, multiply, transpose


@compiled
def _lstm_step(gate: Array, added: Array, before: Array, cell: Array, state: Array) -> None:
    """`gate` comes as the input's part of the gates, and leaves activated. `added` is the state's part."""
    for which in (0, 1, 3):
        for i in range(len(cell)):
            gate[which, i] = sigmoid(gate[which, i] + added[which, i])
    for i in range(len(cell)):
        gate[2, i] = tanh(gate[2, i] + added[2, i])
    enter, keep, new, show = gate[0], gate[1], gate[2], gate[3]
    for i in range(len(cell)):
        cell[i] = keep[i] * before[i] + enter[i] * new[i]
        state[i] = show[i] * tanh(cell[i])


@compiled
def _lstm_step_back(gate: Array, before: Array, cell: Array, by_state: Array, by_cell: Array, by_gate: Array) -> None:
    enter, keep, new, show = gate[0], gate[1], gate[2], gate[3]
    for i in range(len(cell)):
        shown = tanh(cell[i])
        by_gate[3, i] = by_state[i] * shown * show[i] * (ONE - show[i])
        by_cell[i] += by_state[i] * show[i] * (ONE - shown * shown)
    for i in range(len(cell)):
        by_gate[0, i] = by_cell[i] * new[i] * enter[i] * (ONE - enter[i])
        by_gate[2, i] = by_cell[i] * enter[i] * (ONE - new[i] * new[i])
    for i in range(len(cell)):
        by_cell[i] *= keep[i]
        by_gate[1, i] = by_cell[i] * before[i] * (ONE - keep[i])


@compiled
def _gru_step(gate: Array, added: Array, before: Array, recall: Array, state: Array) -> None:
    for which in range(2):
        for i in range(len(recall)):
            gate[which, i] = sigmoid(gate[which, i] + added[which, i])
    reset, keep, new = gate[0], gate[1], gate[2]
    for i in range(len(recall)):
        recall[i] = added[2, i]
        new[i] = tanh(new[i] + reset[i] * recall[i])
    for i in range(len(recall)):
        state[i] = new[i] + keep[i] * (before[i] - new[i])


@compiled
def _gru_step_back(gate: Array, before: Array, recall: Array, by_state: Array, by_gate: Array, by_added: Array) -> None:
    reset, keep, new = gate[0], gate[1], gate[2]
    for i in range(len(recall)):
        by_gate[2, i] = by_state[i] * (ONE - keep[i]) * (ONE - new[i] * new[i])
        by_state[i] *= keep[i]
    for i in range(len(recall)):
        by_gate[1, i] = by_added[1, i] = by_state[i] * (before[i] - new[i]) * (ONE - keep[i])
    for i in range(len(recall)):
        by_added[2, i] = by_gate[2, i] * reset[i]
    for i in range(len(recall)):
        by_gate[0, i] = by_added[0, i] = by_added[2, i] * recall[i] * (ONE - reset[i])


@compiled
def _room_for_input(weight: Array, count: int) -> Array:
    """For one step, above a row of ones. Rows that lie a power of two apart would compete for a place in the cache."""
    return np.ones((weight.shape[1], count + 16), single)[:, :count]


def _forward(
    inputs: Array, input_weight: Array, state_weight: Array, gates: Array, states: Array, memory: Array, outputs: Array
) -> None:
    """If there is no gradient to come, `gates`, `states` and `memory` need only two steps, which are used in turn.

    With an empty `input_weight`, the inputs are already their part of the gates.
    """
    count, steps, width = outputs.shape
    own_input, added = _room_for_input(input_weight, count), np.empty_like(gates[0])
    by_gate = (len(added) // width, width * count)
    for t in range(steps):
        now, then = t % len(states), (t + 1) % len(states)
        if input_weight.size:
            transpose(inputs[:, t], own_input)
            multiply(input_weight, own_input, gates[now], False)
        else:
            transpose(inputs[:, t], gates[now])
        multiply(state_weight, states[now], added, False)
        gate, part = gates[now].reshape(by_gate), added.reshape(by_gate)
        if len(gate) == 4:
            _lstm_step(gate, part, memory[now].ravel(), memory[then].ravel(), states[then].ravel())
        else:
            _gru_step(gate, part, states[now].ravel(), memory[then].ravel(), states[then].ravel())
        transpose(states[then, :width], outputs[:, t])


def _backward(
    inputs: Array,
    input_weight: Array,
    state_weight: Array,
    gates: Array,
    states: Array,
    memory: Array,
    by_outputs: Array,
    by_inputs: Array,
) -> tuple[Array, Array]:
    """The gradients of the two weights, transposed. `by_inputs` is filled in, unless it is empty."""
    count, steps, width = by_outputs.shape
    by_gate, is_lstm = (len(state_weight) // width, width * count), len(state_weight) == 4 * width
    by_input_weight, by_state_weight = (
        np.zeros(input_weight.shape[::-1], single),
        np.zeros(state_weight.shape[::-1], single),
    )
    by_state, by_output, by_cell = np.zeros_like(memory[0]), np.zeros_like(memory[0]), np.zeros_like(memory[0]).ravel()
    by_gates, turned = np.zeros_like(gates[0]), np.zeros((count, len(state_weight)), single)
    by_added = by_gates if is_lstm else np.zeros_like(by_gates)
    own_input = _room_for_input(input_weight, count)
    for t in range(steps - 1, -1, -1):
        transpose(by_outputs[:, t], by_output)
        add(by_output, by_state)
        gate, by_own, kept = gates[t].reshape(by_gate), by_gates.reshape(by_gate), memory[t + 1].ravel()
        if is_lstm:
            _lstm_step_back(gate, memory[t].ravel(), kept, by_state.ravel(), by_cell, by_own)
        else:
            _gru_step_back(gate, states[t].ravel(), kept, by_state.ravel(), by_own, by_added.reshape(by_gate))
        # A GRU's state also reaches the next one directly, and that part is already there.
        multiply(state_weight[:, :-1].T, by_added, by_state, not is_lstm)
        transpose(by_added, turned)
        multiply(states[t], turned, by_state_weight, True)
        if not is_lstm:
            transpose(by_gates[2 * width :], turned[:, 2 * width :])
        transpose(inputs[:, t], own_input)
        multiply(own_input, turned, by_input_weight, True)
        if by_inputs.size:
            multiply(input_weight[:, :-1].T, by_gates, own_input[:-1], False)
            transpose(own_input[:-1], by_inputs[:, t])
    return by_input_weight, by_state_weight


@cache
def _loops() -> tuple[Any, Any]:
    """`_forward` and `_backward`, compiled when first needed, for inputs in any layout."""
    shared = STRIDED_3, DENSE_2, DENSE_2, DENSE_3, DENSE_3, DENSE_3
    return compiled_once(*shared, DENSE_3)(_forward), compiled_once(*shared, DENSE_3, DENSE_3)(_backward)


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, learns: bool, inputs: Tensor, input_weight: Tensor, state_weight: Tensor) -> Tensor:
        (count, steps, _), width = inputs.shape, state_weight.shape[1] - 1
        kept = steps + 1 if learns else 2
        gates, states, memory = (room(kept, rows, count) for rows in (len(state_weight), width + 1, width))
        states[0], memory[0], states[:, -1] = 0, 0, 1
        if overlaps(inputs) and not learns:
            rows, step = distinct_rows(inputs)
            inputs = linear(rows, input_weight[:, :-1], input_weight[:, -1]).unfold(0, steps, step).mT
            input_weight = input_weight[:0]
        outputs = inputs.new_empty(count, steps, width)
        context.arrays = inputs.detach().numpy(), *map(array, (input_weight, state_weight, gates, states, memory))
        forward, _ = _loops()
        forward(*context.arrays, array(outputs))
        return outputs

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (count, steps, size), wanted = context.arrays[0].shape, context.needs_input_grad[1]
        by_inputs = gradients[0].new_empty(count if wanted else 0, steps, size)
        _, backward = _loops()
        by_weights = backward(*context.arrays, array(gradients[0]), array(by_inputs))
        return None, by_inputs if wanted else None, *(torch.from_numpy(part).T for part in by_weights)


def states_of(network: nn.LSTM | nn.GRU, windows: Tensor) -> Tensor:
    """`network(windows)[0]`, for one that has its batch first and runs one way."""
    if not is_narrow(windows, network.hidden_size):
        return network(windows)[0]
    for parameters in network.all_weights:
        with_biases = (torch.column_stack((parameters[which], parameters[which + 2])) for which in range(2))
        windows = _Layer.apply(torch.is_grad_enabled(), windows, *with_biases)
    return windows
