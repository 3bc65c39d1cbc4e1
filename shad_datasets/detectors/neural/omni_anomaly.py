"""OmniAnomaly: a recurrent variational autoencoder with linked latent states and a planar flow."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from ..base import bounded
from .kernels.compiled import ONE, Array, array, compiled, on_cpu, softplus_and_slope, tanh
from .kernels.gaussian_head import GaussianHead
from .kernels.narrow_linear import NarrowLinear
from .kernels.products import add, multiply, turned
from .kernels.recurrent import states_of
from .layers import batch_for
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
        multiply(link.T, bounded_states[t], linked, False)
        add(evidence[t], linked)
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
        multiply(link, by_evidence[t], by_bounded, False)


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


class _Network(Network):
    shares_rows = True

    def __init__(self, metrics: int, sizes: "OmniAnomaly") -> None:
        super().__init__()
        hidden, latent = sizes.hidden, sizes.latent
        self.scoring_batch = 2 * batch_for(sizes.window * max(metrics, 3 * hidden))
        self.encoder, self.decoder = nn.GRU(metrics, hidden, batch_first=True), nn.GRU(latent, hidden, batch_first=True)
        self.posterior = nn.Sequential(NarrowLinear(hidden, hidden, True), NarrowLinear(hidden, 2 * latent, False))
        self.output = NarrowLinear(hidden, hidden, True)
        self.head = GaussianHead(hidden, metrics, sizes.least_deviation)
        self.link = nn.Parameter(torch.zeros(latent, 2 * latent))
        self.transition = nn.Linear(latent, latent, bias=False)
        self.flows = nn.ModuleList(_PlanarFlow(latent) for _ in range(sizes.flows))

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The last layer's input, and the mean divergence of a row. Out of training, states are their means."""
        count, length, _ = windows.shape
        noise = windows.new_zeros(length, count, len(self.link))
        noise = (noise.normal_() if self.training else noise).mT.contiguous()
        evidence = turned(self.posterior(states_of(self.encoder, windows)).flatten(1)).view(length, -1, count)
        link: Any = _CompiledLink.apply if on_cpu(windows) else _linked_states
        states, deviations = link(evidence, self.link, noise)
        latent, entropy = states.transpose(0, 1).flatten(1), (deviations + 1e-6).log().sum()
        for flow in self.flows:
            latent, stretch = flow(latent)
            entropy = entropy + stretch.log().sum()
        # The prior is a linear Gaussian state-space model. A window's state before lies `count` columns earlier.
        expected = self.transition.weight @ pad(latent, (count, -count))
        divergence = ((latent - expected).square().sum() / 2 - entropy) / (count * length)
        by_step = latent.unflatten(1, (length, count)).transpose(0, 1)
        decoded = states_of(self.decoder, turned(by_step.flatten(0, 1)).view(count, length, -1))
        return self.output(decoded), divergence

    def errors(self, windows: Tensor) -> Tensor:
        return self.head.surprise(self(windows)[0], windows)

    def loss(self, windows: Tensor) -> Tensor:
        decoded, divergence = self(windows)
        return self.head.mean_surprise(decoded, windows) + (divergence / windows.shape[2] if self.training else 0)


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
