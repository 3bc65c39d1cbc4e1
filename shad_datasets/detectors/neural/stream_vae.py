"""StreamVAE: a recurrent variational autoencoder that attends to slow drift and to spikes apart."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from ..base import bounded
from .attention import attend, split_heads
from .layers import batch_for, dense
from .trainer import Network, NeuralDetector

_EXPERTS = 4
_PENALTY = 1e-3  # on the events, and on experts' weights that are too sure


def _size(values: Tensor) -> Tensor:
    """Each row's root mean square, as a constant."""
    return (values.detach().square().mean(dim=2, keepdim=True) + 1e-8).sqrt()


def _changes(values: Tensor) -> Tensor:
    return values.diff(dim=1, prepend=values[:, :1])


def _two_way(inputs: int, hidden: int) -> nn.LSTM:
    return nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True)


class _Baseline(nn.Module):
    """An exponential moving average of each feature, at a learned rate."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.inertia = nn.Parameter(torch.full((features,), 0.9).logit())

    def forward(self, values: Tensor) -> Tensor:
        # The average at a row is the first row plus a filter of what followed, so the FFT gives all rows at once.
        length, inertia = values.shape[1], self.inertia.sigmoid()
        taps = (1 - inertia) * inertia ** torch.arange(length, device=values.device)[:, None]
        spectrum = torch.fft.rfft(values - values[:, :1], 2 * length, dim=1) * torch.fft.rfft(taps, 2 * length, dim=0)
        filtered = torch.fft.irfft(spectrum, 2 * length, dim=1)[:, 1:length]
        return torch.cat((values[:, :1], values[:, :1] + filtered), dim=1)


class _Stream(nn.Module):
    """Attention between rows whose `cues` point the same way."""

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.heads = max(2, latent // 8)
        if latent % self.heads:
            raise ValueError(f"latent ({latent}) cannot be split among {self.heads} heads; use a multiple of 8")
        self.query, self.key, self.value = (nn.Linear(latent, latent, bias=False) for _ in range(3))
        self.output = nn.Linear(latent, latent)

    def forward(self, cues: Tensor, values: Tensor) -> Tensor:
        cues = normalize(cues, dim=2)
        query, key = split_heads(self.query(cues), self.heads), split_heads(self.key(cues), self.heads)
        return self.output(attend(query, key, split_heads(self.value(values), self.heads)))


class _Streams(nn.Module):
    """One stream follows the code's moving average, the other what is left of it, and a gate mixes them."""

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.code_baseline, self.cue_baseline = _Baseline(latent), _Baseline(latent)
        self.drift, self.spike, self.gate = _Stream(latent), _Stream(latent), nn.Linear(2, 1)
        self.feed_forward = dense([latent, 3 * latent, latent], lambda _: [nn.GELU()])
        self.attention_gain, self.feed_forward_gain = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        self.first_norm, self.second_norm = nn.LayerNorm(latent), nn.LayerNorm(latent)

    def forward(self, code: Tensor, cues: Tensor) -> Tensor:
        slow_code, slow_cues = self.code_baseline(code), self.cue_baseline(cues)
        drift, spike = self.drift(_changes(slow_cues), slow_code), self.spike(cues - slow_cues, code - slow_code)
        gate = self.gate(torch.stack((drift.square().mean(dim=2), spike.square().mean(dim=2)), dim=2)).sigmoid()
        attended = self.attention_gain * torch.lerp(spike, drift, gate)
        mixed = self.first_norm(code * (_size(attended) / (_size(code) + 1e-8)) + attended)
        return self.second_norm(mixed + self.feed_forward_gain * self.feed_forward(mixed))


class _Events(nn.Module):
    """A sparse addition to the reconstruction, from the code's jumps."""

    def __init__(self, latent: int, metrics: int) -> None:
        super().__init__()
        self.head, self.gate = nn.Linear(latent, metrics, bias=False), nn.Parameter(torch.tensor(-3.0))
        self.threshold = nn.Parameter(torch.full((metrics,), math.log(math.e - 1)))  # 1, after its softplus
        self.log_gain = nn.Parameter(torch.zeros(metrics))

    def forward(self, code: Tensor, rebuilt: Tensor) -> Tensor:
        jumps = self.head(_changes(code))
        jumps = jumps / (_size(jumps) + 1e-8)
        kept = jumps.sign() * (jumps.abs() - softplus(self.threshold)).relu()
        return kept * _size(rebuilt) * (self.gate.sigmoid() * self.log_gain.exp())


