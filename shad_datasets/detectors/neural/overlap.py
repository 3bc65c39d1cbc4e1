"""Work that overlapping windows share.

Out of training, windows are mostly at even steps. A network that `shares_rows` then gets them as a view of the series,
and not as a copy, and can tell so from their strides.
"""

import numpy as np
import torch
from torch import Tensor

from ..windows import Windows


def view_or_copy(windows: Windows, starts: np.ndarray, device: torch.device) -> Tensor:
    """These windows, as `(window, time, metric)`. They must not be written to."""
    steps = np.unique(np.diff(starts))
    if len(steps) != 1 or not 0 < steps[0] < windows.width:
        return torch.from_numpy(windows.take(starts)).to(device)
    rows = torch.from_numpy(windows.values[starts[0] : starts[-1] + windows.width]).contiguous().to(device)
    return rows.unfold(0, windows.width, int(steps[0])).mT


def overlaps(windows: Tensor) -> bool:
    """Whether these are a view in which one window begins inside the one before."""
    between_windows, between_rows, between_values = windows.stride()
    if len(windows) < 2 or between_values != 1 or between_rows != windows.shape[2]:
        return False
    return 0 < between_windows < windows.shape[1] * between_rows and not between_windows % between_rows


def distinct_rows(windows: Tensor) -> tuple[Tensor, int]:
    """The windows' rows as `(row, value)`, with a shared one only once, and the rows from one window to the next."""
    count, length, width = windows.shape
    if not overlaps(windows):
        return windows.flatten(0, 1), length
    step = windows.stride(0) // width
    return windows.as_strided(((count - 1) * step + length, width), (width, 1)), step
