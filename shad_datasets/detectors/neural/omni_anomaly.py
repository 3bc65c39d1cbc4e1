"""OmniAnomaly: a recurrent variational autoencoder with linked latent states and a planar flow."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from ..base import bounded
from .compiled import HALF, ONE, Array, array, compiled, log, on_cpu, single, softplus_and_slope, tanh
from .layers import batch_for, dense
from .losses import linear_loss
from .recurrent import states_of
from .trainer import Network, NeuralDetector


class _PlanarFlow(nn.Module):
    def __init__(self, latent: int) -> None:
        super().__init__()
        self.plane = nn.Linear(latent, 1)
        self.push = nn.Parameter(0.1 * torch.randn(latent))

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """From `(feature, state)`, the moved states and the determinant of each move."""
        normal = self.plane.weight[0]
        # Keeping push . normal above -1 keeps the move invertible.
        slope = softplus(self.push @ normal + 0.5413) - 1
        push = self.push + (slope - self.push @ normal) * normal / (normal @ normal)
        side = torch.addmm(self.plane.bias, self.plane.weight, states).tanh()
        return torch.addmm(states, push[:, None], side), 1 + (1 - side**2) * slope


def _linked_states(evidence: Tensor, link: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Each state and its deviation, drawn from its evidence and the state before. All are `(time, feature, window)`."""
    states, deviations = [torch.zeros_like(noise[0])], []
    for own, draw in zip(evidence, noise):
        mean, spread = torch.addmm(own, link.T, states[-1].tanh()).chunk(2)
        deviations.append(softplus(spread))
        states.append(torch.addcmul(mean, deviations[-1], draw))
    return torch.stack(states[1:]), torch.stack(deviations)


@compiled
def _link_forward(
    evidence: Array, link: Array, noise: Array, states: Array, deviations: Array, slopes: Array, bounded_states: Array
) -> None:
    linked, size = np.empty_like(evidence[0]), noise[0].size
    for t in range(len(noise)):
        np.dot(link.T, bounded_states[t], linked)
        linked += evidence[t]
        mean, spread, draw = linked.ravel()[:size], linked.ravel()[size:], noise[t].ravel()
        state, deviation, slope = states[t].ravel(), deviations[t].ravel(), slopes[t].ravel()
        for i in range(size):
            deviation[i], slope[i] = softplus_and_slope(spread[i])
        following = bounded_states[t + 1].ravel()
        for i in range(size):
            state[i] = mean[i] + deviation[i] * draw[i]
            following[i] = tanh(state[i])


@compiled
def _link_backward(
    link: Array,
    noise: Array,
    slopes: Array,
    bounded_states: Array,
    by_states: Array,
    by_deviations: Array,
    by_evidence: Array,
) -> None:
    by_bounded, latent = np.zeros_like(noise[0]), len(link)
    for t in range(len(noise) - 1, -1, -1):
        for k in range(latent):
            for i in range(noise.shape[2]):
                by_state = by_states[t, k, i] + by_bounded[k, i] * (ONE - bounded_states[t + 1, k, i] ** 2)
                by_evidence[t, k, i] = by_state
                by_evidence[t, latent + k, i] = (by_deviations[t, k, i] + by_state * noise[t, k, i]) * slopes[t, k, i]
        np.dot(link, by_evidence[t], by_bounded)


