"""The one training loop, and the detector that wraps a network in it."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..base import Detector, Evidence, bounded, one_of
from ..following import Follower, Trailing
from ..inputs import aligned
from ..windows import Windows, centred_means, check_length, spread
from .devices import find_device, own_modes, within_memory
from .layers import batch_for
from .overlap import view_or_copy

VALIDATION_SHARE = 0.2
FEW_SHOT_SHARE = 0.05
MAX_GRADIENT_NORM = 5.0
_LARGEST = 1e15  # of an unscaled value; beyond it, sums of squares may leave single precision
_SEEDED = threading.RLock()  # torch has one random state for all threads, so they take turns to train
_Result = TypeVar("_Result")


class Network(nn.Module):
    """Works on windows of shape `(window, time, metric)`. By default it reconstructs them, under squared error.

    A subclass needs only `forward`. The trainer calls the methods below, and any of them may be overridden.

    Example:
        >>> import torch
        >>> from shad_datasets.detectors.neural.trainer import Network
        >>> class Silent(Network):
        ...     def forward(self, windows):
        ...         return torch.zeros_like(windows)
        >>> network, windows = Silent(), torch.full((8, 20, 3), 2.0)
        >>> network.errors(windows).shape, network.loss(windows)
        (torch.Size([8, 20, 3]), tensor(4.))
        >>> list(network.objectives(windows, epoch=1))
        [(tensor(4.), None)]
        >>> network.rate_factor(), network.parameter_groups(0.001), network.calibrate([windows])
        (1.0, [{'params': []}], None)
    """

    scoring_batch: int | None = None  # for a network whose work on one window is large
    # Whether there is one objective, and it is a mean over windows that do not meet. A batch's gradient is then
    # summed over pieces of `scoring_batch` windows, which stay in the cache.
    separable = False
    # Whether an objective's gradient on parameters that are not its own is kept, and joins their next step.
    carries_gradients = False
    # Whether windows that overlap may come as a view of the series, so that work on a row can be done once.
    shares_rows = False
    progress = 0.0  # how much of the planned training is done, from 0 to 1

    def errors(self, windows: Tensor) -> Tensor:
        """What each cell adds to its row's score.

        Args:
            windows: A batch, as `(window, time, metric)`.

        Returns:
            `(window, time, metric)`, for all of a window's rows or for only its last ones.
        """
        return (self(windows) - windows) ** 2

    def loss(self, windows: Tensor) -> Tensor:
        """What validation measures and, unless `objectives` is overridden, what training lowers.

        Args:
            windows: A batch, as `(window, time, metric)`.

        Returns:
            One number; by default the mean of `errors`.
        """
        if type(self).errors is Network.errors:
            return nn.functional.mse_loss(self(windows), windows)  # the same, in fewer passes over the cells
        return self.errors(windows).mean()

    def objectives(self, windows: Tensor, epoch: int) -> Iterable[tuple[Tensor, list[nn.Parameter] | None]]:
        """What training lowers, for a network with several losses.

        Each has an optimiser of its own, which steps before the next loss is asked for. So yield them one by one.

        Args:
            windows: A batch, as `(window, time, metric)`.
            epoch: Counted from 1.

        Yields:
            A loss, and the parameters that it trains, or None for all.
        """
        yield self.loss(windows), None

    def rate_factor(self) -> float:
        """The learning rate's schedule.

        Returns:
            What multiplies the rate at this `progress`, which runs from 0 to 1.
        """
        return 1.0

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """What the optimiser is given. Frozen parameters get no gradient, so it passes over them.

        Args:
            learning_rate: The detector's, from which a group may derive an `lr` of its own.

        Returns:
            torch's parameter groups; by default one with all the parameters.
        """
        return [{"params": list(self.parameters())}]

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Learn from held-out windows, once training has ended.

        Args:
            batches: The validation windows, each batch as `(window, time, metric)`.
        """


