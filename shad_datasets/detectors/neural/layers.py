"""Building blocks that several networks share."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from ..windows import Windows


def dense(sizes: Sequence[int], after: Callable[[int], list[nn.Module]] = lambda _: [nn.ReLU()]) -> nn.Sequential:
    """Linear layers through these sizes, with `after(size)` behind each but the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [*(after(inputs) if layers else []), nn.Linear(inputs, outputs)]
    return nn.Sequential(*layers)


def window_scale(windows: Tensor) -> tuple[Tensor, Tensor]:
    """Each metric's mean and deviation within its window."""
    mean = windows.mean(dim=1, keepdim=True)
    return mean, ((windows - mean).square().mean(dim=1, keepdim=True) + 1e-5).sqrt()


def per_window_scaled(model: Callable[[Tensor], Tensor], windows: Tensor) -> Tensor:
    """Apply `model` to windows with each metric z-scored within its window, and undo the scaling after.

    Args:
        model: Takes windows, and returns rows of the same metrics.
        windows: A batch, as `(window, time, metric)`.

    Returns:
        What the model returned, in the windows' own units.

    Example:
        >>> import torch
        >>> from shad_datasets.detectors.neural.layers import per_window_scaled
        >>> per_window_scaled(torch.zeros_like, torch.tensor([[[10.0], [30.0]]])).flatten()
        tensor([20., 20.])
    """
    mean, deviation = window_scale(windows)
    # Not `addcmul`, whose gradient takes an extra pass.
    return (model((windows - mean).div_(deviation)) * deviation).add_(mean)


def sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(width) // 2 * 2 / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())


class WindowNorm(nn.Module):
    """Each metric's z-score within its window, with a learned scale and shift (RevIN), and the way back."""

    def __init__(self, metrics: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(metrics)), nn.Parameter(torch.zeros(metrics))

    def forward(self, windows: Tensor) -> Tensor:
        mean, deviation = window_scale(windows)
        return torch.addcmul(self.bias, (windows - mean) / deviation, self.weight)

    def restore(self, scaled: Tensor, windows: Tensor) -> Tensor:
        """`scaled`, on the scale of these windows."""
        mean, deviation = window_scale(windows)
        return torch.addcmul(mean, (scaled - self.bias) / (self.weight + 1e-10), deviation)