class _CompiledLink(torch.autograd.Function):
    """`_linked_states` on a CPU."""

    @staticmethod
    def forward(context: Any, evidence: Tensor, link: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        states, deviations, slopes = (noise.new_empty(noise.shape) for _ in range(3))
        bounded_states = noise.new_zeros(len(noise) + 1, *noise.shape[1:])
        _link_forward(*map(array, (evidence, link, noise, states, deviations, slopes, bounded_states)))
        context.save_for_backward(link, noise, slopes, bounded_states)
        return states, deviations

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        link, noise, _, bounded_states = context.saved_tensors
        by_evidence = noise.new_empty(len(noise), link.shape[1], noise.shape[2])
        _link_backward(*map(array, (*context.saved_tensors, *gradients, by_evidence)))
        return by_evidence, torch.zeros_like(link).addbmm_(bounded_states[:-1], by_evidence.mT), None


def _surprise(outputs: Tensor, windows: Tensor, least: float) -> Tensor:
    """Each cell's negative log likelihood above its least. `outputs` has a row's means, and then its spreads.

    A deviation is `softplus(spread) + least`. The outputs are overwritten with the gradient.
    """
    if on_cpu(outputs):
        cells = windows.new_empty(windows.shape)
        _compiled_surprise(*(array(part.flatten(0, 1)) for part in (outputs, windows, cells)), single(least))
        return cells
    mean, spread = outputs.chunk(2, dim=2)
    deviation = softplus(spread) + least
    standard = (mean - windows) / deviation
    mean.copy_(standard / deviation)
    spread.sigmoid_().mul_((1 - standard**2) / deviation)
    return (deviation / least).log() + standard**2 / 2


@compiled
def _compiled_surprise(outputs: Array, rows: Array, cells: Array, least: single) -> None:
    metrics = rows.shape[1]
    for index in range(len(rows)):
        mean, spread, row, cell = outputs[index, :metrics], outputs[index, metrics:], rows[index], cells[index]
        for i in range(metrics):
            above_least, slope = softplus_and_slope(spread[i])
            precision = ONE / (above_least + least)
            standard = (mean[i] - row[i]) * precision
            cell[i] = HALF * standard * standard - log(least * precision)
            mean[i], spread[i] = standard * precision, slope * (ONE - standard * standard) * precision


class _Network(Network):
    def __init__(self, metrics: int, sizes: "OmniAnomaly") -> None:
        super().__init__()
        hidden, latent, self.least_deviation = sizes.hidden, sizes.latent, sizes.least_deviation
        self.scoring_batch = batch_for(sizes.window * max(metrics, 3 * hidden))
        self.encoder, self.decoder = nn.GRU(metrics, hidden, batch_first=True), nn.GRU(latent, hidden, batch_first=True)
        self.posterior, self.output = dense([hidden, hidden, 2 * latent]), dense([hidden, hidden, 2 * metrics])
        self.link = nn.Parameter(torch.zeros(latent, 2 * latent))
        self.transition = nn.Linear(latent, latent, bias=False)
        self.flows = nn.ModuleList(_PlanarFlow(latent) for _ in range(sizes.flows))

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The last layer's input, and the mean divergence of a row. Out of training, states are their means."""
        count, length, _ = windows.shape
        noise = windows.new_zeros(length, count, len(self.link))
        noise = (noise.normal_() if self.training else noise).mT.contiguous()
        evidence = self.posterior(states_of(self.encoder, windows).contiguous()).permute(1, 2, 0)
        link: Any = _CompiledLink.apply if on_cpu(windows) else _linked_states
        states, deviations = link(evidence, self.link, noise)
        latent, entropy = states.transpose(0, 1).flatten(1), (deviations + 1e-6).log().sum()
        for flow in self.flows:
            latent, stretch = flow(latent)
            entropy = entropy + stretch.log().sum()
        # The prior is a linear Gaussian state-space model. A window's state before lies `count` columns earlier.
        expected = self.transition.weight @ pad(latent, (count, -count))
        divergence = ((latent - expected).square().sum() / 2 - entropy) / (count * length)
        decoded = states_of(self.decoder, latent.unflatten(1, (length, count)).permute(2, 1, 0))
        return self.output[:-1](decoded.contiguous()), divergence

    def errors(self, windows: Tensor) -> Tensor:
        with torch.no_grad():
            return _surprise(self.output[-1](self(windows)[0]), windows, self.least_deviation)

    def loss(self, windows: Tensor) -> Tensor:
        decoded, divergence = self(windows)
        last: Any = self.output[-1]
        mean = linear_loss(
            last, decoded, windows, lambda outputs, rows: _surprise(outputs, rows, self.least_deviation).sum()
        )
        return mean + (divergence / windows.shape[2] if self.training else 0)


class OmniAnomaly(NeuralDetector):
    """The negative log probability of each cell under its reconstruction.

    The sizes are TSB-AD's; the authors' are `hidden=500, latent=3, flows=20`. Without `least_deviation`, a constant
    metric's likelihood would grow without limit; the authors' is 1e-4.
    """

    hidden: int = bounded(32)
    latent: int = bounded(8)
    flows: int = bounded(4, 0)
    least_deviation: float = bounded(0.1, 1e-6)
    learning_rate: float = bounded(4e-3, 0)
    epochs: int = bounded(15, 0)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "hidden", "latent", "flows")

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.n_metrics_, self)