class _Network(Network):
    def __init__(self, metrics: int, sizes: "StreamVAE") -> None:
        super().__init__()
        half, latent = sizes.hidden // 2, sizes.latent
        self.scoring_batch = batch_for(sizes.window * max(half, metrics))
        self.target_kl, self.kl_weight = sizes.target_kl, 1e-4
        self.recent_kl: float | None = None
        self.encoder = nn.ModuleList([_two_way(metrics, 2 * half), _two_way(4 * half, half)])
        self.shortcut, self.shortcut_gate = nn.Linear(metrics, latent, bias=False), nn.Parameter(torch.tensor(-2.0))
        self.posterior = nn.Linear(2 * half + latent, 2 * latent)
        self.code, self.cues, self.streams = nn.Linear(latent, latent), nn.Linear(2 * half, latent), _Streams(latent)
        self.decoder = nn.ModuleList([_two_way(latent, half), _two_way(2 * half, 2 * half)])
        self.experts, self.choice = nn.Linear(4 * half, _EXPERTS * metrics), nn.Linear(latent, _EXPERTS * metrics)
        self.events, self.spread = _Events(latent, metrics), nn.Parameter(torch.full((metrics,), -1.0))

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "weight_decay": 1e-5, "decoupled_weight_decay": True}]

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's negative log likelihood above its least, the code's divergence from its prior, and penalties."""
        states = self.encoder[1](self.encoder[0](windows)[0])[0]
        shortcut = self.shortcut_gate.sigmoid() * self.shortcut(windows)
        mean, spread = self.posterior(torch.cat((states, shortcut), dim=2)).chunk(2, dim=2)
        variance = softplus(spread) + 1e-8
        code = self.code(torch.addcmul(mean, variance.sqrt(), torch.randn_like(mean)) if self.training else mean)
        decoded = self.decoder[1](self.decoder[0](self.streams(code, self.cues(states)))[0])[0]
        # Each metric is a mix of several experts' reconstructions.
        choice = self.choice(code).unflatten(2, (_EXPERTS, -1))
        choice = choice - choice.mean(dim=2, keepdim=True)
        deviation = (choice.square().sum(dim=2, keepdim=True) / (_EXPERTS - 1) + 1e-20).sqrt()
        shares = (choice / (deviation + 1e-5)).softmax(dim=2)
        rebuilt = (self.experts(decoded).view_as(shares) * shares).sum(dim=2)
        events = self.events(code, rebuilt)
        entropy = -(shares * (shares + 1e-8).log()).sum(dim=2).mean()
        penalty = _PENALTY * ((math.log(_EXPERTS) / 2 - entropy).relu() + events.abs().mean())
        divergence = (mean.square() + variance - 1 - variance.log()).sum(dim=(1, 2)).mean() / 2
        return (rebuilt + events - windows).square() / (2 * self._variance()), divergence, penalty

    def _variance(self) -> Tensor:
        return softplus(self.spread) + 1e-4

    def errors(self, windows: Tensor) -> Tensor:
        return self(windows)[0]

    def _steer(self, divergence: float) -> None:
        """Raise the divergence's weight while that is above its target, and lower it while below."""
        self.recent_kl = divergence if self.recent_kl is None else 0.95 * self.recent_kl + 0.05 * divergence
        excess = min(self.recent_kl / self.target_kl - 1, 1e4)
        self.kl_weight = min(max(self.kl_weight * math.exp(0.01 * excess), 1e-6), 10.0)

    def loss(self, windows: Tensor) -> Tensor:
        surprise, divergence, penalty = self(windows)
        least = windows.shape[1] * (2 * math.pi * self._variance()).log().sum() / 2
        loss = surprise.sum(dim=(1, 2)).mean() + least + self.kl_weight * divergence + penalty
        if self.training:
            self._steer(divergence.item())
        return loss


class StreamVAE(NeuralDetector):
    """The mean negative log likelihood of the window centred on a row, but for a constant. Each metric has its term."""

    hidden: int = bounded(256, 2)
    latent: int = bounded(64, 2)
    target_kl: float = bounded(100.0, 1e-6)
    epochs: int = bounded(4, 0)
    windows_per_epoch: int | None = bounded(256, 2)
    batch_size: int = bounded(16, 2)
    patience: int = bounded(10)

    BUDGET_PARAMETERS = (*NeuralDetector.BUDGET_PARAMETERS, "hidden", "latent")
    _averages = True

    def _network(self, values: np.ndarray) -> Network:
        return _Network(self.n_metrics_, self)
