"""Where and in what mode a network runs, and what happens when it runs out of memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch

_Result = TypeVar("_Result")
# Only CUDA's allocator has an exception of its own.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")

# glibc hands freed blocks back to the system unless it has freed a larger one before, of up to 32 MB (see mallopt(3)).
# Every training step would then wait for fresh pages. This block is never touched, so it costs nothing.
np.empty(31 * 2**20, np.uint8)


def find_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU when there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError, TypeError):
        raise ValueError(f"there is no device {name!r} here; use auto, cpu, or a GPU such as cuda:0") from None


@contextmanager
def own_modes(gradients: bool) -> Iterator[None]:
    """Single precision, with or without gradients, whatever the caller has set for its own use of torch."""
    theirs = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.set_grad_enabled(gradients), torch.autocast("cpu", enabled=False):
            yield
    finally:
        torch.set_default_dtype(theirs)


def within_memory(work: Callable[[int], _Result], batch: int, least: int, what: str, notes: list[str]) -> _Result:
    """`work(batch)`, begun again with half the batch each time that memory runs out. `notes` is told."""
    wanted = batch
    while True:
        try:
            result = work(batch)
        except (RuntimeError, MemoryError) as error:
            if not isinstance(error, torch.OutOfMemoryError | MemoryError) and not any(
                words in str(error) for words in _OUT_OF_MEMORY
            ):
                raise
        else:
            if (
                batch < wanted
                and (note := f"out of memory; {what} batch halved to {batch} (from {wanted})") not in notes
            ):
                notes.append(note)
            return result
        # Outside the handler, whose traceback would keep the failed attempt's tensors alive.
        if batch <= least:
            raise MemoryError(
                f"out of memory at a {what} batch of {batch}; use a smaller window or model, or fewer metrics"
            )
        batch = max(least, batch // 2)
        torch.cuda.empty_cache()