def convolve_rows(convolution: nn.Conv1d, rows: Tensor) -> Tensor:
    """Along `(window, time, channel)`, with zeros beyond the ends, so that the length is kept."""
    # As images of one line, with the channels last: that is how rows lie, and what the fastest kernels take.
    images, weight = rows[:, None].contiguous().permute(0, 3, 1, 2), convolution.weight[:, :, None]
    return conv2d(images, weight, convolution.bias, padding=(0, weight.shape[3] // 2))[:, :, 0].mT


def with_neighbours(rows: Tensor) -> Tensor:
    """Each row of `(sequence, row, value)` between the one before and the one after. The ends are joined."""
    return torch.cat((rows.roll(1, dims=1), rows, rows.roll(-1, dims=1)), dim=2)


class NeighbourConvolution(nn.Linear):
    """A circular convolution over each row and its two neighbours, as one matrix product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(3 * inputs, outputs, bias=False)
        nn.init.kaiming_normal_(self.weight)

    def forward(self, rows: Tensor) -> Tensor:
        if 3 * self.out_features >= self.in_features:
            return super().forward(with_neighbours(rows))
        # There are fewer outputs than inputs, so it is cheaper to shift those.
        taps = self.weight.unflatten(1, (3, -1)).transpose(0, 1).flatten(0, 1)
        before, own, after = (rows @ taps.T).chunk(3, dim=2)
        return before.roll(1, dims=1) + own + after.roll(-1, dims=1)


class Embedding(nn.Module):
    """Each row as a vector: a convolution over it and its two neighbours, plus sinusoidal positions."""

    positions: Tensor

    def __init__(self, metrics: int, width: int, window: int) -> None:
        super().__init__()
        self.convolution = NeighbourConvolution(metrics, width)
        self.register_buffer("positions", sinusoids(window, width))

    def forward(self, windows: Tensor) -> Tensor:
        return self.convolution(windows) + self.positions


class Dropout(nn.Dropout):
    """Draws a byte for each value, eight at a time. On a CPU, torch's own draws can cost more than the layer before."""

    @property
    def drops(self) -> bool:
        return self.training and self.p > 0

    @property
    def scale(self) -> float:
        """What multiplies the values that are kept."""
        return 256 / (256 - round(256 * self.p))

    def kept(self, *shape: int) -> Tensor:
        """A byte for each value on a CPU: 1 to keep it, and 0 to drop it."""
        count = math.prod(shape)
        draws = torch.empty(count // 8 + 1, dtype=torch.int64, device="cpu").random_(-(2**63), None).view(torch.uint8)
        return draws[:count].view(shape).ge_(round(256 * self.p))

    def forward(self, values: Tensor) -> Tensor:
        if not self.drops or values.device.type != "cpu":
            return super().forward(values)
        return values * self.kept(*values.shape).to(values.dtype).mul_(self.scale)


class UnitRange(nn.Module):
    """Scales each metric's training range to run from 0 to 1, for networks that end in a sigmoid.

    `at_mean` is the sigmoid's input that gives the training means.
    """

    factor: Tensor
    shift: Tensor
    at_mean: Tensor

    def __init__(self, values: np.ndarray) -> None:
        super().__init__()
        low, span = torch.from_numpy(values.min(axis=0)), torch.from_numpy(np.ptp(values, axis=0))
        factor = 1 / torch.where(span > 1e-6, span, 1)
        self.register_buffer("factor", factor)
        self.register_buffer("shift", -low * factor)
        self.register_buffer("at_mean", self(torch.from_numpy(values.mean(axis=0))).logit(1e-3))

    def forward(self, values: Tensor) -> Tensor:
        return torch.addcmul(self.shift, values, self.factor)


class InnerWindows(nn.Module):
    """Shorter windows within a window, and the way back from them to its rows."""

    rows: Tensor
    shares: Tensor
    fourier: Tensor

    def __init__(self, window: int, inner: int, stride: int) -> None:
        super().__init__()
        check_within(window, inner_window=inner)
        windows = Windows(np.arange(window)[:, None], inner)
        self.register_buffer("rows", torch.from_numpy(windows.take(windows.covering(min(stride, inner)))[..., 0]))
        covers = torch.zeros(len(self.rows), window).scatter_(1, self.rows, 1.0)
        self.register_buffer("shares", (covers / covers.sum(dim=0)).T)
        # For so many short transforms, a matrix is faster than the FFT.
        waves = torch.fft.rfft(torch.eye(inner), dim=0)
        self.register_buffer("fourier", torch.cat((waves.real, waves.imag)))

    def amplitudes(self, windows: Tensor) -> Tensor:
        """Their spectra, as `(window, inner window, frequency, metric)`."""
        real, imaginary = (self.fourier @ windows[:, self.rows]).chunk(2, dim=2)
        return torch.addcmul(real.square(), imaginary, imaginary).sqrt()

    def mean_per_row(self, per_inner_window: Tensor) -> Tensor:
        return self.shares @ per_inner_window


def trend_matrix(length: int, kernel: int) -> Tensor:
    """`series @ matrix` is the moving average, with the ends repeated. As a matrix, it folds into a linear layer."""
    return pad(torch.eye(length), ((kernel - 1) // 2, kernel // 2), mode="replicate").unfold(1, kernel, 1).mean(dim=2)


class DecomposedLinear(nn.Module):
    """One linear layer on a series' moving average and one on the rest, at the cost of a single layer."""

    smoothing: Tensor

    def __init__(self, length: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.register_buffer("smoothing", trend_matrix(length, kernel))
        self.trend, self.season = nn.Linear(length, outputs), nn.Linear(length, outputs, bias=False)
        # Untrained, it gives each series' mean.
        for part in (self.trend, self.season):
            nn.init.constant_(part.weight, 1 / length)

    def forward(self, series: Tensor) -> Tensor:
        weight = torch.addmm(self.season.weight, self.trend.weight - self.season.weight, self.smoothing.T)
        return nn.functional.linear(series, weight, self.trend.bias)


def patches(series: Tensor, size: int, stride: int, padding: int = 0) -> Tensor:
    """The last axis cut into `(patch, time)`, once its last value has been repeated `padding` times."""
    if padding:
        series = torch.cat((series, series[..., -1:].expand(*series.shape[:-1], padding)), dim=-1)
    return series.unfold(-1, size, stride)


def count_patches(window: int, size: int, stride: int, padding: int = 0) -> int:
    check_within(window, patch=size)
    return (window + padding - size) // stride + 1


class _Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        return values.view_as(values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return -gradients[0]


def opposed(values: Tensor) -> Tensor:
    """The same values, with their gradient reversed: what makes them is trained to raise the loss."""
    return _Reversed.apply(values)


def symmetric_kl(first: Tensor, second: Tensor) -> Tensor:
    """Between distributions along the last axis, with the small constant that its users' authors add."""
    return torch.linalg.vecdot(first - second, ((first + 1e-4) / (second + 1e-4)).log())


def shared_out(scores: Tensor, blame: Tensor) -> Tensor:
    """Each row's score, divided among its metrics in proportion to `blame`."""
    blame = blame + 1e-12
    return scores[..., None] * (blame / blame.sum(dim=-1, keepdim=True))


def batch_for(values_per_window: int) -> int:
    """How many windows to score at once, given the size of one's widest layer, so as to stay in a CPU's cache."""
    return max(1, (2**26 if torch.cuda.is_available() else 2**20) // values_per_window)


def check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise ValueError(f"width ({width}) must be a multiple of heads ({heads})")


def check_within(window: int, **sizes: int) -> None:
    for name, size in sizes.items():
        if size > window:
            raise ValueError(f"{name} ({size}) must be at most window ({window})")