class _Optimiser:
    """Fused Adam, on clipped gradients."""

    def __init__(self, groups: list[dict[str, Any]], learning_rate: float) -> None:
        self.adam = torch.optim.Adam(groups, learning_rate, fused=True)
        self.rates = [group["lr"] for group in self.adam.param_groups]
        self.trained = [parameter for group in groups for parameter in group["params"] if parameter.requires_grad]

    def step(self, rate_factor: float) -> None:
        for group, rate in zip(self.adam.param_groups, self.rates):
            group["lr"] = rate * rate_factor
        # Clipping and clearing by hand: for a small network, the overhead of torch's helpers counts.
        gradients = [parameter.grad for parameter in self.trained if parameter.grad is not None]
        norm = torch.linalg.vector_norm(torch.stack([torch.linalg.vector_norm(gradient) for gradient in gradients]))
        if norm.device.type != "cpu" or norm > MAX_GRADIENT_NORM:  # a GPU is not made to wait for the answer
            nn.utils.clip_grads_with_norm_(self.trained, MAX_GRADIENT_NORM, norm)
        self.adam.step()
        for parameter in self.trained:
            parameter.grad = None


def _learned_state(network: Network) -> dict[str, Tensor]:
    """A copy of all but the frozen weights, which may be most of them."""
    state = network.state_dict(keep_vars=True).items()
    return {
        name: value.detach().clone()
        for name, value in state
        if value.requires_grad or not isinstance(value, nn.Parameter)
    }


