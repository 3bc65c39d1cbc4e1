"""Narrow LSTMs and GRUs on a CPU, where torch spends more on each step's many small operations than on their work.

Arrays are `(time, feature, window)`, so that each gate of a step is one run of memory. `states[t]` is the state before
step `t`, above a row of ones that meets the bias in the last column of `weight`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .compiled import ONE, Array, array, compiled, on_cpu, sigmoid, tanh

_WIDEST = 64  # beyond it matrix products take the time, and torch shares those among cores


@compiled
def _lstm_forward(gates: Array, weight: Array, states: Array, cells: Array) -> None:
    """`gates` come as the input's part of them, and leave activated."""
    recurrent, size = np.empty_like(gates[0]), cells[0].size
    for t in range(len(gates)):
        np.dot(weight, states[t], recurrent)
        gate, added = gates[t].reshape(4, size), recurrent.reshape(4, size)
        for which in (0, 1, 3):
            for i in range(size):
                gate[which, i] = sigmoid(gate[which, i] + added[which, i])
        for i in range(size):
            gate[2, i] = tanh(gate[2, i] + added[2, i])
        enter, keep, new, show = gate[0], gate[1], gate[2], gate[3]
        before, cell, state = cells[t].ravel(), cells[t + 1].ravel(), states[t + 1].ravel()
        for i in range(size):
            cell[i] = keep[i] * before[i] + enter[i] * new[i]
            state[i] = show[i] * tanh(cell[i])


@compiled
def _lstm_backward(
    gates: Array, weight: Array, states: Array, cells: Array, by_outputs: Array, by_gates: Array, by_weight: Array
) -> None:
    size = cells[0].size
    by_state, by_cell = np.zeros_like(states[0]), np.zeros(size, np.float32)
    for t in range(len(gates) - 1, -1, -1):
        gate, by_gate = gates[t].reshape(4, size), by_gates[t].reshape(4, size)
        enter, keep, new, show = gate[0], gate[1], gate[2], gate[3]
        before, cell, later, own = cells[t].ravel(), cells[t + 1].ravel(), by_state.ravel(), by_outputs[t].ravel()
        for i in range(size):
            shown, by_output = tanh(cell[i]), later[i] + own[i]
            by_gate[3, i] = by_output * shown * show[i] * (ONE - show[i])
            by_cell[i] += by_output * show[i] * (ONE - shown * shown)
        for i in range(size):
            by_gate[0, i] = by_cell[i] * new[i] * enter[i] * (ONE - enter[i])
            by_gate[2, i] = by_cell[i] * enter[i] * (ONE - new[i] * new[i])
        for i in range(size):
            by_cell[i] *= keep[i]
            by_gate[1, i] = by_cell[i] * before[i] * (ONE - keep[i])
        np.dot(weight.T, by_gates[t], by_state)
        np.dot(by_gates[t], states[t].T, by_weight[t])


@compiled
def _gru_forward(gates: Array, weight: Array, states: Array, recalled: Array) -> None:
    """As for an LSTM. `recalled` keeps the state's part of the new value, before the reset gate meets it."""
    recurrent, size = np.empty_like(gates[0]), recalled[0].size
    for t in range(len(gates)):
        np.dot(weight, states[t], recurrent)
        gate, added = gates[t].reshape(3, size), recurrent.reshape(3, size)
        for which in range(2):
            for i in range(size):
                gate[which, i] = sigmoid(gate[which, i] + added[which, i])
        reset, keep, new = gate[0], gate[1], gate[2]
        before, state, recall = states[t].ravel(), states[t + 1].ravel(), recalled[t].ravel()
        for i in range(size):
            recall[i] = added[2, i]
            new[i] = tanh(new[i] + reset[i] * recall[i])
        for i in range(size):
            state[i] = new[i] + keep[i] * (before[i] - new[i])


@compiled
def _gru_backward(
    gates: Array, weight: Array, states: Array, recalled: Array, by_outputs: Array, by_gates: Array, by_weight: Array
) -> None:
    size = recalled[0].size
    by_state, by_output, by_recurrent = np.zeros_like(states[0]), np.zeros(size, np.float32), np.empty_like(gates[0])
    for t in range(len(gates) - 1, -1, -1):
        gate, by_gate, by_added = gates[t].reshape(3, size), by_gates[t].reshape(3, size), by_recurrent.reshape(3, size)
        reset, keep, new = gate[0], gate[1], gate[2]
        before, recall, later, own = states[t].ravel(), recalled[t].ravel(), by_state.ravel(), by_outputs[t].ravel()
        for i in range(size):
            by_output[i] += later[i] + own[i]
        for i in range(size):
            by_gate[2, i] = by_output[i] * (ONE - keep[i]) * (ONE - new[i] * new[i])
            by_output[i] *= keep[i]
        for i in range(size):
            by_gate[1, i] = by_added[1, i] = by_output[i] * (before[i] - new[i]) * (ONE - keep[i])
        for i in range(size):
            by_added[2, i] = by_gate[2, i] * reset[i]
        for i in range(size):
            by_gate[0, i] = by_added[0, i] = by_added[2, i] * recall[i] * (ONE - reset[i])
        np.dot(weight.T, by_recurrent, by_state)
        np.dot(by_recurrent, states[t].T, by_weight[t])


_LOOPS = {"LSTM": (_lstm_forward, _lstm_backward), "GRU": (_gru_forward, _gru_backward)}


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, kind: str, inputs: Tensor, *parameters: Tensor) -> Tensor:
        input_weight, state_weight, input_bias, state_bias = parameters
        (steps, _, count), width = inputs.shape, state_weight.shape[1]
        gates = torch.baddbmm(input_bias[:, None], input_weight.expand(steps, -1, -1), inputs)
        weight = torch.cat((state_weight, state_bias[:, None]), dim=1)
        states, memory = inputs.new_empty(steps + 1, width + 1, count), inputs.new_empty(steps + 1, width, count)
        states[0], memory[0], states[:, -1] = 0, 0, 1
        _LOOPS[kind][0](*map(array, (gates, weight, states, memory)))
        context.kind = kind
        context.save_for_backward(inputs, input_weight, gates, weight, states, memory)
        return states[1:, :-1]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs, input_weight, gates, weight, states, memory = context.saved_tensors
        by_gates, by_weight = torch.empty_like(gates), weight.new_empty(len(gates), *weight.shape)
        _LOOPS[context.kind][1](*map(array, (gates, weight, states, memory, gradients[0], by_gates, by_weight)))
        by_inputs = input_weight.T.expand(len(gates), -1, -1).bmm(by_gates) if context.needs_input_grad[1] else None
        by_input_weight = torch.zeros_like(input_weight).addbmm_(by_gates, inputs.mT)
        by_weight = by_weight.sum(dim=0)
        return None, by_inputs, by_input_weight, by_weight[:, :-1], by_gates.sum(dim=(0, 2)), by_weight[:, -1]


def states_of(network: nn.LSTM | nn.GRU, windows: Tensor) -> Tensor:
    """`network(windows)[0]`, for one that has its batch first and runs one way."""
    if not on_cpu(windows) or network.hidden_size > _WIDEST:
        return network(windows)[0]
    states = windows.permute(1, 2, 0)
    for parameters in network.all_weights:
        states = _Layer.apply(network.mode, states, *parameters)
    return states.permute(2, 0, 1)