class NeuralDetector(Detector):
    """Trains on a fresh, evenly spread sample of windows each epoch, and keeps the weights that validate best.

    A subclass supplies `_network(values)`, which gives an untrained `Network` for these training rows.

    Attributes:
        window: The rows in a window.
        epochs: The most to train for.
        windows_per_epoch: How many each takes, or None for all.
        batch_size: The windows in a training step.
        learning_rate: Adam's, at the start.
        decay: After the second epoch, each one multiplies the learning rate by this.
        patience: Training stops after so many epochs without a better validation loss.
        shot: `full`, or `few` to train only ever on the same 5% of the windows.
        overlap: Each row is scored in four windows or, if False, in one.
        scoring_stride: The rows between scored windows, in place of what `overlap` chooses.
        device: One of torch's, or `auto` for a GPU if there is one.
        trained_windows_: Once it is fitted, the windows of all epochs.
        n_parameters_: The weights, frozen ones too.

    Example:
        >>> import torch
        >>> from shad_datasets.detectors.neural.trainer import Network, NeuralDetector
        >>> class Bottleneck(Network):
        ...     def __init__(self, metrics):
        ...         super().__init__()
        ...         self.layers = torch.nn.Sequential(torch.nn.Linear(metrics, 1), torch.nn.Linear(1, metrics))
        ...
        ...     def forward(self, windows):
        ...         return self.layers(windows)
        >>> class Mine(NeuralDetector):
        ...     def _network(self, values):
        ...         return Bottleneck(values.shape[1])
        >>> Mine(window=10, epochs=1).fit_score(np.random.default_rng(0).normal(size=(200, 3))).shape
        (200,)
    """

    window: int = bounded(100)
    epochs: int = bounded(30, 0)
    windows_per_epoch: int | None = bounded(1024, 2)
    batch_size: int = bounded(32, 2)
    learning_rate: float = bounded(1e-3, 0)
    decay: float = bounded(1.0, 0, 1)
    patience: int = bounded(3)
    shot: str = one_of("full", "few")
    overlap: bool = True
    scoring_stride: int | None = bounded(None)
    device: str = "auto"

    # The parameters for which less means a smaller model or less training. `None` is the most.
    BUDGET_PARAMETERS: ClassVar[tuple[str, ...]] = ("epochs", "windows_per_epoch")

    # What stands in for the past of a forecaster's first rows.
    _padding: ClassVar[Literal["reflect", "edge"]] = "reflect"
    # While `windows_per_epoch` is at its default, an epoch takes at least this share of the training windows.
    _least_share: ClassVar[float] = 0.0
    # False where validation cannot tell better weights from worse, and the last ones are kept.
    _stops_early: ClassVar[bool] = True
    # Whether a cell gets the mean error of the `window` rows centred on it, unless the detector is causal.
    _averages: ClassVar[bool] = False

    @property
    def _span(self) -> int:
        """How many rows the network is given at once."""
        return self.window

    @property
    def _context(self) -> int:
        """How many of those rows, at the start, are only context and get no error."""
        return 0

    @property
    def past_rows(self) -> int:
        return self._span - 1

    def _follower(self, seen: bool) -> Follower:
        healthy = self._scaled(self._filled(aligned(self.threshold_sample_[0], self.names_, self.n_metrics_)))
        return Trailing(partial(self._examine, seen=seen), self.past_rows, self.past_rows, healthy)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return values.clip(-_LARGEST, _LARGEST) if self.scaling == "none" else super()._scaled(values)

    def _network(self, values: np.ndarray) -> Network:
        """An untrained network for these training rows."""
        raise NotImplementedError

    def _tensor(self, windows: Windows, starts: np.ndarray) -> Tensor:
        if self.network_.shares_rows and not self.network_.training:
            return view_or_copy(windows, starts, self.device_)
        return torch.from_numpy(windows.take(starts)).to(self.device_)

    def _divide(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """The windows to train on, and those to validate on."""
        border = round(len(windows.values) * (1 - VALIDATION_SHARE))
        training = windows.starts[windows.starts + windows.width <= border]
        validation = windows.starts[windows.starts >= border]
        if not len(validation) or len(training) < 2:
            self.notes_.append("too few rows to hold some out; validated on the training windows")
            training = validation = windows.starts
        if len(training) < 2:
            raise ValueError(f"the series has only one window of {windows.width} rows; set a smaller window")
        if self.shot == "few":
            training = spread(training, max(2, int(FEW_SHOT_SHARE * len(training))))
        return training, spread(validation, max(1, self._epoch_size(len(training)) // 4))

    def _epoch_size(self, available: int) -> int:
        """How many windows an epoch asks for, when there are so many to train on."""
        wanted = self.windows_per_epoch or available
        grows = self.windows_per_epoch == type(self).windows_per_epoch
        return max(wanted, int(self._least_share * available)) if grows else wanted

    def _build(self, values: np.ndarray) -> None:
        self.network_ = self._network(values).to(self.device_).eval()
        self.n_parameters_ = sum(parameter.numel() for parameter in self.network_.parameters())
        self.trained_windows_ = 0

    @own_modes(gradients=True)
    def _fit(self, values: np.ndarray, lengths: list[int]) -> None:
        if self.scaling == "none" and np.abs(values).max() >= _LARGEST:
            raise ValueError(f"a network cannot learn from values of {_LARGEST:g} or more; use scaling='metric'")
        self.device_, values = find_device(self.device), values.astype(np.float32)
        if self.shot == "zero":
            self._build(values)
            return
        windows = Windows(values, self._span, lengths)
        training, validation = self._divide(windows)

        def attempt(batch: int) -> None:
            self.__dict__.pop("network_", None)
            # The caller's random state is put back afterwards.
            with _SEEDED, torch.random.fork_rng([self.device_] if self.device_.type == "cuda" else []):
                torch.manual_seed(self.seed)
                self._build(values)
                self._train(windows, training, validation, batch)

        within_memory(attempt, self.batch_size, 2, "training", self.notes_)
        self._infer(lambda batch: self.network_.calibrate(self._tensors(windows, validation, batch)))

    def _tensors(self, windows: Windows, starts: np.ndarray, batch: int) -> Iterator[Tensor]:
        return (self._tensor(windows, part) for part in windows.batches(starts, batch))

    def _step(self, windows: Tensor, epoch: int, optimisers: list[_Optimiser]) -> None:
        """Train on one batch. `optimisers` gains one for each objective, when that is first met."""
        network = self.network_
        pieces = windows.split((network.separable and network.scoring_batch) or len(windows))
        for piece in pieces:
            for index, (loss, parameters) in enumerate(network.objectives(piece, epoch)):
                if index == len(optimisers):
                    groups = [{"params": parameters}] if parameters else network.parameter_groups(self.learning_rate)
                    optimisers.append(_Optimiser(groups, self.learning_rate))
                share = loss if len(pieces) == 1 else loss * (len(piece) / len(windows))
                share.backward(inputs=None if network.carries_gradients else parameters)
                if piece is pieces[-1]:
                    optimisers[index].step(self.decay ** max(0, epoch - 2) * network.rate_factor())

    def _train(self, windows: Windows, training: np.ndarray, validation: np.ndarray, batch: int) -> None:
        network, rng = self.network_, np.random.default_rng(self.seed)
        count = min(self._epoch_size(len(training)), len(training))
        self.validation_losses_ = [self._validate(windows, validation)]
        optimisers: list[_Optimiser] = []
        best: dict[str, Tensor] = {}
        best_epoch = 0
        for epoch in range(1, self.epochs + 1):
            network.train()
            # One window from each of `count` equal stretches of the training rows.
            sample = training[((np.arange(count) + rng.random(count)) * len(training) / count).astype(np.intp)]
            batches = np.array_split(rng.permutation(sample), max(1, count // batch))
            for step, starts in enumerate(batches, 1):
                network.progress = (epoch - 1 + step / len(batches)) / self.epochs
                self._step(self._tensor(windows, starts), epoch, optimisers)
            self.trained_windows_ += count
            self.validation_losses_.append(latest := self._validate(windows, validation))
            if not math.isfinite(latest):
                self.notes_.append(f"training diverged in epoch {epoch}; kept the weights of epoch {best_epoch}")
                break
            if not best_epoch or not self._stops_early or latest < self.validation_losses_[best_epoch] - 1e-4:
                best, best_epoch = _learned_state(network) if epoch < self.epochs else {}, epoch
            elif epoch - best_epoch >= self.patience:
                break
        if self.epochs and not best_epoch:
            raise ValueError("training diverged in its first epoch; lower learning_rate, or use scaling='metric'")
        network.load_state_dict(best, strict=False)

    @own_modes(gradients=False)
    def _infer(self, work: Callable[[int], _Result]) -> _Result:
        """`work(batch)`, with the network out of training."""
        self.network_.eval()
        usual = min(256 if self._span > 1 else 4096, batch_for(2 * self._span * self.n_metrics_))
        batch = self.network_.scoring_batch or usual
        return within_memory(work, batch, 1, "scoring", self.notes_)

    def _validate(self, windows: Windows, starts: np.ndarray) -> float:
        def total(batch: int) -> float:
            return sum(float(self.network_.loss(part)) * len(part) for part in self._tensors(windows, starts, batch))

        return self._infer(total) / len(starts)

    def _stride(self, judged: int) -> int:
        """The rows between scored windows that each judge so many. None is left out."""
        return min(judged, self.scoring_stride or max(1, judged // (4 if self.overlap else 1)))

    def _cell_errors(self, values: np.ndarray) -> np.ndarray:
        """Each cell's error, as the mean over the scored windows that hold it."""
        context = 0 if self.causal else self._context  # causal rows come with their past
        judged = self._span - context
        check_length(len(values), max(self.window, judged))
        rows = np.pad(values.astype(np.float32), ((context, 0), (0, 0)), mode=self._padding)
        windows = Windows(rows, self._span, causal=self.causal)

        def errors(starts: np.ndarray) -> np.ndarray:
            return self.network_.errors(self._tensor(windows, starts)).cpu().numpy()

        stride = self._stride(judged)
        return self._infer(lambda batch: windows.mean_per_cell(errors, stride, batch))[context:]

    def _examine(self, values: np.ndarray, seen: bool) -> Evidence:
        cells = self._cell_errors(values)
        return Evidence.summed(centred_means(cells, self.window) if self._averages and not self.causal else cells)
